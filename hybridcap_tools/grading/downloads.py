"""Listing every file in a folder or zip file, and reading the notebooks among them.

Zip files are read in memory. Nothing is unpacked, so no name or size in them can trouble the disk.
"""

import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from hybridcap_tools.grading.platforms import is_record
from hybridcap_tools.grading.submissions import Cell, read_cells
from hybridcap_utils.plumbing.errors import HybridcapError

MOST_BYTES = 500_000_000  # in a notebook with its outputs, or in a zip file within another
MOST_MISNAMED = 20_000_000  # a larger text file is data, and no notebook that lost its suffix
MOST_UNZIPPED = 5_000_000_000  # in the whole download
MOST_NESTED = 4  # zip files, one within another
DEBRIS = re.compile(r"__MACOSX|\.DS_Store|Thumbs\.db|desktop\.ini|\._.*|~\$.*")
TOOL_FOLDER = re.compile(r"\.(?!.*_assignsubmission_)[\w.-]+")  # such as .git, .ipynb_checkpoints
ZIP_FAULTS = (BadZipFile, zlib.error, LZMAError, struct.error, RuntimeError, EOFError, ValueError)
UTF_8_FLAG = 0x800
Parts = tuple[str, ...]


class ListedFile(NamedTuple):
    """A file, below its folders and zip files. A folder is listed too, with "" as its last part."""

    parts: Parts
    cells: Sequence[Cell] | None = None  #: if it is a notebook
    text: str = ""  #: if it is a platform's record of who sent what
    fault: str = ""  #: if it is named as a notebook or zip file, and cannot be read


def list_download(source: Path) -> list[ListedFile]:
    """Everything in a folder or a zip file, or else one notebook, in order of name."""
    reader = _DownloadReader()
    if source.is_dir():
        files = list(reader.folder(source, (), frozenset()))
    elif source.is_file() and source.suffix.lower() == ".ipynb":
        files = reader.file(source, (source.name,))
    else:
        try:
            files = reader.archive(source, (), depth=1)
        except (*ZIP_FAULTS, OSError) as error:
            raise HybridcapError(
                f"{source} is neither a folder nor a zip file that can be read ({error})."
            ) from None
    return sorted(files, key=lambda file: file.parts)


def is_zip_name(name: str) -> bool:
    """Whether a file is named as a zip file."""
    return name.lower().endswith(".zip")


def is_notebook_name(name: str) -> bool:
    """Whether a file is named as a notebook, if only as a browser saves one."""
    return name.lower().endswith((".ipynb", ".ipynb.txt", ".ipynb.json"))


def _is_wanted(name: str, size: int) -> bool:
    """Whether a file is to be read, and not only listed."""
    if is_zip_name(name) or is_notebook_name(name) or is_record(name):
        return True
    is_text = PurePosixPath(name).suffix.lower() in ("", ".txt", ".json")
    return ".ipynb" in name.lower() or (is_text and size <= MOST_MISNAMED)


class _DownloadReader:
    """It counts what comes out of zip files, however they are nested."""

    def __init__(self) -> None:
        self.unzipped = 0

    def folder(self, path: Path, parts: Parts, above: frozenset[Path]) -> Iterator[ListedFile]:
        yield ListedFile((*parts, ""))
        if path.resolve() in above:  # a link that leads in a circle
            return
        for entry in path.iterdir():
            if DEBRIS.fullmatch(entry.name):
                continue
            if not entry.is_dir():
                yield from self.file(entry, (*parts, entry.name))
            elif TOOL_FOLDER.fullmatch(entry.name):
                yield ListedFile((*parts, entry.name))
            else:
                yield from self.folder(entry, (*parts, entry.name), above | {path.resolve()})

    def file(self, path: Path, parts: Parts) -> list[ListedFile]:
        if not path.is_file():
            return [_unread(parts, "is not a file")]
        try:
            if is_zip_name(path.name):
                return self._inner_archive(path, parts, depth=1)
            size = path.stat().st_size
            if not _is_wanted(path.name, size):
                return [ListedFile(parts)]
            return [_too_large(parts) if size > MOST_BYTES else _read(parts, path.read_bytes())]
        except OSError as error:
            return [_unread(parts, f"cannot be opened ({error.strerror})")]

    def archive(self, source: Path | BytesIO, parts: Parts, depth: int) -> list[ListedFile]:
        files, to_read, tool_folders = [], [], set()
        with ZipFile(source) as archive:
            for member in archive.infolist():
                inner = _parts_of(member)
                hidden = [n for n, name in enumerate(inner[:-1]) if TOOL_FOLDER.fullmatch(name)]
                if any(map(DEBRIS.fullmatch, inner)):
                    continue
                if hidden:
                    tool_folders.add(parts + inner[: hidden[0] + 1])
                elif not inner[-1] or not _is_wanted(inner[-1], member.file_size):
                    files.append(ListedFile(parts + inner))
                elif member.file_size > MOST_BYTES:
                    files.append(_too_large(parts + inner))
                else:
                    to_read.append((parts + inner, member))
            self._count(sum(member.file_size for _, member in to_read), parts)
            for place, member in to_read:
                with archive.open(member) as file:
                    content = file.read(member.file_size + 1)  # whatever more it would inflate to
                if is_zip_name(place[-1]):
                    files += self._inner_archive(BytesIO(content), place, depth + 1)
                else:
                    files.append(_read(place, content))
        return [*files, *map(ListedFile, tool_folders)]

    def _inner_archive(self, source: Path | BytesIO, parts: Parts, depth: int) -> list[ListedFile]:
        """What a zip file holds, if any of it matters. Otherwise it is listed as one file."""
        if depth > MOST_NESTED:
            return [_unread(parts, "lies within too many other zip files")]
        try:
            files = self.archive(source, parts, depth)
        except (*ZIP_FAULTS, OSError):
            return [_unread(parts, "cannot be unzipped")]
        if any(file.cells is not None or file.fault for file in files):
            return files
        return [ListedFile(parts)]

    def _count(self, size: int, parts: Parts) -> None:
        self.unzipped += size
        if self.unzipped > MOST_UNZIPPED:
            culprit = f", by the time that {'/'.join(parts)} is reached" if parts else ""
            raise HybridcapError(
                f"The download unzips to over {MOST_UNZIPPED / 10**9:g} GB{culprit}. "
                "Unzip it yourself, and take out what is too large."
            )


def _parts_of(member: ZipInfo) -> Parts:
    name = member.filename
    if not member.flag_bits & UTF_8_FLAG:  # some programs write UTF-8 and do not say so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    *folders, file = name.replace("\\", "/").split("/")
    return (*(folder for folder in folders if folder not in ("", ".", "..")), file)


def _read(parts: Parts, content: bytes) -> ListedFile:
    if is_record(parts[-1]):
        return ListedFile(parts, text=content.decode(errors="replace"))
    try:
        return ListedFile(parts, read_cells(content))
    except HybridcapError as error:
        return _unread(parts, str(error))


def _too_large(parts: Parts) -> ListedFile:
    return _unread(parts, f"is over {MOST_BYTES // 10**6} MB")


def _unread(parts: Parts, fault: str) -> ListedFile:
    """It is a fault only in a file whose name promised work."""
    promised = is_notebook_name(parts[-1]) or is_zip_name(parts[-1])
    return ListedFile(parts, fault=fault if promised else "")
