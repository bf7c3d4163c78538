"""Bringing what an earlier release stored into today's format. Nothing else knows those formats.

No file is moved, and no result is changed: only the notes that say what each result is. Each note
is replaced in one step and the workspace's marker last, so a migration that is killed goes on when
the workspace is next opened.
"""

import atexit
import errno
import shutil
import tempfile
from pathlib import Path

from hybridcap_utils.course.migration import format1, format2
from hybridcap_utils.course.recipes import REPLACED, signed
from hybridcap_utils.course.workspace import FORMAT, MARKER, Workspace, locked, read_if_whole
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import write_json

READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def open_workspace(folder: Path, create: bool = True) -> Workspace:
    """A workspace of any release, in today's format."""
    if _may_be_old(folder):
        with locked(folder, MARKER):
            if _may_be_old(folder):  # unless another process has just seen to it
                _migrate(folder)
    return Workspace(folder, create)


def open_saved_systems(folder: Path) -> Workspace:
    """The same, only to load its saved systems. It need not be writable."""
    try:
        return open_workspace(folder, create=False)
    except OSError as error:
        if error.errno not in READ_ONLY:
            raise
    return open_workspace(_copy_of_saved_systems(folder), create=False)


def finish_migration(run: format1.OpenRun) -> None:
    """Do the part that needs a run's data."""
    format1.file_results(run)


def _may_be_old(folder: Path) -> bool:
    """A damaged marker does not say."""
    marker = folder / MARKER
    return marker.exists() and read_if_whole(marker).get("format") != FORMAT


def _migrate(work: Path) -> None:
    for file in [*work.glob("systems/[!.]*.json"), *work.glob(f"{REPLACED}/[!.]*.json")]:
        _migrate_recipe(file, work)
    format1.list_results(work)
    format2.file_results(work)
    marker = read_if_whole(work / MARKER)
    if marker:
        write_json(work / MARKER, {"format": FORMAT, "quantised": bool(marker.get("quantised"))})


def _migrate_recipe(file: Path, work: Path) -> None:
    """A damaged one is left as it is, so that it is still known to be damaged."""
    old = read_if_whole(file)
    try:
        if old["format"] == 1 and "checksum" not in old:
            recipe = format1.upgraded(old, work)
        elif old["format"] == 2 and old == signed(old):
            recipe = format2.upgraded(old, work)
        else:
            return
    except (HybridcapError, LookupError, TypeError, AttributeError, FileNotFoundError):
        return
    write_json(file, signed(recipe))


def _copy_of_saved_systems(folder: Path) -> Path:
    """A workspace with their recipes and the items that those name, until this process ends."""
    copy = Path(tempfile.mkdtemp(prefix="hybridcap-"))
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    files = [folder / MARKER, *folder.glob("systems/[!.]*.json")]
    recipes = b"".join(file.read_bytes() for file in files)
    for item in folder.glob("items/*"):
        if item.name.encode() in recipes:
            files += [file for file in item.rglob("*") if file.is_file()]
    for file in files:
        target = copy / file.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    return copy
