"""What `hybridcap gradebook` does: add the instructor's marks to the grader's, ready to upload."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from zipfile import ZipFile

from hybridcap_tools.grading.reports import (
    ENTERED,
    GRADES,
    feedback_names,
    read_marks,
    write_feedback,
    write_table,
)
from hybridcap_tools.grading.students import Student
from hybridcap_tools.marks.matching import Unmatched
from hybridcap_tools.marks.rosters import Roster, moodle_name
from hybridcap_tools.marks.sheets import NO, Sheet, SheetRow
from hybridcap_tools.marks.statuses import statuses_of
from hybridcap_tools.marks.totals import Total, Totals, has_extension, is_absent
from hybridcap_tools.outputs import written_together
from hybridcap_utils.plumbing.errors import HybridcapError, some, unknown

MOST_NAMED = 30  # students in one line of the summary, or rows in an error
StudentRows = dict[Student, dict[str, SheetRow]]  # each student's row for each assignment
Notes = dict[str, list[str]]  # what the summary says, and of whom


def gradebook(
    marks: Path,
    out: Path,
    roster_file: Path | None = None,
    column: str | None = None,
    groups_file: Path | None = None,
    notebooks: Sequence[str] = (),
    zero_missing: bool = False,
) -> str:
    """Write each student's total and feedback, and say what needs a look."""
    if out.suffix.lower() != ".csv":
        raise HybridcapError(f"Give --out a name that ends in .csv, not {out.name}.")
    if groups_file and not roster_file:
        raise HybridcapError("--groups needs Canvas's gradebook as --roster.")
    grades, written = read_marks(marks)
    notes: Notes = defaultdict(list)
    assigned = _assigned(grades, notebooks, notes)
    titles = [column] if column else assigned
    roster = Roster(roster_file, titles, groups_file) if roster_file else None
    suffix = ".zip" if roster and roster.is_moodle else ""
    feedback = out.with_name(f"{out.stem}-feedback{suffix}")
    if taken := [path for path in (out, feedback) if path.exists()]:
        raise HybridcapError(f"Already there: {some(taken)}. Delete that, or choose another --out.")

    rows = _rows_by_student(grades, assigned, roster, notes)
    added = _add_missing_rows(grades, assigned, rows)
    notes[f"Given a `missing` row in {GRADES}"] = added
    adding = Totals(grades, written, [row for own in rows.values() for row in own.values()])
    totals = {}
    for student, own in rows.items():
        status = roster.status_of(student) if roster else ""
        in_order = [own[name] for name in assigned]
        totals[student] = adding.of(in_order, _why_not_zero(in_order, status, zero_missing))
        if any(_is_late_unpunished(row, status) for row in in_order):
            notes["Late, with no penalty or extension"].append(student.name)
    given = _marks_to_give(totals, roster, notes)

    with written_together(out.parent) as staging:
        _write_totals(staging / out.name, totals, given, roster)
        _write_feedback(staging / feedback.name, given)
        if added:
            with written_together(marks) as new_marks:
                grades.write(new_marks / GRADES)
    lines = [f"{out} has marks for {len(given)} of {len(totals)} students."]
    if given:
        lines[0] += f" Feedback is in {feedback}."
    lines += [f"{note}: {some(map(repr, who), MOST_NAMED)}." for note, who in notes.items() if who]
    return "\n".join(lines)


def _assigned(grades: Sheet, chosen: Sequence[str], notes: Notes) -> list[str]:
    """The notebooks that count. As in `grade`, one that a few sent by mistake does not."""
    counts = Counter(row["assignment"] for row in grades.rows if row["assignment"])
    assigned = {name.removesuffix(".ipynb") for name in chosen}
    for name in assigned - counts.keys():
        raise unknown("notebook", name, counts)
    if not assigned:
        assigned = {name for name in counts if 2 * counts[name] > max(counts.values())}
        notes["Left out, as few sent it (--notebook chooses)"] = sorted(counts.keys() - assigned)
    return sorted(assigned)


def _rows_by_student(
    grades: Sheet, assigned: Sequence[str], roster: Roster | None, notes: Notes
) -> StudentRows:
    """Give each row to its student, or to each member of its team."""
    rows: StudentRows = {student: {} for student in roster.students} if roster else {}
    unmatched = []
    # An untouched `missing` row comes last, and gives way to any other row of that student's.
    for row in sorted(grades.rows, key=_is_placeholder) if roster else grades.rows:
        if not row["assignment"]:  # such as a row of averages
            notes["Passed over, as it names no assignment"].append(row.place)
            continue
        try:
            if roster:
                students = roster.people.recipients(row)
            else:
                students = [Student(row["student"], row["id"])]
        except Unmatched as reason:
            unmatched.append(f"{row.place}: {reason}.")
            continue
        if roster and (row["give_to"] or len(students) > 1):
            notes[f"{row['student']!r} goes to"] = [student.name for student in students]
        for student in students:
            own = rows.setdefault(student, {})
            if row["assignment"] not in assigned:
                continue
            first = own.setdefault(row["assignment"], row)
            if first is not row and not (roster and _is_placeholder(row)):
                raise HybridcapError(
                    f"{row.place} repeats the student and assignment of {first.place}: both are "
                    f"for {student.name!r}. Delete the row that should not count."
                )
    if roster and unmatched:
        raise HybridcapError(_on_unmatched(unmatched, roster))
    return rows


def _on_unmatched(reasons: Sequence[str], roster: Roster) -> str:
    if roster.is_moodle:
        teams = "A group's work needs this assignment's own worksheet, with its Group column."
    else:
        teams = "A group's work needs Canvas's export of the group set, as --groups."
    return "\n".join(
        [
            f"Rows that cannot be matched with {roster.sheet.path}: {len(reasons)}.",
            *reasons[:MOST_NAMED],
            f"{teams} Otherwise say under give_to who gets the mark, by their numbers, logins or "
            "names with ; between them. Delete the row of a student who has left.",
        ]
    )


def _is_placeholder(row: SheetRow) -> bool:
    return is_absent(row) and all(NO.fullmatch(row[heading]) for heading in ENTERED)


def _add_missing_rows(grades: Sheet, assigned: Sequence[str], rows: StudentRows) -> list[str]:
    """Give a row to whoever lacks one, where the instructor can enter something. Name them."""
    examples = {row["assignment"]: row for row in grades.rows}
    added = {}
    for student, own in rows.items():
        for name in assigned:
            if name not in own:
                cells = {"student": student.name, "id": student.id, "status": "missing"}
                for heading in ("assignment", "out_of", "written_out_of"):
                    cells[heading] = examples[name][heading]
                own[name] = grades.add(cells)
                added[student] = student.name
    return list(added.values())


def _why_not_zero(rows: Sequence[SheetRow], status: str, zero_missing: bool) -> str:
    """Why a student's missing work is no zero, given their status in Moodle. It may be ""."""
    if "extension" in status.lower():
        return "missing, with an extension in Moodle"
    has_work = any(row["score"] for row in rows)
    if status and not status.lower().startswith("no submission") and not has_work:
        return "missing, though Moodle has work of theirs (download it, for grade --update)"
    return "" if zero_missing else "missing (--zero-missing gives 0)"


def _is_late_unpunished(row: SheetRow, status: str) -> bool:
    is_late = "late" in statuses_of(row) or (row["score"] and re.search(r"\blate\b", status))
    return bool(is_late and not row["penalty"] and not has_extension(row))


def _marks_to_give(
    totals: Mapping[Student, Total], roster: Roster | None, notes: Notes
) -> dict[Student, Total]:
    """The totals that go out. Of the others, the notes say why not."""
    given = {}
    for student, total in totals.items():
        had = roster.mark_of(student) if roster else ""
        if roster and (roster.is_closed(student) or (total.absent and had)):
            notes[f"Left as {roster.sheet.path} has it"].append(student.name)
            continue
        if total.points is None:
            notes[f"No mark yet, as {total.reason}"].append(student.name)
            continue
        given[student] = total
        if total.absent:
            notes["Zero, for handing nothing in"].append(student.name)
        if roster and had and not _is_same_mark(had, _scaled(total, roster)):
            notes[f"Replaces another mark in {roster.sheet.path}"].append(student.name)
        if roster and roster.status_of(student).lower().startswith("draft"):
            notes["Marked, though Moodle calls it a draft"].append(student.name)
    if roster:
        scaled = sorted({total.out_of for total in given.values()} - {roster.out_of})
        notes["Scaled"] = [f"{points:g} points to {roster.out_of:g}" for points in scaled]
    return given


def _scaled(total: Total, roster: Roster) -> str:
    return f"{(total.points or 0.0) / total.out_of * roster.out_of:.2f}"


def _is_same_mark(theirs: str, ours: str) -> bool:
    try:
        return float(theirs.replace(",", ".")) == float(ours)
    except ValueError:  # a letter grade
        return False


def _write_totals(
    path: Path,
    totals: Mapping[Student, Total],
    given: Mapping[Student, Total],
    roster: Roster | None,
) -> None:
    if roster:
        roster.write(path, {student: _scaled(total, roster) for student, total in given.items()})
    else:
        table = [
            {"student": who.name, "id": who.id, "total": total.points, "out_of": total.out_of}
            for who, total in totals.items()
        ]
        write_table(path, table)


def _write_feedback(target: Path, given: Mapping[Student, Total]) -> None:
    """A folder of text files, or the zip file that Moodle takes."""
    if target.suffix == ".zip":
        with ZipFile(target, "w") as archive:
            for student, total in given.items():
                text = f"Feedback for {student.name}\n\n{total.feedback}\n"
                archive.writestr(moodle_name(student), text)
    else:
        for student, name in feedback_names(given).items():
            write_feedback(target / name, student.name, [given[student].feedback])
