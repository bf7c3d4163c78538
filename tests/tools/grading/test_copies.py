"""Which copy counts, and what `grade` says of the rest. No code is run: a copy states its score."""

import errno
import re

import pytest
from tools.classroom import cell_named, contents, files_stopping_at, hand_in, solved, table
from tools.marked_class import KEY

from hybridcap_tools.grading import grade as grading
from hybridcap_tools.grading.marking import Check

FILE = f"{KEY.name}.ipynb"


@pytest.fixture
def grade(tmp_path, monkeypatch):
    """Grade files that are text, or else what a copy's code does and its written answer."""
    ran = []

    def mark(cells, *_, **__):
        outcome = re.search(r"# gives (.*)", "\n".join(cell.source for cell in cells))[1]
        ran.append(outcome)
        if outcome == "no room":
            raise OSError(errno.ENOSPC, "No space left on device")
        points = float(outcome) if outcome.isdigit() else 0.0
        troubles = {outcome: "It stopped."} if outcome == "timed out" else {}
        return [Check("exercise-1", points, 3.0, outcome)], troubles

    def run(files):
        for path, content in files.items():
            notebook = content
            if isinstance(content, tuple):
                notebook = solved(KEY.handed_out, KEY.source)
                cell_named(notebook, "answer-1").source += f"\n# gives {content[0]}"
                cell_named(notebook, "question-1").source = content[1]
            hand_in(tmp_path / "in" / path, notebook)
        run.said = grading.grade(tmp_path / "in", tmp_path / "out", [], 30, sandboxed=False)
        return table(tmp_path / "out" / "grades.csv")

    monkeypatch.setattr(grading, "mark", mark)
    monkeypatch.setattr(grading, "keys_for_grading", lambda *_: [KEY])
    run.ran = ran
    return run


def attempts(*copies):
    """Brightspace's folders for one student, from the earliest on. Their names sort otherwise."""
    days = enumerate(copies, 9)
    return {f"1-2 - Ana Roe - Mar {day}, 2026 900 AM/{FILE}": copy for day, copy in days}


@pytest.mark.parametrize(
    ("copies", "score", "status"),
    [
        ([(0, "First."), (3, "Second.")], "3.0", "several"),
        ([(3, "First."), (3, "Second.")], "3.0", "several"),
        ([(1, "Same.")] * 5, "1.0", "several"),
        ([(3, "First."), (1, "Second.")], "3.0", "several; other copy"),
        ([(1, "Answered."), (3, "")], "3.0", "several; other copy"),
        ([(1, "Same."), ("timed out", "Same.")], "1.0", "several; other copy"),
        ([(points, "Same.") for points in (3, 0, 1, 2)], "2.0", "several; other copy"),
        ([(points, "Same.") for points in (0, 1, 2, 3)], "3.0", "several"),
        ([(1, "First."), "cut short"], "1.0", "other copy"),
    ],
)
def test_the_best_copy_counts_and_waits_if_another_may_deserve_more(grade, copies, score, status):
    [row] = grade(attempts(*copies))
    assert (row["score"], row["status"]) == (score, status)
    assert ("`accept`" in grade.said) == ("other copy" in status)


def test_of_equal_attempts_the_latest_gives_the_written_answer(grade, tmp_path):
    grade(attempts((3, "First."), (3, "Second.")))
    assert table(tmp_path / "out" / "written.csv")[0]["answer"] == "Second."


def test_every_file_that_is_not_graded_is_named(grade):
    files = {f"ana/{FILE}": (3, "So."), "ana/helper.py": "", "ana/workspace.json": {}}
    files |= {f"ben/{FILE}": (3, ""), "ben/answers.pdf": "", "cy/lab.pdf": "", "di.tar.gz": ""}
    ana, ben, cy = grade(files)
    assert (ana["status"], ana["notes"]) == ("graded", "Not graded: helper.py, workspace.json.")
    assert ben["status"] == "stray text" and "answers.pdf" in ben["notes"]
    assert (cy["status"], cy["notes"]) == ("missing", "Handed in lab.pdf.")
    assert "di.tar.gz" in grade.said


def test_a_blank_notebook_beside_an_archive_that_we_cannot_open_waits(grade):
    [row] = grade({f"ana/{FILE}": (0, "So."), "ana/final.rar": ""})
    assert row["status"] == "other copy" and "final.rar" in row["notes"]


def test_a_team_s_notebook_is_run_once_for_all_its_members(grade):
    team = {"submission_1": {":submitters": [{":name": "Ana"}, {":name": "Ben"}]}}
    rows = grade({"submission_metadata.yml": team, f"submission_1/{FILE}": (2, "So.")})
    assert [(row["student"], row["score"]) for row in rows] == [("Ana", "2.0"), ("Ben", "2.0")]
    assert grade.ran == ["2"]


def test_a_full_disk_stops_the_class_and_blames_nobody(grade, tmp_path):
    with pytest.raises(OSError, match="the disk is full"):
        grade({f"ana/{FILE}": (3, ""), f"ben/{FILE}": ("no room", "")})
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(("points", "most_bytes"), [(0, 500_000), (3, 500), (3, 5000)])
def test_a_disk_that_fills_in_a_run_or_in_writing_leaves_nothing(
    grade, tmp_path, points, most_bytes
):
    grade({f"ana/{FILE}": (points, "A long answer. " * 999)})
    (tmp_path / "out").rename(tmp_path / "first")
    before = contents(tmp_path)
    with pytest.raises(OSError, match="the disk is full"), files_stopping_at(most_bytes):
        grade({})
    assert contents(tmp_path) == before


def test_code_that_met_a_full_disk_is_no_honest_zero(grade):
    [row] = grade({f"ana/{FILE}": ("OSError: [Errno 28] No space left on device", "")})
    assert row["status"] == "disk full"
