"""New results among marks that were already entered."""

import re
import shutil
from tempfile import mkdtemp

import pytest
from tools.classroom import BOOK, cell_named, contents, files_stopping_at, hand_in, solved, table
from tools.marked_class import CANVAS, ESSAY, KEY, MOODLE, add_up, edit, filled, result, totals

from hybridcap_tools.assigning.handout import Addresses, handout
from hybridcap_tools.assigning.keys import Key
from hybridcap_tools.grading.reports import Result, write_reports
from hybridcap_tools.grading.students import Student
from hybridcap_tools.marks.regrade import merge
from hybridcap_utils import HybridcapError


def update(marks, *results):
    write_reports(results, fresh := marks.parent / mkdtemp(dir=marks.parent))
    return merge(fresh, marks)


def test_regrading_keeps_what_was_entered(marks):
    edit(marks / "grades.csv", 0, ";", penalty="1", initials="AB")
    broken = Result(Student("twob", "12"), KEY, {"corrupt": "It is cut short."})
    again = [result("Ünal One", "11", 2.0, ESSAY), broken, result("threec", "", 3.0, "So.")]
    assert "twob, my_assignment: left as it was" in update(marks, *again)
    assert ';"AB"' in (marks / "grades.csv").read_text("utf-8")
    written = [(row["id"], row["mark"], row["comment"]) for row in table(marks / "written.csv")]
    assert written == [("11", "0.5", "Say why."), ("12", "0", ""), ("13", "", "")]
    edit(marks / "written.csv", 2, mark="1")
    assert totals(marks) == ["1.5", "0.0", "4.0"]
    assert "hint for Ünal One" in (marks / "feedback" / "oneünal_11.txt").read_text("utf-8")


def test_a_mark_for_an_answer_that_has_changed_waits_however_often_we_regrade(marks):
    again = result("oneünal", "11", 3.0, "Other words.")
    assert "written.csv, row 2: the answer has changed" in update(marks, again)
    assert "answer changed" in update(marks, again)
    assert table(marks / "written.csv")[0]["mark"] == "0.5" and totals(marks)[0] == ""
    edit(marks / "grades.csv", 0, accept="yes")
    assert totals(marks)[0] == "3.5"
    update(marks, again)
    assert totals(marks)[0] == "3.5"
    update(marks, result("oneünal", "11", 3.0, "Yet other words."))
    assert totals(marks)[0] == ""


def test_what_was_decided_for_one_score_does_not_pass_to_another(marks):
    edit(marks / "grades.csv", 1, status="timed out", accept="yes")
    edit(marks / "grades.csv", 2, new_score="1")
    stopped = {"timed out": "Again."}
    update(marks, result("twob", "12", 0.0, "", **stopped))
    assert totals(marks)[1:] == ["0.0", "1.0"]
    update(marks, result("twob", "12", 1.0, "", **stopped), result("threec", "13", 3.0, ""))
    assert totals(marks)[1:] == ["", ""]


def test_late_work_that_cannot_be_read_is_no_longer_missing(marks):
    add_up(marks, CANVAS)
    update(marks, Result(Student("fourd", "14"), KEY, {"corrupt": "It is cut short."}))
    assert "14" not in filled(marks, CANVAS, zero_missing=True)


def test_a_group_s_late_work_does_not_go_to_the_student_with_its_number(marks):
    roster = MOODLE.replace("Status", "Group").replace("No submission", "Owls")
    add_up(marks, roster)
    update(marks, result("Owls", "12", 3.0, ""))
    assert filled(marks, roster) == {"11": "87.50", "12": "0.00", "14": "75.00"}


@pytest.mark.parametrize(("old", "new"), [(["1", "2"], [""]), ([""], ["1", "2"])])
def test_students_of_one_name_are_not_guessed_at(tmp_path, old, new):
    write_reports([result("Wei Li", n, 3.0, "") for n in old], marks := tmp_path / "marks")
    with pytest.raises(HybridcapError, match="Several students are called Wei Li"):
        update(marks, *(result("Wei Li", n, 0.0, "") for n in new))


def test_wherever_the_disk_fills_the_marks_stay_as_they_were(marks, tmp_path):
    edit(marks / "grades.csv", 0, comment="A long remark. " * 200)
    write_reports([result("oneünal", "11", 1.0, "Longer. " * 999)], tmp_path / "fresh")
    before = contents(marks)
    for most in (0, 2000, 6000):
        with pytest.raises(OSError, match="the disk is full"), files_stopping_at(most):
            merge(tmp_path / "fresh", marks)
        assert contents(marks) == before


def test_regrading_one_notebook_keeps_the_feedback_on_another(tmp_path):
    a, b = (Key(name, KEY.source) for name in "ab")
    write_reports([result("x", "", 3.0, "", key) for key in (a, b)], marks := tmp_path / "marks")
    update(marks, result("x", "", 0.0, "=Late.", b))
    said = (marks / "feedback" / "x.txt").read_text("utf-8")
    assert re.findall(r"(?m)^\w: \d", said) == ["a: 3", "b: 0"]
    written = [(row["mark"], row["answer"]) for row in table(marks / "written.csv")]
    assert written == [("0", ""), ("", "'=Late.")]  # the 0 for no answer has gone


@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_an_earlier_release_s_marks_take_new_results_and_lose_nothing(tmp_path, release):
    shutil.unpack_archive(BOOK / "tests" / "release" / release / "assignment.zip", tmp_path)
    marks = tmp_path / "marks"
    before = {name: table(marks / name) for name in ("grades.csv", "written.csv")}
    said = (marks / "feedback" / "student.txt").read_text("utf-8")
    update(marks, result("student", "", 3.0, "So."))
    for name, rows in before.items():
        *kept, _ = table(marks / name)
        assert all(old.items() <= row.items() for old, row in zip(rows, kept, strict=True))
    now = (marks / "feedback" / "student.txt").read_text("utf-8")
    assert now.startswith(said) and "my_assignment: 3 of 3" in now


@pytest.mark.slow
def test_an_absent_student_s_late_work_is_graded_by_the_command(marks, tmp_path, hybridcap):
    add_up(marks, CANVAS)
    KEY.keep()
    work = solved(handout(KEY.source, KEY.name, Addresses()), KEY.source)
    cell_named(work, "question-1").source = ""
    hand_in(file := tmp_path / "in" / f"fourd_LATE_14_900_{KEY.name}.ipynb", work)
    run = hybridcap("grade", file, "--out", marks, "--update")
    assert "Four, D, my_assignment: 3.0 (before: missing)" in run.stdout, run.stderr
    assert totals(marks) == ["3.5", "0.0", "", "3.0", ""]
