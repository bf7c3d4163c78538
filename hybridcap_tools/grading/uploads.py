"""Sharing out the files of a download among the students who sent them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hybridcap_tools.assigning.handout import STAMP
from hybridcap_tools.grading.downloads import (
    ListedFile,
    is_notebook_name,
    is_zip_name,
    list_download,
)
from hybridcap_tools.grading.platforms import GRADESCOPE, Sender, senders_of
from hybridcap_tools.grading.students import Student
from hybridcap_tools.grading.submissions import Cell

MOST_ENCLOSING = 4  # folders or zip files around a class
Entries = dict[str, list[ListedFile]]  # a folder's files and folders, with all that is below each


class Upload(NamedTuple):
    """One of a student's files."""

    path: str  #: from the top of the download
    name: str  #: as the student gave it
    late: bool
    time: datetime | None
    cells: Sequence[Cell] | None  #: if it is a notebook
    fault: str  #: if it should have been one


class Download(NamedTuple):
    """Each student's files, and the paths of those that are nobody's."""

    uploads: dict[Student, list[Upload]]
    strays: list[str]


def is_named(file: str, assignment: str) -> bool:
    """Whether a file has kept its name, but for the number that a second upload is given."""
    return bool(re.fullmatch(rf"{re.escape(assignment)}(-\d+| ?\(\d+\))?\.ipynb", file, re.I))


def read_download(source: Path, assignments: Collection[str]) -> Download:
    """Where no platform says who sent it, a folder, zip file or notebook is named for a student."""
    download = Download(defaultdict(list), [])
    _share_out(list_download(source), 0, assignments, download)
    return Download(dict(download.uploads), download.strays)


def _share_out(
    files: Sequence[ListedFile], depth: int, assignments: Collection[str], download: Download
) -> None:
    """Add a class, whose students' files or folders lie `depth` folders down."""
    entries = _entries(files, depth)
    senders = _senders(entries, depth)
    own = [name for name in entries if _is_folder(entries[name], depth) or _has_work(entries[name])]
    for name, below in entries.items():
        if name in senders:
            _add(senders[name], below, depth, download)
        elif name in own and _holds_a_class(below, depth + 1, assignments, alone=len(own) == 1):
            _share_out(below, depth + 1, assignments, download)
        elif name in own or is_zip_name(name):
            is_file = is_zip_name(name) or not _is_folder(below, depth)
            student = Student(PurePosixPath(name).stem if is_file else name)
            _add(Sender([student]), below, depth, download)
        elif name != GRADESCOPE:
            download.strays.append("/".join(below[0].parts))
    for name in senders.keys() - entries.keys():  # Gradescope lists it, but did not export it
        _add(senders[name], [ListedFile((name,), fault="is not in the export")], 0, download)


def _add(sender: Sender, files: Sequence[ListedFile], depth: int, download: Download) -> None:
    uploads = []
    for file in files:
        is_entry = len(file.parts) == depth + 1  # only then did the platform add to its name
        name = sender.file if is_entry and sender.file else file.parts[-1]
        if name:
            path = "/".join(file.parts)
            uploads.append(Upload(path, name, sender.late, sender.time, file.cells, file.fault))
    for student in sender.students:
        download.uploads[student] += uploads


def _holds_a_class(
    files: Sequence[ListedFile], depth: int, assignments: Collection[str], alone: bool
) -> bool:
    """Whether a folder or zip file is a download of its own, or one that lies `alone` around it."""
    entries = _entries(files, depth)
    if not entries or depth > MOST_ENCLOSING:
        return False
    senders = _senders(entries, depth).values()
    names = {student.name for sender in senders for student in sender.students}
    if len(names) > 1 or GRADESCOPE in entries or (alone and names):
        return True
    if len(entries) == 1:
        return _holds_a_class(files, depth + 1, assignments, alone)
    if not alone or any(is_named(name, known) for name in entries for known in assignments):
        return False
    if not any(map(is_notebook_name, entries)):
        return sum(map(_has_work, entries.values())) > 1
    # Loose notebooks under other names are several students' if they are of the same assignment.
    stamps = Counter(stamp for below in entries.values() for stamp in _stamps(below))
    return any(count > 1 for count in stamps.values())


def _stamps(files: Sequence[ListedFile]) -> set[str]:
    sources = [cell.source for file in files for cell in file.cells or ()]
    return set(STAMP.findall("\n".join(sources)))


def _entries(files: Sequence[ListedFile], depth: int) -> Entries:
    entries = defaultdict(list)
    for file in files:
        if len(file.parts) > depth and file.parts[depth]:
            entries[file.parts[depth]].append(file)
    return dict(entries)


def _senders(entries: Entries, depth: int) -> dict[str, Sender]:
    files, folders = {}, []
    for name, below in entries.items():
        if _is_folder(below, depth) and not is_zip_name(name):
            folders.append(name)
        else:
            files[name] = below[0].text
    return senders_of(files, folders)


def _is_folder(below: Sequence[ListedFile], depth: int) -> bool:
    return any(len(file.parts) > depth + 1 for file in below)


def _has_work(below: Sequence[ListedFile]) -> bool:
    return any(file.cells is not None or file.fault for file in below)
