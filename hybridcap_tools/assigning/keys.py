"""A key is the source of an assignment, with its answers. A copy of each is kept for grading."""

import copy
import hmac
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.utils import is_solution

from hybridcap_tools.notebooks.editions import graded_cells, version_of, without_answers
from hybridcap_utils.course.migration.notebooks import with_todays_imports
from hybridcap_utils.course.workspace import FORMAT, read_versioned
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.plumbing.home import home
from hybridcap_utils.plumbing.progress import announce


class Key:
    """A source notebook, and the name that its student edition has, and the hidden cases' seed."""

    def __init__(self, name: str, source: NotebookNode, seed: int = 0) -> None:
        self.name = name
        self.source = source
        self.seed = seed
        self.version = version_of(source)
        runnable = copy.deepcopy(source)
        for cell in runnable.cells:
            if cell.cell_type == "code":
                cell.source = with_todays_imports(cell.source)
        self.handed_out = without_answers(runnable)
        self.solved = graded_cells(runnable)
        self.blank = graded_cells(self.handed_out)
        self.given = {cell.source for cell in self.handed_out.cells if not is_solution(cell)}

    def keep(self) -> None:
        """Store it, so that it can be graded even after its source has changed."""
        entry = {"format": FORMAT, "name": self.name, "seed": self.seed, "notebook": self.source}
        _write_private(keys_folder() / f"{self.name}-{self.version}.json", entry)


def keys_folder() -> Path:
    """Where the keys are kept. Whoever made or copied it, only its owner can read it afterwards."""
    folder = home() / "keys"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in (folder, *folder.iterdir()):
        with suppress(FileNotFoundError):  # another command's temporary file
            mode = path.stat().st_mode
            if mode & 0o077:
                path.chmod(mode & 0o700)
    return folder


def _write_private(file: Path, value: object) -> None:
    write_json(file, value)
    file.chmod(0o600)


def give_seed(key: Key, kept: Sequence[Key]) -> None:
    """Give a key the seed that it was `kept` with, or else one of its own, the same each time."""
    for other in kept:
        if (other.name, other.version) == (key.name, key.version):
            key.seed = other.seed
            return
    # One seed tells nothing of the secret, and so nothing of another assignment's seed.
    digest = hmac.digest(_secret().encode(), f"{key.name}-{key.version}".encode(), "sha256")
    key.seed = int.from_bytes(digest[:16])


def _secret() -> str:
    """This instructor's. It is drawn once, so that grading again gives the same marks."""
    file = keys_folder() / "secret"
    if not file.exists():
        _write_private(file, secrets.token_hex(32))
    try:
        secret = read_json(file)
    except HybridcapError:
        secret = None
    if not isinstance(secret, str) or not secret:
        raise HybridcapError(f"{file} is damaged. Delete it to draw a new one.")
    return secret


def keys_for_grading(sources: Sequence[Path], chapters: Sequence[Path]) -> list[Key]:
    """The keys of these sources, then the kept ones, then the chapters', each with its seed."""
    kept = kept_keys()
    given = [read_key(path) for path in sources]
    book = [read_key(path) for path in chapters]
    for key in given + book:
        same_exercises = [other for other in kept if other.version == key.version]
        if same_exercises and key.name not in {other.name for other in same_exercises}:
            key.seed = same_exercises[0].seed  # it is a copy of that source, under another name
        else:
            give_seed(key, kept)
    return [key for key in given + kept + book if key.solved]


def read_key(path: Path) -> Key:
    """Read a source notebook, and refuse one that nbgrader would. It has no seed yet."""
    content = read_json(path)
    try:
        nbformat.validate(content)
        return Key(path.stem, nbformat.v4.to_notebook_json(content))
    except HybridcapError as error:
        raise HybridcapError(f"{path}: {error}") from None
    except (nbformat.ValidationError, AssertionError, AttributeError, LookupError, TypeError):
        raise HybridcapError(f"{path} is not a Jupyter notebook of format 4.") from None


def kept_keys() -> list[Key]:
    """Every key that was stored on this machine, the latest first. A damaged one is only named."""
    keys = []
    for file in sorted(keys_folder().glob("[!.]*.json"), key=lambda file: -file.stat().st_mtime):
        try:
            entry = read_versioned(file)
            key = Key(entry["name"], nbformat.from_dict(entry["notebook"]), entry.get("seed", 0))
            if key.version not in file.name:
                raise HybridcapError("Its exercises have changed.")
            keys.append(key)
        except Exception as error:  # whatever is wrong with it, other classes are still graded
            announce(f"Left out the damaged key {file}. Give its notebook as --source. ({error})")
    return keys
