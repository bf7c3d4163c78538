"""Canvas's gradebook and Moodle's grading worksheet: finding each student, and filling in a mark.

The formats are those of Canvas's lib/gradebook_importer.rb and Moodle's mod/assign/feedback.
"""

import re
from collections import defaultdict
from pathlib import Path

from hybridcap_tools.grading.submissions import Student
from hybridcap_tools.marks.sheets import Row, Sheet, plain
from hybridcap_utils.errors import HybridcapError, some

CANVAS = ("Student", "ID", "Section"), ("LastName", "FirstName", "ID", "Section")
MOODLE = ("Identifier", "Grade", "Last modified (grade)")
NAMES = ("Student", "FirstName", "LastName", "Full name")
LOGINS = ("SIS Login ID", "SIS User ID", "Email address", "ID number", "Username")


class Roster:
    """An exported class list. Its `column` takes the marks, which are `out_of` so many points."""

    def __init__(self, path: Path, titles: list[str]) -> None:
        self.sheet = Sheet(path, *CANVAS, MOODLE)
        self.is_moodle = self.sheet.kind == MOODLE
        self.students: dict[Student, Row] = {}
        self._known_as: dict[tuple[str, ...], set[Student]] = defaultdict(set)
        for row in self.sheet.rows:
            if number := re.search(r"\d+$", row["Identifier" if self.is_moodle else "ID"]):
                name = " ".join(filter(None, (row[heading] for heading in NAMES)))
                student = Student(name or row["Identifier"], number[0])
                self.students[student] = row
                logins = [row[heading] for heading in LOGINS]
                for text in [student.name, *logins, *(each.partition("@")[0] for each in logins)]:
                    self._known_as[_words(text)].add(student)
            for heading in (*NAMES, "Online text"):  # students write these, and importers skip them
                if row[heading].startswith(tuple("-=+@")):
                    row[heading] = row[heading]
        if self.is_moodle:
            self.column, points = "Grade", [row.number("Maximum grade") for row in self.sheet.rows]
        else:
            self.column = self._assignment(titles)
            heads = [row for row in self.sheet.rows if "Points Possible" in row.cells[0]]
            points = [row.number(self.column) for row in heads]
        self.out_of = next(iter(points), None) or 0.0
        if not self.out_of:
            raise HybridcapError(
                f"{path} gives no points for {self.column!r}. Grade it in points, and export again."
            )

    def _assignment(self, titles: list[str]) -> str:
        """The column with one of these titles. Canvas heads each with its title and number."""
        columns = [m for name in self.sheet.header if (m := re.fullmatch(r"(.*) \(\d+\)\s*", name))]
        found = [m[0] for m in columns if {plain(m[0]), plain(m[1])} & set(map(plain, titles))]
        if len(found) != 1:
            choices = some((repr(column[0]) for column in columns), 40) or "none"
            raise HybridcapError(
                f"Say with --column which assignment to fill. There are: {choices}."
            )
        return found[0]

    def find(self, row: Row) -> Student:
        """Who a row of grades.csv is: by the platform's number, or else by name, login or email."""
        found = {student for student in self.students if student.id == row.student.id}
        if not row.student.id:
            found = self._known_as[_words(row["student"])]
        if len(found) != 1:
            raise HybridcapError(
                f"{row.place}: {len(found) or 'no'} students in {self.sheet.path} match "
                f"{row['student']!r}. Put their number from there under `id`, or delete the row."
            )
        return next(iter(found))

    def fill(self, student: Student, share: float, absent: bool) -> bool:
        """Enter a mark, but not for one who is excused, nor a zero for absence over any mark."""
        row = self.students[student]
        if row[self.column].upper() in ("EX", "N/A") or (absent and row[self.column]):
            return False
        row[self.column] = f"{share * self.out_of:.2f}"
        return True


def moodle_name(student: Student) -> str:
    """A feedback file's name in the zip. Moodle splits it at underscores to find the number."""
    return f"{plain(student.name)[:60] or 'student'}_{student.id}_assignfeedback_file_feedback.txt"


def _words(name: str) -> tuple[str, ...]:
    """The same for "Doe, Jane" and "jane_doe"."""
    return tuple(sorted(word.lstrip("0") for word in plain(name).split()))
