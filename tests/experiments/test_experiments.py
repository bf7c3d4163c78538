from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import kendalltau, ttest_1samp
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from hybridcap_utils.course import both_runs, experiment, reference
from hybridcap_utils.data import Split
from hybridcap_utils.experiments import (
    attention_seeds,
    common,
    hybrid_seeds,
    judging,
    relevance,
    transformers,
    trials,
)
from hybridcap_utils.experiments.catalogue import EXPERIMENTS
from hybridcap_utils.experiments.stated import system as stated
from hybridcap_utils.experiments.trials import Study, Trial
from hybridcap_utils.metrics import score
from hybridcap_utils.metrics.significance import share
from scripts import kept_counts


@pytest.fixture(autouse=True)
def without_meteor(monkeypatch):
    monkeypatch.setattr(common, "meteor_missing", lambda: "It is slow to start.")


def published(run):
    folders = [run.workspace.folder / name for name in ("systems", "captions")]
    return {file: file.read_bytes() for folder in folders for file in folder.glob("*.json")}


def test_a_trial_leaves_the_readers_systems_alone(tiny_run):
    usual, before = tiny_run.captions("knn", "test"), published(tiny_run)
    assert Trial(tiny_run, {"knn.k": 1}).captions("knn", "test") != usual
    assert published(tiny_run) == before


@pytest.mark.slow
def test_a_study_sees_the_training_regions_principal_components(tiny_run):
    train, test = (tiny_run.features("attention", split)[:] for split in ("train", "test"))
    found = PCA(3).fit(train.reshape(-1, train.shape[-1]).astype(float))
    expected = found.transform(test.reshape(-1, test.shape[-1]).astype(float))
    expected /= np.sqrt(found.explained_variance_ + 1e-6)
    study = Study(tiny_run, {"study.components": 3, "study.training.epochs": 1})
    folder = study.workspace.item(study.recipe("attention")["item"])
    narrowed = study.system("attention").narrowed(study.photos("test"), folder).features(None)
    np.testing.assert_allclose(np.abs(narrowed.reshape(-1, 3)), np.abs(expected), atol=0.02)
    assert len(study.captions("attention", "test")) == len(test)


@pytest.mark.parametrize("name", ["k-and-m", "diversity", "resemblance", "selector"])
def test_what_could_choose_a_setting_never_reads_the_test_split(tiny_run, name):
    blind = Trial(tiny_run, {})
    blind.corpus = replace(blind.corpus, test=None)
    assert EXPERIMENTS[name](blind).keys() == reference(name).keys()


def test_people_and_systems_face_the_same_references():
    references = [["a heron on a post", "a heron on a quay"], ["one red kite", "one red kite up"]]
    firsts, seconds = map(list, zip(*references, strict=True))
    corpus = SimpleNamespace(test=Split([], [], references))
    found = judging.people(SimpleNamespace(corpus=corpus, captions=lambda *_: firsts))
    one, other = (
        score(said, [[text] for text in heard])["bleu1"]
        for said, heard in [(firsts, seconds), (seconds, firsts)]
    )
    assert found["people"]["bleu1"] == pytest.approx((one + other) / 2)
    assert found["nic"]["bleu1"] == pytest.approx((one + 100) / 2)


def test_the_controls_are_what_they_say(tiny_run):
    rules = judging.control_captions(tiny_run)
    assert len(set(rules["a constant caption"])) == 1
    assert sorted(rules["nic, photos shuffled"]) == sorted(rules["nic"])
    for *both, shorter in zip(rules["nic"], rules["knn"], rules["always the shorter"], strict=True):
        assert shorter == min(both, key=lambda text: len(text.split()))


def test_the_authors_selector_is_a_regression_on_repeated_rows():
    random = np.random.default_rng(0)
    features = random.normal(size=(120, 5))
    copies = {0.3: 5, 0.05: 3, 0.001: 2, 1e-6: 1, 0.0: 0}
    sizes = random.choice(list(copies), 120)
    margins = sizes * np.sign(features[:, 1] + features[:, 3] + random.normal(size=120))
    theirs = features / [1, 5, 1, 32 / 35, 32 / 35]
    model = LogisticRegression().fit(theirs, margins > 0, [copies[size] for size in sizes])
    found = hybrid_seeds.fit_like_authors(features, margins).probability(features)
    np.testing.assert_allclose(found, model.predict_proba(theirs)[:, 1], atol=1e-3)
    assert hybrid_seeds.fit_like_authors(features, 0 * margins).probability(features).max() < 0.5


def test_copies_of_a_photos_judgments_do_not_narrow_the_interval_of_a_tau(monkeypatch):
    monkeypatch.setattr(judging, "RESAMPLES", 60)
    random = np.random.default_rng(0)
    grades = random.integers(1, 5, (40, 3))
    columns = grades.mean(axis=1), random.random(40), grades, np.arange(40)
    once = judging.tau_difference(*columns)
    good, blind = (kendalltau(s.repeat(3), grades.ravel(), variant="c")[0] for s in columns[:2])
    assert once.value == pytest.approx(good - blind) and once.low < once.value < once.high
    assert judging.tau_difference(*(c.repeat(4, axis=0) for c in columns)) == pytest.approx(once)


@pytest.mark.slow
def test_kept_counts_give_the_figures_of_the_models_themselves(tiny_run, tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "SEEDS", 2)
    monkeypatch.setattr(attention_seeds, "BEAMS", (1, 2))
    monkeypatch.setattr(kept_counts, "FOLDER", tmp_path)
    direct = attention_seeds.table_1(tiny_run)
    references = tiny_run.corpus.test.captions
    joint, plain = (
        score(tiny_run.captions(name, "test"), references)["cider"]
        for name in ("attention-joint", "attention")
    )
    assert [direct["scores"][n][0]["cider"] for n in ("printed", "none")] == [joint, plain]

    kept_counts.from_kept_counts("paper-attention", tiny_run)
    monkeypatch.setattr(kept_counts, "measure", lambda *_: pytest.fail("trained again"))
    kept = kept_counts.from_kept_counts("paper-attention", tiny_run)
    assert kept | {"training": None} == direct | {"training": None}
    with pytest.raises(pytest.fail.Exception, match="trained again"):
        longer = Trial(tiny_run, {"attention.training.epochs": 7})
        kept_counts.measure_once(longer, "paper-attention", 0.0, 0)

    (tmp_path / "paper-attention" / "lambda-0.8-seed-1.npz").unlink()
    one_pair = kept_counts.from_kept_counts("paper-attention", tiny_run)["scores"]
    assert one_pair == {name: seeds[:1] for name, seeds in direct["scores"].items()}


def test_the_reader_is_told_when_the_reference_run_stands_in(tiny_run, capsys):
    assert experiment(tiny_run, "experts") == reference("experts")
    assert list(both_runs(tiny_run, "experts")) == ["our reference run"]
    assert "data lacks" in capsys.readouterr().out
    assert experiment(tiny_run, "lambdas", here=False) == reference("lambdas")
    assert "LONG_RUNS" in capsys.readouterr().out
    assert experiment(tiny_run, "diversity") != reference("diversity")
    assert not capsys.readouterr().out


NEED_MORE = ["clipscore", "experts", "judge", "smolvlm-examples"]  # grades, or the real SmolVLM


@pytest.mark.slow
@pytest.mark.parametrize("name", NEED_MORE)
def test_an_experiment_that_lacks_what_it_needs_gives_no_figures(tiny_run, name):
    assert EXPERIMENTS[name](tiny_run) == {}


@pytest.mark.slow
@pytest.mark.weekly
@pytest.mark.parametrize("name", sorted(set(EXPERIMENTS) - set(NEED_MORE)))
def test_every_experiment_runs_on_a_readers_profile(tiny_run, monkeypatch, name):
    monkeypatch.setattr(trials, "SEEDS", 1)
    monkeypatch.setattr(hybrid_seeds, "TO_CONVERGENCE", {})
    monkeypatch.setattr(relevance, "LAMBDAS", (0.0,))
    monkeypatch.setattr(stated, "SIZES", replace(stated.SIZES, hidden_size=16))
    monkeypatch.setattr(stated, "TRAINING", replace(stated.TRAINING, epochs=2))
    figures = EXPERIMENTS[name](tiny_run)
    assert figures.keys() == reference(name).keys() and figures != reference(name)


def test_a_gain_that_rests_on_three_scattered_seeds_is_not_clear_of_zero():
    def seeds(*scores):
        return [{"right": share(np.full(50, score / 100))} for score in scores]

    found = common.gains(seeds(10.2, 10.7, 11.2), seeds(10, 10, 10))["right"]
    assert found == pytest.approx((0.7, *ttest_1samp([0.2, 0.7, 1.2], 0).confidence_interval()))
    assert found.low < 0


def test_a_known_word_with_an_apostrophe_or_a_comma_is_not_new():
    captions, known = ["a dog's hamburger", "a dog, a closet"], {"a", "dog", "'s"}
    assert transformers.unknown_words(captions, known) == ["closet", "hamburger"]
