"""Canvas's gradebook and Moodle's grading worksheet: reading the class, and filling in its marks.

The formats are those of Canvas's lib/gradebook_importer.rb and Moodle's mod/assign/feedback.
"""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hybridcap_tools.grading.students import Student
from hybridcap_tools.marks.matching import ClassList, Enrolled
from hybridcap_tools.marks.sheets import NoHeader, Sheet, SheetRow, as_typed, plain
from hybridcap_utils.plumbing.errors import HybridcapError, some
from hybridcap_utils.plumbing.files import read_text

CANVAS = ("Student", "ID", "Section"), ("LastName", "FirstName", "ID", "Section")
MOODLE = ("Identifier", "Grade", "Last modified (grade)")
CANVAS_GROUPS = ("canvas_user_id", "group_name")
NAMES = ("Student", "FirstName", "LastName", "Full name")
LOGINS = ("SIS Login ID", "SIS User ID", "Email address", "ID number", "Username")
# The columns that say who a row is, in the order that Canvas's importer wants.
CANVAS_WHO = (
    *("Student", "LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID"),
    *("Integration ID", "Root Account", "Section"),
)
POINTS_POSSIBLE = "Points Possible"
# In any language, a row of Moodle's opens as "Teilnehmer/in11" does, and has a maximum grade.
MOODLE_ROW = re.compile(r'(?m)^"?[^\d,;\t\n"]+\d+"?[,;\t].*\d[.,]0')


class Roster:
    """An exported class list. Its `column` takes the marks, which are `out_of` so many points."""

    def __init__(self, path: Path, titles: Sequence[str], groups_file: Path | None = None) -> None:
        self.sheet = _read_sheet(path)
        self.is_moodle = self.sheet.kind == MOODLE
        self.students = self._students()
        self.column = "Grade" if self.is_moodle else self._assignment(titles)
        self.out_of = self._points_possible()
        if groups_file and self.is_moodle:
            raise HybridcapError("--groups is for Canvas. Moodle's worksheet names the groups.")
        groups = _canvas_groups(groups_file) if groups_file else {}
        people = [
            Enrolled(student, [row[name] for name in LOGINS], self._group(student, groups))
            for student, row in self.students.items()
        ]
        self.people = ClassList(people, groups_have_numbers=self.is_moodle)

    def _students(self) -> dict[Student, SheetRow]:
        heading = "Identifier" if self.is_moodle else "ID"
        students, seen = {}, dict[str, SheetRow]()
        for row in self.sheet.rows:
            if not row[heading]:
                continue
            match = re.fullmatch(r"\D*(\d+)", as_typed(row[heading]))
            if not match:  # as when a spreadsheet has rounded it to 1.2E+14
                raise HybridcapError(
                    f"{row.place}: {row[heading]!r} is no student's number. Export the file again."
                )
            number = match[1]
            if number in seen:
                raise HybridcapError(f"{row.place} repeats the number of {seen[number].place}.")
            seen[number] = row
            name = " ".join(row[part] for part in NAMES if row[part])
            students[Student(name or row[heading], number)] = row
        return students

    def _assignment(self, titles: Sequence[str]) -> str:
        """The column with one of these titles. Canvas heads each with its title and number."""
        wanted, columns, found = {plain(title) for title in titles}, [], []
        for heading in self.sheet.header:
            if match := re.fullmatch(r"(?P<title>.*) \(\d+\)\s*", heading):
                columns.append(heading)
                if plain(heading) in wanted or plain(match["title"]) in wanted:
                    found.append(heading)
        if len(found) != 1:
            choices = some(map(repr, columns), 40) or "none"
            raise HybridcapError(
                f"Say with --column which assignment to fill. There are: {choices}."
            )
        return found[0]

    def _points_possible(self) -> float:
        if self.is_moodle:
            points = [row.number("Maximum grade") for row in self.students.values()]
        else:
            heads = [row for row in self.sheet.rows if _is_points_row(row)]
            points = [row.number(self.column) for row in heads]
        if not points or not points[0]:
            raise HybridcapError(
                f"{self.sheet.path} gives no points for {self.column!r}. "
                "Grade it in points, and export again."
            )
        return points[0]

    def _group(self, student: Student, canvas_groups: Mapping[str, str]) -> str:
        if self.is_moodle:
            return self.students[student]["Group"]
        return canvas_groups.get(student.id, "")

    def mark_of(self, student: Student) -> str:
        """What the platform had at the export."""
        return self.students[student][self.column]

    def status_of(self, student: Student) -> str:
        """Such as "Submitted for grading - 2 hours late". Canvas's gradebook has none."""
        return self.students[student]["Status"] if self.is_moodle else ""

    def is_closed(self, student: Student) -> bool:
        """Whether the student is excused or was not set this work, or their mark is locked."""
        locked = self.students[student]["Grade can be changed"].lower() == "no"
        return locked or self.mark_of(student).upper() in ("EX", "N/A")

    def write(self, path: Path, marks: Mapping[Student, str]) -> None:
        """Write the file to upload, with the bare header and the commas that importers expect."""
        for student, row in self.students.items():
            row.make_inert([*NAMES, *LOGINS, "Group", "Online text"])  # students write these
            if student in marks:
                row[self.column] = marks[student]
        if self.is_moodle:  # it skips an empty grade, and any row that has changed since the export
            table = [self.sheet.header, *(row.cells for row in self.sheet.rows)]
        else:
            table = self._only_ours(marks)
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(table)

    def _only_ours(self, marks: Mapping[Student, str]) -> list[list[str]]:
        """Canvas takes every cell for a new mark, even an empty one. So no other goes back."""
        who = [heading for heading in CANVAS_WHO if self.sheet.columns_of(heading)]
        points = [f"    {POINTS_POSSIBLE}", *[""] * (len(who) - 1), f"{self.out_of:.2f}"]
        table = [[*who, self.column], points]
        for student, row in self.students.items():
            if student in marks:
                row["ID"] = student.id
                cells = [row.cells[self.sheet.columns_of(heading)[0]] for heading in who]
                table.append([*cells, marks[student]])
        return table


def moodle_name(student: Student) -> str:
    """A feedback file's name in the zip. Moodle splits it at underscores to find the number."""
    return f"{plain(student.name)[:60] or 'student'}_{student.id}_assignfeedback_file_feedback.txt"


def _read_sheet(path: Path) -> Sheet:
    try:
        return Sheet(path, *CANVAS, MOODLE)
    except NoHeader:
        text = read_text(path)
        if not MOODLE_ROW.search(text) or "Last modified" in text:
            raise
    raise HybridcapError(
        f"{path} looks like Moodle's grading worksheet in another language. Switch Moodle to "
        "English, download it again, and stay in English to upload the result."
    )


def _is_points_row(row: SheetRow) -> bool:
    return not row["ID"] and any(plain(row[name]) == plain(POINTS_POSSIBLE) for name in NAMES)


def _canvas_groups(path: Path) -> dict[str, str]:
    """Each student's group, by their number, from the export of one group set."""
    groups: dict[str, str] = {}
    for row in Sheet(path, CANVAS_GROUPS).rows:
        number, group = as_typed(row["canvas_user_id"]), row["group_name"]
        if groups.setdefault(number, group) != group:
            raise HybridcapError(f"{row.place}: this student is in {groups[number]!r} too.")
    return groups
