"""Features on disk, filed under each photo's content, so no photo is ever encoded twice."""

import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from hybridcap_utils.data.corpus import Split
from hybridcap_utils.data.photos import load_pixels
from hybridcap_utils.features.encoders import Design, Encoder
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import file_digest
from hybridcap_utils.plumbing.progress import announce, progress

PIXELS_AT_ONCE = 4 * 224 * 224  # small batches stay in the processor's cache


class MappedRows:
    """Reads like an array, but only the rows that you index are fetched from the disk."""

    def __init__(self, array: np.ndarray, rows: np.ndarray) -> None:
        self._array, self._rows = array, rows
        self.shape, self.dtype = (len(rows), *array.shape[1:]), array.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> np.ndarray:
        photos, *rest = index if isinstance(index, tuple) else (index,)
        rows = self._rows[photos]
        return np.asarray(self._array[rows])[(*[slice(None)] * rows.ndim, *rest)]


class FeatureFile:
    """A file that only grows. Each record is a photo's digest, a checksum and float16 values."""

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        self.path = path
        self.record = np.dtype([("photo", "S64"), ("checksum", "<u4"), ("values", "<f2", shape)])
        path.touch()

    def _count(self) -> int:
        return self.path.stat().st_size // self.record.itemsize  # half a record does not count

    def records(self) -> np.ndarray:
        """All the whole records, mapped from the disk."""
        if count := self._count():
            return np.asarray(np.memmap(self.path, self.record, "r", shape=count))
        return np.empty(0, self.record)

    def find(self, digests: Sequence[str]) -> np.ndarray:
        """Each photo's row, or -1 where it is absent or damaged."""
        records = self.records()
        latest = {photo: row for row, photo in enumerate(records["photo"].tolist())}
        rows = np.array([latest.get(digest.encode(), -1) for digest in digests], int)
        values, checksums = records["values"], records["checksum"]
        damaged = [row >= 0 and zlib.crc32(values[row].data) != checksums[row] for row in rows]
        if any(damaged):
            announce(f"{self.path} is damaged: encoding {sum(damaged)} of its photos again.")
        return np.where(damaged, -1, rows)

    def append(self, digests: Sequence[str], values: np.ndarray) -> np.ndarray:
        """Add records, and return their rows."""
        records, first = np.empty(len(digests), self.record), self._count()
        records["photo"], records["values"] = digests, values
        records["checksum"] = [zlib.crc32(row.data) for row in records["values"]]
        with self.path.open("r+b") as file:
            file.seek(first * self.record.itemsize)
            file.write(records.tobytes())
        return first + np.arange(len(digests))

    def read(self, rows: np.ndarray) -> MappedRows:
        """The values in these rows."""
        return MappedRows(self.records()["values"], rows)


def feature_file(folder: Path, kind: str, design: Design) -> FeatureFile:
    """The file of an encoder's "vectors" or "grids"."""
    shapes = {"vectors": (design.vector_size,), "grids": (design.side**2, design.channels)}
    return FeatureFile(folder / f"{kind}.bin", shapes[kind])


def extract(
    encoder: Encoder, split: Split, folder: Path, kind: str, also: Sequence[str] = ()
) -> MappedRows:
    """A split's "vectors" or "grids", encoding only the photos that `folder` lacks.

    A pass of the CNN gives both kinds, so it `also` stores any that will be wanted later.
    """
    design = encoder.design
    files = {name: feature_file(folder, name, design) for name in (*also, kind)}
    rows = files[kind].find(split.digests)
    missing, step = np.flatnonzero(rows < 0), max(1, PIXELS_AT_ONCE // design.image_size**2)
    batches = [missing[first : first + step] for first in range(0, len(missing), step)]
    faults = []

    def load(batch: np.ndarray) -> dict[int, np.ndarray]:
        loaded = {}
        for photo in batch:
            path = split.paths[photo]
            try:
                pixels = load_pixels(path, design.image_size)
            except HybridcapError as error:
                faults.append(f"{error} Replace or remove it.")
                continue
            if file_digest(path) == split.digests[photo]:
                loaded[photo] = pixels
            else:  # its features would be filed under another photo's digest
                faults.append(f"{path} has changed since this run first read it.")
        return loaded

    label = f"encoding {len(missing):,} photos, {step} at a time"
    with ThreadPoolExecutor(1) as decoder:  # decodes the next batch while the CNN works
        coming = [decoder.submit(load, batch) for batch in batches[:1]]
        for number in progress(range(len(batches)), label):
            coming += [decoder.submit(load, batch) for batch in batches[number + 1 : number + 2]]
            if loaded := coming.pop(0).result():
                features = encoder.encode(np.stack(list(loaded.values())))
                digests = [split.digests[photo] for photo in loaded]
                added = {name: file.append(digests, features[name]) for name, file in files.items()}
                rows[list(loaded)] = added[kind]
    if faults:
        advice = "Run again from the first cell: the other photos' features are kept."
        raise HybridcapError("\n".join([*faults[:20], advice]))
    return files[kind].read(rows)
