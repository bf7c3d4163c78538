"""A student's total: the checks, the written marks and any penalty, or else why it has to wait."""

import calendar
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from hybridcap_tools.grading.reports import FEEDBACK, HANDED_IN, TO_BE_MARKED, read_feedback
from hybridcap_tools.marks.matching import answers_by_row
from hybridcap_tools.marks.sheets import NO, YES, Sheet, SheetRow, plain
from hybridcap_tools.marks.statuses import OUTDATED, held_back, statuses_of
from hybridcap_utils.plumbing.errors import HybridcapError

ROUNDING = 0.011  # what a spreadsheet that shows two decimals may lose
REFUSALS = ("no extension", "not granted", "denied", "refused", "rejected")
CALENDAR = [*calendar.day_name, *calendar.day_abbr, *calendar.month_name, *calendar.month_abbr]
EXTENSION_WORDS = {
    *(name.lower() for name in CALENDAR),
    *"extension extended granted approved agreed excused due to until till by on at of the".split(),
    *"next one two three a day days hour hours week weeks h d t z am pm st nd rd th sept".split(),
}


class Total(NamedTuple):
    """A final mark and its feedback. One that has to wait has no points, and a `reason`."""

    points: float | None
    out_of: float
    feedback: str = ""
    absent: bool = False  #: it is a zero for handing nothing in
    reason: str = ""


class Totals:
    """The totals of some rows of grades.csv."""

    def __init__(self, grades: Sheet, written: Sheet, counted: Sequence[SheetRow]) -> None:
        self._folder = grades.path.parent
        self._answers = answers_by_row(grades, written)
        unmarked = [a for row in counted for a in self._answers[row] if not a["mark"]]
        if unmarked:
            raise HybridcapError(
                f"Answers without a mark: {len(unmarked)}. The first is in {unmarked[0].place}."
            )
        self._usual: dict[str, float] = defaultdict(float)  # an assignment's written points
        for row in counted:
            name = row["assignment"]
            self._usual[name] = max(self._usual[name], self._listed_points(row))

    def of(self, rows: Sequence[SheetRow], why_not_zero: str) -> Total:
        """The sum of one student's rows. Missing work is a zero unless there is a reason."""
        parts = [self._total(row, why_not_zero) for row in rows]
        out_of = sum(part.out_of for part in parts)
        for part in parts:
            if part.points is None:
                return Total(None, out_of, reason=part.reason)
        points = round(sum(part.points or 0.0 for part in parts), 2)
        feedback = "\n\n".join(part.feedback for part in parts)
        return Total(points, out_of, feedback, all(part.absent for part in parts))

    def _total(self, row: SheetRow, why_not_zero: str) -> Total:
        answers, for_checks = self._answers[row], row.number("out_of") or 0.0
        out_of = for_checks + self._written_points(row)
        if not out_of:
            raise HybridcapError(f"{row.place}: out_of gives it no points.")
        score = _checked_score(row, for_checks)
        new_score = row.number("new_score", for_checks if answers else out_of)
        if reason := _reason_to_wait(row, why_not_zero):
            return Total(None, out_of, reason=reason)

        points, parts = score or 0.0, [row["comment"]]
        if new_score is not None:
            points = new_score
            parts.append(f"Your instructor set the score to {new_score:g}.")
        for answer in answers:
            most = answer.number("out_of") or 0.0
            mark = answer.number("mark", most) or 0.0
            points += mark
            comment = indent(answer["comment"], "    ")
            parts.append(f"{answer['question']}: {mark:g} of {most:g}\n{comment}")
        if penalty := _penalty(row, out_of):
            points = max(points - penalty, 0.0)
            parts.append(f"Penalty: {penalty:g} off.")

        absent = is_absent(row)
        checks = _checks_feedback(self._folder, row) or ("Nothing was handed in." if absent else "")
        parts = [f"{row['assignment']}: {points:g} of {out_of:g} in all", *parts, checks]
        return Total(points, out_of, "\n\n".join(part.strip() for part in parts if part), absent)

    def _listed_points(self, row: SheetRow) -> float:
        return sum(answer.number("out_of") or 0.0 for answer in self._answers[row])

    def _written_points(self, row: SheetRow) -> float:
        """What the written answers are worth, once each of them is known to have one row."""
        listed, stated = self._listed_points(row), row.number("written_out_of")
        if stated is None:  # release 0.1.0 wrote no such column
            stated = listed or self._usual[row["assignment"]]
        questions = [answer["question"] for answer in self._answers[row]]
        repeats = len(set(questions)) < len(questions)
        if row["score"] and (repeats or abs(listed - stated) > ROUNDING):
            raise HybridcapError(
                f"{row.place}: written.csv needs one row for each of their answers."
            )
        return stated


def has_extension(row: SheetRow) -> bool | None:
    """Whether it says yes, or gives a date or a length of time. None, if it may mean either."""
    note = row["extension"]
    if NO.fullmatch(note) or plain(note) in REFUSALS:
        return False
    if YES.fullmatch(note):
        return True
    words = set(re.findall(r"[^\W\d_]+", note.lower()))
    if not plain(note) or note.startswith("-") or "?" in note or words - EXTENSION_WORDS:
        return None
    return set(re.findall(r"\d", note)) != {"0"}  # "0 days" is none


def is_absent(row: SheetRow) -> bool:
    """Whether nothing was handed in for a row, and the instructor gave it no score."""
    has_files = row["notes"].startswith("Handed in") and row["notes"] != HANDED_IN.format("nothing")
    has_points = row["score"] or row["new_score"]
    return statuses_of(row) == ["missing"] and not has_files and not has_points


def _penalty(row: SheetRow, out_of: float) -> float:
    penalty, is_waived = row.number("penalty", out_of, percent=True), has_extension(row)
    if penalty and is_waived is None:
        raise HybridcapError(
            f"{row.place}: extension is {row['extension']!r}, which may or may not waive the "
            "penalty. Give no, a date, or a note that begins with yes."
        )
    return penalty if penalty and not is_waived else 0.0


def _reason_to_wait(row: SheetRow, why_not_zero: str) -> str:
    """What keeps a row from counting, and what the instructor can do about it."""
    if is_absent(row):
        return why_not_zero if has_extension(row) is False else "missing, with an extension"
    if not row["score"] and not row["new_score"]:
        if statuses_of(row) == ["missing"]:
            return "missing, but with other files (it needs a new_score)"
        return f"{row['status'] or 'ungraded'} (it needs a new_score)"
    held = held_back(statuses_of(row))
    if row["new_score"]:  # so the instructor has looked, unless the work has changed since
        held = [status for status in held if status in OUTDATED]
    if held and not row.says_yes("accept"):
        return f"{', '.join(held)} (put yes under accept, if the points are right)"
    return ""


def _checked_score(row: SheetRow, out_of: float) -> float | None:
    score = row.number("score", out_of)
    exercises = [name for name in row.sheet.header if re.search(r"\(of [\d.]+\)\s*$", name)]
    points = sum(row.number(name) or 0.0 for name in exercises)
    if exercises and abs(points - (score or 0.0)) > ROUNDING:
        raise HybridcapError(f"{row.place}: the points do not add up. Changes go under new_score.")
    return score


def _checks_feedback(marks: Path, row: SheetRow) -> str:
    checks = read_feedback(marks, row).get(row["assignment"], "")
    if row["score"] and not checks:
        raise HybridcapError(f"{row.place}: its file is not in {marks / FEEDBACK}.")
    return checks.replace(TO_BE_MARKED, "").replace(row["assignment"], "Checks", 1)
