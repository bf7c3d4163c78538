"""What a student's notebook does before its lesson: on Colab, and with materials."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import nbclient
import nbformat
import pytest
from PIL import Image
from tools.classroom import BOOK, cell_named, hand_in

from hybridcap_tools.assigning.assign import assign
from hybridcap_tools.assigning.handout import Addresses, addresses_of, handout
from hybridcap_tools.assigning.materials import write_thumbnails
from hybridcap_tools.notebooks.kernel import this_python
from hybridcap_utils import HybridcapError, student
from hybridcap_utils.course import PROFILES
from hybridcap_utils.course.overrides import choose_profile
from hybridcap_utils.course.waiting import MINUTES, forecast
from hybridcap_utils.data import read_corpus
from hybridcap_utils.data.scenes import write_scenes
from hybridcap_utils.home import home

SOURCE = nbformat.read(BOOK / "notebooks" / "07_logistic_selector.ipynb", 4)


def first_cell(notebook):
    return next(cell.source for cell in notebook.cells if cell.cell_type == "code")


def test_the_forecast_counts_only_what_the_chapter_needs(tmp_path):
    def said(chapter):
        return forecast(chapter, PROFILES["flickr8k"], None, tmp_path)

    minutes = {step: row[-1] for step, row in MINUTES.items()}
    assert f"about {round(minutes['resnet50'] + minutes['nic'])} min" in said(
        "07_logistic_selector"
    )
    assert "downloaded first" in said("01") and "No slow work" in said("01")
    for lab in ("lab1_rnn_decoder", "lab2_attention", "lab3_transformer"):
        assert f"about {minutes['resnet50']} min" in said(lab) and "training" not in said(lab)
    assert "siglip" not in said("12_transformer") and "training vlm" not in said("13_shared_space")
    assert "training vlm" in said("14_language_model")
    assert "not timed" in forecast("07", PROFILES["coco"], "mine", tmp_path)


def test_the_forecast_knows_which_settings_need_training(tiny_run, tiny_settings, capsys):
    def said(changes):
        cell = f"SETTINGS = {tiny_settings | changes}\nprepare('07', 'quick', None, WORK, False)"
        exec(cell, {"prepare": student.prepare, "WORK": tiny_run.workspace.folder})
        return capsys.readouterr().out

    tiny_run.recipe("hybrid")
    assert "No slow work" in said({}) and "No slow work" in said({"nic.search.beam_size": 9})
    assert "Still to do: training nic." in said({"nic.training.epochs": 3})
    assert "encoding the pictures with resnet50" in said({"knn.encoder": "resnet50"})


@pytest.mark.parametrize(
    ("given", "encoder", "units"), [("", "vgg19", 512), (", settings=SETTINGS", "vgg16", 256)]
)
def test_a_notebook_of_format_1_keeps_its_paper_profile(tmp_path, capsys, given, encoder, units):
    names = {"prepare": student.prepare, "WORK": tmp_path, "PROFILE": "paper"}
    exec(f"SETTINGS = {{'seed': 4}}\nprepare('05', PROFILE, None, WORK, False{given})", names)
    profile = choose_profile("paper", names["SETTINGS"])
    assert profile.attention.encoder.endswith(encoder) and profile.seed == 4
    assert profile.nic.model.hidden_size == profile.attention.model.hidden_size == units
    assert encoder in capsys.readouterr().out


@pytest.fixture
def mounted(tmp_path, monkeypatch):
    """A stand-in for Colab's Drive, and the places where it was asked for."""
    mounted = []
    monkeypatch.setitem(sys.modules, "google.colab.drive", SimpleNamespace(mount=mounted.append))
    monkeypatch.setattr(student, "DRIVE", tmp_path)
    return mounted


def test_drive_is_refused_away_from_colab():
    with pytest.raises(HybridcapError, match="only on Colab"):
        student.prepare("07", drive=True)


def test_drive_holds_the_workspace_on_colab(tmp_path, mounted, capsys):
    cell = first_cell(handout(SOURCE, "07", Addresses())).replace("DRIVE = False", "DRIVE = True")
    exec(cell.replace('PROFILE = "quick"', 'PROFILE = "flickr8k"'), names := {})
    assert (mounted, names["WORK"]) == ([str(tmp_path)], tmp_path / "MyDrive/hybridcap/flickr8k")
    assert "training nic" in capsys.readouterr().out


def test_whatever_lies_in_drive_mounts_it(tmp_path, mounted):
    mine = tmp_path / "MyDrive" / "mine"
    for work, drive in [("mine", True), (mine, True), (mine, False)]:
        assert student.prepare("07", "flickr8k", None, work, drive) == (None, mine)
    with pytest.raises(HybridcapError, match="must lie beside"):
        student.prepare(materials=mine / "materials.zip")
    assert len(mounted) == 4
    with pytest.raises(HybridcapError, match="DRIVE is True, but WORK"):
        student.prepare("07", "flickr8k", None, tmp_path.parent / "elsewhere", True)


def test_the_address_comes_from_the_configuration_and_stays_text(tmp_path):
    address = 'https://example.org/a"b\\'
    (tmp_path / "_config.yml").write_text(f"repository:\n  url: '{address}/'\nhtml:\n")
    exec(first_cell(handout(SOURCE, "07", addresses_of(tmp_path), profile="flickr8k")), names := {})
    assert names["REPOSITORY"] == address


@pytest.mark.slow
@pytest.mark.weekly
def test_the_first_cell_installs_the_package_from_a_git_address(tmp_path):
    """The new environment sees our libraries, as Colab's has its own, but not hybridcap."""
    source, python = tmp_path / "source", tmp_path / "colab" / "bin" / "python"
    shutil.copytree(BOOK, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], [*who, "commit", "-m", "All"]):
        subprocess.run(["git", *words], cwd=source, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True)
    [theirs] = python.parents[1].glob("lib/*/site-packages")
    for library in Path(nbformat.__file__).parents[1].iterdir():
        if not any(name in library.name for name in ("hybridcap", "pooch", "nbgrader")):
            (theirs / library.name).symlink_to(library)

    cell = first_cell(handout(SOURCE, "07", Addresses(source.as_uri())))
    cell += "\nimport hybridcap_utils, pooch\nprint(hybridcap_utils.__file__)"
    result = subprocess.run([python, "-c", cell], cwd=tmp_path, capture_output=True, text=True)
    assert "Still to do: encoding the pictures with small-cnn, training nic" in result.stdout, (
        result.stderr
    )
    assert str(theirs / "hybridcap_utils") in result.stdout and not [*theirs.glob("nbgrader*")]


def test_thumbnails_keep_the_splits_the_captions_and_the_shape(tmp_path):
    write_scenes(tmp_path / "data", [20, 5, 5])
    before = read_corpus(tmp_path / "data")
    Image.new("RGB", (900, 600)).save(before.test.paths[0])
    write_thumbnails(before, tmp_path / "small")
    after = read_corpus(tmp_path / "small")
    for split in ("train", "validation", "test"):
        assert after[split].names == before[split].names
        assert after[split].captions == before[split].captions
    assert after.train.digests == before.train.digests
    assert Image.open(after.test.paths[0]).size == (336, 224)


@pytest.mark.slow
def test_moved_materials_need_no_data_and_make_nothing(tmp_path, tiny_settings, monkeypatch):
    source = nbformat.read(BOOK / "book" / "my_assignment.ipynb", 4)
    settings = f'PROFILE = "quick"\nDATA = None\nWORK = None\nSETTINGS = {tiny_settings}'
    lesson = (
        "from hybridcap_utils.course import start\nrun = start(PROFILE, DATA, WORK, SETTINGS)\n"
        "print(run.captions('nic', 'test'), run.features('knn', 'validation').sum())"
    )
    source.cells[1:1] = map(nbformat.v4.new_code_cell, (settings, lesson))
    source.cells[1].metadata.tags = ["parameters"]
    hand_in(tmp_path / "mine.ipynb", source)
    write_scenes(tmp_path / "data", [40, 10, 10])
    assign([str(tmp_path / "mine.ipynb")], tmp_path / "out", "quick", tmp_path / "data", None)

    moved = (tmp_path / "out").rename(tmp_path / "moved here")
    for folder in (tmp_path / "data", home()):
        shutil.rmtree(folder)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    kernel = this_python({}, subprocess.DEVNULL)
    ran = nbclient.execute(
        nbformat.read(moved / "mine.ipynb", 4), moved, kernel_manager_class=kernel
    )
    assert cell_named(ran, "exercise-1").outputs[0].ename == "NotImplementedError"
    [unpacked] = home().glob("materials/*/")
    with ZipFile(moved / "materials.zip") as archive:
        packed = {member.filename: member.file_size for member in archive.infolist()}
    used = [*unpacked.glob("work/items/*/*"), *unpacked.glob("work/features/*/*")]
    sizes = {file.relative_to(unpacked).as_posix(): file.stat().st_size for file in used}
    assert sizes and all(packed.get(name, 0) == size for name, size in sizes.items())
    assert not any("grids" in name for name in packed), "nothing read those"


@pytest.mark.parametrize(("content", "message"), [(None, "must lie beside"), (b"PK", "is damaged")])
def test_missing_or_damaged_materials_are_named(tmp_path, content, message):
    if content:
        (tmp_path / "materials.zip").write_bytes(content)
    with pytest.raises(HybridcapError, match=message):
        student.prepare(materials=tmp_path / "materials.zip")
