"""Telling students apart, however their files were gathered."""

import json
import os
import random
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from hybridcap_tools.grading import downloads
from hybridcap_tools.grading.students import same_name
from hybridcap_tools.grading.submissions import Cell, read_cells
from hybridcap_tools.grading.uploads import read_download
from hybridcap_utils import HybridcapError

NOTEBOOK = b'{"cells": []}'
GRADESCOPE = b"""---
submission_1:
  :submitters:
  - {':name': Ana Roe, ':sid': 0071, ':email': a@example.org}
  - :name: No
    :sid:
    :email: b@example.org
  :created_at: 2026-03-02 09:00:00.000000000 Z
submission_2:
  :submitters:
  - :name: Cy Loe
    :sid: '73'
"""


def zipped(files):
    with ZipFile(content := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture(params=["folder", "zip"])
def download(request, tmp_path):
    """Read these files, from a folder and from a zip file."""

    def read(files):
        if request.param == "zip":
            return read_zip(zipped(files), tmp_path)
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if name.endswith("/"):
                (tmp_path / name).mkdir()
            else:
                (tmp_path / name).write_bytes(data)
        return read_download(tmp_path, ["03_nic", "lab"])

    return read


def read_zip(content, folder):
    (folder / "class.zip").write_bytes(content)
    return read_download(folder / "class.zip", ["03_nic", "lab"])


def names_in(found):
    return {who.name: [file.name for file in files] for who, files in found.uploads.items()}


@pytest.mark.parametrize("around", ["", "Downloads/Week 3 submissions/"])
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
        ([". Ravi_77_assignsubmission_file/03_nic.ipynb"], [(". Ravi", "77")]),
        (["41-72 - Ana Roe-Poe - Mar 2, 2026 900 AM/03_nic.ipynb"], [("Ana Roe-Poe", "41-72")]),
        (["41-72 - Owls - Ana- 2 maart 2026 1830 - 03_nic.ipynb"], [("Owls - Ana", "41-72")]),
    ],
)
def test_students_and_their_files_are_found(download, around, paths, students):
    paths = [*(around + path for path in paths), "__MACOSX/._a.ipynb", ".DS_Store"]
    uploads, strays = download(dict.fromkeys(paths, NOTEBOOK))
    assert list(uploads) == students and not strays
    assert all([file.name for file in files] == ["03_nic.ipynb"] for files in uploads.values())


@pytest.mark.parametrize(
    ("paths", "students"),
    [
        (["only/work/lab.ipynb", "only/data/"], ["only"]),
        (["only/lab.ipynb", "only/Untitled.ipynb", "only/old/lab.ipynb"], ["only"]),
        (["ana/hw_1_2_lab.ipynb", "ben/lab.ipynb", "cy/"], ["ana", "ben", "cy"]),
        ([f"{s}/{s}{n}_{n}00_9_lab.ipynb" for s in "ab" for n in "12"], ["a1", "a2", "b1", "b2"]),
    ],
)
def test_a_student_s_folder_is_told_from_a_class_s(download, paths, students):
    assert list(names_in(download(dict.fromkeys(paths, NOTEBOOK)))) == students


@pytest.mark.parametrize(("versions", "students"), [("aa", ["x", "y"]), ("ab", ["only"])])
def test_a_lone_folder_s_notebooks_are_a_class_s_if_of_one_assignment(download, versions, students):
    files = {"README.md": b""}
    for name, version in zip("xy", versions, strict=True):
        cell = {"cell_type": "markdown", "source": f"`hybridcap assignment {version * 16}`"}
        files[f"only/{name}.ipynb"] = json.dumps({"cells": [cell]}).encode()
    assert list(names_in(download(files))) == students


def test_a_download_that_was_zipped_again_is_still_a_class(download):
    inner = zipped({"ana_1_2_lab.ipynb": NOTEBOOK, "ben_3_4_lab.ipynb": NOTEBOOK})
    assert list(names_in(download({"submissions.zip": inner}))) == ["ana", "ben"]


def test_no_file_vanishes(download):
    paths = ["index.html", "dee.pdf", "ana/workspace.json", "ana/.lab.ipynb", "ana/a/essay.docx"]
    found = download(dict.fromkeys([*paths, "ben/.ipynb_checkpoints/lab.ipynb"], NOTEBOOK))
    assert found.strays == ["dee.pdf", "index.html"]
    assert names_in(found) == {
        "ana": [".lab.ipynb", "essay.docx", "workspace.json"],
        "ben": [".ipynb_checkpoints"],
    }


def test_whatever_canvas_writes_is_read_back(download):
    choose, wanted, files = random.Random(0).choice, {}, {}
    for number in range(1000, 1200):
        name = choose(["ng", "o_neil", "team_2", "group_12", "课", "7", "anonsen"])
        file = choose(["lab.ipynb", "03_nic.ipynb", "10_many.ipynb", "20261234_lab-1.ipynb"])
        late = choose(["", "LATE_"])
        files[f"{name}_{late}{number}_{7 * number}_{file}"] = NOTEBOOK
        wanted[name, str(number)] = (file, bool(late))
    uploads = download(files).uploads
    assert {student: (file.name, file.late) for student, [file] in uploads.items()} == wanted


def test_brightspace_s_attempts_are_one_student_s_and_have_their_times(download):
    times = ["Mar 2, 2026 110 AM", "Mar 2, 2026 1100 AM", "Mar 2, 2026 630 PM", "2 March 2026 2305"]
    found = download({f"41-72 - Ana Roe - {time} - lab - 2.ipynb": NOTEBOOK for time in times})
    [files] = found.uploads.values()
    assert sorted(f"{file.time:%H:%M}" for file in files) == ["01:10", "11:00", "18:30", "23:05"]
    assert {file.name for file in files} == {"lab - 2.ipynb"}


def test_blackboard_s_record_says_where_a_user_name_begins(download):
    attempt = "Lab_1_j_ng_attempt_2026-01-31-23-59-00"
    files = {f"{attempt}.txt": b"Name: Jo (Joanna) Ng (j_ng)\r\n", f"{attempt}_lab.ipynb": NOTEBOOK}
    assert list(names_in(download(files))) == ["j_ng"]


def test_gradescope_s_record_names_every_member(download):
    files = {"x/submission_metadata.yml": GRADESCOPE, "x/submission_1/lab.ipynb": NOTEBOOK}
    uploads, strays = download(files)
    assert list(uploads) == [("Ana Roe", "0071"), ("No", "b@example.org"), ("Cy Loe", "73")]
    ana, ben, cy = uploads.values()
    assert ana == ben and ana[0].cells == [] and cy[0].fault and not strays
    with pytest.raises(HybridcapError, match="does not list who sent"):
        download(files | {"x/submission_metadata.yml": b"submission_1: ["})


def test_a_single_notebook_is_a_class(tmp_path):
    (tmp_path / "ann.ipynb").touch()
    assert names_in(read_download(tmp_path / "ann.ipynb", [])) == {"ann": ["ann.ipynb"]}


def test_students_own_zip_files_are_opened_and_none_stops_the_class(download):
    own = zipped({"work\\lab.ipynb": NOTEBOOK, "__MACOSX/._lab.ipynb": "", "../photo.jpg": ""})
    deep = own
    for _ in range(downloads.MOST_NESTED):
        deep = zipped({"again.zip": deep})
    files = {"ann_1_2_work.ZIP": own, "bo.zip": zipped({"in.zip": own}), "cy/cut.zip": own[:99]}
    found = download(files | {"di/deep.zip": deep, "ed/photos.zip": zipped({"a.jpg": ""})})
    faults = {who.name: [(f.name, f.fault) for f in own] for who, own in found.uploads.items()}
    assert faults == {
        **{name: [("photo.jpg", ""), ("lab.ipynb", "")] for name in ("ann", "bo")},
        "cy": [("cut.zip", "cannot be unzipped")],
        "di": [("again.zip", "lies within too many other zip files")],
        "ed": [("photos.zip", "")],
    }


def test_any_name_in_a_zip_file_is_kept(tmp_path):
    long = "课" * 90
    content = zipped({f"{name}/lab.ipynb": NOTEBOOK for name in ("Ana", "ana", "Jos??", long)})
    unflagged = content.replace(b"Jos??", "José".encode())
    assert list(names_in(read_zip(unflagged, tmp_path))) == ["Ana", "José", "ana", long]


def test_a_damaged_download_is_not_blamed_on_a_student(tmp_path):
    content = bytearray(zipped({"ana/lab.ipynb": NOTEBOOK}))
    content[45] ^= 1
    with pytest.raises(HybridcapError, match=r"class\.zip is neither"):
        read_zip(content, tmp_path)


def test_the_limit_on_unzipping_is_for_the_whole_download(download, monkeypatch):
    monkeypatch.setattr(downloads, "MOST_UNZIPPED", 25_000)
    part = zipped({"lab.ipynb": " " * 10_000, "video.mp4": " " * 99_000})
    assert len(download({"ana/1.zip": part, "ben/2.zip": part}).uploads) == 2
    with pytest.raises(HybridcapError, match=r"unzips to over .*/\d\.zip is reached"):
        download({"ana/1.zip": part, "ben/2.zip": part, "ben/3.zip": part})


def test_a_huge_file_is_refused_unread(download, monkeypatch):
    monkeypatch.setattr(downloads, "MOST_BYTES", 2 * 10**6)
    [[file]] = download({"ana/lab.ipynb": NOTEBOOK + b" " * 2 * 10**6}).uploads.values()
    assert file.fault == "is over 2 MB"


@pytest.mark.skipif(os.name == "nt", reason="it has no pipes among its files")
def test_links_and_pipes_do_not_hang_it(tmp_path):
    (tmp_path / "ana").mkdir()
    (tmp_path / "ana" / "again").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "ana" / "lab.ipynb")
    [[file]] = read_download(tmp_path, []).uploads.values()
    assert file.fault == "is not a file"


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("van der Berg, Zoë", "zoevanderberg", True),
        ("O'Neil, Ann-Marie", "Ann Marie ONeil", True),
        ("Amy Roe", "May Roe", False),
        ("Team 12", "Team 21", False),
        ("Ana Roe", "Ana Maria Roe", False),
        ("राम", "रामा", False),
    ],
)
def test_names_agree_whatever_their_order_accents_and_punctuation(first, second, same):
    assert same_name(first, second) == same_name(second, first) == same


def test_outputs_are_passed_over():
    outputs = [{"output_type": "stream", "text": "again\n"}]
    cells = [{"cell_type": "code", "source": "go()", "execution_count": 1, "outputs": outputs}]
    assert read_cells(json.dumps({"cells": cells}).encode()) == [Cell("code", "go()", "", ran=True)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_notebook_is_read_however_an_editor_saved_it(encoding):
    cells = [{"cell_type": "code", "source": ["é = 1\r\n", "é"], "metadata": None}]
    content = json.dumps({"cells": cells}, ensure_ascii=False).encode(encoding)
    assert read_cells(content) == [Cell("code", "é = 1\né", "")]


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", b"\xff\x00", b"[]", b'{"cells": [1]}', b'{"cells": [{"cell_type": "?"}]}'],
)
def test_anything_else_is_a_clear_fault(content):
    with pytest.raises(HybridcapError, match="is not"):
        read_cells(content)
