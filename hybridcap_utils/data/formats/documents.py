"""Finding the entries in a JSON file."""

import json
import re
from pathlib import Path
from typing import Any

from hybridcap_utils.data.columns import Columns, ambiguous, names_caption, names_photo
from hybridcap_utils.data.formats import named
from hybridcap_utils.data.formats.cells import as_text, is_photo
from hybridcap_utils.data.formats.entries import FAULT, LINE, Entry
from hybridcap_utils.data.formats.tables import headings_for
from hybridcap_utils.data.rows import check_limit
from hybridcap_utils.data.splits import split_in
from hybridcap_utils.errors import HybridcapError
from hybridcap_utils.files import read_json

_ONE_TO_A_LINE = re.compile(r"\s*+\{[^\n]*\}[ \t]*+\n\s*+\{")


def read_document(path: Path, text: str, columns: Columns) -> list[Entry]:
    """Read one JSON document, or one on each line."""
    is_jsonl = path.suffix.lower() == ".jsonl" and not re.match(r"\s*\[", text)
    if not is_jsonl and not _ONE_TO_A_LINE.match(text):
        return _entries(read_json(path), columns)
    check_limit(path, text.count("\n"), "rows")
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            found = (_entries([json.loads(line)], columns) or [{}]) if line.strip() else []
        except (ValueError, RecursionError) as error:
            found = [{FAULT: f"not JSON ({getattr(error, 'msg', error)})"}]
        entries += [entry | {LINE: number} for entry in found]
    return entries


def _entries(value: Any, columns: Columns) -> list[Entry]:
    """The entries of a value that is a table, in any of JSON's shapes, or of those within it."""
    match value:
        case [[*first], *_] if any(map(is_photo, first)):
            return _under(headings_for(first), value)
        case list() if any(_is_entry(item, columns) for item in value[:20]):
            return _objects(value)
        case list():
            return [entry for item in value for entry in _entries(item, columns)]
        case {"columns": [*headings], "data": [*rows]}:  # pandas' orient="split"
            return _under(list(map(str, headings)), rows)
        case {"images": [{"id": _}, *_] as images, "annotations": [{"image_id": _}, *_] as notes}:
            return named.coco(_objects(images), _objects(notes))
        case dict():
            return _by_column(value, columns) or _by_key(value, columns)
    return []


def _objects(items: list) -> list[Entry]:
    return [item if isinstance(item, dict) else {} for item in items]


def _under(headings: list[str], rows: list) -> list[Entry]:
    return [dict(zip(headings, r, strict=False)) if type(r) is list else {} for r in rows]


def _is_entry(item: Any, columns: Columns) -> bool:
    if not isinstance(item, dict):
        return False
    has_caption = columns.given("caption", item) or any(map(names_caption, item))
    if columns.given("photo", item) or (has_caption and any(map(names_photo, item))):
        return True
    names = (cell for cell in item.values() if not isinstance(cell, dict))
    return "image_id" in item or any(map(is_photo, names)) or bool(named.reader_of(item, Path()))


def _by_column(value: Entry, columns: Columns) -> list[Entry]:
    """An object that has a list or an object for each column, or that is one entry."""
    captions = columns.given("caption", value) or list(filter(names_caption, value))
    for key in (columns.given("photo", value) or filter(names_photo, value)) if captions else []:
        photos = value[key]
        alike = {heading: cells for heading, cells in value.items() if type(cells) is type(photos)}
        if isinstance(photos, dict) and captions[0] in alike:
            return [{heading: alike[heading].get(row) for heading in alike} for row in photos]
        if isinstance(photos, list) and captions[0] in alike and any(map(as_text, photos)):
            if len(photos) != len(value[captions[0]]):
                raise HybridcapError("its photos and its captions are not of the same length.")
            whole = [heading for heading in alike if len(alike[heading]) == len(photos)]
            return [{h: alike[h][row] for h in whole} for row in range(len(photos))]
        if is_photo(photos) or key == "image_id":
            return [value]
    return []


def _by_key(value: Entry, columns: Columns) -> list[Entry]:
    """An object whose keys are photos, ids or splits, or say nothing."""
    if any(map(is_photo, value)):
        return [(v if type(v) is dict else {"caption": v}) | {"file": k} for k, v in value.items()]
    parts = {key: _entries(value[key], columns) for key in columns.given("caption", value) or value}
    groups = [key for key in parts if parts[key] and not split_in(key)]
    if len(groups) == 1 and not re.search(r"\d", groups[0]):
        groups = []  # nothing can be its rival
    photos = {k: {as_text(c) for e in parts[k] for c in e.values() if is_photo(c)} for k in groups}
    if all(re.search(r"\d", k) and not photos.get(k) and not split_in(k) for k in value):
        return [{"name": k} | (v if type(v) is dict else {"caption": v}) for k, v in value.items()]
    rivals = {key: names or {""} for key, names in photos.items() if not key.isdecimal()}
    if sum(map(len, rivals.values())) > len(set().union(*rivals.values())):
        raise ambiguous("caption", rivals)  # such as "human" and "model", for the same photos
    splits = {key: {"split": split_in(key)} if split_in(key) else {} for key in parts}
    return [splits[key] | entry for key in parts for entry in parts[key]]
