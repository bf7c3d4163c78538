"""Tables of marks, as a spreadsheet saves them. What we do not change is written back as it was."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from io import StringIO
from itertools import product
from pathlib import Path

from hybridcap_tools.grading.students import Student
from hybridcap_utils.data.formats.tables import SEPARATORS, TOP_ROWS
from hybridcap_utils.plumbing.errors import HybridcapError, some
from hybridcap_utils.plumbing.files import read_text

FORMULA = r"\s*[-=+@]"  # how one may begin
YES = re.compile(r"yes\b.*|y|true|x|ok|accepted|1([.,]0+)?", re.I | re.S)
# These are also the ways in which people, spreadsheets and pandas leave a cell empty.
NO = re.compile(
    r"[-\u2013\u2014]*|0+([.,:]0+)*|no?|none|false|#?n/?a|n\.a\.?|<na>|na[nt]|null", re.I
)
Headings = tuple[str, ...]


class NoHeader(HybridcapError):
    """A table lacks the columns that were asked for."""


def inert(value: object) -> object:
    """The same, in a form that no spreadsheet takes for a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(FORMULA, value) else value


@cache
def plain(heading: str) -> str:
    """A heading without its capitals or punctuation."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", heading).casefold()))


def as_typed(text: str) -> str:
    """A name or number, without the zeros that spreadsheets drop from a number or add to it."""
    number = re.fullmatch(r"0*(\d+)([.,]0+)?", text)
    return number[1] if number else unicodedata.normalize("NFC", text)


class SheetRow:
    """A row's cells, by their headings. A column that the table lacks is empty until it is set."""

    def __init__(self, sheet: "Sheet", cells: list[str], number: int) -> None:
        self.sheet = sheet
        self.cells = cells + [""] * (len(sheet.header) - len(cells))
        self.place = f"{sheet.path}, row {number}"

    def __getitem__(self, heading: str) -> str:
        texts = {self.cells[column].strip() for column in self.sheet.columns_of(heading)} - {""}
        if len(texts) > 1:
            raise HybridcapError(f"{self.place}: two columns are headed {heading}. Rename one.")
        return re.sub(f"^'(?={FORMULA})", "", texts.pop()) if texts else ""

    def __setitem__(self, heading: str, text: str) -> None:
        if not self.sheet.columns_of(heading):
            self.sheet.add_column(heading)
        for column in self.sheet.columns_of(heading):
            self.cells[column] = str(inert(text))

    def make_inert(self, headings: Iterable[str]) -> None:
        """Keep a spreadsheet from running what these cells hold."""
        for heading in headings:
            for column in self.sheet.columns_of(heading):
                self.cells[column] = str(inert(self.cells[column]))

    def number(self, heading: str, most: float = 100_000, percent: bool = False) -> float | None:
        """The points in a cell, or None if it is empty. A percentage is one of `most`."""
        text = self[heading]
        if not text:
            return None
        match = re.fullmatch(r"(?P<number>\d*[.,]?\d+) *(?P<percent>%?)", text)
        if match and (percent or not match["percent"]):
            value = float(match["number"].replace(",", "."))
            if match["percent"]:
                value *= most / 100
            if value <= most + 1e-9:
                return value
        raise HybridcapError(
            f"{self.place}: {heading} is {text!r}. Give a number from 0 to {most:g}."
        )

    def says_yes(self, heading: str) -> bool:
        """Whether a cell says yes. An empty one says no."""
        if NO.fullmatch(self[heading]):
            return False
        if YES.fullmatch(self[heading]):
            return True
        raise HybridcapError(f"{self.place}: {heading} is {self[heading]!r}. Give yes or no.")

    @cached_property
    def student(self) -> Student:
        """Whose row it is."""
        return Student(as_typed(self["student"]), as_typed(self["id"]))


class Sheet:
    """A table whose header, below any title, has all the headings of one of the `kinds`."""

    def __init__(self, path: Path, *kinds: Headings) -> None:
        self.path = path
        text = read_text(path)
        lines = text.split("\n")
        top, self.separator, self.kind = self._find_header(lines[:TOP_ROWS], kinds)
        self.above = lines[:top]
        header, *records = self._records("\n".join(lines[top:]))

        self.header: list[str] = []
        self.rows: list[SheetRow] = []
        self._columns: dict[str, list[int]] = defaultdict(list)
        for heading in header:
            self.add_column(heading)
        for number, cells in enumerate(records, top + 2):
            row = SheetRow(self, cells[: len(header)], number)
            if "".join(cells[len(header) :]).strip():  # as after a typed 1,5
                raise HybridcapError(f"{row.place} has more cells than the header.")
            if "".join(cells).strip():
                self.rows.append(row)

    def _find_header(
        self, lines: list[str], kinds: Sequence[Headings]
    ) -> tuple[int, str, Headings]:
        """Its line, its separator and its kind."""
        closest: list[str] = []
        for top, separator, kind in product(range(len(lines)), SEPARATORS, kinds):
            found = {plain(cell) for cell in lines[top].split(separator)}
            lacking = [heading for heading in kind if plain(heading) not in found]
            if not lacking:
                return top, separator, kind
            if 2 * len(lacking) < len(kind) and (not closest or len(lacking) < len(closest)):
                closest = lacking
        wanted = some(closest) or "; or ".join(", ".join(kind) for kind in kinds)
        raise NoHeader(f"{self.path} needs a header with these columns: {wanted}.")

    def _records(self, text: str) -> list[list[str]]:
        records = []
        usual = csv.field_size_limit(len(text) + 1)  # a student's text may hold a whole picture
        try:
            for record in csv.reader(StringIO(text), delimiter=self.separator, strict=True):
                records.append(record)
        except csv.Error as error:
            number = len(self.above) + len(records) + 1
            raise HybridcapError(f"{self.path}, row {number}: not CSV ({error}).") from None
        finally:
            csv.field_size_limit(usual)
        return records

    def columns_of(self, heading: str) -> list[int]:
        """Where the columns with a heading are. Usually there is one, or none."""
        return self._columns.get(plain(heading), [])

    def add_column(self, heading: str) -> None:
        """Put an empty column at the right."""
        self._columns[plain(heading)].append(len(self.header))
        self.header.append(heading)
        for row in self.rows:
            row.cells.append("")

    def add(self, cells: dict[str, str]) -> SheetRow:
        """Put a row at the end."""
        row = SheetRow(self, [], len(self.above) + len(self.rows) + 2)
        self.rows.append(row)
        for heading, text in cells.items():
            row[heading] = text
        return row

    def write(self, path: Path) -> None:
        """Write it for a spreadsheet, with the title and the separator that it had."""
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            file.writelines(f"{line}\r\n" for line in self.above)
            writer = csv.writer(file, delimiter=self.separator, quoting=csv.QUOTE_ALL)
            writer.writerows([self.header, *(row.cells for row in self.rows)])
