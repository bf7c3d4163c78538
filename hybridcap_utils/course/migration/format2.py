"""Workspaces of release 0.1.0.

A key had today's inputs, and a digest of our code where the versions are now. That code is version
1 of everything. Recipes named the module of each class.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hybridcap_utils.course.keys import ResultKey
from hybridcap_utils.course.recipes import Recipe, read_recipe, with_parts
from hybridcap_utils.course.workspace import (
    ANY_VERSIONS,
    FORMAT,
    SHELVES,
    label_of,
    read_if_whole,
    stored_key,
)
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.plumbing.versions import FIRST_VERSIONS

# It gave the keys of results that were handed out, or that format 1 had left.
PROVIDED = "provided.json"


def upgraded(old: Recipe, work: Path) -> Recipe:
    """A recipe in today's format."""
    parts = [upgraded(part, work) for part in old["parts"]]
    recipe = old | {"format": FORMAT, "system": _without_modules(old["system"]), "parts": parts}
    if "encoder" in old:
        recipe["encoder"] = with_features(old["encoder"], work)
    return recipe


def with_features(encoder: dict[str, Any], work: Path) -> dict[str, Any]:
    """A recipe's encoder. If it does not say which features it read, all of that name are its."""
    entry = {"quantised": False} | encoder
    if "folder" in entry:
        folders = [entry.pop("folder")]
    else:
        name = entry["name"]
        folders = [f.name for f in work.glob("features/*") if f.name.rpartition("-")[0] == name]
    return entry | {"folders": sorted(folders)}


def _without_modules(described: object) -> object:
    match described:
        case {"module": module, "name": name, "fields": settings}:
            fields = {field: _without_modules(value) for field, value in settings.items()}
            return {"ours" if module else "own": name, "fields": fields}
        case {"module": module, "name": name}:
            return {"ours" if module else "own": name}
        case {"entries": entries}:
            return {"entries": {name: _without_modules(value) for name, value in entries.items()}}
        case {"list": entries}:
            return {"list": [_without_modules(entry) for entry in entries]}
        case {"tuple": entries}:
            return {"tuple": [_without_modules(entry) for entry in entries]}
    return described


def file_results(work: Path) -> None:
    """Put versions in place of the digest in each result's key.

    A result that has been superseded keeps the digest. So no run asks for it, but it still loads.
    """
    keys = _todays_keys(work)
    superseded = _superseded(work, keys)
    for folder, key in keys.items():
        if folder not in superseded and stored_key(folder) != key:
            file_under(folder, key)
    (work / PROVIDED).unlink(missing_ok=True)


def read_label(folder: Path) -> dict[str, Any]:
    """What a result's label says, or nothing if it is damaged. That of features had no format."""
    label = label_of(folder)
    if folder.parent.name == "items":
        return read_if_whole(label)
    try:
        return {"format": 2, **read_json(label)}
    except (HybridcapError, OSError, TypeError):
        return {}


def file_under(folder: Path, key: ResultKey) -> None:
    """Give a result this key."""
    write_json(label_of(folder), read_label(folder) | {"format": FORMAT, "key": key})


def _todays_keys(work: Path) -> dict[Path, ResultKey]:
    keys = {}
    for shelf in SHELVES:
        for folder in work.glob(f"{shelf}/*"):
            match read_label(folder):
                case {"format": 2, "key": [str(inputs), str()]}:
                    keys[folder] = ResultKey(inputs, FIRST_VERSIONS)
                case {"key": [str(inputs), str(done)]} if done in (FIRST_VERSIONS, ANY_VERSIONS):
                    keys[folder] = ResultKey(inputs, done)  # before this migration was interrupted

    for place, (name, code) in read_if_whole(work / PROVIDED).get("results", {}).items():
        shelf, _, inputs = place.partition("/")
        folder = work / shelf / Path(name).name
        if shelf in SHELVES and folder.is_dir():
            keys[folder] = ResultKey(inputs, ANY_VERSIONS if code is None else FIRST_VERSIONS)
    return keys


def _superseded(work: Path, keys: Mapping[Path, ResultKey]) -> set[Path]:
    """All but one of the results with the same inputs, and whatever was built on those.

    Another Python or an edit to the package made them. The one that is kept in use is that of the
    most saved systems, or else the latest.
    """
    recipes: list[Recipe] = []
    for file in work.glob("systems/[!.]*.json"):
        with suppress(HybridcapError):  # it is damaged
            recipes += with_parts([read_recipe(file)])
    # The small CNN's features have the name of its weights, so both are chosen together.
    used = [name for recipe in recipes for name in _own_items(recipe)]

    def preference(folder: Path) -> tuple[bool, int, float]:
        label = label_of(folder)
        written = label.stat().st_mtime if label.exists() else 0.0
        return stored_key(folder) == keys[folder], used.count(folder.name), written

    rivals = defaultdict(list)
    for folder, key in keys.items():
        rivals[folder.parent, key.inputs].append(folder)
    superseded: set[Path] = set()
    for folders in rivals.values():
        superseded.update(sorted(folders, key=preference)[:-1])

    names = {folder.name for folder in superseded}
    for recipe in recipes:
        if any(names & _own_items(part) for part in with_parts([recipe])):
            names.add(recipe["item"])
    for folder in work.glob("items/*"):
        if folder.name in names or read_label(folder).get("of") in names:
            superseded.add(folder)
    return superseded


def _own_items(recipe: Recipe) -> set[str]:
    return {recipe["item"], recipe.get("encoder", {}).get("item")} - {None}
