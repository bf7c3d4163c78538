"""What `hybridcap grade` does: match each student's files with the assignments, and mark them."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hybridcap_tools.assigning.handout import STAMP
from hybridcap_tools.assigning.keys import Key, kept_keys, own_seed, read_key
from hybridcap_tools.grading.marking import mark
from hybridcap_tools.grading.reports import (
    OUTPUTS,
    Result,
    read_marks,
    write_reports,
    written_answers,
)
from hybridcap_tools.grading.script import places_of
from hybridcap_tools.grading.submissions import Student, Upload, find_uploads, read_cells
from hybridcap_tools.marks.regrade import merge
from hybridcap_tools.notebooks.book import find_book, find_chapters
from hybridcap_utils.devices import cores
from hybridcap_utils.errors import HybridcapError, some
from hybridcap_utils.progress import progress

MOST_COPIES = 3  # of one assignment from one student
MOST_AT_ONCE = 4  # students, each of whom may use 3 GB


def grade(
    submissions: Path, out: Path, sources: Sequence[Path], timeout: int, update: bool = False
) -> str:
    """Grade a class, write the reports, and sum them up."""
    if update:
        read_marks(out)  # any fault in them should show before the wait
    elif taken := [name for name in OUTPUTS if (out / name).exists()]:
        raise HybridcapError(
            f"{out} already holds {some(taken)}. Choose another folder, or --update."
        )
    if out.resolve().is_relative_to(submissions.resolve()):
        raise HybridcapError(f"{out} would be taken for a student. Choose a folder elsewhere.")
    read = partial(read_key, seed=own_seed())
    keys = [*map(read, sources), *kept_keys(), *map(read, find_chapters(find_book()))]
    keys = [key for key in keys if key.solved]
    with TemporaryDirectory() as scratch:
        uploads = find_uploads(submissions, Path(scratch)).items()
        work = {student: [_identify(file, keys) for file in files] for student, files in uploads}

    # What was assigned? A chapter that one student sent by mistake is not missing for the rest.
    sent = {who: {s.key.name: s.key for s in files if s.key} for who, files in work.items()}
    counts = Counter(name for names in sent.values() for name in names)
    if not counts:
        raise HybridcapError(
            f"{submissions} holds no notebook of a known assignment. Give a folder for each "
            "student, or a download from Canvas, Moodle or Blackboard. If it is a notebook of your "
            "own that was assigned on another machine, add --source NOTEBOOK."
        )
    assigned = {name for name in counts if 2 * counts[name] >= max(counts.values())}
    latest = {key.name: key for key in reversed(keys)}
    jobs = [(s, latest[n], work[s], timeout) for s in work for n in sorted({*assigned, *sent[s]})]
    out.mkdir(parents=True, exist_ok=True)
    pool = ThreadPoolExecutor(min(cores(), MOST_AT_ONCE))
    try:
        results = list(progress(pool.map(lambda job: _result(*job), jobs), "grading", len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)
    if not update:
        return "{}\n{}, {} and {}/ are in {}.".format(write_reports(results, out), *OUTPUTS, out)
    with TemporaryDirectory() as fresh:
        return f"{write_reports(results, Path(fresh))}\n{merge(Path(fresh), out)}"


def _is_named(upload: Upload, key: Key) -> bool:
    """Whether a file has kept its name, but for the number that a second upload is given."""
    return bool(re.fullmatch(rf"{re.escape(key.name)}(-\d+| ?\(\d+\))?\.ipynb", upload.name, re.I))


def _identify(upload: Upload, keys: Sequence[Key]) -> Upload:
    """Tell which assignment a file is: by its stamp, or by its cells, or failing those its name."""
    is_notebook = ".ipynb" in upload.name.lower() and upload.path.suffix.lower() != ".zip"
    if not is_notebook and Path(upload.name).suffix.lower() not in ("", ".txt", ".json"):
        return upload
    upload = upload._replace(key=next((key for key in keys if _is_named(upload, key)), None))
    try:
        cells = read_cells(upload.path)
    except HybridcapError as error:
        fault = ("corrupt", f"{upload.name} {error}.")
        return upload._replace(fault=fault) if is_notebook else upload
    stamps = STAMP.findall("\n".join(cell.source for cell in cells))
    likely = [key for key in keys if key.version in stamps] or keys
    shares = {key: len(places_of(cells, key)) / len(key.solved) for key in likely}
    key = max(likely, key=lambda key: (shares[key], _is_named(upload, key)))
    if shares[key] < 0.3 and key.version not in stamps:
        return upload._replace(fault=("corrupt", f"{upload.name} lacks the exercises."))
    if stamps and key.version not in stamps:
        advice = f"{upload.name} is of a version that was not assigned here: give it as --source."
        return upload._replace(key=key, fault=("unknown version", advice))
    return upload._replace(key=key, cells=cells)


def _result(student: Student, key: Key, files: Sequence[Upload], timeout: int) -> Result:
    """One student's result on one assignment. The best copy of the latest version counts."""
    sent = [file for file in files if file.key and file.key.name == key.name]
    copies = [file for file in reversed(sent) if not file.fault]  # Blackboard's last attempt first
    if not copies:
        faults = [file.fault for file in files if file.fault and (not file.key or file in sent)]
        names = some(file.name for file in files) or "nothing"
        return Result(student, key, dict(faults or [("missing", f"Handed in {names}.")]))
    copies = [copy for copy in copies if copy.key and copy.key.version == key.version] or copies
    copies.sort(key=lambda copy: not _is_named(copy, key))
    try:
        results = [_marked(student, f.key or key, f, timeout) for f in copies[:MOST_COPIES]]
    except Exception as error:  # whatever one notebook does, the class is still graded
        return Result(student, key, {"failed": f"The grader met {type(error).__name__}: {error}"})
    best = max(results, key=lambda result: (result.score, sum(map(bool, result.answers.values()))))
    if best.key.version != key.version:
        best.troubles["other version"] = f"{best.file} is not the version that was last assigned."
    if len(sent) > 1:
        best.troubles["several"] = f"Of {len(sent)} copies, {best.file} counts."
    return best


def _marked(student: Student, key: Key, upload: Upload, timeout: int) -> Result:
    checks, troubles = mark(upload.cells, key, timeout)
    answers, stray_text = written_answers(upload.cells, key)
    if stray_text and not all(answers.values()):
        troubles["stray text"] = "A written answer is empty, but there is new text elsewhere."
    if not _is_named(upload, key):
        troubles["renamed"] = f"Handed in as {upload.name}."
    if upload.late:
        troubles["late"] = "Canvas marked it late."
    return Result(student, key, troubles, upload.path.name, checks, answers)
