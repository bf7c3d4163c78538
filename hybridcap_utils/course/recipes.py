"""A recipe says which settings and items make up a fitted system, so it loads without its data."""

from pathlib import Path
from typing import Any

from hybridcap_utils.course import format1
from hybridcap_utils.course.catalogue import PREFERRED
from hybridcap_utils.course.keys import fingerprint
from hybridcap_utils.course.workspace import (
    NewerFormatError,
    Workspace,
    read_if_whole,
    read_versioned,
)
from hybridcap_utils.plumbing.errors import HybridcapError, unknown
from hybridcap_utils.plumbing.files import write_json

Recipe = dict[str, Any]
REPLACED = "systems/replaced"  # earlier recipes, which tell `hybridcap clean` what is stale


def save_recipe(workspace: Workspace, name: str, recipe: Recipe) -> None:
    """Leave a recipe where `hybridcap caption` finds it, and keep the one that it replaces."""
    signed = recipe | {"checksum": fingerprint(recipe)}
    file = workspace.folder / "systems" / f"{name}.json"
    earlier = read_if_whole(file)
    if earlier and earlier.get("checksum") != signed["checksum"]:
        write_json(workspace.folder / REPLACED / f"{name}-{fingerprint(earlier)}.json", earlier)
    write_json(file, signed)


def saved_recipes(workspace: Workspace) -> dict[str, Path]:
    """Each saved system's file, by its name in lower case."""
    return {file.stem.lower(): file for file in sorted(workspace.folder.glob("systems/[!.]*.json"))}


def find_recipe(workspace: Workspace, system: str | None) -> Path:
    """A system's file. Without a name, the first there is of the likeliest to be good."""
    if not (saved := saved_recipes(workspace)):
        raise HybridcapError(f"Nothing is trained in {workspace.folder} yet. Run hybridcap build.")
    name = (system or next(name for name in (*PREFERRED, *saved) if name in saved)).lower()
    if name not in saved:
        raise unknown("system", name, saved)
    return saved[name]


def read_recipe(file: Path, work: Path) -> Recipe:
    """A recipe of the workspace `work`, in any format. A damaged one is an error."""
    try:
        recipe = read_versioned(file)
        if recipe["format"] == 1 and "checksum" not in recipe:
            return format1.upgraded(recipe, work / "items")[1]
        if recipe.pop("checksum") == fingerprint(recipe):
            return recipe
    except NewerFormatError:
        raise
    except (HybridcapError, LookupError, TypeError, AttributeError, OSError):
        pass
    raise HybridcapError(
        f"{file}, or a model that it names, is damaged. To mend it, run the chapter or notebook "
        "that made this system again."
    )
