"""The labs that 62a5473 handed out, and the marks that an instructor entered under it."""

import shutil
from pathlib import Path

import pytest
from tools.classroom import table

from hybridcap_utils.plumbing.home import home


@pytest.fixture
def kept(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-2") / "assignment.zip", tmp_path)
    return tmp_path


@pytest.mark.parametrize("folder", [".", "labs"])
def test_its_marks_add_up_to_the_same_totals(kept, folder, hybridcap):
    result = hybridcap("gradebook", kept / folder / "marks", "--out", kept / "again.csv")
    assert result.returncode == 0, result.stderr
    [before], [now] = table(kept / folder / "totals.csv"), table(kept / "again.csv")
    assert {name: now[name] for name in before if name != "feedback"} == {
        name: value for name, value in before.items() if name != "feedback"
    }


@pytest.mark.slow
def test_its_labs_are_graded_the_same(kept, hybridcap):
    shutil.copytree(kept / "keys", home() / "keys")
    result = hybridcap("grade", kept / "labs" / "class", "--out", kept / "again")
    assert result.returncode == 0, result.stderr
    before, now = (table(marks / "grades.csv") for marks in (kept / "labs/marks", kept / "again"))
    assert len(before) == 3 and all(float(row["score"]) > 0 for row in before)
    for column in ("assignment", "status", "score"):
        assert [row[column] for row in now] == [row[column] for row in before]
