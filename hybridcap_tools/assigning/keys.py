"""A key is the source of an assignment, with its answers. A copy of each is kept for grading."""

import secrets
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.utils import is_solution

from hybridcap_tools.notebooks.editions import graded_cells, version_of, without_answers
from hybridcap_utils.course.workspace import FORMAT, read_versioned
from hybridcap_utils.errors import HybridcapError
from hybridcap_utils.files import read_json, write_json
from hybridcap_utils.home import home
from hybridcap_utils.progress import announce


class Key:
    """A source notebook, and the name that its student edition has, and the hidden cases' seed."""

    def __init__(self, name: str, source: NotebookNode, seed: int = 0) -> None:
        self.seed = seed
        self.name, self.source, self.version = name, source, version_of(source)
        self.handed_out = without_answers(source)
        self.solved, self.blank = graded_cells(source), graded_cells(self.handed_out)
        self.given = {cell.source for cell in self.handed_out.cells if not is_solution(cell)}

    def keep(self) -> None:
        """Store it, so that it can be graded even after its source has changed."""
        entry = {"format": FORMAT, "name": self.name, "seed": self.seed, "notebook": self.source}
        write_json(keys_folder() / f"{self.name}-{self.version}.json", entry)


def keys_folder() -> Path:
    """Where the keys are kept, away from anything that is handed out."""
    return home() / "keys"


def own_seed() -> int:
    """This instructor's seed. It is drawn once, so that grading again gives the same marks."""
    file = keys_folder() / "seed"
    if not file.exists():
        write_json(file, secrets.randbits(52))
    if not isinstance(seed := read_json(file), int) or seed < 0:
        raise HybridcapError(f"{file} should hold a whole number. Delete it to draw a new one.")
    return seed


def read_key(path: Path, seed: int = 0) -> Key:
    """Read a source notebook, and refuse one that nbgrader would."""
    content = read_json(path)
    try:
        nbformat.validate(content)
        return Key(path.stem, nbformat.v4.to_notebook_json(content), seed)
    except HybridcapError as error:
        raise HybridcapError(f"{path}: {error}") from None
    except (nbformat.ValidationError, AttributeError, LookupError, TypeError):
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
