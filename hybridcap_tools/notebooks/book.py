"""Finding the book's sources and its chapters."""

import ast
import shutil
from collections.abc import Sequence
from pathlib import Path

from hybridcap_utils.plumbing.errors import HybridcapError, some, unknown
from hybridcap_utils.plumbing.files import read_json

PARTS = ("_config.yml", "_toc.yml", "book", "notebooks")
DEBRIS = shutil.ignore_patterns(".*", "__pycache__")
PACKAGE = Path(__file__).parents[1]
# The sources that came with the package: inside a wheel, or around a checkout's package.
INSTALLED = PACKAGE / "_book" if (PACKAGE / "_book").exists() else PACKAGE.parent


def find_book() -> Path:
    """The sources in or above the current folder or, if there are none, the installed ones."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if all((folder / part).exists() for part in PARTS):
            return folder
    return INSTALLED


def copy_parts(source: Path, target: Path, parts: Sequence[str]) -> None:
    """Copy some files and folders of the book."""
    target.mkdir(parents=True, exist_ok=True)
    for part in parts:
        if (source / part).is_dir():
            shutil.copytree(source / part, target / part, ignore=DEBRIS)
        else:
            shutil.copy2(source / part, target / part)


def write_book(target: Path) -> None:
    """Write out the installed sources, without overwriting anything."""
    if taken := [part for part in PARTS if (target / part).exists()]:
        raise HybridcapError(f"{target} already holds {some(taken)}. Choose another folder.")
    copy_parts(INSTALLED, target, PARTS)


def find_chapters(book: Path, wanted: Sequence[str] = ()) -> list[Path]:
    """The chapters and then the labs: all, or those given as `4`, `04`, `lab1` or a file name."""
    # Jupyter's "-Copy1" and "Untitled" files are the reader's scratch work, not chapters.
    contents = (book / "_toc.yml").read_text("utf-8")
    folder = book / "notebooks"
    notebooks = sorted([*folder.glob("[0-9]*.ipynb"), *folder.glob("lab[0-9]*.ipynb")])
    chapters = [path for path in notebooks if f"notebooks/{path.stem}" in contents]
    numbers = {number_of(path): path for path in chapters}
    names = numbers | {path.stem.lower(): path for path in chapters}
    chosen = set()
    for given in wanted:
        name = Path(given).stem.lower().zfill(2)
        if name not in names:
            raise unknown("chapter", given, numbers)
        chosen.add(names[name])
    return sorted(chosen) or chapters


def number_of(chapter: Path) -> str:
    """The "04" of 04_knn_consensus.ipynb, or the "lab2" of lab2_attention.ipynb."""
    return chapter.stem.partition("_")[0]


def parameters_of(notebook: Path) -> dict[str, object]:
    """The names that a notebook's cell tagged "parameters" sets, with their defaults."""
    cells = read_json(notebook)["cells"]
    tagged = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    try:
        statements = [line for cell in tagged for line in ast.parse("".join(cell["source"])).body]
        return {
            ast.unparse(line.targets[0]): ast.literal_eval(line.value)
            for line in statements
            if isinstance(line, ast.Assign)
        }
    except (SyntaxError, ValueError):
        raise HybridcapError(
            f"{notebook}: its parameters cell may set only plain values."
        ) from None
