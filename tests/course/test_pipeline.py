import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np
import pytest

from hybridcap_tools.cli.clean import clean
from hybridcap_utils import HybridcapError
from hybridcap_utils.course import PhotoCaptioner, Run, report
from hybridcap_utils.course.overrides import choose_profile
from hybridcap_utils.course.pipeline import FITTED_ON
from hybridcap_utils.data import load_pixels
from hybridcap_utils.data.scenes import describe, draw_scene, invent_scene
from hybridcap_utils.experiments.trials import Trial
from hybridcap_utils.features.encoders import Design
from hybridcap_utils.metrics import score
from hybridcap_utils.systems import System

FLAT = Design(
    "the mean colour", 8, 1, 3, lambda pixels: pixels, lambda _: partial(np.mean, axis=(1, 2))
)


@pytest.fixture
def variation(tiny_run, tiny_settings, tmp_path):
    """Make runs with other settings, in a copy of the shared run's workspace."""
    tiny_run.recipe("hybrid")
    shutil.copytree(tiny_run.workspace.folder, tmp_path / "copy")
    return lambda changes={}: Run(
        choose_profile("quick", tiny_settings | changes), None, tmp_path / "copy"
    )


def test_a_report_scores_the_captions_that_it_leaves_in_the_workspace(tiny_run):
    table = report(tiny_run, ["knn"], "hybrid-paper", ["bleu4"])
    saved = json.loads((tiny_run.workspace.folder / "captions" / "knn.test.json").read_text())
    assert [entry["image_id"] for entry in saved] == tiny_run.corpus.test.names
    texts = [entry["caption"] for entry in saved]
    expected = score(texts, tiny_run.corpus.test.captions, "hybrid-paper")["bleu4"]
    assert table.loc[("knn", "BLEU-4"), "this run"] == round(expected, 2)
    assert table.loc[("knn", "BLEU-4"), "the paper"] == 15.95


def test_nothing_in_a_recipe_depends_on_the_test_split(tiny_run, variation):
    blind = variation()
    blind.corpus = replace(blind.corpus, test=None)
    shutil.rmtree(blind.workspace.item(tiny_run.recipe("hybrid")["item"]))
    assert blind.recipe("hybrid") == tiny_run.recipe("hybrid")


def test_a_fit_is_given_no_test_photo(tiny_run):
    class Witness(System):
        def fit(self, train, validation, folder):
            (folder / "given.json").write_text(
                json.dumps(train.split.names + validation.split.names)
            )

    item = tiny_run.workspace.item(Trial(tiny_run, {}).recipe(Witness("witness"))["item"])
    train, validation = tiny_run.corpus.train, tiny_run.corpus.validation
    assert json.loads((item / "given.json").read_text()) == train.names + validation.names
    assert json.loads((item / FITTED_ON).read_text()) == train.digests + validation.digests


def test_each_row_of_features_is_that_photos(tiny_run):
    encoder, paths = tiny_run.encoder("nic"), tiny_run.corpus.validation.paths
    pixels = np.stack([load_pixels(path, encoder.design.image_size) for path in paths])
    expected = encoder.encode(pixels)["vectors"].astype(np.float32)
    gaps = np.linalg.norm(tiny_run.features("nic", "validation")[:, None] - expected, axis=-1)
    assert gaps.argmin(axis=1).tolist() == list(range(len(paths)))


@pytest.mark.slow
def test_a_profile_and_a_seed_give_the_same_captions_twice(tiny_settings, tmp_path):
    program = f"""import sys
from hybridcap_utils.course import start
run = start("quick", None, sys.argv[1], {tiny_settings})
print([run.candidates(system, "test") for system in ("hybrid", "nic", "attention-joint")])"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program, tmp_path / hashing],
            env={**os.environ, "PYTHONHASHSEED": hashing},
        )
        for hashing in "12"
    )
    assert first == second and first.count(b"confidence") == 30


def test_the_index_holds_training_photos_only(tiny_run):
    assert len(tiny_run.captioner("knn").vectors) == len(tiny_run.corpus.train)


def test_a_search_setting_changes_the_captions_without_training_again(tiny_run, variation):
    short = variation({"nic.search.max_length": 1})
    assert short.recipe("nic")["item"] == tiny_run.recipe("nic")["item"]
    assert {len(candidate.words) for candidate in short.candidates("nic", "validation")} == {1}


def test_a_changed_caption_trains_again_and_the_old_model_stays(tiny_run, variation):
    edited, old = variation(), tiny_run.recipe("nic")["item"]
    edited.corpus.train.captions[0][0] = "A red star ."
    assert edited.recipe("nic")["item"] != old
    assert (edited.workspace.item(old) / "model.json").exists()


def test_other_weights_do_not_reuse_an_encoders_features(tiny_run):
    def folder(**changes):
        return Trial(tiny_run, changes).encoding("knn").folder()

    assert folder(seed=1) == folder() != folder(pretrained=True)
    dinov2 = {"knn.encoder": "dinov2-pooled"}
    assert folder(**dinov2, quantised=True) != folder(**dinov2, quantised=False)


def test_clean_keeps_what_a_system_is_made_of_and_has_made(variation):
    run = variation()
    knn, stale = run.system("knn"), variation()
    for file in run.workspace.folder.glob("systems/*.json"):
        file.unlink()
    stale.corpus.train.captions[0][0] = "A red star ."
    for each in (stale, run):
        each.candidates(knn, "validation")
    clean(run.workspace.folder)
    for product in ([], ["candidates", "validation"]):
        assert [r.workspace.holds(r.key(knn, *product)) for r in (stale, run)] == [False, True]


def test_clean_keeps_the_long_runs_unless_it_is_told_otherwise(variation):
    run = variation()
    trial = Trial(run, {})
    knn, work = replace(trial.system("knn"), encoder=FLAT), run.workspace.folder
    trial.candidates(knn, "validation")
    assert "--all deletes them too" in clean(work)
    assert trial.workspace.holds(trial.key(knn, "candidates", "validation"))
    assert trial.encoding(knn).folder().exists()
    run.recipe("knn")
    clean(work, everything=True)
    assert not trial.workspace.holds(trial.key(knn)) and not trial.encoding(knn).folder().exists()
    assert run.workspace.holds(run.key(run.system("knn"))) and run.encoding("knn").folder().exists()


def test_clean_deletes_the_features_that_only_a_replaced_system_read(variation):
    run = variation()
    usual = run.system("knn")
    flat = replace(usual, encoder=FLAT)
    for system in (flat, usual):
        run.recipe(system)
    clean(run.workspace.folder)
    assert [run.encoding(system).folder().exists() for system in (flat, usual)] == [False, True]


@pytest.mark.parametrize(("old", "new"), [('"k": 30', '"k": 31'), ('"item"', '"itel"'), ("{", "")])
def test_a_damaged_recipe_is_named_stops_cleaning_and_is_mended_by_a_run(variation, old, new):
    run = variation()
    work, file = run.workspace.folder, run.workspace.folder / "systems" / "knn.json"
    file.write_text(file.read_text().replace(old, new))
    before = sorted(work.glob("items/*"))
    for use in (lambda: clean(work), lambda: PhotoCaptioner(work, "knn")):
        with pytest.raises(HybridcapError, match=r"knn\.json.*damaged"):
            use()
    assert sorted(work.glob("items/*")) == before
    run.recipe("knn")
    assert PhotoCaptioner(work, "knn").caption(run.corpus.test.paths[0]).words


def test_a_model_is_loaded_with_its_own_vocabulary(tiny_run):
    assert tiny_run.captioner("nic").vocabulary.words == tiny_run.vocabulary("nic").words


def test_the_joint_system_differs_only_in_lambda(tiny_run):
    plain, joint = tiny_run.plan("attention"), tiny_run.plan("attention-joint")
    assert plain.model.relevance_weight == 0
    assert joint == replace(plain, model=replace(plain.model, relevance_weight=0.8))


def test_a_profile_without_a_download_asks_for_its_folder(tmp_path):
    with pytest.raises(HybridcapError, match="--data"):
        Run(choose_profile("coco"), None, tmp_path)


@pytest.mark.slow
@pytest.mark.weekly
@pytest.mark.parametrize("profile", ["flickr30k", "coco"])
def test_larger_data_sets_keep_karpathys_splits_and_five_references(profile, tmp_path):
    splits, images = ["train"] * 15 + ["restval"] * 15 + ["val"] * 5 + ["test"] * 5, []
    (data := tmp_path / "data").mkdir()
    for number, split in enumerate(splits):
        scene = invent_scene(name := f"{number}.jpg")
        draw_scene(scene).save(data / name)
        sentences = [{"raw": describe(scene, Random(seed))} for seed in range(7)]
        images.append({"filename": name, "split": split, "sentences": sentences})
    (data / f"dataset_{profile}.json").write_text(json.dumps({"images": images}))
    settings = {"pretrained": False, "nic.training.epochs": 1, "attention.training.epochs": 1}
    settings |= {f"{system}.encoder": "small-cnn" for system in ("nic", "knn", "attention")}
    run = Run(choose_profile(profile, settings), data, tmp_path / "work")
    assert run.corpus.test.names == [f"{number}.jpg" for number in range(35, 40)]
    assert [len(own) for own in run.corpus.train.captions] == [5] * 30
    for system in ("hybrid", "attention"):
        assert [bool(text) for text in run.captions(system, "test")] == [True] * 5
