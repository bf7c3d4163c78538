"""Writing a command's outputs whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def written_together(folder: Path) -> Iterator[Path]:
    """Give an empty folder to write in. If all goes well, its files then move into `folder`.

    They are on the same disk by then, so a full disk stops the command before any has moved.
    """
    folder = folder.resolve()
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    with TemporaryDirectory(dir=nearest, prefix=".") as temporary:
        staging = Path(temporary)
        yield staging
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        targets = [folder / file.relative_to(staging) for file in files]
        for target in targets:
            target.parent.mkdir(parents=True, exist_ok=True)
        for file, target in zip(files, targets, strict=True):
            file.replace(target)
