"""A folder of slow results. Each is made once, whole or not at all, and checked when it is used."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hybridcap_utils.course.keys import ResultKey, fingerprint
from hybridcap_utils.features.litert import has_litert
from hybridcap_utils.plumbing.devices import gpu_names
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import file_digest, read_json, write_json
from hybridcap_utils.plumbing.home import home
from hybridcap_utils.plumbing.progress import announce
from hybridcap_utils.systems.base import CHECKPOINT

FORMAT = 3  # of workspaces, and of the models in them
MARKER = "workspace.json"
MANIFEST = "item.json"  # written last, so an item without one is unfinished
#: The folders of results, and the label in each result that gives its key.
SHELVES = {"items": MANIFEST, "features": "encoder.json"}
FOLDERS = (*SHELVES, "systems", "captions", "pages", "site", "private", "locks")
ANY_VERSIONS = "any"  # in the key of a result that was handed out, which serves every release


class NewerFormatError(HybridcapError):
    """A later release wrote this file, so it must not be taken for a damaged one."""


class Workspace:
    """Opens a workspace, creating it if need be. Several processes may use one at once.

    For one that an earlier release may have made, use `migration.open_workspace`.
    """

    def __init__(self, folder: Path, create: bool = True) -> None:
        self.folder = folder
        self._found: dict[tuple[str, ResultKey], Path] = {}
        marker = folder / MARKER
        taken = [name for name in FOLDERS if (folder / name).exists()]
        if not marker.exists() and not create:
            raise HybridcapError(f"{folder} is not a workspace. Make one with hybridcap build.")
        if not marker.exists() and taken:
            raise HybridcapError(
                f"{folder} is not a workspace, and holds a {taken[0]!r} that one would "
                "overwrite. Choose a new or empty folder."
            )
        about = read_if_whole(marker)
        if not about:
            if marker.exists():
                announce(f"{marker} is damaged, so it is being made again.")
            about = {"format": FORMAT, "quantised": has_litert() and not gpu_names()}
            write_json(marker, about)
        if about["format"] != FORMAT:
            raise ValueError(f"{folder} has yet to be migrated: open it with open_workspace.")
        # Settled once, so that its features and models still count on another machine.
        # A GPU still encodes whatever photos are left: see `Encoder.fastest`.
        self.quantised = bool(about.get("quantised"))

    def locked(self, name: str) -> AbstractContextManager[None]:
        """Let one process at a time work on the thing of this name."""
        return locked(self.folder, name)

    def item(self, name: str) -> Path:
        """The folder of an item that was made earlier."""
        folder = self.folder / "items" / Path(name).name
        if not _is_whole(folder):
            raise HybridcapError(
                f"{folder} is missing or damaged. To mend it, build the book again."
            )
        return folder

    def place(self, shelf: str, title: str, key: ResultKey) -> Path:
        """The folder of the result with this key, or a new name that starts with `title`."""
        if (shelf, key) not in self._found:
            found = self._find(shelf, key)
            if not found:
                return self.folder / shelf / f"{title}-{fingerprint(key)}"
            self._found[shelf, key] = found
        return self._found[shelf, key]

    def _find(self, shelf: str, key: ResultKey) -> Path | None:
        """Most folders are named after their keys, even while unfinished. Labels tell the rest."""
        folders = sorted(self.folder.glob(f"{shelf}/*"))
        ending = f"-{fingerprint(key)}"
        for folder in folders:
            if folder.name.endswith(ending):
                return folder
        for folder in folders:
            if stored_key(folder) in (key, ResultKey(key.inputs, ANY_VERSIONS)):
                return folder
        return None

    def holds(self, key: ResultKey) -> bool:
        """Whether the item with this key is made and whole."""
        return _is_whole(self.place("items", "", key))

    def cached(
        self, title: str, key: ResultKey, make: Callable[[Path], None], of: str = ""
    ) -> Path:
        """The folder that `make` fills. It is called only if nothing whole has this key yet.

        An item that is `of` another, as captions are of a model, is kept as long as that one is.
        """
        folder = self.place("items", title, key)
        with self.locked(folder.name):
            if not _is_whole(folder):
                if (folder / MANIFEST).exists():
                    announce(f"{folder} is damaged, so it is being made again.")
                    shutil.rmtree(folder)
                folder.mkdir(parents=True, exist_ok=True)
                make(folder)
                write_manifest(folder, key, of)
                (folder / CHECKPOINT).unlink(missing_ok=True)
        return folder


def workspace_folder(work: Path | str | None, profile: str) -> Path:
    """The folder that was given or, without one, the profile's own."""
    return Path(work or home() / "workspaces" / profile).expanduser().resolve()


@contextmanager
def locked(work: Path, name: str) -> Iterator[None]:
    """Let one process at a time work on the thing of this name, in the workspace `work`."""
    lock = FileLock(work / "locks" / f"{name}.lock")
    try:
        lock.acquire(timeout=3)
    except Timeout:
        announce(f"Waiting for another run that is working on {name}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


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


def read_if_whole(path: Path) -> dict[str, Any]:
    """One of our JSON files, or nothing if it is missing or damaged."""
    try:
        return read_versioned(path)
    except NewerFormatError:
        raise
    except (HybridcapError, OSError):
        return {}


def label_of(result: Path) -> Path:
    """The file that says what a result's folder holds."""
    return result / SHELVES[result.parent.name]


def stored_key(result: Path) -> ResultKey | None:
    """The key in a result's label, unless that is missing or damaged."""
    match read_if_whole(label_of(result)):
        case {"key": [str(inputs), str(versions)]}:
            return ResultKey(inputs, versions)
    return None


def write_manifest(item: Path, key: ResultKey, of: str = "") -> None:
    """Mark an item as finished, with the digest of each of its files."""
    digests = {
        file.relative_to(item).as_posix(): file_digest(file)
        for file in item.rglob("[!.]*")
        if file.is_file() and file.name != CHECKPOINT and file != item / MANIFEST
    }
    write_json(item / MANIFEST, {"format": FORMAT, "key": key, "of": of, "files": digests})


def _is_whole(item: Path) -> bool:
    files = read_if_whole(item / MANIFEST).get("files")
    return isinstance(files, dict) and all(
        (item / name).is_file() and file_digest(item / name) == digest
        for name, digest in files.items()
    )
