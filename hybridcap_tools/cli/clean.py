"""What `hybridcap clean` does: delete the results that newer ones have replaced."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from hybridcap_utils.course.recipes import REPLACED, Recipe, read_recipe, saved_recipes
from hybridcap_utils.course.workspace import MANIFEST, Workspace, read_if_whole
from hybridcap_utils.plumbing.errors import HybridcapError


def clean(work: Path, everything: bool = False) -> str:
    """Delete what only replaced systems used or, with `everything`, all that no saved one uses.

    The models of the long runs are never saved under a name, so by default they stay.
    """
    workspace = Workspace(work, create=False)
    saved = [read_recipe(file, work) for file in saved_recipes(workspace).values()]
    provided = {name for name, code in workspace.provided().values() if code is None}
    unused = _finished(work) - _folders_of(saved, work)
    unused = {folder for folder in unused if folder.name not in provided}

    records, replaced = sorted(work.glob(f"{REPLACED}/*.json")), []
    for file in records:
        with suppress(HybridcapError):  # what a damaged one names is kept
            replaced.append(read_recipe(file, work))
    stale = unused if everything else unused & _folders_of(replaced, work)

    lines = [f"Deleted {_amount(stale)}."]
    if unused - stale:
        kept = f"Kept {_amount(unused - stale)} that no saved system uses"
        lines.append(f"{kept}, such as those of the long runs. --all deletes them too.")
    for folder in sorted(stale):
        with workspace.locked(folder.name):
            shutil.rmtree(folder)
    for file in records:
        file.unlink()
    return "\n".join(lines)


def _finished(work: Path) -> set[Path]:
    """The folders of features, and of the finished items other than data."""
    items = {manifest.parent for manifest in work.glob(f"items/*/{MANIFEST}")}
    features = {file.parent for file in work.glob("features/*/*.bin")}
    return features | {folder for folder in items if not folder.name.startswith("scenes-")}


def _folders_of(recipes: Iterable[Recipe], work: Path) -> set[Path]:
    """The models and features that these systems are made of, and the captions that they made."""
    names, folders = set(), set()
    for recipe in _with_parts(recipes):
        encoder = recipe.get("encoder", {})
        names |= {recipe["item"], encoder.get("item")} - {None}
        if "folder" in encoder:
            folders.add(work / "features" / encoder["folder"])
        elif encoder:  # a recipe that does not say which of its encoder's features it read
            folders.update(work.glob(f"features/{encoder['name']}-{'?' * 16}"))
    for manifest in work.glob(f"items/*/{MANIFEST}"):
        about = read_if_whole(manifest)
        owner = str(about.get("of", about.get("key")))  # in format 1, the key holds its recipe
        if manifest.parent.name in names or any(n.rpartition("-")[2] in owner for n in names):
            folders.add(manifest.parent)
    return folders


def _with_parts(recipes: Iterable[Recipe]) -> Iterator[Recipe]:
    for recipe in recipes:
        yield recipe
        yield from _with_parts(recipe["parts"])


def _amount(folders: set[Path]) -> str:
    size = sum(file.stat().st_size for folder in folders for file in folder.rglob("*"))
    return f"{len(folders)} folders of models, captions and features ({size / 1e6:,.1f} MB)"
