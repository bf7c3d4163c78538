"""What each release offered and stored. `scripts/record_release.py` made the samples with it.

Format 1 is b338fe6's, and format 2 is 62a5473's.
"""

import json
import pkgutil
import shutil
import subprocess
from pathlib import Path

import nbclient
import nbformat
import pytest
import typer
from tools.classroom import table

from hybridcap_tools.cli import app
from hybridcap_tools.cli.clean import clean
from hybridcap_tools.notebooks.book import find_book, find_chapters
from hybridcap_tools.notebooks.kernel import this_python
from hybridcap_utils.course import PROFILES, PhotoCaptioner, start
from hybridcap_utils.course.catalogue import systems_of
from hybridcap_utils.course.overrides import settings_of
from hybridcap_utils.plumbing.files import read_json
from hybridcap_utils.plumbing.home import home
from hybridcap_utils.plumbing.versions import VERSIONS
from scripts.record_release import CHAPTER, flags, parameters

LATEST = Path(__file__).with_name("format-2")  # a program that follows its docs keeps working
MOVED = {  # see CHANGELOG.md
    "hybridcap_utils.cli:main": "hybridcap_tools.cli:main",
    "hybridcap_utils.metrics:manners": "hybridcap_utils.metrics:caption_statistics",
}
REMOVED = {  # likewise
    "hybridcap_utils.captioners.nic:NIC.centre_on",
    "hybridcap_utils.captioners.attention:AttentionModel.split_lstm",
    "hybridcap_utils.captioners.attention:AttentionModel.advance",
}


@pytest.fixture(params=["format-1", "format-2"])
def samples(request):
    return Path(__file__).with_name(request.param)


@pytest.fixture
def stored(samples):
    return read_json(samples / "workspace.json")


def test_every_public_name_takes_the_calls_that_it_took():
    for name, before in read_json(LATEST / "names.json").items():
        if name in REMOVED:
            continue
        name = MOVED.get(name, name)
        owner, _, member = name.rpartition(".")
        if ":" in owner and member in getattr(pkgutil.resolve_name(owner), "__annotations__", ()):
            continue  # a field, which the check of its class's parameters covers
        value = pkgutil.resolve_name(name)
        now = parameters(value) if before is not None else []
        for place, parameter in enumerate(before or []):
            if parameter in ("self", "luck="):  # `luck` is now only `noise`
                continue
            assert now[place] in (parameter, f"{parameter}="), name
        assert all(added.endswith("=") for added in now[len(before or []) :]), name


def test_every_setting_system_profile_chapter_and_flag_is_still_there():
    offers = read_json(LATEST / "offers.json")
    assert set(offers["profiles"]) <= set(PROFILES)
    for profile in PROFILES.values():
        assert set(offers["settings"]) <= set(settings_of(profile))
        assert set(offers["systems"]) <= set(systems_of(profile))
    assert set(offers["chapters"]) <= {path.stem for path in find_chapters(find_book())}
    now = flags(typer.main.get_command(app))
    assert {c: set(old) - set(now[c]) for c, old in offers["flags"].items()} == {
        c: set() for c in offers["flags"]
    }


@pytest.fixture
def workspace(samples, tmp_path):
    shutil.unpack_archive(samples / "workspace.zip", tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def assignment(samples, tmp_path):
    shutil.unpack_archive(samples / "assignment.zip", tmp_path)
    return tmp_path


def photos_of(workspace):
    return sorted(workspace.glob("items/scenes-*/data/pictures/test-*"))


def test_its_hybrid_gives_the_same_captions(workspace, stored):
    captioner = PhotoCaptioner(workspace, "hybrid")
    captions = [captioner.caption(photo).text for photo in photos_of(workspace)]
    assert captions == stored["captions"]["hybrid"]


@pytest.mark.slow
def test_every_system_gives_the_same_captions_even_after_cleaning(workspace, stored, hybridcap):
    assert clean(workspace).startswith("Deleted 0 ")
    for system, expected in stored["captions"].items():
        captioner = PhotoCaptioner(workspace, system)
        assert [captioner.caption(photo).text for photo in photos_of(workspace)] == expected
    result = hybridcap("caption", *photos_of(workspace), "--work", workspace, "--json")
    preferred = stored["captions"].get("final") or stored["captions"]["best"]
    assert [entry["caption"] for entry in json.loads(result.stdout)] == preferred


def test_its_features_and_models_are_reused(workspace, stored, monkeypatch):
    def sizes():
        stored = [*workspace.glob("features/*/*.bin"), *workspace.glob("items/*/*.h5")]
        return {file: file.stat().st_size for file in stored}

    before = sizes()
    run = start("quick", None, workspace, stored["settings"])
    assert run.features("attention", "train").shape == (20, 64, 128)
    for system in ("nic", "better-knn", "attention-joint", "self-critical"):
        assert run.captions(system, "test") == stored["captions"][system]
    assert sizes() == before

    adopted = run.encoding("knn").folder()
    monkeypatch.setitem(VERSIONS, "small-cnn", VERSIONS["small-cnn"] + 1)
    assert start("quick", None, workspace, stored["settings"]).encoding("knn").folder() != adopted


@pytest.mark.slow
def test_its_handout_runs_from_its_materials_without_training(assignment, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    notebook = nbformat.read(assignment / "class" / "student" / f"{CHAPTER}.ipynb", 4)
    kernel = this_python({}, subprocess.DEVNULL)
    nbclient.execute(notebook, assignment / "handed-out", kernel_manager_class=kernel)
    errors = [o.ename for cell in notebook.cells for o in cell.get("outputs", []) if "ename" in o]
    assert errors == ["NotImplementedError"]  # the one exercise that was left undone

    shutil.unpack_archive(assignment / "handed-out" / "materials.zip", assignment / "packed")
    [used] = home().glob("materials/*/")
    for slow in ("items/*/*.h5", "items/*/*.npy", "items/*/pools.json", "features/*/*.bin"):
        packed, now = (
            {file.relative_to(folder): file.stat().st_size for file in folder.glob(f"work/{slow}")}
            for folder in (assignment / "packed", used)
        )
        assert packed and {f: size for f, size in now.items() if size} == packed


@pytest.mark.slow
def test_its_key_grades_its_handout_the_same(assignment, hybridcap):
    shutil.copytree(assignment / "keys", home() / "keys")
    result = hybridcap("grade", assignment / "class", "--out", assignment / "again")
    assert result.returncode == 0, result.stderr
    for name in ("grades.csv", "written.csv"):
        [*before], [*now] = (table(assignment / marks / name) for marks in ("marks", "again"))
        for row, old in zip(now, before, strict=True):
            graded = old.keys() - {"penalty", "comment", "mark"}  # those are the instructor's
            assert {k: row[k] for k in graded} == {k: old[k] for k in graded}
    assert float(table(assignment / "again" / "grades.csv")[0]["score"]) > 0
