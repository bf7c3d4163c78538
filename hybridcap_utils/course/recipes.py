"""A recipe says which settings and items make up a fitted system, so it loads without its data."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hybridcap_utils.course.catalogue import PREFERRED
from hybridcap_utils.course.keys import fingerprint
from hybridcap_utils.course.workspace import FORMAT, Workspace, read_if_whole
from hybridcap_utils.plumbing.errors import HybridcapError, unknown
from hybridcap_utils.plumbing.files import write_json

Recipe = dict[str, Any]
REPLACED = "systems/replaced"  # earlier recipes, which tell `hybridcap clean` what to delete


def signed(recipe: Recipe) -> Recipe:
    """The recipe with its right checksum."""
    content = {name: value for name, value in recipe.items() if name != "checksum"}
    return content | {"checksum": fingerprint(content)}


def save_recipe(workspace: Workspace, name: str, recipe: Recipe) -> None:
    """Leave a recipe where `hybridcap caption` finds it, and keep the one that it replaces."""
    recipe = signed(recipe)
    file = workspace.folder / "systems" / f"{name}.json"
    earlier = read_if_whole(file)
    if earlier and earlier.get("checksum") != recipe["checksum"]:
        write_json(workspace.folder / REPLACED / f"{name}-{fingerprint(earlier)}.json", earlier)
    write_json(file, recipe)


def saved_recipes(workspace: Workspace) -> dict[str, Path]:
    """Each saved system's file, by its name in lower case."""
    return {file.stem.lower(): file for file in sorted(workspace.folder.glob("systems/[!.]*.json"))}


def find_recipe(workspace: Workspace, system: str | None) -> Path:
    """A system's file. Without a name, the first there is of the likeliest to be good."""
    saved = saved_recipes(workspace)
    if not saved:
        raise HybridcapError(f"Nothing is trained in {workspace.folder} yet. Run hybridcap build.")
    name = (system or next(name for name in (*PREFERRED, *saved) if name in saved)).lower()
    if name not in saved:
        raise unknown("system", name, saved)
    return saved[name]


def read_recipe(file: Path) -> Recipe:
    """A saved recipe. A damaged one is an error."""
    recipe = read_if_whole(file)
    if recipe.get("format") != FORMAT or recipe != signed(recipe):
        raise HybridcapError(
            f"{file}, or a model that it names, is damaged. To mend it, run the chapter or "
            "notebook that made this system again."
        )
    return recipe


def with_parts(recipes: Iterable[Recipe]) -> Iterator[Recipe]:
    """Each recipe, and those of all that it builds on."""
    for recipe in recipes:
        yield recipe
        yield from with_parts(recipe["parts"])
