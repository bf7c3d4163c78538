"""Telling students apart, however their files were gathered."""

import json
import random
from zipfile import ZipFile

import pytest

from hybridcap_tools.grading.submissions import MOST_BYTES, Cell, find_uploads, read_cells
from hybridcap_utils import HybridcapError


@pytest.mark.parametrize("around", ["", "Week 3 submissions/"])
@pytest.mark.parametrize(
    ("paths", "students"),
    [
        (["a/03_nic.ipynb", "b/work/03_nic.ipynb"], [("a", ""), ("b", "")]),
        (["lastfirst_12_345_03_nic.ipynb"], [("lastfirst", "12")]),
        (["a_b_LATE_12_345_03_nic.ipynb", "c_late_9_8_03_nic.ipynb"], [("a_b", "12"), ("c", "9")]),
        (["12_345_03_nic.ipynb", "LATE_13_346_03_nic.ipynb"], [("12", "12"), ("13", "13")]),
        (["same_1_7_03_nic.ipynb", "same_2_8_03_nic.ipynb"], [("same", "1"), ("same", "2")]),
        (["anon_a1B2c_345_03_nic.ipynb"], [("anon_a1B2c", "anon_a1B2c")]),
        (["LATE_anon_12345_6_03_nic.ipynb"], [("anon_12345", "anon_12345")]),
        (["team_2_71_345_03_nic.ipynb"], [("team_2", "71")]),
        (["team_2_LATE_71_345_03_nic.ipynb"], [("team_2", "71")]),
        (
            [f"Lab_1_{who}_ng_attempt_2026-01-31-23-59-00_03_nic.ipynb" for who in "jk"],
            [("j_ng", ""), ("k_ng", "")],
        ),
        (["Éa Ő_77_assignsubmission_file_03_nic.ipynb"], [("Éa Ő", "77")]),
        (["A B_77_assignsubmission_file_/03_nic.ipynb"], [("A B", "77")]),
        (["A B_77_assignsubmission_file/03_nic.ipynb"], [("A B", "77")]),
    ],
)
def test_students_and_their_files_are_found(tmp_path, around, paths, students):
    for path in [*(around + path for path in paths), "__MACOSX/._a.ipynb", ".DS_Store"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    found = find_uploads(tmp_path, tmp_path)
    assert list(found) == students
    assert [[upload.name for upload in own] for own in found.values()] == [["03_nic.ipynb"]] * len(
        students
    )


def test_a_class_of_one_is_not_taken_for_an_enclosing_folder(tmp_path):
    for folder in ("work", "data"):
        (tmp_path / "only" / folder).mkdir(parents=True)
    (tmp_path / "only" / "work" / "03_nic.ipynb").touch()
    assert list(find_uploads(tmp_path, tmp_path)) == [("only", "")]


def names_in(source, scratch):
    uploads = find_uploads(source, scratch).items()
    return {student.name: [upload.name for upload in files] for student, files in uploads}


def test_whatever_canvas_writes_is_read_back(tmp_path):
    choose, wanted = random.Random(0).choice, {}
    for number in range(1000, 1200):
        name = choose(["ng", "o_neil", "team_2", "group_12", "课", "7", "anonsen"])
        file = choose(["lab.ipynb", "03_nic.ipynb", "10_many.ipynb", "20261234_lab-1.ipynb"])
        late = choose(["", "LATE_"])
        (tmp_path / f"{name}_{late}{number}_{7 * number}_{file}").touch()
        wanted[name, str(number)] = (file, bool(late))
    uploads = find_uploads(tmp_path, tmp_path)
    assert {student: (file.name, file.late) for student, [file] in uploads.items()} == wanted


def test_a_single_notebook_is_a_class(tmp_path):
    (tmp_path / "ann.ipynb").touch()
    assert names_in(tmp_path / "ann.ipynb", tmp_path) == {"ann": ["ann.ipynb"]}


def test_students_own_zip_files_are_opened_and_no_name_stops_the_class(tmp_path):
    with ZipFile(tmp_path / "inner.zip", "w") as inner:
        for name in ("work\\lab.ipynb", "__MACOSX/._lab.ipynb", "photo.jpg"):
            inner.writestr(name, "")
    with ZipFile(tmp_path / "class.zip", "w") as outer:
        outer.write(tmp_path / "inner.zip", "ann_1_2_work.ZIP")
        outer.write(tmp_path / "inner.zip", "bo.zip")
        outer.writestr("cy/cut.zip", "PK")
        outer.writestr(f"di_3_4_{'课' * 90}.ipynb", "")
        outer.writestr(f"{'课' * 90}_5_assignsubmission_file/lab.ipynb", "")
    ann, bo, cy, di, ed = find_uploads(tmp_path / "class.zip", tmp_path).items()
    assert [[file.name for file in files] for _, files in (ann, bo, ed)] == [["lab.ipynb"]] * 3
    assert cy[1][0].fault == ("corrupt", "cut.zip cannot be unzipped.")
    assert (di[0], di[1][0].path.suffix, ed[0].id) == (("di", "3"), ".ipynb", "5")


def test_huge_outputs_are_passed_over(tmp_path):
    outputs = [{"output_type": "stream", "text": "again\n" * 10**7}]
    cells = [{"cell_type": "code", "source": "go()", "execution_count": 1, "outputs": outputs}]
    (tmp_path / "a").write_text(json.dumps({"cells": cells}))
    assert read_cells(tmp_path / "a") == [Cell("code", "go()", "", ran=True)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_notebook_is_read_however_an_editor_saved_it(tmp_path, encoding):
    cells = [{"cell_type": "code", "source": ["é = 1\r\n", "é"], "metadata": None}]
    (tmp_path / "a").write_text(json.dumps({"cells": cells}, ensure_ascii=False), encoding)
    assert read_cells(tmp_path / "a") == [Cell("code", "é = 1\né", "")]


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", b"\xff\x00", b"[]", b'{"cells": [1]}', b'{"cells": [{"cell_type": "?"}]}'],
)
def test_anything_else_is_a_clear_fault(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(HybridcapError, match="is not"):
        read_cells(tmp_path / "a")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(HybridcapError, match="over 500 MB"):
        read_cells(tmp_path / "a")
