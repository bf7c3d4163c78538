"""Writing a command's outputs whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # on the disk, in a quota, or in one file


class DiskFull(OSError):
    """There is no room to write in the folder that `filename` names."""


@contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    """Say where the room ran out, which the system's error for a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM or isinstance(error, DiskFull):
            raise
        cause = f"Nothing was written, because the disk is full ({os.strerror(error.errno)})"
        raise DiskFull(error.errno, cause, str(folder)) from None


@contextmanager
def written_together(folder: Path) -> Iterator[Path]:
    """Give an empty folder to write in. If all goes well, its files then move into `folder`.

    They are on the same disk by then, so a full disk stops the command before any has moved.
    """
    folder = folder.resolve()
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    with naming_a_full_disk(folder), TemporaryDirectory(dir=nearest, prefix=".") as temporary:
        staging = Path(temporary)
        yield staging
        replaced = Path(mkdtemp(dir=nearest, prefix=".replaced-"))
        try:
            _move_all(staging, folder, replaced)
        except BaseException:
            replaced.rmdir()  # which fails, and names it, if it holds a file that is not back
            raise
        shutil.rmtree(replaced, ignore_errors=True)


def _move_all(staging: Path, folder: Path, replaced: Path) -> None:
    """If one move fails, as it does for a table that is open in Excel, undo those before it."""
    files = sorted(file for file in staging.rglob("*") if file.is_file())
    with ExitStack() as undoing:
        for number, file in enumerate(files):
            target = folder / file.relative_to(staging)
            for parent in reversed(target.parents):
                if not parent.exists():
                    parent.mkdir()
                    undoing.callback(parent.rmdir)
            if target.is_file():
                old = target.replace(replaced / f"{number}{target.suffix}")
                undoing.callback(old.replace, target)
            file.replace(target)
            undoing.callback(target.unlink)
        undoing.pop_all()
