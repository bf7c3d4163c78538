"""From the grader's results and the instructor's marks to each student's total."""

import re
import shutil

import pytest
from tools.classroom import BOOK, contents, files_stopping_at, table
from tools.marked_class import CANVAS, KEY, MOODLE, add_up, edit, result, totals

from hybridcap_tools.assigning.keys import Key
from hybridcap_tools.grading.reports import Result, write_reports
from hybridcap_tools.grading.students import Student
from hybridcap_tools.marks.gradebook import gradebook
from hybridcap_utils import HybridcapError


def test_written_marks_and_comments_reach_the_totals_and_the_feedback(marks, hybridcap):
    edit(marks / "grades.csv", 0, comment="Well done.")
    run = hybridcap("gradebook", marks, "--out", marks / "final.csv")
    assert "needs a new_score): 'threec'" in run.stdout and "extension: 'twob'" in run.stdout
    rows = [list(row.values()) for row in table(marks / "final.csv")]
    assert rows == [
        ["oneünal", "11", "3.5", "4.0"],
        ["twob", "12", "0.0", "4.0"],
        ["threec", "13", "", "4.0"],
    ]
    said = (marks / "final-feedback" / "oneünal_11.txt").read_text("utf-8")
    for part in ("3.5 of 4 in all", "Well done.", "0.5 of 1\n    Say why.", "A hint for oneünal."):
        assert part in said
    assert "marks the written" not in said


@pytest.mark.parametrize(
    ("cells", "separator", "total"),
    [
        ({"penalty": "0,75"}, ";", "2.75"),
        ({"penalty": "0,75"}, ",", "2.75"),
        ({"penalty": "25%"}, "\t", "2.5"),
        ({"penalty": "4"}, ",", "0.0"),
        ({"new_score": "0"}, ",", "0.5"),
        ({"new_score": "2", "penalty": "1"}, ";", "1.5"),
    ],
)
def test_the_instructor_s_columns_change_the_total(marks, cells, separator, total):
    edit(marks / "grades.csv", 0, separator, **cells)
    assert totals(marks)[0] == total


@pytest.mark.parametrize(
    ("notes", "total"),
    [
        ("0|0.0|0,00|0 days|0%|0:00|N/A|n.a.|#N/A|NaN|None|FALSE|No|-|\u2014|denied", "2.5"),
        ("yes|Yes, ill|TRUE|1|2.0|3 days|48h|to Friday|2026-03-09|9 March|granted", "3.5"),
    ],
)
def test_only_a_real_extension_waives_the_penalty(marks, notes, total):
    for note in notes.split("|"):
        edit(marks / "grades.csv", 0, penalty="1", extension=note)
        assert totals(marks)[0] == total, note


def test_an_extension_that_may_mean_either_is_refused_where_it_matters(marks):
    for note in ("asked for", "nein", "denied on 3 March", "Friday?", "?", "-1"):
        edit(marks / "grades.csv", 0, penalty="1", extension=note)
        with pytest.raises(HybridcapError, match="row 2: extension is"):
            totals(marks)
    edit(marks / "grades.csv", 0, penalty="")
    assert totals(marks)[0] == "3.5"


@pytest.mark.parametrize("status", ["timed out", "late; crashed", "Other copy", "not yet known"])
def test_a_doubtful_score_waits_until_it_is_accepted_or_replaced(marks, status):
    edit(marks / "grades.csv", 0, status=status, accept="0.0")
    out, said = add_up(marks)
    assert table(out)[0]["total"] == "" and "under accept" in said
    assert not list(out.parent.glob("*-feedback/one*"))
    edit(marks / "grades.csv", 0, accept="Yes")
    assert totals(marks)[0] == "3.5"
    edit(marks / "grades.csv", 0, accept="", new_score="2")
    assert totals(marks)[0] == "2.5"


def test_missing_work_is_a_zero_only_when_asked_and_only_if_nothing_came(tmp_path):
    notes = {"absent": "nothing", "extended": "nothing", "ill": "nothing", "pdf": "lab.pdf"}
    missing = [Result(Student(n), KEY, {"missing": f"Handed in {notes[n]}."}) for n in notes]
    write_reports([result("here", "", 3.0, ""), *missing], marks := tmp_path / "marks")
    edit(marks / "grades.csv", 1, accept="yes")  # as after filling the column down
    edit(marks / "grades.csv", 2, extension="Friday")
    edit(marks / "grades.csv", 3, extension="ill")
    assert totals(marks) == ["3.0", "", "", "", ""]
    assert totals(marks, zero_missing=True) == ["3.0", "0.0", "", "", ""]
    edit(marks / "grades.csv", 4, new_score="0")
    assert totals(marks)[4] == "0.0"


def test_assigned_notebooks_are_added_and_one_sent_by_mistake_is_not(tmp_path):
    keys = [Key(name, KEY.source) for name in "abc"]
    results = [result(name, "", 3.0, "", key) for name in "xyz" for key in keys[:2]]
    write_reports([*results, result("z", "", 3.0, "", keys[2])], marks := tmp_path / "marks")
    assert totals(marks) == ["6.0"] * 3
    assert totals(marks, notebooks=["a", "c.ipynb"], zero_missing=True) == ["3.0", "3.0", "6.0"]
    with pytest.raises(HybridcapError, match="Unknown notebook 'd'"):
        totals(marks, notebooks=["d"])


@pytest.mark.parametrize(
    ("file", "cells", "roster", "message"),
    [
        ("written", {"mark": ""}, None, "without a mark: 1.*written.csv, row 2"),
        ("written", {"mark": "2"}, None, "row 2: mark is '2'. Give a number from 0 to 1"),
        ("written", {"mark": "nan"}, None, "mark is 'nan'"),
        ("written", {"Mark": "1"}, None, "two columns are headed mark"),
        ("written", {"id": "99"}, None, "one row for each of their answers"),
        ("grades", {"penalty": "-1"}, None, "penalty is '-1'"),
        ("grades", {"status": "crashed", "accept": "maybe"}, None, "Give yes or no"),
        ("grades", {"score": "2"}, None, "go under new_score"),
        ("grades", {"feedback": "gone.txt"}, None, "its file is not in"),
        ("grades", {"give_to": "12"}, CANVAS, "repeats the student"),
        ("grades", {"id": "99"}, CANVAS, "no student is 'oneünal' with the number 99"),
        ("grades", {"id": "", "student": "B Two"}, MOODLE, r"'B Two' \(12\) or 'B Two' \(14\)"),
        ("grades", {}, CANVAS.replace("Week", "Lab"), re.escape("'Quiz (7)', 'Lab 4 (8)'")),
        ("grades", {}, CANVAS.replace(",14,", ",13,"), "row 7 repeats the number"),
        ("grades", {}, CANVAS.replace(",14,", ",1.2E+14,"), "is no student's number"),
        ("grades", {}, MOODLE.replace("Maximum Grade", "Scale"), "Grade it in points"),
        ("grades", {}, MOODLE.replace("Identifier", "Who"), "these columns: Identifier.$"),
        ("grades", {}, "name,email\n", "needs a header"),
        ("grades", {}, CANVAS + '"Six, F,16', "row 9: not CSV"),
        ("grades", {}, CANVAS + "Six, F,16,,,,,,,50", "row 9 has more cells"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(marks, file, cells, roster, message):
    edit(marks / f"{file}.csv", 0, **cells)
    before = contents(marks)
    with pytest.raises(HybridcapError, match=message):
        add_up(marks, roster)
    assert contents(marks) == before
    assert {path.name for path in marks.parent.iterdir()} <= {"marks", "roster.csv"}


@pytest.mark.parametrize("roster", [None, CANVAS, MOODLE])
def test_wherever_the_disk_fills_nothing_is_written(marks, roster):
    edit(marks / "grades.csv", 0, comment="A long remark. " * 50)
    (marks.parent / "roster.csv").write_text(roster or "", "utf-8")
    before = contents(marks.parent)
    for most in (0, 200, 800):
        with pytest.raises(OSError, match="the disk is full"), files_stopping_at(most):
            roster_file = marks.parent / "roster.csv" if roster else None
            gradebook(marks, marks.parent / "new" / "totals.csv", roster_file, "Week 4")
        assert contents(marks.parent) == before


def test_a_row_of_averages_is_nobody_s(marks):
    with (marks / "grades.csv").open("a") as file:
        file.write("Average,,,,1.5\n")
    assert totals(marks) == ["3.5", "0.0", ""]


def test_ids_that_pandas_made_decimal_still_match(marks):
    edit(marks / "written.csv", 0, id="11.0")
    assert totals(marks)[0] == "3.5"


def test_students_of_one_name_keep_their_own_written_marks(tmp_path):
    results = [result("Wei Li", number, 3.0, "So.") for number in ("11", "12", "")]
    write_reports(results, marks := tmp_path / "marks")
    for row, mark in enumerate(["0", "0.5", "1"]):
        edit(marks / "written.csv", row, mark=mark)
    assert totals(marks) == ["3.0", "3.5", "4.0"]


def test_a_question_that_was_filtered_out_for_everyone_is_missed(marks):
    (marks / "written.csv").write_text("student,id,assignment,question,mark,out_of\n")
    with pytest.raises(HybridcapError, match="one row for each"):
        totals(marks)


def test_no_file_is_overwritten(marks):
    with pytest.raises(HybridcapError, match="Already there"):
        gradebook(marks, marks / "written.csv")


def test_marks_that_the_first_release_wrote_are_added_up(tmp_path):
    shutil.unpack_archive(BOOK / "tests" / "release" / "format-1" / "assignment.zip", tmp_path)
    [row], questions = (table(tmp_path / "marks" / f"{n}.csv") for n in ("grades", "written"))
    for number in range(len(questions)):
        edit(tmp_path / "marks" / "written.csv", number, mark="1")
    assert totals(tmp_path / "marks") == [str(float(row["score"]) + len(questions))]
