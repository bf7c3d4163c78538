"""What `hybridcap grade` does: match each student's files with the assignments, and mark them."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir

from hybridcap_tools.assigning.keys import Key, keys_for_grading
from hybridcap_tools.grading.answers import written_answers
from hybridcap_tools.grading.copies import Identified, best_result, identify
from hybridcap_tools.grading.marking import mark
from hybridcap_tools.grading.reports import OUTPUTS, Result, read_marks, write_reports
from hybridcap_tools.grading.runner import require_sandbox
from hybridcap_tools.grading.students import Student
from hybridcap_tools.grading.uploads import Upload, is_named, read_download
from hybridcap_tools.marks.regrade import merge
from hybridcap_tools.notebooks.book import find_book, find_chapters
from hybridcap_tools.outputs import NO_ROOM, naming_a_full_disk, written_together
from hybridcap_utils.plumbing.devices import cores
from hybridcap_utils.plumbing.errors import HybridcapError, some
from hybridcap_utils.plumbing.progress import progress

MOST_AT_ONCE = 4  # students, each of whom may use 3 GB
LEAST_ROOM = 1_000_000  # bytes for a run's temporary files
Work = Mapping[Student, Sequence[Identified]]
Marker = Callable[[Student, Key, Upload], Result]


def grade(
    submissions: Path,
    out: Path,
    sources: Sequence[Path],
    timeout: int,
    update: bool = False,
    sandboxed: bool = True,
) -> str:
    """Grade a class, write the reports, and sum them up."""
    if sandboxed:
        with naming_a_full_disk(Path(gettempdir())):
            require_sandbox()
    _check_out(out, submissions, update)
    chapters = find_chapters(find_book())
    keys, names = keys_for_grading(sources, chapters), [chapter.stem for chapter in chapters]
    uploads, strays = read_download(submissions, {key.name for key in keys})
    work = {who: [identify(file, keys, names) for file in files] for who, files in uploads.items()}
    if not any(file.key for files in work.values() for file in files):
        raise HybridcapError(
            f"{submissions} holds no notebook of a known assignment. Give a folder for each "
            "student, or a download from Canvas, Moodle, Blackboard, Brightspace or Gradescope. If "
            "it is a notebook of your own that was assigned on another machine, add --source "
            "NOTEBOOK."
        )

    with naming_a_full_disk(Path(gettempdir())):
        results = _results(work, keys, partial(_marked, timeout=timeout, sandboxed=sandboxed))
        if update:
            with TemporaryDirectory() as fresh:
                lines = [write_reports(results, Path(fresh)), merge(Path(fresh), out)]
        else:
            with written_together(out) as staging:
                lines = [write_reports(results, staging), f"{some(OUTPUTS)} are in {out}."]
    if strays:
        lines.append(f"Left out, as no student's notebook: {', '.join(strays)}.")
    return "\n".join(lines)


def _check_out(out: Path, submissions: Path, update: bool) -> None:
    """Any fault with the folder of marks should show before the wait."""
    if update:
        read_marks(out)
    elif taken := [name for name in OUTPUTS if (out / name).exists()]:
        raise HybridcapError(
            f"{out} already holds {some(taken)}. Choose another folder, or --update."
        )
    if out.resolve().is_relative_to(submissions.resolve()):
        raise HybridcapError(f"{out} would be taken for a student. Choose a folder elsewhere.")
    with written_together(out):
        pass  # it can be written to


def _results(work: Work, keys: Sequence[Key], marked: Marker) -> list[Result]:
    """Each student's result on all that was assigned, and on anything else that they sent."""
    sent = {who: {file.key.name for file in files if file.key} for who, files in work.items()}
    counts = Counter(name for names in sent.values() for name in names)
    # A chapter that one student sent by mistake is not missing for the rest.
    assigned = {name for name in counts if 2 * counts[name] >= max(counts.values())}
    latest = {key.name: key for key in reversed(keys)}

    pool = ThreadPoolExecutor(min(cores(), MOST_AT_ONCE))
    try:
        started, rows = {}, []
        for student, all_files in work.items():
            for name in sorted(assigned | sent[student]):
                elsewhere = assigned - {name}  # these have rows of their own
                files = [f for f in all_files if not f.key or f.key.name not in elsewhere]
                job = (name, *(file.upload.path for file in files))
                if job not in started:  # a team's files are run once
                    started[job] = pool.submit(_result, student, latest[name], files, marked)
                rows.append((student, started[job]))
        return [done.result()._replace(student=who) for who, done in progress(rows, "grading")]
    finally:
        pool.shutdown(cancel_futures=True)


def _result(student: Student, key: Key, files: Sequence[Identified], marked: Marker) -> Result:
    """Whatever one notebook does, the class is still graded. A full disk stops it all."""
    try:
        result = best_result(student, key, files, marked)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise
        result = Result(student, key, {"failed": f"The grader met {type(error).__name__}: {error}"})
    if "failed" in result.troubles or any(check.points < check.out_of for check in result.checks):
        _check_room()
    return result


def _check_room() -> None:
    """A run that cannot write fails in many ways, and none of them is the student's fault."""
    with TemporaryFile() as file:
        file.write(bytes(LEAST_ROOM))


def _marked(student: Student, key: Key, upload: Upload, timeout: int, sandboxed: bool) -> Result:
    cells = upload.cells or ()
    checks, troubles = mark(cells, key, timeout, sandboxed)
    answers, stray_text = written_answers(cells, key)
    if any(os.strerror(number) in check.comment for check in checks for number in NO_ROOM):
        troubles["disk full"] = "It had no room for a file that it wrote."
    if stray_text and not all(answers.values()):
        troubles["stray text"] = "A written answer is empty, but there is new text elsewhere."
    if not is_named(upload.name, key.name):
        troubles["renamed"] = f"Handed in as {upload.name}."
    if upload.late:
        troubles["late"] = "Canvas marked it late."
    return Result(student, key, troubles, upload.path, checks, answers)
