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
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_json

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
        case [[*first], *_] if any(is_photo(cell) for cell in first if isinstance(cell, str)):
            return _under(headings_for(first), value)
        case list() if any(_is_entry(item, columns) for item in value):
            return [item if isinstance(item, dict) else {} for item in value]
        case list():
            return [entry for item in value for entry in _entries(item, columns)]
        case {"columns": [*headings], "data": [*rows]}:  # pandas' orient="split"
            return _under(list(map(str, headings)), rows)
        case dict():
            return named.coco(value) or _by_column(value, columns) or _by_key(value, columns)
    return []


def _under(headings: list[str], rows: list) -> list[Entry]:
    return [dict(zip(headings, r, strict=False)) if type(r) is list else {} for r in rows]


def _is_entry(item: Any, columns: Columns) -> bool:
    """Whether a value is about one photo."""
    if not isinstance(item, dict) or _holds_entries(item):
        return isinstance(item, dict) and bool(named.reader_of(item))
    if columns.given("photo", item) or (_captions(item, columns) and any(map(names_photo, item))):
        return True
    return "image_id" in item or any(map(is_photo, item.values())) or bool(named.reader_of(item))


def _holds_entries(item: Entry) -> bool:
    """Whether an object, such as an album, has others in it with a photo and a caption each."""
    firsts = (cell[0] if isinstance(cell, list) and cell else cell for cell in item.values())
    inner = (first for first in firsts if isinstance(first, dict))
    return any(any(map(names_caption, e)) and any(map(is_photo, e.values())) for e in inner)


def _captions(entry: Entry, columns: Columns) -> list[str]:
    return columns.given("caption", entry) or list(filter(names_caption, entry))


def _by_column(value: Entry, columns: Columns) -> list[Entry]:
    """An object that has a list or an object for each column, or that is one entry."""
    captions = [] if _holds_entries(value) else _captions(value, columns)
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
    parts = {key: entries for key, entries in parts.items() if entries}
    are_groups = any(split_in(k) or any(map(is_photo, parts[k][0].values())) for k in parts)
    if not are_groups and all(re.search(r"\d", key) for key in value):
        return [{"name": k} | (v if type(v) is dict else {"caption": v}) for k, v in value.items()]
    parts = {k: es for k, es in parts.items() if split_in(k) or _captions(es[0], columns)} or parts
    rivals = [key for key in parts if not split_in(key) and not key.isdecimal()]
    photos = [_photos(parts[key]) for key in rivals] if len(rivals) > 1 else []
    if sum(map(len, photos)) > len(set().union(*photos)):
        raise ambiguous("caption", rivals)  # such as "human" and "model", for the same photos
    splits = {key: split_in(key) or value.get("split") for key in parts}
    return [{"split": splits[k]} | e if splits[k] else e for k in parts for e in parts[k]]


def _photos(entries: list[Entry]) -> set[str]:
    return {as_text(cell) for entry in entries for cell in entry.values() if is_photo(cell)} or {""}
