"""Which assignment each of a student's files is, and which of several copies counts."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from hybridcap_tools.assigning.handout import STAMP
from hybridcap_tools.assigning.keys import Key
from hybridcap_tools.grading.marking import STOPS
from hybridcap_tools.grading.reports import HANDED_IN, MOST_FILES_NAMED, Result
from hybridcap_tools.grading.script import places_of
from hybridcap_tools.grading.students import Student
from hybridcap_tools.grading.submissions import Cell
from hybridcap_tools.grading.uploads import Upload, is_named
from hybridcap_utils.plumbing.errors import some

MOST_COPIES = 3  # of one assignment from one student
LEAST_SHARE = 0.3  # of an assignment's cells, in a notebook that has lost its stamp
DOCUMENTS = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".pages", ".html")
UNOPENED = (".rar", ".7z", ".tar", ".gz", ".tgz", ".bz2", ".xz")


class Identified(NamedTuple):
    """An upload with its assignment, if it has one."""

    upload: Upload
    key: Key | None = None
    fault: tuple[str, str] | None = None  #: the status and note, if it cannot be graded


def identify(upload: Upload, keys: Sequence[Key], chapters: Sequence[str] = ()) -> Identified:
    """Tell which assignment a file is: by its stamp, or by its cells, or failing those its name.

    Some of the book's `chapters` have no exercises, and are no assignment.
    """
    named = next((key for key in keys if is_named(upload.name, key.name)), None)
    if upload.fault:
        return Identified(upload, named, ("corrupt", f"{upload.name} {upload.fault}."))
    if upload.cells is None:
        return Identified(upload)
    stamps = STAMP.findall("\n".join(cell.source for cell in upload.cells))
    likely = [key for key in keys if key.version in stamps] or keys
    shares = {key: len(places_of(upload.cells, key)) / len(key.solved) for key in likely}
    key = max(likely, key=lambda key: (shares[key], is_named(upload.name, key.name)))
    if shares[key] < LEAST_SHARE and key.version not in stamps:
        if not named and any(is_named(upload.name, chapter) for chapter in chapters):
            return Identified(upload)
        return Identified(upload, named, ("corrupt", f"{upload.name} lacks the exercises."))
    if stamps and key.version not in stamps:
        advice = f"{upload.name} is of a version that was not assigned here: give it as --source."
        return Identified(upload, key, ("unknown version", advice))
    return Identified(upload, key)


def best_result(
    student: Student,
    key: Key,
    files: Sequence[Identified],
    marked: Callable[[Student, Key, Upload], Result],
) -> Result:
    """The result of a student's best copy of the latest version. It names every other file."""
    copies, others = [], []
    for file in files:
        if file.key and file.key.name == key.name and not file.fault:
            copies.append((file.key, file.upload))
        else:
            others.append(file)
    faults = [
        file.fault for file in others if file.fault and (not file.key or file.key.name == key.name)
    ]
    other_names = [file.upload.name for file in sorted(others, key=lambda file: not file.fault)]
    if not copies:
        return _ungraded(student, key, faults, other_names)

    distinct = _distinct(copies, key)
    current = [copy for copy in distinct if copy[0].version == key.version] or distinct
    results = [(marked(student, own, upload), upload) for own, upload in current[:MOST_COPIES]]
    best, chosen = max(results, key=lambda pair: (pair[0].score, _answered(pair[0])))
    if best.key.version != key.version:
        best.troubles["other version"] = f"{best.file} is not the version that was last assigned."
    if len(copies) > 1:
        rest = some(upload.path for _, upload in copies if upload is not chosen)
        best.troubles["several"] = f"Of {len(copies)} copies, {best.file} counts, and not {rest}."

    doubts = [
        _doubt(best, chosen, other, upload) for other, upload in results if upload is not chosen
    ]
    could_gain = any(check.points < check.out_of for check in best.checks)
    is_by_chance = len(current) > MOST_COPIES and not chosen.time  # which of them were run
    if is_by_chance or (could_gain and len(distinct) > len(results)):
        doubts.append(f"Only {len(results)} of the copies were run.")
    if could_gain:
        doubts += [note for _, note in faults]
        archives = [name for name in other_names if name.lower().endswith(UNOPENED)]
        doubts += [f"{name} is no zip file, and was not opened." for name in archives]
    if any(doubts):
        best.troubles["other copy"] = " ".join(filter(None, doubts))
    if _answered(best) < len(best.answers) and any(map(_is_document, other_names)):
        best.troubles["stray text"] = "A written answer is empty, but may be in another file."
    return best._replace(others=other_names)


def _ungraded(
    student: Student, key: Key, faults: Sequence[tuple[str, str]], names: Sequence[str]
) -> Result:
    if not faults:
        files = some(names, MOST_FILES_NAMED) or "nothing"
        return Result(student, key, {"missing": HANDED_IN.format(files)})
    troubles: dict[str, str] = {}
    for status, note in faults[:MOST_FILES_NAMED]:
        troubles[status] = f"{troubles.get(status, '')} {note}".strip()
    return Result(student, key, troubles, others=names if len(names) > 1 else ())


def _distinct(copies: list[tuple[Key, Upload]], key: Key) -> list[tuple[Key, Upload]]:
    """The copies that differ: the latest first, and then those that have kept their name."""

    def rank(copy: tuple[Key, Upload]) -> tuple[datetime, bool]:
        return copy[1].time or datetime.min, is_named(copy[1].name, key.name)

    by_content: dict[tuple[Cell, ...], tuple[Key, Upload]] = {}
    for own, upload in sorted(copies, key=rank, reverse=True):
        by_content.setdefault(tuple(upload.cells or ()), (own, upload))
    return list(by_content.values())


def _doubt(best: Result, chosen: Upload, other: Result, upload: Upload) -> str:
    """Why another copy may deserve more than the one that counts, if it may."""
    if STOPS.keys() & other.troubles.keys():
        return f"{other.file} did not run to its end."
    is_earlier = upload.time and chosen.time and upload.time < chosen.time
    for question, answer in other.answers.items():
        counted = best.answers.get(question, "")
        if answer and answer.split() != counted.split() and not (is_earlier and counted):
            return f"{other.file} has another answer to {question}."
    return ""


def _answered(result: Result) -> int:
    return sum(bool(answer) for answer in result.answers.values())


def _is_document(name: str) -> bool:
    return name.lower().endswith(DOCUMENTS)
