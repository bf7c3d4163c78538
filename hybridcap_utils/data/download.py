"""Fetching Flickr8k, and checking that what arrived is what we asked for."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pooch
from filelock import FileLock

from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.progress import announce


class Archive(NamedTuple):
    """A zip file on the web."""

    url: str
    size: int
    sha256: str


_MIRROR = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/"
FLICKR8K = (
    Archive(
        _MIRROR + "Flickr8k_text.zip",
        2_340_801,
        "4992ddc8110e9aa49da5bf698522b0c8f11c448814a488584ee6bf040e5137e7",
    ),
    Archive(
        _MIRROR + "Flickr8k_Dataset.zip",
        1_115_419_746,
        "61e4b111d32b24a55b69dafd91f4c3aec07391b7b9217face15dd35d517fe6de",
    ),
)


def download(archives: Sequence[Archive], folder: Path) -> Path:
    """Unpack each archive into a folder of its own below `folder`, unless it is there already."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        for archive in archives:
            path = folder / archive.url.rpartition("/")[2]
            if not path.with_suffix("").exists():
                _fetch(archive, path)
                partial = folder / f".{path.stem}.partial"  # renamed once it is complete
                shutil.rmtree(partial, ignore_errors=True)
                shutil.unpack_archive(path, partial)
                partial.rename(path.with_suffix(""))
                path.unlink()
    return folder


def _fetch(archive: Archive, path: Path) -> None:
    for leftover in path.parent.glob("tmp*"):  # from a download that was killed
        leftover.unlink()
    announce(f"Fetching and unpacking {archive.url} ({archive.size / 1e6:,.0f} MB).")
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(archive.url, archive.sha256, path.name, path.parent, progressbar=True)
    except (OSError, ValueError) as error:  # no connection, or the wrong checksum
        raise HybridcapError(
            f"Could not download {archive.url}: {error}\nGet the file by hand and save it as "
            f"{path}, or unpack the data anywhere and give that folder with --data."
        ) from None
