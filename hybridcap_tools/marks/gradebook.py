"""What `hybridcap gradebook` does: add the instructor's marks to the grader's, ready to upload."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from textwrap import indent
from typing import NamedTuple
from zipfile import ZipFile

from hybridcap_tools.grading.reports import (
    TO_BE_MARKED,
    feedback_names,
    read_feedback,
    read_marks,
    write_table,
)
from hybridcap_tools.grading.submissions import Student
from hybridcap_tools.marks.rosters import Roster, moodle_name
from hybridcap_tools.marks.sheets import Row, rows_of
from hybridcap_utils.errors import HybridcapError, some
from hybridcap_utils.files import replacing


class Total(NamedTuple):
    """A student's final mark, which is None while it has to wait, and their feedback."""

    points: float | None
    out_of: float
    absent: bool
    feedback: str


def gradebook(marks: Path, out: Path, roster_file: Path | None, column: str | None) -> str:
    """Write each student's total and feedback, and say what needs a look."""
    if out.suffix.lower() != ".csv":
        raise HybridcapError(f"Give --out a name that ends in .csv, not {out.name}.")
    grades, written = read_marks(marks)
    # As in `grade`, a notebook that a few sent by mistake was not assigned.
    counts = Counter(row["assignment"] for row in grades.rows)
    assigned = sorted(name for name in counts if 2 * counts[name] > max(counts.values()))
    roster = Roster(roster_file, [column] if column else assigned) if roster_file else None
    zipped = bool(roster and roster.is_moodle)
    folder = out.with_name(f"{out.stem}-feedback{'.zip' * zipped}")
    if taken := [path for path in (out, folder) if path.exists()]:
        raise HybridcapError(f"Already there: {some(taken)}. Delete that, or choose another --out.")

    rows: dict[Student, dict[str, Row]] = {who: {} for who in roster.students} if roster else {}
    examples, added = {row["assignment"]: row for row in grades.rows}, list[str]()
    for row in grades.rows:
        student = roster.find(row) if roster else Student(row["student"], row["id"])
        if (first := rows.setdefault(student, {}).setdefault(row["assignment"], row)) is not row:
            raise HybridcapError(
                f"{row.place} repeats the student and assignment of {first.place}."
            )
    for student, theirs in rows.items():
        for name in (name for name in assigned if name not in theirs):
            cells = {"student": student.name, "id": student.id, "status": "missing"}
            cells |= {h: examples[name][h] for h in ("assignment", "out_of", "written_out_of")}
            theirs[name] = grades.add(cells)
            added.append(student.name)
    totals = _totals(
        {who: [rows[who][name] for name in assigned] for who in rows}, written.rows, marks
    )

    done = {who: total for who, total in totals.items() if total.points is not None}
    notes = {"Left out, as not assigned": sorted(counts.keys() - assigned)}
    notes["Given a `missing` row in grades.csv"] = list(dict.fromkeys(added))
    notes["No mark yet (an extension, or it needs a new_score)"] = [
        who.name for who in totals if who not in done
    ]
    late = [row for row in grades.rows if "late" in row["status"].split("; ")]
    notes["Late, with no penalty or extension"] = [
        row["student"] for row in late if not row["penalty"] and not _has_extension(row)
    ]
    if added:
        grades.write(grades.path)
    if roster:
        shares = {who: (total.points or 0) / total.out_of for who, total in done.items()}
        kept = [who for who in done if not roster.fill(who, shares[who], done[who].absent)]
        done = {who: total for who, total in done.items() if who not in kept}
        notes[f"Left as {roster_file} has it"] = [who.name for who in kept]
        scaled = {total.out_of for total in done.values()} - {roster.out_of}
        notes["Scaled"] = [f"{points:g} points to {roster.out_of:g}" for points in sorted(scaled)]
        roster.sheet.write(out, for_upload=True)
    else:
        table = [
            {"student": who.name, "id": who.id, "total": total.points, "out_of": total.out_of}
            for who, total in totals.items()
        ]
        write_table(out, table)
    notes["Zero, for handing nothing in"] = [who.name for who in done if done[who].absent]
    _write_feedback({who: total.feedback for who, total in done.items()}, folder, zipped)
    lines = [f"{note}: {some(map(repr, names), 10)}." for note, names in notes.items() if names]
    summary = f"{out} has marks for {len(done)} of {len(totals)} students. Feedback is in {folder}."
    return "\n".join([summary, *lines])


def _totals(
    rows: dict[Student, list[Row]], written: list[Row], marks: Path
) -> dict[Student, Total]:
    answers, most = {}, defaultdict[str, float](float)  # the most written points of an assignment
    for row in (row for theirs in rows.values() for row in theirs):
        name = row["assignment"]
        answers[row] = [a for a in rows_of(row.student, written) if a["assignment"] == name]
        most[name] = max(most[name], sum(a.number("out_of") or 0 for a in answers[row]))
    if unmarked := [a.place for found in answers.values() for a in found if not a["mark"]]:
        raise HybridcapError(
            f"Answers without a mark: {len(unmarked)}. The first is in {unmarked[0]}."
        )
    totals = {}
    for student, theirs in rows.items():
        parts = [_total(row, answers[row], most[row["assignment"]], marks) for row in theirs]
        points = [part.points for part in parts if part.points is not None]
        totals[student] = Total(
            round(sum(points), 2) if len(points) == len(parts) else None,
            sum(part.out_of for part in parts),
            all(part.absent for part in parts),
            "\n\n".join([f"Feedback for {student.name}", *(part.feedback for part in parts)])
            + "\n",
        )
    return totals


def _total(row: Row, answers: list[Row], usual: float, marks: Path) -> Total:
    """One student's total on one assignment, with `usual` points for written answers."""
    for_checks, for_answers = row.number("out_of") or 0.0, row.number("written_out_of")
    listed, was_graded = sum(a.number("out_of") or 0 for a in answers), bool(row["score"])
    if for_answers is None:  # release 0.1.0 wrote no such column
        for_answers = listed or usual
    if was_graded and abs(listed - for_answers) > 0.011:
        raise HybridcapError(f"{row.place}: written.csv needs one row for each of their answers.")
    out_of = for_checks + for_answers
    score = row.number("score", for_checks)
    exercises = [row.number(h) or 0 for h in row.sheet.header if re.search(r"\(of [\d.]+\)\s*$", h)]
    if not out_of or (exercises and abs(sum(exercises) - (score or 0)) > 0.011):
        raise HybridcapError(f"{row.place}: the points do not add up. Changes go under new_score.")

    parts = []
    if (changed := row.number("new_score", for_checks if answers else out_of)) is not None:
        parts += [f"Your instructor set the score to {changed:g}."]
        score = changed
    absent = score is None and row["status"] == "missing"
    if score is None and (not absent or _has_extension(row)):
        return Total(None, out_of, absent, "")
    points = score or 0.0
    for answer in answers:
        most = answer.number("out_of") or 0.0
        points += (mark := answer.number("mark", most) or 0.0)
        parts += [
            f"{answer['question']}: {mark:g} of {most:g}\n{indent(answer['comment'], '    ')}"
        ]
    if (penalty := row.number("penalty", out_of, percent=True)) and not _has_extension(row):
        parts += [f"Penalty: {penalty:g} off."]
        points = max(points - penalty, 0.0)
    checks = read_feedback(marks, row).get(row["assignment"], "").replace(TO_BE_MARKED, "")
    if was_graded and not checks:
        raise HybridcapError(f"{row.place}: its file is not in {marks / 'feedback'}.")
    checks = checks.replace(row["assignment"], "Checks", 1) or "Nothing was handed in." * absent
    parts = [
        f"{row['assignment']}: {points:g} of {out_of:g} in all",
        row["comment"],
        *parts,
        checks,
    ]
    return Total(points, out_of, absent, "\n\n".join(part.strip() for part in parts if part))


def _has_extension(row: Row) -> bool:
    return row["extension"].lower() not in ("", "0", "-", "n", "no", "none", "false")


def _write_feedback(texts: dict[Student, str], target: Path, for_moodle: bool) -> None:
    if for_moodle:
        with replacing(target) as new, ZipFile(new, "w") as archive:
            for student, text in texts.items():
                archive.writestr(moodle_name(student), text)
    else:
        target.mkdir()
        for student, name in feedback_names(texts).items():
            (target / name).write_text(texts[student], "utf-8")
