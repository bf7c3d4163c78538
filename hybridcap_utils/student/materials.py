"""Opening the zip file of photos, features and models that came with an assignment."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from filelock import FileLock

from hybridcap_utils.course.workspace import read_versioned
from hybridcap_utils.features.hub import HUB_VARIABLE
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import file_digest
from hybridcap_utils.plumbing.home import home


def unpack(archive: Path) -> Path:
    """Unpack the materials, unless that was done before, and return their folder."""
    if not archive.is_file():
        raise HybridcapError(
            f"{archive} came with this notebook, and must lie beside it. On Colab, upload it or "
            "set MATERIALS to its path in your Drive."
        )
    folder = home() / "materials" / file_digest(archive)[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with TemporaryDirectory(dir=folder.parent) as temporary:
                try:
                    with ZipFile(archive) as opened:
                        opened.getinfo("materials.json")
                        opened.extractall(Path(temporary, "whole"))
                except (BadZipFile, ZlibError, KeyError):
                    raise HybridcapError(f"{archive} is damaged. Download it again.") from None
                Path(temporary, "whole").rename(folder)
    read_versioned(folder / "materials.json")
    if (folder / "hub").exists():
        os.environ[HUB_VARIABLE] = str(folder / "hub")
    return folder
