"""Every format becomes a list of entries, and entries become rows in one way."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hybridcap_utils.data import columns as names
from hybridcap_utils.data.columns import Columns, NoCaptionsError, column_name
from hybridcap_utils.data.finder import is_tail
from hybridcap_utils.data.formats import cells
from hybridcap_utils.data.formats.cells import as_text
from hybridcap_utils.data.rows import UNSPACED, Row
from hybridcap_utils.plumbing.errors import some

Entry = dict[str, Any]  # a table's row or a JSON object, as {heading: cell}
Samples = dict[str, list]  # each column's first cells that are not empty
LINE, FAULT = "\0line", "\0fault"  # what a reader may add to an entry
MAX_COLUMNS = 256  # any further to the right are ignored
_SENTENCE = re.compile(rf"[^\W\d]\S*+ \S++ \w|{UNSPACED.pattern}")
_CAPTION_NUMBER = re.compile(r"(#[a-z]++)?#\d++$")  # `a.jpg#0`, or Flickr8k-CN's `a.jpg#zhc#0`


def rows_of(entries: list[Entry], columns: Columns) -> Iterator[Row]:
    """A row for each caption, and for each entry that has none."""
    samples: Samples = {}
    for key in islice(dict.fromkeys(chain.from_iterable(entries)), MAX_COLUMNS):
        if key not in (LINE, FAULT):
            samples[key] = list(islice(filter(None, (entry.get(key) for entry in entries)), 20))
    photo = _photo_column(entries, samples, columns)
    captions = _caption_columns({h: samples[h] for h in samples if h != photo}, columns)
    _require(photo, captions, samples, columns)

    named = {column_name(heading): heading for heading in samples}
    kinds = [kind for kind in names.ID_NAMES[:-1] if kind in named] or named.keys() & {"id"}
    kinds = [] if columns.results and columns.given("photo", samples) else kinds
    flags = [heading for heading in samples if heading.lower().replace(" ", "_") in cells.REJECTED]
    for entry in entries:
        name = as_text(entry.get(photo))
        name = _CAPTION_NUMBER.sub("", name) if "#" in name else name
        split = as_text(entry.get(named["split"]) or "") if "split" in named else ""
        ids = {kind: as_text(entry.get(named[kind])).removesuffix(".0") for kind in kinds}
        found = [each for h in captions for each in cells.captions_in(entry.get(h), columns)]
        for text, rejected in [each for each in found if each[0]] or [("", False)]:
            fault = entry.get(FAULT) or ("" if found else f"the caption of {name!r} is not text")
            if rejected or (flags and any(cells.is_set(entry.get(flag)) for flag in flags)):
                fault = f"a caption of {name} is marked as rejected or canned"
            yield Row(name, text, entry.get(LINE), split, ids, fault)


def _photo_column(entries: list[Entry], samples: Samples, columns: Columns) -> str:
    """File names count before ids, and a usual heading before any other."""
    filled = [heading for heading in samples if any(map(as_text, samples[heading]))]
    inside = [heading for heading in filled if isinstance(samples[heading][0], Path)]
    files = [heading for heading in filled if any(map(cells.is_photo, samples[heading]))]
    usual = [heading for heading in filled if names.PHOTO_NAME.fullmatch(column_name(heading))]
    both = [heading for heading in usual if heading in files]
    ids = [
        [h for h in samples if column_name(h) == n] for n in ("imageid", "name", *names.ID_NAMES)
    ]
    ranks = [columns.given("photo", samples), inside, both, usual, ids[0], files, *ids]
    found = next(filter(None, ranks), [""])
    fullest = max(found, key=lambda heading: len(as_text(samples.get(heading, [])[:1])))
    for other in set(found) - {fullest}:  # they may give more and less of the same paths
        if not all(is_tail(as_text(e.get(other)), as_text(e.get(fullest))) for e in entries):
            raise names.ambiguous("photo", found)
    return fullest


def _caption_columns(samples: Samples, columns: Columns) -> list[str]:
    """The column of captions. Others that may be are never passed over, least of all in results."""
    if given := columns.given("caption", samples):
        return given
    usual, rivals = [], []
    for heading, sample in samples.items():
        objects = cells.objects_in(sample[0]) if sample else []
        if any(columns.given("caption", each) for each in objects):
            return [heading]
        texts = [text for text, _ in cells.captions_in(sample, columns) if not cells.is_photo(text)]
        is_prompt = re.search("(?i)prompt|question|instruction", heading)
        is_suspect = "caption" in heading.lower() or (columns.results and not is_prompt)
        inner = [cell for each in objects for cell in each.values() if isinstance(cell, str)]
        is_answer = columns.results and texts and column_name(heading) in ("output", "response")
        if (objects and texts) or (names.names_caption(heading) and (texts or columns.results)):
            usual.append(heading)
        elif is_answer or (is_suspect and any(_SENTENCE.search(t[:200]) for t in texts + inner)):
            rivals.append(heading)
    return columns.one_caption(usual + rivals) if usual else [*filter(names.names_caption, samples)]


def _require(photo: str, captions: list[str], samples: Samples, columns: Columns) -> None:
    among = f"among {some(map(repr, samples), 20)}"
    if not samples:
        raise NoCaptionsError('holds no captions: expected entries with a "file" and a "caption".')
    lacking = {*columns.caption, *columns.photo} - {"", *columns.used}
    if lacking and not columns.results:  # or else it may be meant for the references
        raise NoCaptionsError(f"has no column {min(lacking)!r} {among}.")
    if not photo or not captions:
        kind = "caption" if photo else "photo"
        advice = f"Name it `{kind}`, or give --{kind}-column."
        raise NoCaptionsError(f"has no column of {kind}s {among}. {advice}")
