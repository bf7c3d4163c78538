"""What `hybridcap clean` does: delete the results that newer ones have replaced."""

import shutil
from pathlib import Path

from hybridcap_utils.course.recipes import Recipe, read_recipe, saved_recipes
from hybridcap_utils.course.workspace import MANIFEST, Workspace, read_if_whole


def clean(work: Path) -> list[Path]:
    """Delete each finished item that no saved system is made of or has made, and list them."""
    workspace, deleted = Workspace(work, create=False), []
    recipes = [read_recipe(file) for file in saved_recipes(workspace).values()]  # or an error
    used = {item for recipe in recipes for item in _items(recipe)}
    used |= {name for name, code in workspace.provided().values() if code is None}
    for manifest in sorted(work.glob(f"items/*/{MANIFEST}")):
        folder, about = manifest.parent, read_if_whole(manifest)
        owner = about.get("of", about.get("key"))  # in format 1, the key holds the owner's recipe
        is_kept = folder.name.startswith("scenes-") or folder.name in used
        if not is_kept and not any(name.rpartition("-")[2] in str(owner) for name in used):
            with workspace.locked(folder.name):
                shutil.rmtree(folder)
            deleted.append(folder)
    return deleted


def _items(recipe: Recipe) -> list[str]:
    names = [recipe["item"], recipe.get("encoder", {}).get("item")]
    return [*filter(None, names), *(name for part in recipe["parts"] for name in _items(part))]
