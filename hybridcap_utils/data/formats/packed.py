"""Parquet, zip and tar. Photos inside them are unpacked once, and never beside the data."""

import hashlib
import re
import tarfile
from pathlib import Path
from zipfile import ZipFile

from hybridcap_utils.data.formats.cells import as_text
from hybridcap_utils.data.formats.entries import Entry
from hybridcap_utils.data.photos import is_photo_name, list_files
from hybridcap_utils.data.rows import check_limit
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_json, replacing, write_json
from hybridcap_utils.plumbing.home import home
from hybridcap_utils.plumbing.progress import announce

MOST_GROWTH = 100  # times an archive's own size. Photos hardly compress, and text about tenfold
_BYTES = ("BYTE_ARRAY", "NONE")  # as opposed to text
_PHOTO_BYTES = re.compile(r"(?i)(image|img|photo|picture|jpe?g|png|webp)?_?(bytes|data)?")


def read_parquet(path: Path) -> list[Entry]:
    """Read a table. A photo that is inside it is given as the path to which it was unpacked."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as table:
        groups = list(map(table.metadata.row_group, range(table.num_row_groups)))
        wanted = []  # not photos, nor the long lists of tokens and embeddings
        for at, column in enumerate(table.schema):
            is_number = column.physical_type != "BYTE_ARRAY" and not column.max_repetition_level
            if (is_number or column.logical_type.type == "STRING") and "token" not in column.path:
                check_limit(path, sum(group.column(at).num_values for group in groups), "rows")
                wanted.append(column.path)
        entries, size = [], 0
        for batch in table.iter_batches(16, columns=wanted):
            size += batch.nbytes
            check_limit(path, batch.nbytes // batch.num_rows, "bytes of text in a row")
            check_limit(path, size, "bytes of text")
            entries += batch.to_pylist()
    for entry, photos in zip(entries, _photos_inside(path), strict=False):
        entry |= photos
    return entries


def _photos_inside(path: Path) -> list[dict[str, Path]]:
    """Each row's photos, under their columns."""
    from pyarrow.parquet import ParquetFile

    index = _place(path).with_suffix(".json")
    with ParquetFile(path) as table:
        binary = [c for c in table.schema if (c.physical_type, c.logical_type.type) == _BYTES]
        headings = [c.path.split(".")[0] for c in binary if _PHOTO_BYTES.fullmatch(c.name)]
        if headings and not index.exists():
            check_limit(path, table.metadata.num_rows, "rows")
            announce(f"Unpacking {path} into {_store()}")
            rows = (row for batch in table.iter_batches(8) for row in batch.to_pylist())
            write_json(
                index, [{heading: _save(row, heading) for heading in headings} for row in rows]
            )
    names = read_json(index) if headings else []
    return [{h: index.parent / name for h, name in row.items() if name} for row in names]


def _save(row: Entry, heading: str) -> str:
    """File a photo under its content, so that namesakes stay apart and repeats come together."""
    cell = row[heading]
    cell = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    if not isinstance(content, bytes):
        return ""
    digest = hashlib.sha256(content).hexdigest()[:16]
    names = map(as_text, (row.get("file_name"), row.get("filename"), cell, row.get("key"), digest))
    name = re.sub(r'.*[/\\]|[:*?"<>|\0-\x1f]', "", next(filter(None, names)))[-80:]
    name = f"photos/{digest}/{name if is_photo_name(name) else name + '.jpg'}"
    if not (_store() / name).exists():
        with replacing(_store() / name) as file:
            file.write_bytes(content)
    return name


def unpack(path: Path, folder: Path) -> list[Path]:
    """The files of a zip or a tar that holds photos, or the photos of a Parquet table."""
    inner, suffix = path.relative_to(folder).with_suffix(""), path.suffix.lower()
    place = _place(path, inner)
    try:
        if suffix == ".parquet":
            return [photo for row in _photos_inside(path) for photo in row.values()]
        if not (place / ".whole").exists():
            with ZipFile(path) if suffix == ".zip" else tarfile.open(path) as archive:
                if isinstance(archive, ZipFile):
                    sizes = [(member.filename, member.file_size) for member in archive.infolist()]
                else:
                    sizes = [(member.name, member.size) for member in archive]
                    archive.extraction_filter = tarfile.data_filter  # nothing leads out of it
                if not any(is_photo_name(name) for name, _ in sizes):
                    return []
                if sum(size for _, size in sizes) > MOST_GROWTH * path.stat().st_size:
                    raise ValueError(f"it would grow over {MOST_GROWTH} times")
                announce(f"Unpacking {path} into {_store()}")
                archive.extractall(place / inner)
            (place / ".whole").touch()
    except Exception as error:  # each kind fails in its own ways
        raise HybridcapError(f"{path} cannot be unpacked ({error}).") from None
    return list_files(place)


def relative(path: Path, folder: Path) -> Path:
    """Where a file is within the data's folder, or within the archive that it came from."""
    if not path.is_relative_to(_store()):
        return path.relative_to(folder)
    return Path(*path.relative_to(_store()).parts[1:])


def _store() -> Path:
    return home().absolute() / "unpacked"


def _place(path: Path, inner: Path | None = None) -> Path:
    about = path.resolve(), path.stat().st_size, path.stat().st_mtime_ns, inner
    return _store() / hashlib.sha256(repr(about).encode()).hexdigest()[:16]
