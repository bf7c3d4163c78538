"""A command's outputs arrive together, or the folder stays as it was."""

import errno
from pathlib import Path

import pytest
from tools.classroom import contents

from hybridcap_tools.outputs import written_together

NEW = {"a.csv": b"new a", "feedback/b.txt": b"new b", "z.csv": b"new z"}


@pytest.fixture
def out(tmp_path):
    for name in ("a.csv", "z.csv", "mine.txt"):
        (tmp_path / name).write_text("old")
    return tmp_path


def write(folder, error=None):
    with written_together(folder) as staging:
        for name, content in NEW.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_bytes(content)
        if error:
            raise error


def test_the_new_files_join_or_replace_the_old(out):
    write(out)
    assert contents(out) == {**NEW, "feedback": None, "mine.txt": b"old"}


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match=r"the disk is full.*week-4"):
        write(tmp_path / "term" / "week-4", OSError(errno.ENOSPC, "No space"))
    assert not contents(tmp_path)


@pytest.mark.parametrize("failing", range(5))
def test_a_move_that_fails_undoes_the_others(out, monkeypatch, failing):
    before, moves, replace = contents(out), iter(range(99)), Path.replace

    def locked(file, target):
        if next(moves) == failing:
            raise PermissionError(errno.EACCES, "It is open in another program")
        return replace(file, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(PermissionError):
        write(out)
    assert contents(out) == before


def test_a_folder_is_never_replaced_by_a_file(tmp_path):
    (tmp_path / "z.csv").mkdir()
    (tmp_path / "z.csv" / "mine.txt").write_text("old")
    with pytest.raises(OSError):
        write(tmp_path)
    assert contents(tmp_path) == {"z.csv": None, "z.csv/mine.txt": b"old"}
