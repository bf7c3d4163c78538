"""Finding each student's notebooks, in folders or a download from Canvas, Moodle or Blackboard."""

import json
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from hybridcap_tools.assigning.keys import Key
from hybridcap_utils.data.photos import list_files
from hybridcap_utils.errors import HybridcapError

MOST_BYTES = 500_000_000  # in a notebook, with its outputs
MOST_UNZIPPED = 5_000_000_000
WORK = (".ipynb", ".zip")
DEBRIS = (".", "__MACOSX", "~$")
MOODLE = re.compile(r"(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<file>.*)", re.I)
BLACKBOARD = re.compile(r"(?P<name>.+?)_attempt_\d{4}(-\d\d){5}(_(?P<file>.+)|\.txt)")
CANVAS = re.compile(  # anonymous grading gives no name, and the 2 of team_2_1234_5678 is no id
    r"((?P<name>.+?)_)??(?P<late>late_)?(?!\d\d?_\d+_[1-9]\d\d)(?P<id>\d+|anon_[a-z\d]+)"
    r"_(\d+_(?P<file>.+)|(text|link)\.html)",
    re.I,
)


class Cell(NamedTuple):
    """All that grading reads of a student's cell. Its outputs earn nothing."""

    kind: str
    source: str
    grade_id: str
    ran: bool = False  #: without an error, when the student last ran it


class Student(NamedTuple):
    """A name, and the number that Canvas or Moodle put beside it."""

    name: str
    id: str = ""


class Upload(NamedTuple):
    """A file under the name that the student gave it and, once it is read, what it holds."""

    path: Path
    name: str
    late: bool = False
    key: Key | None = None
    cells: Sequence[Cell] = ()
    fault: tuple[str, str] | None = None  #: the status and note, if it cannot be graded


def find_uploads(source: Path, scratch: Path) -> dict[Student, list[Upload]]:
    """Each student's files. A loose notebook with no student in its name is named for one."""
    if source.is_file() and source.suffix.lower() == ".ipynb":
        entries = [source]
    else:
        folder = source if source.is_dir() else _unzip(source, scratch)
        entries = sorted(e for e in folder.iterdir() if not e.name.startswith(DEBRIS))
    if len(entries) == 1 and entries[0].is_dir() and _holds_a_class(entries[0]):
        return find_uploads(entries[0], scratch)
    # Blackboard puts the assignment before the user name, and either may hold underscores.
    attempts = [match["name"] for e in entries if (match := BLACKBOARD.fullmatch(e.name))]
    assignment = os.path.commonprefix(attempts).rpartition("_")[0] + "_"  # noqa: RUF071
    uploads: dict[Student, list[Upload]] = defaultdict(list)
    for entry in entries:
        parts = _name_parts(entry)
        name = parts.get("name", parts.get("id", entry.name if entry.is_dir() else entry.stem))
        student = Student(name.removeprefix(assignment), parts.get("id", ""))
        if entry.is_dir():
            files = [Upload(file, file.name) for file in list_files(entry)]
        elif parts or ".ipynb" in entry.name.lower() or entry.suffix.lower() == ".zip":
            files = [Upload(entry, parts.get("file", entry.name), "late" in parts)]
        else:
            continue
        uploads[student] += [inner for file in files for inner in _opened(file, scratch)]
    return dict(uploads)


def _name_parts(entry: Path) -> dict[str, str]:
    """What a platform wrote into the name of a file or folder."""
    for pattern in (MOODLE, BLACKBOARD, CANVAS) if entry.is_file() else (MOODLE,):
        if match := pattern.fullmatch(entry.name):
            return {part: text for part, text in match.groupdict().items() if text}
    return {}


def _opened(upload: Upload, scratch: Path) -> list[Upload]:
    """The notebooks in a student's own zip file. Any other file stays as it is."""
    if upload.path.suffix.lower() != ".zip":
        return [upload]
    try:
        files = list_files(_unzip(upload.path, scratch, ".ipynb"))
    except HybridcapError:
        return [upload._replace(fault=("corrupt", f"{upload.name} cannot be unzipped."))]
    return [Upload(file, file.name, upload.late) for file in files] or [upload]


def _unzip(path: Path, scratch: Path, suffix: str = "") -> Path:
    folder = Path(mkdtemp(dir=scratch))
    try:
        with ZipFile(path) as archive:
            members = [m for m in archive.infolist() if m.filename.lower().endswith(suffix)]
            if sum(member.file_size for member in members) > MOST_UNZIPPED:
                raise HybridcapError(f"{path} holds over 5 GB. Unzip it yourself.")
            for member in members:  # a name may have 255 bytes, so a longer one loses its middle
                name = member.filename.replace("\\", "/").encode()
                name = re.sub(rb"([^/]{150})[^/]{6,}([^/]{100})", rb"\1\2", name)
                member.filename = name.decode(errors="ignore")
                archive.extract(member, folder)
    except (BadZipFile, zlib.error, RuntimeError, OSError, EOFError, ValueError) as error:
        raise HybridcapError(f"{path} is neither a folder nor a zip file ({error}).") from None
    return folder


def _holds_a_class(folder: Path) -> bool:
    """Whether a lone folder encloses the class, and is not the only student's."""
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    if any(map(_name_parts, entries)):
        return True
    with_work = [e for e in entries if any(f.suffix.lower() in WORK for f in [e, *list_files(e)])]
    return len(with_work) > 1 and not any(folder.glob("*.ipynb"))


def read_cells(path: Path) -> list[Cell]:
    """A notebook's cells, from any editor. The error says what is wrong with the file."""
    try:
        if not path.is_file():
            raise HybridcapError("is not a file")
        if path.stat().st_size > MOST_BYTES:
            raise HybridcapError(f"is over {MOST_BYTES // 10**6} MB")
        return cells_of(json.loads(path.read_bytes()))
    except OSError as error:
        raise HybridcapError(f"cannot be opened ({error.strerror})") from None
    except (ValueError, RecursionError):
        raise HybridcapError("is not JSON, or is cut short") from None
    except (LookupError, TypeError, AttributeError):
        raise HybridcapError("is not a Jupyter notebook") from None


def cells_of(notebook: Mapping[str, Any]) -> list[Cell]:
    """The same, from a notebook that has been read."""
    cells = []
    for cell in notebook["cells"]:
        if cell["cell_type"] not in ("code", "markdown", "raw"):
            raise LookupError
        text = "".join(cell.get("source") or "").replace("\r\n", "\n")
        name = ((cell.get("metadata") or {}).get("nbgrader") or {}).get("grade_id", "")
        failed = any(output.get("output_type") == "error" for output in cell.get("outputs") or [])
        ran = bool(cell.get("execution_count")) and not failed
        text = text.encode(errors="replace").decode()
        cells.append(Cell(cell["cell_type"], text, str(name), ran))
    return cells
