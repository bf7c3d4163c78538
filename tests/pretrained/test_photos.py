"""`PhotoCaptioner` on a workspace: in LiteRT as in Keras, and with the reader's own search."""

import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.captioners.settings import SearchSettings
from hybridcap_utils.course import PhotoCaptioner
from hybridcap_utils.data.photos import open_photo
from hybridcap_utils.features import litert
from hybridcap_utils.pretrained.searching import SearchChoice
from hybridcap_utils.selection import phrases


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("converted")


@pytest.fixture
def opened(tiny_run, shared_home, monkeypatch, tmp_path):
    """Opens a system in a copy of the workspace that has no features. Each is converted once."""
    monkeypatch.setenv("HYBRIDCAP_HOME", str(shared_home))

    def open_system(name, **options):
        tiny_run.recipe(name or "best")
        unneeded = shutil.ignore_patterns("features", "scenes-*", "locks")
        shutil.copytree(tiny_run.workspace.folder, tmp_path, ignore=unneeded, dirs_exist_ok=True)
        return PhotoCaptioner(tmp_path, name, **options)

    return open_system


def texts(captioner, run):
    return [captioner.caption(photo).text for photo in run.corpus.validation.paths]


@pytest.mark.parametrize(
    "system", ["nic", *(pytest.param(s, marks=pytest.mark.slow) for s in ("transformer", "final"))]
)
def test_litert_gives_the_captions_and_confidences_of_keras(opened, tiny_run, system):
    captioner = opened(system)
    found = [captioner.caption(photo) for photo in tiny_run.corpus.validation.paths]
    wanted = tiny_run.candidates(system, "validation")
    assert [c.words for c in found] == [c.words for c in wanted]
    assert [c.confidence for c in found] == pytest.approx([c.confidence for c in wanted], abs=0.01)


@pytest.mark.slow
def test_a_transformers_maps_come_from_keras(opened, tiny_run):
    words, maps = opened("transformer").look(tiny_run.corpus.test.paths[0])
    assert maps.shape == (len(words), 64)
    np.testing.assert_allclose(maps.sum(axis=1), 1, atol=1e-4)


def test_a_second_use_loads_no_keras(opened, tiny_run, tmp_path):
    photo = tiny_run.corpus.test.paths[0]
    text = opened("hybrid").caption(photo).text
    code = (
        "import sys; from hybridcap_utils.course import caption_photo\n"
        "print(caption_photo(sys.argv[1], None, sys.argv[2], 'hybrid'), 'keras' in sys.modules)"
    )
    again = subprocess.check_output([sys.executable, "-c", code, photo, tmp_path], text=True)
    assert again == f"{text} False\n"


@pytest.mark.slow
def test_a_ranker_solves_its_regression_only_on_first_use(opened, tiny_run, monkeypatch):
    photo = tiny_run.corpus.validation.paths[0]
    first = opened("best").caption(photo)
    monkeypatch.setattr(phrases, "cholesky", None)
    assert opened("best").caption(photo) == first
    wanted = tiny_run.candidates("best", "validation")[0]
    assert first.confidence == pytest.approx(wanted.confidence, abs=0.01)


def test_a_ranker_that_is_already_fitted_needs_no_scikit_learn():
    code = "import sys, hybridcap_utils.selection.pools; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_without_tensorflow_it_runs_in_keras(opened, tiny_run, monkeypatch):
    monkeypatch.setattr(litert, "find_spec", lambda name: None)
    assert texts(opened("nic"), tiny_run) == tiny_run.captions("nic", "validation")


def test_a_photo_that_the_workspace_has_met_is_not_encoded_again(opened, tiny_run, monkeypatch):
    wanted = tiny_run.captions("nic", "validation")
    captioner = PhotoCaptioner(tiny_run.workspace.folder, "nic")
    monkeypatch.setattr("hybridcap_utils.features.Encoder.encode", None)
    assert texts(captioner, tiny_run) == wanted


def test_the_options_reach_the_search(opened, tiny_run):
    in_keras = tiny_run.captioner("nic")
    greedy = in_keras.with_search(replace(in_keras.search, beam_size=1))
    wanted = [c.text for c in greedy.caption(tiny_run.features("nic", "validation"))]
    assert texts(opened("nic", beam=1), tiny_run) == wanted
    assert texts(opened("nic", top_k=1), tiny_run) == wanted
    assert texts(opened("nic", top_p=1e-9, temperature=3), tiny_run) == wanted
    first, same, other = (texts(opened("nic", temperature=1, seed=n), tiny_run) for n in (1, 1, 2))
    assert wanted != first == same != other


@pytest.mark.slow
def test_a_ranker_has_no_search_to_change(opened, tiny_run, capsys):
    for system in ("best", "knn"):
        with pytest.raises(HybridcapError, match=f"{system} does not write by one search"):
            opened(system, beam=2)
    assert texts(opened(None, beam=2), tiny_run)
    assert "self-critical is used" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam": 0}, "beam must be a whole number of at least 1"),
        ({"beam": 10**6}, "at most 1,000"),
        ({"beam": 2.5}, "whole number"),
        ({"temperature": -1}, "temperature must be"),
        ({"temperature": float("nan")}, "temperature must be"),
        ({"top_k": -1}, "top_k must be"),
        ({"top_p": 1.5}, "top_p must be"),
        ({"seed": -1, "top_k": 2}, "seed must be"),
        ({"beam": 3, "top_k": 5}, "not both"),
        ({"temperature": 0, "top_p": 0.5}, "temperature of 0"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_loaded(options, message, tmp_path):
    with pytest.raises(HybridcapError, match=message):
        PhotoCaptioner(tmp_path / "absent", **options)


def test_options_change_only_what_they_name():
    saved = SearchSettings(5, 20, 0.5, temperature=0.7)
    assert SearchChoice(seed=3).applied_to(saved) == replace(saved, seed=3)
    assert SearchChoice(beam=2).applied_to(saved) == SearchSettings(2, 20, 0.5)
    assert SearchChoice(temperature=0).applied_to(saved) == SearchSettings(5, 20, 0.5)
    with pytest.raises(HybridcapError, match="seed changes only captions that are drawn"):
        SearchChoice(seed=3).applied_to(SearchSettings())


@pytest.mark.parametrize("options", [{}, {"temperature": 1}])
def test_photos_in_any_form_get_in_batches_what_each_gets_alone(
    opened, tiny_run, monkeypatch, options
):
    monkeypatch.setattr("hybridcap_utils.pretrained.photos.PHOTOS_AT_ONCE", 3)
    captioner = opened("hybrid", **options)
    paths = tiny_run.corpus.validation.paths
    forms = cycle([str, Path.read_bytes, open_photo, lambda path: np.asarray(open_photo(path))])
    found = captioner.captions(form(path) for path, form in zip(paths, forms, strict=False))
    wanted = [captioner.caption(path) for path in paths]
    assert [c.words for c in found] == [c.words for c in wanted]
    assert [c.confidence for c in found] == pytest.approx([c.confidence for c in wanted], abs=1e-4)
    assert captioner.captions(str(paths[0])) == wanted[:1]
    assert captioner.captions([]) == []
    with pytest.raises(HybridcapError, match=r"^Photo 5 cannot be read"):
        captioner.captions([*paths[:4], b""])
