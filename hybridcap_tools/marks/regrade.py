"""What `hybridcap grade --update` does: put new results among marks that were already entered."""

from collections.abc import Sequence
from pathlib import Path

from hybridcap_tools.grading.reports import (
    ENTERED,
    FEEDBACK,
    GRADES,
    HANDED_IN,
    WRITTEN,
    feedback_names,
    read_feedback,
    read_marks,
    write_feedback,
)
from hybridcap_tools.grading.students import Student
from hybridcap_tools.marks.matching import answers_by_row, same_student
from hybridcap_tools.marks.sheets import Sheet, SheetRow
from hybridcap_tools.marks.statuses import (
    ANSWER_CHANGED,
    OUTDATED,
    SCORE_CHANGED,
    held_back,
    statuses_of,
)
from hybridcap_tools.outputs import written_together
from hybridcap_utils.plumbing.errors import HybridcapError, some

NOTES = {
    ANSWER_CHANGED: "A written answer has changed since you marked it.",
    SCORE_CHANGED: "The score has changed since you gave a new_score.",
}


def merge(fresh: Path, marks: Path) -> str:
    """Bring the results in `fresh` into `marks`, and say what changed."""
    new_grades, new_written = read_marks(fresh)
    new_answers = answers_by_row(new_grades, new_written)
    merger = _Merger(marks)
    known, lines = _known_rows(new_grades, merger.grades), []
    for new in new_grades.rows:
        lines += merger.take(new, new_answers[new], known[Student(new["student"], new["id"])])
    merger.write()
    return "\n".join([*lines, f"Updated {marks}. What you had entered is kept."])


def _known_rows(new_grades: Sheet, grades: Sheet) -> dict[Student, list[SheetRow]]:
    """The rows that each regraded student has already."""
    known: dict[Student, list[SheetRow]] = {}
    claimed: set[SheetRow] = set()
    for new in new_grades.rows:
        student = Student(new["student"], new["id"])
        if student in known:
            continue
        rows = [row for row in grades.rows if same_student(row.student, new.student)]
        exact = [row for row in rows if Student(row["student"], row["id"]) == student]
        rows = exact or rows
        if len({row.student.id for row in rows}) > 1 or claimed & set(rows):
            raise HybridcapError(
                f"Several students are called {student.name}. Use a download that has their "
                f"numbers, and put those under id in {grades.path}."
            )
        known[student] = rows
        claimed.update(rows)
    return known


class _Merger:
    """A folder of marks, which changes in memory until all of it is written."""

    def __init__(self, marks: Path) -> None:
        self.marks = marks
        self.grades, self.written = read_marks(marks)
        self.answers = answers_by_row(self.grades, self.written)
        self.file_names = [file.name for file in marks.glob(f"{FEEDBACK}/*")]
        self.feedback: dict[str, tuple[str, dict[str, str]]] = {}  # a file's student and parts

    def take(self, new: SheetRow, answers: list[SheetRow], known: list[SheetRow]) -> list[str]:
        """Put in one new row. If it has no old one, it joins `known`, the student's rows."""
        name = new["assignment"]
        old = next((row for row in known if row["assignment"] == name), None)
        if old and new["notes"] == HANDED_IN.format("nothing"):
            return []
        if old and old["score"] and not new["score"]:
            return [f"{new['student']}, {name}: left as it was. {new['notes']}"]

        first = known[0] if known else new
        who = {"student": first["student"], "id": first["id"]}
        before = (old["score"] or old["status"]) if old else "no row"
        lines = [f"{who['student']}, {name}: {new['score'] or new['status']} (before: {before})."]
        changed = self._take_answers(answers, self.answers[old] if old else [], who)
        outdated = _outdated(old, new, bool(changed)) if old else []
        if old and not _is_still_accepted(old, new, outdated):
            old["accept"] = ""

        file = self._take_feedback(new, known)
        row = _update(self.grades, old, new, {**who, "feedback": file})
        if not old:
            known.append(row)
        if outdated:
            row["status"] = "; ".join([*(s for s in statuses_of(row) if s != "graded"), *outdated])
            row["notes"] = " ".join([row["notes"], *(NOTES[s] for s in outdated)]).strip()
        if entered := [heading for heading in ENTERED if row[heading]]:
            lines[0] += f" Your {some(entered)} still applies."
        for answer in changed:
            lines += [f"  {answer.place}: the answer has changed since you marked it."]
        if outdated:
            lines += [f"  {row.place} waits for a yes under accept: {', '.join(outdated)}."]
        return lines

    def _take_answers(
        self, answers: Sequence[SheetRow], old_answers: Sequence[SheetRow], who: dict[str, str]
    ) -> list[SheetRow]:
        """Keep each mark that was entered. Return the rows where it was for another answer."""
        by_question = {answer["question"]: answer for answer in old_answers}
        changed = []
        for answer in answers:
            old, mark = by_question.get(answer["question"]), answer["mark"]
            # The grader's own 0, for an empty answer, is not a mark that anyone entered.
            if old and old["mark"] and (old["answer"] or old.number("mark")):
                mark = old["mark"]
                if old["answer"].split() != answer["answer"].split():
                    changed.append(old)
            _update(self.written, old, answer, {**who, "mark": mark})
        return changed

    def _take_feedback(self, new: SheetRow, known: Sequence[SheetRow]) -> str:
        """Replace one part of the student's feedback, and return its file's name."""
        with_file = next((row for row in known if row["feedback"]), None)
        reader = with_file or (known[0] if known else None)
        parts = read_feedback(self.marks, reader) if reader else {}
        named = reader or new
        student = Student(named["student"], named["id"])
        if with_file:
            file = Path(with_file["feedback"]).name
        else:  # release 0.1.0 wrote the file under its usual name, and did not record that
            file = feedback_names([student], () if parts else self.file_names)[student]
            self.file_names.append(file)
        _, parts = self.feedback.setdefault(file, (student.name, parts))
        name = new["assignment"]
        parts[name] = read_feedback(new.sheet.path.parent, new)[name]
        return file

    def write(self) -> None:
        with written_together(self.marks) as staging:
            self.grades.write(staging / GRADES)
            self.written.write(staging / WRITTEN)
            for file, (student, parts) in self.feedback.items():
                write_feedback(staging / FEEDBACK / file, student, parts.values())


def _outdated(old: SheetRow, new: SheetRow, answer_changed: bool) -> list[str]:
    """What the instructor has to look at again. It stays in the status until they have."""
    statuses = set() if old.says_yes("accept") else set(statuses_of(old))
    if answer_changed:
        statuses.add(ANSWER_CHANGED)
    if old["new_score"] and old.number("score") != new.number("score"):
        statuses.add(SCORE_CHANGED)
    return [status for status in OUTDATED if status in statuses]


def _is_still_accepted(old: SheetRow, new: SheetRow, outdated: Sequence[str]) -> bool:
    """Whether a yes under `accept` would be for the same result."""
    nothing_new = set(held_back(statuses_of(new))) <= set(statuses_of(old))
    has_same_score = bool(new["score"]) and old.number("score") == new.number("score")
    return nothing_new and has_same_score and not outdated


def _update(sheet: Sheet, old: SheetRow | None, new: SheetRow, cells: dict[str, str]) -> SheetRow:
    """Overwrite the grader's columns, in a new row if there is no old one."""
    row = old or sheet.add({})
    for heading in sheet.header:
        if "(of " in heading:  # the exercises of another version may differ
            row[heading] = ""
    for heading in new.sheet.header:
        if heading not in ENTERED:
            row[heading] = cells.get(heading, new[heading])
    return row
