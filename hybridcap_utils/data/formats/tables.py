"""Tables that people type or that spreadsheets save, and Flickr's token files."""

import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice, zip_longest
from operator import itemgetter
from pathlib import Path
from zipfile import ZipFile

from hybridcap_utils.data.columns import Columns, NoCaptionsError, names_caption, names_photo
from hybridcap_utils.data.formats.cells import is_photo
from hybridcap_utils.data.formats.entries import FAULT, LINE, MAX_COLUMNS, Entry
from hybridcap_utils.data.photos import PHOTO_SUFFIXES
from hybridcap_utils.data.rows import check_limit
from hybridcap_utils.data.splits import SPLIT_NAMES, split_in
from hybridcap_utils.plumbing.errors import HybridcapError, some

SEPARATORS = "\t|;,"
TOP_ROWS = 100  # how far down the table may begin, below titles and empty rows
_NAMES_A_PHOTO = re.compile(f"(?i)({'|'.join(map(re.escape, PHOTO_SUFFIXES))})\\b")
_TOKEN_LINE = re.compile(r'([^\t#"]++(?:#[a-z]++)?#\d++)(?: *+\t| ++(?![,;|]))([^\t]*+)\s*+')
Records = dict[int, list[str]]  # the cells of each row that is not empty, under its line number


def read_text_table(lines: list[str], columns: Columns) -> list[Entry]:
    """Read a CSV, a TSV or a token file (`a.jpg#0`, a tab or a space, the caption)."""
    matches = filter(None, map(_TOKEN_LINE.fullmatch, lines[:TOP_ROWS]))
    if any(is_photo(match[1]) or re.fullmatch(r"[\w.#-]+", match[1]) for match in matches):
        return list(_read_tokens(lines))
    tops = {mark: dict(islice(_records(lines, mark), TOP_ROWS)) for mark in SEPARATORS}
    separator, headings, first = _header(tops, columns)
    return _fit(headings, dict(_records(lines, separator)), first, separator, columns)


def _read_tokens(lines: list[str]) -> Iterator[Entry]:
    begun = False  # above the first caption there may be a title
    for number, line in enumerate(lines, 1):
        if match := _TOKEN_LINE.fullmatch(line):
            begun = True  # and a quote means nothing in this format
            yield {"file": match[1], "caption": match[2], LINE: number}
        elif line.strip() and (begun or _NAMES_A_PHOTO.search(line)):
            yield {FAULT: "expected name#number, a tab and a caption", LINE: number}


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Rows by CSV's rules, except that quotes which break those rules are just text."""
    position = 0
    while position < len(lines):
        cells, used = lines[position].split(separator), 1
        if '"' in lines[position] and any(cell.lstrip().startswith('"') for cell in cells):
            ahead = (line.rstrip(" ") + "\n" for line in lines[position : position + TOP_ROWS])
            reader = csv.reader(ahead, delimiter=separator, skipinitialspace=True, strict=True)
            with suppress(csv.Error):
                quoted = next(reader)
                # A stray quote must not swallow the rows below it.
                if not any("\n" in cell and _NAMES_A_PHOTO.search(cell) for cell in quoted):
                    cells, used = quoted, reader.line_num
        if "".join(cells).strip():
            yield position + 1, cells
        position += used


def _header(tops: dict[str, Records], columns: Columns) -> tuple[str, list[str], int]:
    """The separator, the headings and the first line of data, from the top rows under each."""
    headers, photo_rows = [], []
    for separator, records in tops.items():
        data = [line for line in records if _NAMES_A_PHOTO.search(" ".join(records[line]))]
        wide = [line for line in records if sum(bool(cell.strip()) for cell in records[line]) > 1]
        for line in wide:
            cells = [cell.strip() for cell in records[line]]
            photo = any(columns.given("photo", cells) or map(names_photo, cells))
            caption = any(columns.given("caption", cells) or map(names_caption, cells))
            if line in data and not (photo and caption):
                if any(is_photo(cell) and not set(cell) & set(SEPARATORS) for cell in cells):
                    photo_rows.append((separator, cells, data[0]))
                    break
            elif photo or caption:
                headers.append((photo + caption, separator, cells[:MAX_COLUMNS], line + 1))
    known, separator, cells, first = max(headers, key=itemgetter(0), default=(0, "", [], 0))
    if known == 2 or (known and (len(cells) > 2 or not photo_rows)):  # two columns need no header
        numbered = [f"{c} {n}" if c and c in cells[:n] else c for n, c in enumerate(cells)]
        return separator, numbered, first
    if not photo_rows:
        raise NoCaptionsError("is not a table with columns named `file` and `caption`.")
    separator, cells, first = photo_rows[0]
    return separator, headings_for(cells), first


def headings_for(cells: list) -> list[str]:
    """Headings for a table that has none, from a row of one photo, its words and its split."""
    headings = []
    for cell in cells:
        word = str(cell).strip().lower()
        kind = "split" if word in SPLIT_NAMES else "caption" if any(map(str.isalpha, word)) else "-"
        headings.append("file" if is_photo(cell) else kind if word else "")
    if headings.count("caption") > 1 or headings.count("file") > 1:
        advice = "Add a header that names the columns `file` and `caption`."
        raise HybridcapError(f"cannot tell which column holds the caption in {cells}. {advice}")
    return headings


def _fit(
    headings: list[str], records: Records, first: int, mark: str, columns: Columns
) -> list[Entry]:
    """Give each row's cells their headings, or say why they do not fit."""
    width = max(number for number, heading in enumerate(headings, 1) if heading)
    keys = headings[:width]
    wordy = columns.given("caption", keys) or list(filter(names_caption, keys))
    entries = []
    for line, cells in records.items():
        if width < len(cells) == len(headings) and not cells[width].startswith(" "):
            cells = cells[:width]  # a remark beside the table
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) > width and wordy == keys[-1:]:  # a typed comma, with no quotes
            cells = [*cells[: width - 1], mark.join(cells[width - 1 :])]
        if mark == "|" and len(cells) == 2 == width - 1 and re.match(r" *\d+ +\S", cells[1]):
            cells = [cells[0], *cells[1].split(maxsplit=1)]  # one row of Flickr30k lacks a bar
        entry: Entry = dict(zip(keys, cells, strict=False)) | {LINE: line}
        if len(cells) > width or (wordy and wordy[0] not in entry):
            entry[FAULT] = f"expected {width} columns but found {len(cells)}"
        if line >= first:
            entries.append(entry)
    return entries


def read_workbook(path: Path, columns: Columns) -> list[Entry]:
    """Read an Excel workbook that has one sheet of captions, or one for each split."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    with ZipFile(path) as archive:
        sizes = [part.file_size for part in archive.infolist() if part.filename.endswith(".xml")]
    check_limit(path, sum(sizes), "bytes of text")
    sheets: dict[str, list[Entry]] = {}
    others: dict[str, list[Entry]] = {}
    quietly = warnings.catch_warnings(action="ignore")  # about styles
    with quietly, closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # which a stray cell far away makes enormous
            records = {}
            for line, row in enumerate(sheet.iter_rows(max_col=MAX_COLUMNS, values_only=True), 1):
                check_limit(path, line, "rows")
                cells = ("" if cell is None else unescape(str(cell)) for cell in row)
                if any(row) and (text := "\0".join(cells).rstrip("\0 ")):
                    records[line] = text.split("\0")
            with suppress(NoCaptionsError):
                _, keys, first = _header({"": dict(islice(records.items(), TOP_ROWS))}, columns)
                rows = ((n, zip_longest(keys, records[n], fillvalue="")) for n in records)
                entries = [dict(pairs) | {LINE: n} for n, pairs in rows if n >= first]
                has_captions = any(columns.given("caption", keys) or map(names_caption, keys))
                (sheets if has_captions else others)[sheet.title] = entries
    sheets = sheets or dict(islice(others.items(), 1))  # whose columns the message will name
    if len(sheets) > 1 and not all(map(split_in, sheets)):
        advice = "Keep one, or name them train, validation and test."
        raise HybridcapError(f"has several sheets of captions: {some(sheets)}. {advice}")
    splits = {name: {"split": split_in(name)} if len(sheets) > 1 else {} for name in sheets}
    return [splits[name] | entry for name in sheets for entry in sheets[name]]
