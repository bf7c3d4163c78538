"""What `hybridcap grade --update` does: put new results among marks that were already entered."""

from pathlib import Path

from hybridcap_tools.grading.reports import (
    ENTERED,
    FEEDBACK,
    feedback_names,
    read_feedback,
    read_marks,
    write_feedback,
)
from hybridcap_tools.marks.sheets import Row, Sheet, rows_of
from hybridcap_utils.errors import HybridcapError, some


def merge(fresh: Path, marks: Path) -> str:
    """Bring the results in `fresh` into `marks`, and say what changed."""
    (new_grades, new_written), (grades, written) = read_marks(fresh), read_marks(marks)
    used, lines = [file.name for file in marks.glob(f"{FEEDBACK}/*")], []
    feedback: dict[str, tuple[str, dict[str, str]]] = {}
    for new in new_grades.rows:
        name, known = new["assignment"], rows_of(new.student, grades.rows)
        if len({row.student for row in known}) > 1:
            raise HybridcapError(
                f"Several students are called {new['student']}. Use their download."
            )
        old = next((row for row in known if row["assignment"] == name), None)
        if old and not new["score"]:
            if new["status"] != "missing":
                lines += [f"{new['student']}, {name}: left as it was. {new['notes']}"]
            continue
        said = read_feedback(marks, known[0]) if known else {}
        file = known[0]["feedback"] if known else ""
        file = file or feedback_names([new.student], () if said else used)[new.student]
        who = {h: (known[0] if known else new)[h] for h in ("student", "id")}
        feedback.setdefault(file, (who["student"], said))[1][name] = read_feedback(fresh, new)[name]
        used.append(file)
        before = (old["score"] or old["status"]) if old else "no row"
        lines += [f"{who['student']}, {name}: {new['score'] or new['status']} (before: {before})."]
        row = _update(grades, old, new, who | {"feedback": file})
        if entered := [heading for heading in ENTERED if row[heading]]:
            lines[-1] += f" Your {some(entered)} still applies."

        answers = [a for a in rows_of(row.student, written.rows) if a["assignment"] == name]
        for answer in (
            a for a in rows_of(new.student, new_written.rows) if a["assignment"] == name
        ):
            marked = next((a for a in answers if a["question"] == answer["question"]), None)
            # The grader's own 0, for an empty answer, is not a mark that anyone entered.
            keeps = marked and marked["mark"] and (marked["answer"] or marked.number("mark"))
            if marked and keeps and marked["answer"].split() != answer["answer"].split():
                lines += [f"  {marked.place}: the answer has changed since you marked it."]
            _update(
                written,
                marked,
                answer,
                who | {"mark": (marked if marked and keeps else answer)["mark"]},
            )

    for sheet in (written, grades):
        sheet.write(sheet.path)
    for file, (student, parts) in feedback.items():
        write_feedback(marks / FEEDBACK / Path(file).name, student, parts.values())
    return "\n".join([*lines, f"Updated {marks}. What you had entered is kept."])


def _update(sheet: Sheet, old: Row | None, new: Row, cells: dict[str, str]) -> Row:
    """Overwrite the grader's columns, in a new row if there is no old one."""
    theirs = {heading: new[heading] for heading in new.sheet.header if heading not in ENTERED}
    if not old:
        return sheet.add(theirs | cells)
    for heading in sheet.header:
        if "(of " in heading:  # the exercises of another version may differ
            old[heading] = ""
    for heading, text in (theirs | cells).items():
        old[heading] = text
    return old
