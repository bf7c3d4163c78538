"""Every format becomes a list of entries, and entries become rows in one way."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hybridcap_utils.data.columns import (
    ID_NAMES,
    PHOTO_NAME,
    Columns,
    NoCaptionsError,
    ambiguous,
    column_name,
    names_caption,
)
from hybridcap_utils.data.finder import file_in, is_tail
from hybridcap_utils.data.photos import is_photo_name
from hybridcap_utils.data.rows import UNSPACED, Row
from hybridcap_utils.errors import some

Entry = dict[str, Any]  # a table's row or a JSON object, as {heading: cell}
LINE, FAULT = "\0line", "\0fault"  # what a reader may add to an entry
MAX_COLUMNS = 256  # any further to the right are ignored
REJECTED = {"is_rejected", "is_precanned", "rejected", "precanned"}  # as in VizWiz
_SENTENCE = re.compile(rf"[^\W\d]\S*+ \S++ \w|{UNSPACED.pattern}")
_CAPTION_NUMBER = re.compile(r"(#[a-z]++)?#\d++$")  # `a.jpg#0`, or Flickr8k-CN's `a.jpg#zhc#0`
# A `+` after `*` or `+` forbids backtracking, which a long cell could make endless.
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_LIST = re.compile(
    rf"(?:array\()?[\[(](?:{_STRING}|[\s,]|None|nan|np\.str_\((?:{_STRING})\))*+[\])]"
    r"(?:,\s*+dtype=[^)]*+\))?"
)


def rows_of(entries: list[Entry], columns: Columns) -> Iterator[Row]:
    """A row for each caption, and for each entry that has none."""
    if not entries:
        raise NoCaptionsError('holds no captions: expected entries with a "file" and a "caption".')
    keys = islice(dict.fromkeys(chain.from_iterable(entries)), MAX_COLUMNS)
    samples = {key: _sample(entries, key) for key in keys if key not in (LINE, FAULT)}
    among = f"among {some(map(repr, samples), 20)}"
    for kind in ("photo", "caption"):
        asked = [name for name in getattr(columns, kind) if name and name not in columns.used]
        if asked and not columns.given(kind, samples) and not columns.results:
            raise NoCaptionsError(f"has no column {asked[0]!r} {among}.")
    photo = _photo_column(entries, samples, columns)
    captions = _caption_columns({h: cells for h, cells in samples.items() if h != photo}, columns)
    if not photo or not captions:
        kind = "caption" if photo else "photo"
        raise NoCaptionsError(
            f"has no column of {kind}s {among}. Name it `{kind}`, or give --{kind}-column."
        )
    named = {column_name(heading): heading for heading in samples}
    kinds = [kind for kind in ID_NAMES[:-1] if kind in named] or named.keys() & {"id"}
    flags = [heading for heading in samples if heading.lower().replace(" ", "_") in REJECTED]
    kinds = [] if columns.results and columns.given("photo", samples) else kinds
    for entry in entries:
        name, split = (
            as_text(entry.get(photo)),
            as_text(entry.get(named.get("split", "split")) or ""),
        )
        name = _CAPTION_NUMBER.sub("", name) if "#" in name else name
        ids = {kind: as_text(entry.get(named[kind])).removesuffix(".0") for kind in kinds}
        found = [each for h in captions for each in captions_in(entry.get(h), columns)]
        rejected = any(_is_set(entry.get(flag)) for flag in flags)
        fault = entry.get(FAULT) or ("" if found else f"the caption of {name!r} is not text")
        for text, marked in [each for each in found if each[0]] or [("", False)]:
            mark = (
                f"a caption of {name} is marked as rejected or canned" if marked or rejected else ""
            )
            yield Row(name, text, entry.get(LINE), split, ids, fault or mark)


def _sample(entries: list[Entry], heading: str) -> list:
    """A column's first cells that are not empty."""
    return list(islice(filter(None, (entry.get(heading) for entry in entries)), 20))


def _photo_column(entries: list[Entry], samples: dict[str, list], columns: Columns) -> str:
    """File names count before ids, and a usual heading before any other."""
    filled = {heading: cells for heading, cells in samples.items() if any(map(as_text, cells))}
    inside = [heading for heading in filled if isinstance(filled[heading][0], Path)]
    files = [heading for heading in filled if any(map(is_photo, filled[heading]))]
    usual = [heading for heading in filled if PHOTO_NAME.fullmatch(column_name(heading))]
    ids = [[h for h in samples if column_name(h) == n] for n in ("imageid", "name", *ID_NAMES)]
    both = [heading for heading in usual if heading in files]
    ranks = [columns.given("photo", samples), inside, both, usual, ids[0], files, *ids]
    found = next(filter(None, ranks), [""])
    found.sort(key=lambda heading: -len(as_text(entries[0].get(heading))))  # the fullest path first
    for other in found[1:]:
        if not all(is_tail(as_text(e.get(other)), as_text(e.get(found[0]))) for e in entries):
            raise ambiguous("photo", found)
    return found[0]


def _caption_columns(samples: dict[str, list], columns: Columns) -> list[str]:
    """The column of captions. Others that may be are never passed over, least of all in results."""
    if given := columns.given("caption", samples):
        return given
    usual, rivals = [], []
    for heading, cells in samples.items():
        texts = [text[:200] for text, _ in captions_in(cells, columns) if not is_photo(text)]
        is_prompt = re.search("(?i)prompt|question|instruction", heading)
        is_suspect = "caption" in heading.lower() or (columns.results and not is_prompt)
        in_objects = texts and re.match(r"\[+\{", str(cells[:1]))
        if in_objects or (names_caption(heading) and (texts or columns.results)):
            usual.append(heading)
        elif is_suspect and any(map(_SENTENCE.search, texts)):
            rivals.append(heading)
    return columns.one_caption(usual + rivals) if usual else list(filter(names_caption, samples))


def captions_in(cell: Any, columns: Columns) -> Iterator[tuple[str, bool]]:
    """Each caption in a cell, and whether it is marked as rejected."""
    cell = decoded(cell)
    if isinstance(cell, str):
        yield cell.strip(), False
    elif isinstance(cell, list):
        for item in cell:
            is_words = isinstance(item, list) and all(isinstance(word, str) for word in item)
            yield from captions_in(" ".join(item) if is_words else item, columns)
    elif isinstance(cell, dict) and "role" not in cell:  # a turn of a chat may be its prompt
        rejected = any(_is_set(cell[flag]) for flag in cell.keys() & REJECTED)
        keys = columns.given("caption", cell) or list(filter(names_caption, cell))
        for key in columns.one_caption(keys) if len(keys) > 1 else keys:
            yield from ((text, rejected) for text, _ in captions_in(cell[key], columns))


def decoded(cell: Any) -> Any:
    """The list that JSON, Python or NumPy printed in a cell, as in ['A dog.' 'A pup.']."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "(", "array(")):
        return cell
    text = cell.strip()
    with suppress(ValueError):
        if re.match(r'\[\s*["{]', text):
            return json.loads(text)
    with suppress(ValueError, SyntaxError):
        if _LIST.fullmatch(text) and (text[0] != "(" or "," in re.sub(_STRING, "", text)):
            strings = re.findall(_STRING, text.rpartition("]")[0] if text[0] == "a" else text)
            return [ast.literal_eval(string.replace("\n", " ")) for string in strings]
    return cell


def as_text(cell: object) -> str:
    """A name or a number as it would be typed, and "" for anything else."""
    if isinstance(cell, (str, int, Path)):
        return str(cell).strip()
    if isinstance(cell, float):  # pandas makes these of whole numbers, and of empty cells
        return str(int(cell)) if cell.is_integer() else ""
    if isinstance(cell, dict):  # as Hugging Face stores a photo
        return as_text(cell.get("path") or cell.get("file_name") or cell.get("url"))
    return as_text(cell[0]) if isinstance(cell, list) and len(cell) == 1 else ""


def is_photo(cell: object) -> bool:
    """Whether a cell has a photo's file name or address."""
    return is_photo_name(file_in(as_text(cell)))


def _is_set(flag: object) -> bool:
    return as_text(flag).lower() in ("true", "yes", "1", "1.0")
