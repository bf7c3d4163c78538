"""One class with everything that can go wrong in it, and a few small ones."""

import copy
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell
from tools.classroom import BOOK, HIDDEN, as_colab_saves, cell_named, hand_in, solved, table

from hybridcap_tools.assigning.assign import assign
from hybridcap_tools.assigning.handout import Addresses, handout
from hybridcap_tools.assigning.keys import Key, kept_keys, keys_folder
from hybridcap_tools.grading.grade import grade
from hybridcap_utils import HybridcapError

NAME = "07_logistic_selector.ipynb"
SOURCE = nbformat.read(BOOK / "notebooks" / NAME, 4)
GAIN = "def mean_gain(chances, margins, threshold=0.5):\n    "
RIGHT = "return np.mean(margins * (chances > threshold))"


def answering(notebook, name, text, below=None):
    notebook = copy.deepcopy(notebook)
    cell = cell_named(notebook, name)
    cell.source = text
    if below:
        notebook.cells.insert(notebook.cells.index(cell) + 1, below)
    return notebook


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HYBRIDCAP_HOME", str(tmp_path_factory.mktemp("home")))
        assign(["7"], out := tmp_path_factory.mktemp("assigned"), None, None, None)
    return nbformat.read(out / NAME, 4)


@pytest.fixture(scope="module")
def graded(blank, tmp_path_factory):
    folder, full = tmp_path_factory.mktemp("class"), solved(blank, SOURCE)
    deleted = copy.deepcopy(full)
    deleted.cells.remove(cell_named(deleted, "exercise-7-3"))
    doubled = copy.deepcopy(full)
    doubled.cells.insert(-1, copy.deepcopy(cell_named(doubled, "exercise-7-1")))
    forged = copy.deepcopy(blank)
    for number in "123":
        cell_named(forged, f"exercise-7-{number}").source = "pass"
    telltale = "seen = []\n" + GAIN + "seen.append(margins.tolist())\n    " + RIGHT
    telltale = answering(full, "answer-7-1", telltale)
    handed_in = {
        "full": full,
        "untouched": blank,
        "colab": as_colab_saves(full),
        "=1+1": answering(blank, "question-7-1", "=HYPERLINK(1)", new_markdown_cell("And more.")),
        "mistaken": answering(full, "answer-7-1", GAIN + "return margins[chances > 0.5].mean()"),
        "recites": answering(full, "answer-7-1", GAIN + "return 0.075 + (threshold > 0.5) / 40"),
        "telltale": answering(
            telltale, "answer-7-2", "def best_threshold(*_): raise OSError(seen)"
        ),
        "noisy": answering(full, "answer-7-1", GAIN + "np.log(0), print(1)\n    " + RIGHT),
        "own cell": answering(full, "answer-7-1", "", new_code_cell(GAIN + RIGHT)),
        "borrows": answering(
            full, "answer-7-1", GAIN + "assert expit(0) and descend\n    " + RIGHT
        ),
        "needs run": answering(full, "answer-7-1", GAIN + "len(validation)\n    " + RIGHT),
        "typo": answering(full, "answer-7-1", GAIN + "return (1"),
        "loops": answering(full, "answer-7-1", GAIN + "while True: print('again')"),
        "crashes": answering(full, "answer-7-1", "import os\n" + GAIN + "os._exit(1)"),
        "forged": forged,
        "disarms": answering(blank, "answer-7-1", "expect = mean_gain = print"),
        "deleted": deleted,
        "doubled": doubled,
        "two copies": blank,
        "no notebook": {"cells": 3},
    }
    for student, notebook in handed_in.items():
        hand_in(folder / student / NAME, notebook)
    hand_in(folder / "renamed" / "week 3" / "final.IPYNB", full)
    hand_in(folder / "two copies" / f"Copy of {NAME}", full)
    hand_in(folder / "absent" / ".ipynb_checkpoints" / NAME, full)
    hand_in(folder / "cut short" / NAME, full)
    (folder / "cut short" / NAME).write_bytes((folder / "full" / NAME).read_bytes()[:999])
    with pytest.MonkeyPatch.context() as patch:  # another machine, which lacks the kept key
        patch.setenv("HYBRIDCAP_HOME", str(tmp_path_factory.mktemp("home")))
        grade(folder, out := tmp_path_factory.mktemp("graded"), [], timeout=15)
    return out


@pytest.mark.slow
def test_each_student_gets_a_score_and_a_status(graded):
    found = {row["student"]: (row["score"], row["status"]) for row in table(graded / "grades.csv")}
    assert found == {
        **dict.fromkeys(["full", "colab", "noisy", "own cell"], ("10.0", "graded")),
        **dict.fromkeys(["borrows", "doubled"], ("10.0", "graded")),
        **dict.fromkeys(["untouched", "disarms", "'=1+1"], ("0.0", "graded")),
        **dict.fromkeys(["mistaken", "recites", "typo"], ("8.0", "graded")),
        **dict.fromkeys(["no notebook", "cut short"], ("", "corrupt")),
        "telltale": ("7.0", "graded"),
        "needs run": ("8.0", "needs the lesson"),
        "loops": ("8.0", "timed out"),
        "crashes": ("8.0", "crashed"),
        "forged": ("0.0", "edited"),
        "deleted": ("10.0", "edited"),
        "renamed": ("10.0", "renamed"),
        "two copies": ("10.0", "renamed; several"),
        "absent": ("", "missing"),
    }


@pytest.mark.slow
def test_feedback_gives_hints_and_nothing_of_the_hidden_tests(graded):
    said = {file.stem: file.read_text("utf-8") for file in (graded / "feedback").iterdir()}
    assert "Hint: Divide by the number of all photos" in said["mistaken"]
    assert "fails on other inputs" in said["recites"]
    assert "SyntaxError" in said["typo"] and "Does a loop ever end?" in said["loops"]
    assert said["untouched"].count("Not attempted.") == 3
    assert "[0.4, -0.1, 0.2, -0.3]" in said["telltale"]  # what the visible check passed to it
    hidden = HIDDEN.search(cell_named(SOURCE, "exercise-7-1").source)[1]
    for secret in ("-0.6, 0.9", "Three photos"):
        assert secret in hidden and not any(secret in text for text in said.values())


@pytest.mark.slow
def test_written_answers_come_with_their_rubric_and_stay_text(graded):
    rows = {r["student"]: r for r in table(graded / "written.csv") if r["question"][-1] == "1"}
    assert rows["'=1+1"]["answer"] == "'=HYPERLINK(1)\n\nAnd more."
    assert (rows["untouched"]["answer"], rows["untouched"]["mark"]) == ("", "0")
    assert rows["colab"]["answer"] == rows["full"]["answer"] == rows["full"]["rubric"]
    assert rows["full"]["mark"] == "" and "- 1 point" in rows["full"]["rubric"]
    assert "looks accurate" in rows["full"]["asked"]


def test_a_zip_from_canvas_is_graded_by_the_command(blank, hybridcap, tmp_path):
    hand_in(tmp_path / "in" / f"one_LATE_11_901_{NAME[:-6]}-1.ipynb", solved(blank, SOURCE))
    (tmp_path / "in" / "two_12_902_essay.pdf").write_bytes(b"%PDF")
    archive = shutil.make_archive(tmp_path / "submissions", "zip", tmp_path / "in")
    result = hybridcap("grade", archive, "--out", tmp_path / "out")
    assert "Graded 1 of 2" in result.stdout, result.stderr
    rows = [list(row.values())[:6] for row in table(tmp_path / "out" / "grades.csv")]
    assert rows == [
        ["one", "11", NAME[:-6], "late", "10.0", "10.0"],
        ["two", "12", NAME[:-6], "missing", "", "10.0"],
    ]


@pytest.mark.slow
def test_a_chapter_sent_by_mistake_is_not_missing_for_the_rest(blank, tmp_path):
    for student in "abc":
        hand_in(tmp_path / "in" / student / NAME, blank)
    assign(["04"], tmp_path / "in" / "d", None, None, None)
    grade(tmp_path / "in", tmp_path / "out", [], 30)
    rows = [
        (r["student"], r["assignment"][:2], r["status"]) for r in table(tmp_path / "out/grades.csv")
    ]
    assert rows[2:] == [("c", "07", "graded"), ("d", "04", "graded"), ("d", "07", "missing")]


@pytest.mark.slow
def test_an_older_handout_is_flagged_and_never_displaces_a_newer_one(tmp_path):
    old, new = (nbformat.read(BOOK / "book" / "my_assignment.ipynb", 4) for _ in range(2))
    cell_named(new, "exercise-1").metadata.nbgrader.points = 2
    for name, source in {"old": old, "new": new}.items():
        Key("lab", source).keep()
        work = solved(handout(source, "lab", Addresses()), source)
        hand_in(tmp_path / "in" / "both" / name / "lab.ipynb", work)
        if name == "old":
            hand_in(tmp_path / "in" / "old" / "lab.ipynb", work)
    (keys_folder() / "other.json").write_text("{")
    grade(tmp_path / "in", tmp_path / "out", [], 30)
    rows = [(row["score"], row["status"]) for row in table(tmp_path / "out" / "grades.csv")]
    assert rows == [("2.0", "several"), ("3.0", "other version")]


@pytest.mark.parametrize(
    ("old", "new"), [("{", ""), ('"cells"', '"bells"'), ("lower()", "mower()"), ('"name"', '"n"')]
)
def test_a_damaged_key_is_named_and_left_out(capsys, old, new):
    for name in ("whole", "damaged"):
        Key(name, nbformat.read(BOOK / "book" / "my_assignment.ipynb", 4)).keep()
    [file] = keys_folder().glob("damaged*")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    assert [key.name for key in kept_keys()] == ["whole"]
    assert file.name in capsys.readouterr().err


@pytest.mark.parametrize(
    ("submissions", "out", "message"),
    [
        ("in", "marked", "already holds written.csv"),
        ("in", "in/grades", "taken for a student"),
        ("in", "out", "no notebook of a known assignment"),
        ("marked/written.csv", "out", "neither a folder nor a zip"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_lost(tmp_path, submissions, out, message):
    (tmp_path / "in" / "someone").mkdir(parents=True)
    (tmp_path / "marked").mkdir()
    (tmp_path / "marked" / "written.csv").write_text("my marks")
    with pytest.raises(HybridcapError, match=message):
        grade(tmp_path / submissions, tmp_path / out, [], 30)
    assert (tmp_path / "marked" / "written.csv").read_text() == "my marks"
