"""What grading leaves behind: the grades, the written answers to mark, and the feedback."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

import pandas as pd

from hybridcap_tools.assigning.keys import Key
from hybridcap_tools.grading.answers import question_text, questions_of
from hybridcap_tools.grading.marking import Check
from hybridcap_tools.grading.students import Student
from hybridcap_tools.marks.sheets import Sheet, SheetRow, inert
from hybridcap_tools.marks.statuses import held_back
from hybridcap_tools.notebooks.editions import is_check, solution_in
from hybridcap_utils.plumbing.errors import HybridcapError, some
from hybridcap_utils.plumbing.files import read_text

OUTPUTS = GRADES, WRITTEN, FEEDBACK = "grades.csv", "written.csv", "feedback"
# The instructor's columns of grades.csv.
ENTERED = ("new_score", "penalty", "extension", "comment", "accept", "give_to")
WHO = ("student", "id", "assignment")
ANSWERED = (*WHO, "question", "mark", "comment", "out_of", "answer", "rubric", "asked")
TO_BE_MARKED = "Your instructor marks the written answers."
HANDED_IN = "Handed in {}."  # the note of a `missing` row
MOST_FILES_NAMED = 20  # in a note, which counts the rest


class Result(NamedTuple):
    """One student's outcome on one assignment. Without a `file`, nothing could be graded."""

    student: Student
    key: Key
    troubles: dict[str, str]
    file: str = ""
    checks: Sequence[Check] = ()
    answers: Mapping[str, str] = {}
    others: Sequence[str] = ()  #: the names of the student's other files

    @property
    def score(self) -> float:
        """The points that the checks gave."""
        return sum(check.points for check in self.checks)


def write_reports(results: Sequence[Result], out: Path) -> str:
    """Write all three, and return a summary for the terminal."""
    files = feedback_names(result.student for result in results)
    write_table(out / GRADES, [_grades_row(result, files[result.student]) for result in results])
    written = [row for result in results for row in _written_rows(result)]
    write_table(out / WRITTEN, sorted(written, key=itemgetter("assignment", "question")), ANSWERED)
    feedback = defaultdict(list)
    for result in results:
        feedback[result.student].append(_feedback(result))
    for student, parts in feedback.items():
        write_feedback(out / FEEDBACK / files[student], student.name, parts)

    graded = [result for result in results if result.file]
    statuses = Counter(status for result in results for status in result.troubles)
    lines = [f"Graded {len(graded)} of {len(results)} notebooks."]
    if statuses:
        lines += [f"To look at: {', '.join(f'{n} {status}' for status, n in statuses.items())}."]
    if held := sum(bool(held_back(result.troubles)) for result in graded):
        lines += [f"Scores that count only once you put yes under `accept` in {GRADES}: {held}."]
    return "\n".join(lines)


def _who(result: Result) -> dict[str, object]:
    return {"student": result.student.name, "id": result.student.id, "assignment": result.key.name}


def _grades_row(result: Result, feedback_file: str) -> dict[str, object]:
    key = result.key
    return {
        **_who(result),
        "status": "; ".join(result.troubles) or "graded",
        "score": result.score if result.file else "",
        "out_of": _points_for_checks(key),
        "written_out_of": sum((_points(key, name) for name in questions_of(key)), 0.0),
        "notes": " ".join([*result.troubles.values(), *_on_other_files(result)]),
        **dict.fromkeys(ENTERED, ""),
        "feedback": feedback_file,
        **{f"{check.name} (of {check.out_of:g})": check.points for check in result.checks},
    }


def _written_rows(result: Result) -> list[dict[str, object]]:
    return [
        {
            **_who(result),
            "question": name,
            "mark": "" if answer else 0,
            "out_of": _points(result.key, name),
            "answer": answer,
            "rubric": solution_in(result.key.solved[name]),
            "asked": question_text(result.key, name),
        }
        for name, answer in result.answers.items()
    ]


def _points(key: Key, name: str) -> float:
    return float(key.solved[name].metadata.nbgrader.points)


def _points_for_checks(key: Key) -> float:
    return sum((_points(key, name) for name, cell in key.solved.items() if is_check(cell)), 0.0)


def _on_other_files(result: Result) -> list[str]:
    return [f"Not graded: {some(result.others, MOST_FILES_NAMED)}."] if result.others else []


def _feedback(result: Result) -> str:
    total = _points_for_checks(result.key)
    outcome = f"{result.score:g} of {total:g} points" if result.file else "not graded"
    # What the grader met may quote a hidden test.
    notes = [note for status, note in result.troubles.items() if status != "failed"]
    parts = ["\n".join([f"{result.key.name}: {outcome}", *notes, *_on_other_files(result)])]
    for name, points, out_of, comment in result.checks:
        parts.append(f"{name}: {points:g} of {out_of:g}\n{indent(comment, '    ')}")
    if result.answers:
        parts.append(TO_BE_MARKED)
    return "\n\n".join(parts)


def feedback_names(students: Iterable[Student], taken: Iterable[str] = ()) -> dict[Student, str]:
    """A file name for each student, different even where letter case does not count."""
    names, used = {}, {name.casefold() for name in taken}
    for student in dict.fromkeys(students):
        stem = re.sub(r"\W+", "_", " ".join(student)).strip("_")[:60] or "student"
        name, number = f"{stem}.txt", 1
        while name.casefold() in used:
            number += 1
            name = f"{stem}-{number}.txt"
        names[student] = name
        used.add(name.casefold())
    return names


def write_feedback(path: Path, student: str, parts: Iterable[str]) -> None:
    """One student's file, with a part for each assignment."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n\n".join([f"Feedback for {student}", *parts]) + "\n", "utf-8", "replace")


def read_feedback(marks: Path, row: SheetRow) -> dict[str, str]:
    """Those parts, by assignment, for the student of a row of grades.csv."""
    [usual] = feedback_names([Student(row["student"], row["id"])]).values()
    path = marks / FEEDBACK / Path(row["feedback"] or usual).name
    text = read_text(path) if path.is_file() else ""
    parts = {}
    for part in re.split(r"(?m)^(?=\S.*: (?:\S+ of \S+ points|not graded)$)", text)[1:]:
        assignment, _, _ = part.splitlines()[0].rpartition(": ")
        parts[assignment] = part.strip()
    return parts


def read_marks(marks: Path) -> tuple[Sheet, Sheet]:
    """Both tables, as the instructor has edited them."""
    if not (marks / GRADES).is_file():
        raise HybridcapError(f"{marks} has no {GRADES}. Give the folder that `grade` wrote.")
    grades = Sheet(marks / GRADES, (*WHO, "status", "score", "out_of"))
    if not any(row["assignment"] for row in grades.rows):
        raise HybridcapError(f"{grades.path} has no students.")
    return grades, Sheet(marks / WRITTEN, (*WHO, "question", "mark", "out_of"))


def write_table(
    path: Path, rows: Sequence[Mapping[str, object]], columns: Sequence[str] | None = None
) -> None:
    """CSV that Excel reads as UTF-8, and in which no text can be taken for a formula."""
    table = pd.DataFrame(rows, columns=columns, dtype=object).map(inert).rename(columns=inert)
    text = table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode("utf-8-sig", "replace"))
