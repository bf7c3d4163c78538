"""What grading leaves behind: the grades, the written answers to mark, and the feedback."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from operator import itemgetter
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

import pandas as pd
from nbgrader.utils import is_grade, is_solution, is_task

from hybridcap_tools.assigning.handout import HANDING_IN, STAMP
from hybridcap_tools.assigning.keys import Key
from hybridcap_tools.grading.marking import Check
from hybridcap_tools.grading.script import SET_UP, places_of
from hybridcap_tools.grading.submissions import Cell, Student
from hybridcap_tools.marks.sheets import Row, Sheet, inert
from hybridcap_tools.notebooks.editions import is_check, solution_in
from hybridcap_utils.errors import HybridcapError
from hybridcap_utils.files import read_text

OUTPUTS = GRADES, WRITTEN, FEEDBACK = "grades.csv", "written.csv", "feedback"
ENTERED = ("new_score", "penalty", "extension", "comment")  # by the instructor, in grades.csv
WHO = ("student", "id", "assignment")
ANSWERED = (*WHO, "question", "mark", "comment", "out_of", "answer", "rubric", "asked")
TO_BE_MARKED = "Your instructor marks the written answers."
LONGEST_ANSWER = 30_000  # Excel's cells hold 32,767 characters


class Result(NamedTuple):
    """One student's outcome on one assignment. Without a `file`, nothing could be graded."""

    student: Student
    key: Key
    troubles: dict[str, str]
    file: str = ""
    checks: Sequence[Check] = ()
    answers: Mapping[str, str] = {}

    @property
    def score(self) -> float:
        """The points that the checks gave."""
        return sum(check.points for check in self.checks)


def written_answers(cells: Sequence[Cell], key: Key) -> tuple[dict[str, str], bool]:
    """What the student wrote from each question on, and whether any other text is new."""
    questions = _questions(key)
    names = {place: name for name, place in places_of(cells, key).items()}
    lines = {_unlinked(line) for line in "\n".join([*key.given, HANDING_IN]).split("\n") if line}
    # A given cell opens its question's answer, or else closes the last. Its first line will do.
    opens = dict.fromkeys(key.given, "") | {_question(key, name): name for name in questions}
    opens = {_unlinked(text): name for text, name in opens.items()}
    opens = {text.partition("\n")[0]: name for text, name in opens.items() if text} | opens
    paragraphs, name, stray_text, first = defaultdict(list), "", False, min(names, default=0)
    for place, cell in enumerate(cells):
        text, plain = cell.source, _unlinked(cell.source)
        opened = opens.get(plain, opens.get(plain.partition("\n")[0].strip()))
        if place in names or cell.grade_id in key.blank:
            name = names.get(place, cell.grade_id)
        elif opened is not None or STAMP.search(text) or SET_UP in text:
            name = name if opened is None else opened
            added = [line for line in text.split("\n") if _unlinked(line) not in lines]
            text = STAMP.sub("", "\n".join(added)) if cell.kind != "code" else ""
        for line in key.blank[name].source.split("\n") if name else ():
            text = text.replace(line.strip(), "", 1)
        if text := re.sub(r"data:image/[^)\s]+", "", text).strip():  # Colab's pasted pictures
            paragraphs[name].append(text)
            stray_text |= name not in questions and cell.kind != "code" and place > first
    return {name: "\n\n".join(paragraphs[name])[:LONGEST_ANSWER] for name in questions}, stray_text


def _unlinked(text: str) -> str:
    """Text without the addresses of its links, which differ from one handout to the next."""
    return re.sub(r"\[([^][]*)\]\([^()]*\)", r"\1", text).strip()


def _questions(key: Key) -> list[str]:
    return [n for n, c in key.blank.items() if is_task(c) or (is_grade(c) and is_solution(c))]


def _question(key: Key, name: str) -> str:
    cells = key.handed_out.cells
    place = cells.index(key.blank[name])
    return cells[place if is_task(cells[place]) else max(place - 1, 0)].source.strip()


def write_reports(results: Sequence[Result], out: Path) -> str:
    """Write all three, and return a summary for the terminal."""
    grades, written, feedback = [], [], defaultdict(list)
    files = feedback_names(result.student for result in results)
    for result in results:
        student, key = result.student, result.key
        who = {"student": student.name, "id": student.id, "assignment": key.name}
        total = float(sum(c.metadata.nbgrader.points for c in key.solved.values() if is_check(c)))
        row: dict[str, object] = {**who, "status": "; ".join(result.troubles) or "graded"}
        row |= {"score": result.score if result.file else "", "out_of": total}
        marked = [key.solved[name] for name in _questions(key)]
        row |= {"written_out_of": float(sum(cell.metadata.nbgrader.points for cell in marked))}
        row |= {"notes": " ".join(result.troubles.values()), **dict.fromkeys(ENTERED, "")}
        row |= {"feedback": files[student]}
        grades.append(row | {f"{c.name} (of {c.out_of:g})": c.points for c in result.checks})
        for name, answer in result.answers.items():
            cell = key.solved[name]
            row = {**who, "question": name, "mark": "" if answer else 0}
            row |= {"out_of": float(cell.metadata.nbgrader.points), "answer": answer}
            written.append(row | {"rubric": solution_in(cell), "asked": _question(key, name)})
        feedback[student].append(_feedback(result, total))
    write_table(out / GRADES, grades)
    write_table(out / WRITTEN, sorted(written, key=itemgetter("assignment", "question")), ANSWERED)
    for student, parts in feedback.items():
        write_feedback(out / FEEDBACK / files[student], student.name, parts)

    statuses = Counter(status for result in results for status in result.troubles)
    lines = [f"Graded {sum(bool(r.file) for r in results)} of {len(results)} notebooks."]
    if statuses:
        lines += [f"To look at: {', '.join(f'{n} {status}' for status, n in statuses.items())}."]
    return "\n".join(lines)


def _feedback(result: Result, total: float) -> str:
    outcome = f"{result.score:g} of {total:g} points" if result.file else "not graded"
    # What the grader met may quote a hidden test.
    notes = [note for status, note in result.troubles.items() if status != "failed"]
    parts = ["\n".join([f"{result.key.name}: {outcome}", *notes])]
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
        choices = (f"{stem}-{n}.txt" if n > 1 else f"{stem}.txt" for n in count(1))
        names[student] = next(name for name in choices if name.casefold() not in used)
        used.add(names[student].casefold())
    return names


def write_feedback(path: Path, student: str, parts: Iterable[str]) -> None:
    """One student's file, with a part for each assignment."""
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n\n".join([f"Feedback for {student}", *parts]) + "\n", "utf-8", "replace")


def read_feedback(marks: Path, row: Row) -> dict[str, str]:
    """Those parts, by assignment, for the student of a row of grades.csv."""
    [usual] = feedback_names([Student(row["student"], row["id"])]).values()
    path = marks / FEEDBACK / Path(row["feedback"] or usual).name
    text = read_text(path) if path.is_file() else ""
    parts = re.split(r"(?m)^(?=\S.*: (?:\S+ of \S+ points|not graded)$)", text)[1:]
    return {part.partition("\n")[0].rpartition(": ")[0]: part.strip() for part in parts}


def read_marks(marks: Path) -> tuple[Sheet, Sheet]:
    """Both tables, as the instructor has edited them."""
    if not (marks / GRADES).is_file():
        raise HybridcapError(f"{marks} has no {GRADES}. Give the folder that `grade` wrote.")
    grades = Sheet(marks / GRADES, (*WHO, "status", "score", "out_of"))
    if not grades.rows:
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
