"""Tables of marks, as a spreadsheet saves them. What we do not change is written back as it was."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from io import StringIO
from itertools import product
from pathlib import Path

from hybridcap_tools.grading.submissions import Student
from hybridcap_utils.data.tables import SEPARATORS, TOP_ROWS
from hybridcap_utils.errors import HybridcapError
from hybridcap_utils.files import read_text, replacing


def inert(value: object) -> object:
    """The same, in a form that no spreadsheet takes for a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[-=+@]", value) else value


def plain(heading: str) -> str:
    """A heading without its capitals or punctuation."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", heading).casefold()))


class Row:
    """A row's cells, by their headings. A column that the table lacks is empty until it is set."""

    def __init__(self, sheet: "Sheet", cells: list[str], number: int) -> None:
        self.sheet, self.cells, self.place = sheet, cells, f"{sheet.path}, row {number}"

    def __getitem__(self, heading: str) -> str:
        column = self.sheet.columns.get(plain(heading), len(self.cells))
        return re.sub(r"^'(?=\s*[-=+@])", "", "".join(self.cells[column : column + 1]).strip())

    def __setitem__(self, heading: str, text: str) -> None:
        header = self.sheet.header
        if (column := self.sheet.columns.setdefault(plain(heading), len(header))) == len(header):
            header.append(heading)
        self.cells += [""] * (len(header) - len(self.cells))
        self.cells[column] = str(inert(text))

    def number(self, heading: str, most: float = 100_000, percent: bool = False) -> float | None:
        """The points in a cell, or None if it is empty. A percentage is one of `most`."""
        if not (text := self[heading]):
            return None
        if match := re.fullmatch(r"(\d*[.,]?\d+) *(%?)", text):
            value = float(match[1].replace(",", ".")) * (most / 100 if match[2] else 1)
            if value <= most + 1e-9 and (percent or not match[2]):
                return value
        raise HybridcapError(
            f"{self.place}: {heading} is {text!r}. Give a number from 0 to {most:g}."
        )

    @cached_property
    def student(self) -> Student:
        """Whose row it is, without the zeros that spreadsheets drop and pandas adds."""
        return Student(*(self[h].lstrip("0").removesuffix(".0") for h in ("student", "id")))


class Sheet:
    """A table whose header, below any title, has all the headings of one of the `kinds`."""

    def __init__(self, path: Path, *kinds: tuple[str, ...]) -> None:
        self.path, text = path, read_text(path)
        lines = text.split("\n")[:TOP_ROWS]
        for (top, line), separator, kind in product(enumerate(lines), SEPARATORS, kinds):
            if set(map(plain, kind)) <= set(map(plain, line.split(separator))):
                self.above, self.separator, self.kind = lines[:top], separator, kind
                break
        else:
            wanted = "; or ".join(", ".join(kind) for kind in kinds)
            raise HybridcapError(f"{path} needs a header with these columns: {wanted}.")
        table, records = StringIO(text.split("\n", top)[-1]), list[list[str]]()
        try:
            records.extend(csv.reader(table, delimiter=separator, strict=True))
        except csv.Error as error:
            raise HybridcapError(
                f"{path}, row {top + len(records) + 1}: not CSV ({error})."
            ) from None
        self.header, rows = records[0], enumerate(records[1:], top + 2)
        self.rows = [Row(self, cells, number) for number, cells in rows if "".join(cells).strip()]
        self.columns = {plain(name): i for i, name in reversed([*enumerate(self.header)])}
        for row in self.rows:
            if "".join(row.cells[len(self.header) :]).strip():  # as after a typed 1,5
                raise HybridcapError(f"{row.place} has more cells than the header.")

    def add(self, cells: dict[str, str]) -> Row:
        """Put a row at the end."""
        self.rows.append(row := Row(self, [], len(self.above) + len(self.rows) + 2))
        for heading, text in cells.items():
            row[heading] = text
        return row

    def write(self, path: Path, for_upload: bool = False) -> None:
        """Write it for a spreadsheet, or with the bare header and commas that importers expect."""
        width = len(self.header)
        rows = [self.header, *((row.cells + [""] * width)[:width] for row in self.rows)]
        encoding = "utf-8" if for_upload else "utf-8-sig"
        with replacing(path) as new, new.open("w", encoding=encoding, newline="") as file:
            if for_upload:
                csv.writer(file).writerows(rows)
            else:
                file.writelines(f"{line}\r\n" for line in self.above)
                csv.writer(file, delimiter=self.separator, quoting=csv.QUOTE_ALL).writerows(rows)


def rows_of(student: Student, rows: Iterable[Row]) -> list[Row]:
    """A student's rows: by the id where both have one, and otherwise by the name."""
    return [
        row
        for row in rows
        if (
            student.id == row.student.id
            if student.id and row.student.id
            else student.name == row.student.name
        )
    ]
