"""What `hybridcap clean` does: delete the results that newer ones have replaced."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hybridcap_utils.course.migration import open_workspace
from hybridcap_utils.course.recipes import REPLACED, Recipe, read_recipe, saved_recipes, with_parts
from hybridcap_utils.course.workspace import ANY_VERSIONS, MANIFEST, read_if_whole, stored_key
from hybridcap_utils.plumbing.errors import HybridcapError


def clean(work: Path, everything: bool = False) -> str:
    """Delete what only replaced systems used or, with `everything`, all that no saved one uses.

    The models of the long runs are never saved under a name, so by default they stay.
    """
    workspace = open_workspace(work, create=False)
    saved = [read_recipe(file) for file in saved_recipes(workspace).values()]
    unused = _finished(work) - _folders_of(saved, work)
    unused = {folder for folder in unused if not _was_handed_out(folder)}

    records = sorted(work.glob(f"{REPLACED}/*.json"))
    replaced = []
    for file in records:
        with suppress(HybridcapError):  # what a damaged one names is kept
            replaced.append(read_recipe(file))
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


def _was_handed_out(folder: Path) -> bool:
    key = stored_key(folder)
    return key is not None and key.versions == ANY_VERSIONS


def _folders_of(recipes: Iterable[Recipe], work: Path) -> set[Path]:
    """The models and features that these systems are made of, and the captions that they made."""
    items: set[str] = set()
    folders: set[Path] = set()
    for recipe in with_parts(recipes):
        encoder = recipe.get("encoder", {})
        items |= {recipe["item"], encoder.get("item")} - {None}
        folders.update(work / "features" / name for name in encoder.get("folders", []))
    for manifest in work.glob(f"items/*/{MANIFEST}"):
        if manifest.parent.name in items or str(read_if_whole(manifest).get("of")) in items:
            folders.add(manifest.parent)
    return folders


def _amount(folders: set[Path]) -> str:
    size = sum(file.stat().st_size for folder in folders for file in folder.rglob("*"))
    return f"{len(folders)} folders of models, captions and features ({size / 1e6:,.1f} MB)"
