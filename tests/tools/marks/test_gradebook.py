"""From the grader's results and the instructor's marks to the file that a platform imports.

The rosters have the columns of Canvas's lib/gradebook_exporter.rb and Moodle's
mod/assign/gradingtable.php, and are read back by the rules of their importers.
"""

import csv
import re
import shutil
from zipfile import ZipFile

import pytest
from tools.classroom import BOOK, cell_named, hand_in, solved, table

from hybridcap_tools.assigning.handout import Addresses, handout
from hybridcap_tools.assigning.keys import Key, read_key
from hybridcap_tools.grading.marking import Check
from hybridcap_tools.grading.reports import Result, write_reports
from hybridcap_tools.grading.submissions import Student
from hybridcap_tools.marks.gradebook import gradebook
from hybridcap_tools.marks.regrade import merge
from hybridcap_utils import HybridcapError

KEY = read_key(BOOK / "book" / "my_assignment.ipynb")  # 3 points for a check, and 1 for a question
ESSAY = '=1+1; see "a.jpg",\n' + "and so on\n" * 120
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Notes,Quiz (7),Week 4 (8),Current Score
,,,,,,,Manual Posting,
    Points Possible,,,,,,5.00,8.00,(read only)
"One, Ünal",11,0071,u1,A,- ill,4.00,,80.00
"Two, B",12,0072,b2,A,,EX,1.00,
"Three, C",13,0073,c3,A,,,,
"Four, D",14,0074,d4,A,,,,
=Five,15,0075,e5,A,,,EX,
"""
MOODLE = """\
\ufeffIdentifier,"Full name","Email address",Status,Grade,"Maximum Grade","Last modified (grade)"
"Participant 11","Ünal_One",u1@example.org,Submitted,,100.00,-
"Participant 12","B Two",b2@example.org,Submitted,,100.00,-
"Participant 13","C Three",c3@example.org,Submitted,,100.00,-
"Participant 14","B Two",d4@example.org,"No submission",,100.00,-
"""


def result(name, number, points, answer, key=KEY, **troubles):
    checks = [Check("exercise-1", points, 3.0, f"A hint for {name}.")]
    return Result(Student(name, number), key, troubles, "x.ipynb", checks, {"question-1": answer})


def edit(path, row, separator=",", **cells):
    """Change some cells, and save as a spreadsheet does."""
    rows = table(path)
    rows[row] |= cells
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[row]), delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def marks(tmp_path):
    broken = Result(Student("three", "13"), KEY, {"corrupt": "It is cut short."})
    results = [result("one", "11", 3.0, ESSAY), result("two", "12", 0.0, "", late="Late."), broken]
    write_reports(results, tmp_path / "marks")
    edit(tmp_path / "marks" / "written.csv", 0, mark="0.5", comment="Say why.")
    return tmp_path / "marks"


def add_up(marks, roster=None, column="week 4"):
    out = marks.parent / f"{len(list(marks.parent.iterdir()))}.csv"
    if roster:
        (marks.parent / "roster.csv").write_text(roster, "utf-8")
    return out, gradebook(marks, out, marks.parent / "roster.csv" if roster else None, column)


def totals(marks):
    return [row["total"] for row in table(add_up(marks)[0])]


def test_written_marks_and_comments_reach_the_totals_and_the_feedback(marks, hybridcap):
    edit(marks / "grades.csv", 0, comment="Well done.")
    run = hybridcap("gradebook", marks, "--out", marks / "final.csv")
    assert "needs a new_score): 'three'" in run.stdout and "extension: 'two'" in run.stdout
    rows = [list(row.values()) for row in table(marks / "final.csv")]
    assert rows == [
        ["one", "11", "3.5", "4.0"],
        ["two", "12", "0.0", "4.0"],
        ["three", "13", "", "4.0"],
    ]
    said = (marks / "final-feedback" / "one_11.txt").read_text("utf-8")
    for part in ("3.5 of 4 in all", "Well done.", "0.5 of 1\n    Say why.", "A hint for one."):
        assert part in said
    assert "marks the written" not in said


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("cells", "total"),
    [
        ({"penalty": "0,75"}, "2.75"),
        ({"penalty": "25%"}, "2.5"),
        ({"penalty": "4"}, "0.0"),
        ({"penalty": "1", "extension": "to Friday"}, "3.5"),
        ({"penalty": "1", "extension": "No"}, "2.5"),
        ({"new_score": "0"}, "0.5"),
        ({"new_score": "2", "penalty": "1"}, "1.5"),
    ],
)
def test_the_instructor_s_columns_change_the_total(marks, cells, total, separator):
    edit(marks / "grades.csv", 0, separator, **cells)
    assert totals(marks)[0] == total


def test_canvas_s_gradebook_changes_in_one_column(marks):
    out, said = add_up(marks, CANVAS)
    wanted = CANVAS.replace("4.00,,80", "4.00,7.00,80").replace("EX,1.00", "EX,0.00")
    wanted = wanted.replace("d4,A,,,,", "d4,A,,,0.00,").replace("=Five", "'=Five")
    assert out.read_bytes().decode() == wanted.replace("\n", "\r\n")
    assert "4 points to 8" in said and "nothing in: 'Four, D'" in said

    assert [row["status"] for row in table(marks / "grades.csv")[3:]] == ["missing"] * 2
    edit(marks / "grades.csv", 2, new_score="4")
    edit(marks / "grades.csv", 3, extension="yes")
    filled = [row["Week 4 (8)"] for row in table(add_up(marks, CANVAS)[0])[2:]]
    assert filled == ["7.00", "0.00", "8.00", "", "EX"]
    assert table(marks / "grades.csv")[4]["student"] == "'=Five"


def test_an_absent_student_keeps_a_mark_from_the_platform(marks):
    out, _ = add_up(marks, CANVAS.replace("d4,A,,,,", "d4,A,,,6.00,"))
    assert table(out)[5]["Week 4 (8)"] == "6.00"


def test_moodle_gets_its_worksheet_and_a_zip_of_feedback(marks):
    out, _ = add_up(marks, MOODLE)
    rows = table(out)
    assert [row["Grade"] for row in rows] == ["87.50", "0.00", "", "0.00"]
    assert {row["Last modified (grade)"] for row in rows} == {"-"}
    with ZipFile(out.with_name(f"{out.stem}-feedback.zip")) as archive:
        said = {tuple(n.split("_", 4)[1:]): archive.read(n).decode() for n in archive.namelist()}
    one, two, absent = (
        said.pop((n, "assignfeedback", "file", "feedback.txt")) for n in ("11", "12", "14")
    )
    assert "Say why." in one and "hint for two" in two and "hint" not in absent and not said


@pytest.mark.parametrize(
    ("roster", "name"),
    [(CANVAS, "ünal_one"), (CANVAS, "u1"), (CANVAS, "0071"), (MOODLE, "u1"), (MOODLE, "One Ünal")],
)
def test_a_folder_s_name_finds_its_student(tmp_path, roster, name):
    write_reports([result(name, "", 3.0, "")], tmp_path / "marks")
    [row] = [r for r in table(add_up(tmp_path / "marks", roster)[0]) if "Ünal" in str(r)]
    assert row.get("Grade", row.get("Week 4 (8)")) in ("75.00", "6.00")


def test_assigned_notebooks_are_added_and_one_sent_by_mistake_is_not(tmp_path):
    keys = [Key(name, KEY.source) for name in "abc"]
    results = [result(name, "", 3.0, "", key) for name in "xyz" for key in keys[:2]]
    write_reports([*results, result("z", "", 3.0, "", keys[2])], tmp_path / "marks")
    assert totals(tmp_path / "marks") == ["6.0"] * 3


@pytest.mark.parametrize(
    ("file", "cells", "roster", "message"),
    [
        ("written", {"mark": ""}, None, "without a mark: 1.*written.csv, row 2"),
        ("written", {"mark": "2"}, None, "row 2: mark is '2'. Give a number from 0 to 1"),
        ("written", {"mark": "nan"}, None, "mark is 'nan'"),
        ("written", {"id": "99"}, None, "one row for each of their answers"),
        ("grades", {"penalty": "-1"}, None, "penalty is '-1'"),
        ("grades", {"score": "2"}, None, "go under new_score"),
        ("grades", {"feedback": "gone.txt"}, None, "its file is not in"),
        ("grades", {"id": "12"}, CANVAS, "repeats the student"),
        ("grades", {"id": "99"}, CANVAS, "no students in .* match 'one'"),
        ("grades", {"id": "", "student": "B Two"}, MOODLE, "2 students in"),
        ("grades", {}, CANVAS.replace("Week", "Lab"), re.escape("'Quiz (7)', 'Lab 4 (8)'")),
        ("grades", {}, MOODLE.replace("Maximum Grade", "Scale"), "Grade it in points"),
        ("grades", {}, "name,email\n", "needs a header"),
        ("grades", {}, CANVAS + '"Six, F,16', "row 9: not CSV"),
        ("grades", {}, CANVAS + "Six, F,16,,,,,,,50", "row 9 has more cells"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(marks, file, cells, roster, message):
    edit(marks / f"{file}.csv", 0, **cells)
    before = (marks / "grades.csv").read_bytes()
    with pytest.raises(HybridcapError, match=message):
        add_up(marks, roster)
    assert (marks / "grades.csv").read_bytes() == before
    assert {path.name for path in marks.parent.iterdir()} <= {"marks", "roster.csv"}


def test_ids_that_pandas_made_decimal_still_match(marks):
    edit(marks / "written.csv", 0, id="11.0")
    assert totals(marks)[0] == "3.5"


def test_a_question_that_was_filtered_out_for_everyone_is_missed(marks):
    (marks / "written.csv").write_text("student,id,assignment,question,mark,out_of\n")
    with pytest.raises(HybridcapError, match="one row for each"):
        totals(marks)


def test_no_file_is_overwritten(marks):
    with pytest.raises(HybridcapError, match="Already there"):
        gradebook(marks, marks / "written.csv", None, None)


def test_marks_that_the_first_release_wrote_are_added_up(tmp_path):
    shutil.unpack_archive(BOOK / "tests" / "release" / "format-1" / "assignment.zip", tmp_path)
    [row], questions = (table(tmp_path / "marks" / f"{n}.csv") for n in ("grades", "written"))
    for number in range(len(questions)):
        edit(tmp_path / "marks" / "written.csv", number, mark="1")
    assert totals(tmp_path / "marks") == [str(float(row["score"]) + len(questions))]


def test_regrading_keeps_what_was_entered(marks, tmp_path):
    edit(marks / "grades.csv", 0, ";", penalty="1", initials="AB")
    broken = Result(Student("two", "12"), KEY, {"corrupt": "It is cut short."})
    again = [result("One", "11", 0.0, "Other words."), broken, result("three", "", 3.0, "So.")]
    write_reports(again, tmp_path / "fresh")
    said = merge(tmp_path / "fresh", marks)
    assert "the answer has changed" in said and "two, my_assignment: left as it was" in said
    assert ';"AB"' in (marks / "grades.csv").read_text("utf-8")
    written = [
        (r["id"], r["mark"], r["comment"], r["answer"]) for r in table(marks / "written.csv")
    ]
    assert written == [
        ("11", "0.5", "Say why.", "Other words."),
        ("12", "0", "", ""),
        ("13", "", "", "So."),
    ]
    edit(marks / "written.csv", 2, mark="1")
    assert totals(marks) == ["0.0", "0.0", "4.0"]
    assert "hint for One" in (marks / "feedback" / "one_11.txt").read_text("utf-8")


def test_regrading_one_notebook_keeps_the_feedback_on_another(tmp_path):
    a, b = (Key(name, KEY.source) for name in "ab")
    write_reports([result("x", "", 3.0, "", key) for key in (a, b)], marks := tmp_path / "marks")
    write_reports([result("x", "", 0.0, "=Late.", b)], tmp_path / "fresh")
    merge(tmp_path / "fresh", marks)
    said = (marks / "feedback" / "x.txt").read_text("utf-8")
    assert re.findall(r"(?m)^\w: \d", said) == ["a: 3", "b: 0"]
    written = [(row["mark"], row["answer"]) for row in table(marks / "written.csv")]
    assert written == [("0", ""), ("", "'=Late.")]  # the 0 for no answer has gone


@pytest.mark.slow
def test_an_absent_student_s_late_work_is_graded_by_the_command(marks, tmp_path, hybridcap):
    add_up(marks, CANVAS)
    KEY.keep()
    work = solved(handout(KEY.source, KEY.name, Addresses()), KEY.source)
    cell_named(work, "question-1").source = ""
    hand_in(file := tmp_path / "in" / f"fourd_LATE_14_900_{KEY.name}.ipynb", work)
    run = hybridcap("grade", file, "--out", marks, "--update")
    assert "Four, D, my_assignment: 3.0 (before: missing)" in run.stdout, run.stderr
    assert totals(marks) == ["3.5", "0.0", "", "3.0", "0.0"]
