"""A folder of slow results. Each is made once, whole or not at all, and checked when it is used."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hybridcap_utils import __version__
from hybridcap_utils.course.keys import Key, fingerprint
from hybridcap_utils.plumbing.devices import gpu_names
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import file_digest, read_json, write_json
from hybridcap_utils.plumbing.home import home
from hybridcap_utils.plumbing.progress import announce
from hybridcap_utils.systems.base import CHECKPOINT

FORMAT = 2  # of workspaces, and of the models in them
MANIFEST = "item.json"  # written last, so an item without one is unfinished
MARKER = "workspace.json"
PROVIDED = "provided.json"
UNCLAIMED = ""  # in place of a key's code: the first code that asks for the result gets it
FOLDERS = ("items", "features", "systems", "captions", "pages", "site", "private", "locks")


class NewerFormatError(HybridcapError):
    """A later release wrote this file, so it must not be taken for a damaged one."""


def workspace_folder(work: Path | str | None, profile: str) -> Path:
    """The folder that was given or, without one, the profile's own."""
    return Path(work or home() / "workspaces" / profile).expanduser().resolve()


def read_versioned(path: Path) -> dict[str, Any]:
    """Read one of our JSON files, refusing one from a later release."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise HybridcapError(f"{path} has no format version, so hybridcap did not write it.")
    if content["format"] > FORMAT:
        raise NewerFormatError(
            f"{path} has format {content['format']}, from a newer hybridcap. This one reads up to "
            f"format {FORMAT}: upgrade it, or use another workspace."
        )
    return content


class Workspace:
    """Opens a workspace, creating it if need be. Several processes may use one at once."""

    def __init__(self, folder: Path, create: bool = True) -> None:
        self.folder, marker = folder, folder / MARKER
        taken = [name for name in FOLDERS if (folder / name).exists()]
        if not marker.exists() and not create:
            raise HybridcapError(f"{folder} is not a workspace. Make one with hybridcap build.")
        if not marker.exists() and taken:
            raise HybridcapError(
                f"{folder} is not a workspace, and holds a {taken[0]!r} that one would "
                "overwrite. Choose a new or empty folder."
            )
        if not (about := read_if_whole(marker)):
            if marker.exists():
                announce(f"{marker} is damaged, so it is being made again.")
            about = {"format": FORMAT, "release": __version__, "quantised": not gpu_names()}
            write_json(marker, about)
        self.format: int = about["format"]
        # Settled once, so that its features and models still count on another machine.
        self.quantised = bool(about.get("quantised"))

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Let one process at a time work on the thing of this name."""
        lock = FileLock(self.folder / "locks" / f"{name}.lock")
        try:
            lock.acquire(timeout=3)
        except Timeout:
            announce(f"Waiting for another run that is working on {name}.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def item(self, name: str) -> Path:
        """The folder of an item that was made earlier."""
        folder = self.folder / "items" / Path(name).name
        if not _is_whole(folder):
            raise HybridcapError(
                f"{folder} is missing or damaged. To mend it, build the book again."
            )
        return folder

    def provided(self) -> dict[str, list[Any]]:
        """Results that were made elsewhere: by an instructor, or by an earlier release.

        Under each shelf and `Key.inputs` is a folder's name, and its `Key.code` or None for any.
        """
        return read_if_whole(self.folder / PROVIDED).get("results", {})

    def place(self, shelf: str, label: str, key: Key) -> Path:
        """Where a result with this key belongs, among the "items" or the "features"."""
        name, code = self.provided().get(f"{shelf}/{key.inputs}", ("", None))
        if name and code == UNCLAIMED:
            with self.locked(PROVIDED):
                results = self.provided() | {f"{shelf}/{key.inputs}": [name, key.code]}
                write_json(self.folder / PROVIDED, {"format": FORMAT, "results": results})
        if name and code in (None, UNCLAIMED, key.code):
            return self.folder / shelf / Path(name).name
        new = self.folder / shelf / f"{label}-{fingerprint(key)}"  # the label is only for people
        return min(new.parent.glob(f"*-{fingerprint(key)}"), default=new)

    def holds(self, key: Key) -> bool:
        """Whether the item with this key is made and whole."""
        return _is_whole(self.place("items", "", key))

    def cached(self, label: str, key: Key, make: Callable[[Path], None], of: str = "") -> Path:
        """The folder that `make` fills. It is called only if nothing whole has this key yet.

        An item that is `of` another, as captions are of a model, is kept as long as that one is.
        """
        folder = self.place("items", label, key)
        with self.locked(folder.name):
            if not _is_whole(folder):
                if (folder / MANIFEST).exists():
                    announce(f"{folder} is damaged, so it is being made again.")
                    shutil.rmtree(folder)
                folder.mkdir(parents=True, exist_ok=True)
                make(folder)
                made = [f for f in folder.rglob("[!.]*") if f.is_file() and f.name != CHECKPOINT]
                files = {file.relative_to(folder).as_posix(): file_digest(file) for file in made}
                manifest = {"format": FORMAT, "key": key, "of": of, "files": files}
                write_json(folder / MANIFEST, manifest)
                (folder / CHECKPOINT).unlink(missing_ok=True)
        return folder


def read_if_whole(path: Path) -> dict[str, Any]:
    """One of our JSON files, or nothing if it is missing or damaged."""
    try:
        return read_versioned(path)
    except NewerFormatError:
        raise
    except (HybridcapError, OSError):
        return {}


def _is_whole(folder: Path) -> bool:
    files = read_if_whole(folder / MANIFEST).get("files")
    return isinstance(files, dict) and all(
        (folder / name).is_file() and file_digest(folder / name) == digest
        for name, digest in files.items()
    )
