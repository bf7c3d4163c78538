"""Deciding whose a row of marks is. Where there is any doubt, it is nobody's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hybridcap_tools.grading.students import Student, letters_of, same_name
from hybridcap_tools.marks.sheets import Sheet, SheetRow, as_typed, plain
from hybridcap_utils.plumbing.errors import HybridcapError, some

ANONYMOUS = "participant"  # Moodle's name for everyone, while the marking is anonymous
UNGROUPED = "defaultgroup"  # and its group for all who are in none


class Unmatched(HybridcapError):
    """Why a row cannot be given to anyone."""


class Enrolled(NamedTuple):
    """A student in a roster."""

    student: Student
    logins: Sequence[str]  #: and email addresses, and the institution's numbers
    group: str


class ClassList:
    """The students of a roster, to be found by number, name, login or group."""

    def __init__(self, people: Iterable[Enrolled], groups_have_numbers: bool) -> None:
        self._groups_have_numbers = groups_have_numbers
        self._by_number: dict[str, Student] = {}
        self._by_login: dict[str, set[Student]] = defaultdict(set)
        self._by_letters: dict[str, set[Student]] = defaultdict(set)
        self._group_of: dict[Student, str] = {}
        self._by_group: dict[str, list[Student]] = defaultdict(list)
        for student, logins, group in people:
            self._by_number[student.id] = student
            self._by_letters[_sorted_letters(student.name)].add(student)
            for login in filter(None, logins):
                self._by_login[_login(login)].add(student)
                self._by_login[_login(login.partition("@")[0])].add(student)
            self._group_of[student] = group
            if letters_of(group) not in ("", UNGROUPED):
                self._by_group[letters_of(group)].append(student)

    def recipients(self, row: SheetRow) -> list[Student]:
        """Who gets the mark in a row of grades.csv."""
        chosen = [as_typed(text.strip()) for text in row["give_to"].split(";") if text.strip()]
        if chosen:
            found = [self._one_or_team(t, self._named(t) | self._numbered(t)) for t in chosen]
            return list(dict.fromkeys(student for students in found for student in students))
        name, number = row.student
        if not number:
            return self._one_or_team(name, self._named(name))

        owners, team = self._numbered(number), self._team(name)
        if team and (self._groups_have_numbers or owners & set(team)):
            return team
        agreeing = {student for student in owners if self._is_called(student, name, number)}
        if owners and not agreeing:
            raise Unmatched(f"{name!r} has the number {number}, but that is {_listed(owners)}")
        return [_only(agreeing, f"{name!r} with the number {number}")]

    def _is_called(self, student: Student, name: str, number: str) -> bool:
        """Whether the name beside a number is that student's, or is no name at all."""
        if name == number or letters_of(name) == ANONYMOUS or student in self._named(name):
            return True
        # Before 4.1, Moodle gave each member a copy, under the group's name and their own.
        return same_name(name, f"{self._group_of[student]} {student.name}")

    def _numbered(self, number: str) -> set[Student]:
        """By the platform's own number, or by the institution's, which Gradescope gives."""
        own = {self._by_number[number]} if number in self._by_number else set()
        return own | self._by_login.get(_login(number), set())

    def _named(self, name: str) -> set[Student]:
        if not letters_of(name):
            return set()
        alike = self._by_letters.get(_sorted_letters(name), set())
        by_name = {student for student in alike if same_name(name, student.name)}
        return by_name | self._by_login.get(_login(name), set())

    def _team(self, name: str) -> list[Student]:
        members = self._by_group.get(letters_of(name), [])
        groups = sorted({self._group_of[student] for student in members})
        if len(groups) > 1:
            raise Unmatched(f"{name!r} may be any of the groups {some(map(repr, groups))}")
        return members

    def _one_or_team(self, name: str, students: set[Student]) -> list[Student]:
        team = self._team(name)
        if team and students:
            raise Unmatched(f"{name!r} may be a group, or {_listed(students)}")
        return team or [_only(students, repr(name))]


def _only(students: set[Student], wanted: str) -> Student:
    if not students:
        raise Unmatched(f"no student is {wanted}")
    if len(students) > 1:
        raise Unmatched(f"{wanted} may be {_listed(students)}")
    return next(iter(students))


def _listed(students: set[Student]) -> str:
    return " or ".join(f"{name!r} ({number})" for name, number in sorted(students))


def _login(text: str) -> str:
    return plain(as_typed(text))


def _sorted_letters(name: str) -> str:
    return "".join(sorted(letters_of(name)))


def same_student(first: Student, second: Student) -> bool:
    """Whether two of our own rows are one student's. A group may have a student's number."""
    if first.id and second.id:
        return first.id == second.id and same_name(first.name, second.name)
    return first.name == second.name


def answers_by_row(grades: Sheet, written: Sheet) -> dict[SheetRow, list[SheetRow]]:
    """The rows of written.csv that belong to each row of grades.csv."""
    answers: dict[SheetRow, list[SheetRow]] = {row: [] for row in grades.rows}
    scored = [row for row in grades.rows if row["score"]]
    exactly = {(row["student"], row["id"], row["assignment"]): row for row in scored}
    for answer in written.rows:
        owner = exactly.get((answer["student"], answer["id"], answer["assignment"]))
        owners = [owner] if owner else _likely_owners(answer, scored)
        if len(owners) > 1:
            raise HybridcapError(
                f"{answer.place} may belong to {owners[0].place}, or to {owners[1].place}. "
                "Give it the same student and id as its row there."
            )
        for owner in owners:
            answers[owner].append(answer)
    return answers


def _likely_owners(answer: SheetRow, rows: Sequence[SheetRow]) -> list[SheetRow]:
    """For a name or number that a spreadsheet or the instructor changed in only one table."""
    name, number = answer.student
    alike = [row for row in rows if row.student.name == name or row.student.id == number]
    alike = [row for row in alike if row["assignment"] == answer["assignment"]]
    same = [row for row in alike if same_student(row.student, answer.student)]
    return same or [row for row in alike if number and row.student.id == number]
