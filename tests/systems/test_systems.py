"""What a reader's own system may rely on, and what its mistakes are told."""

import json
from dataclasses import dataclass, replace

import keras
import numpy as np
import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.captioners.decoder import Decoder
from hybridcap_utils.captioners.settings import RewardSettings, SearchSettings
from hybridcap_utils.course import PROFILES, report
from hybridcap_utils.course.catalogue import systems_of
from hybridcap_utils.course.descriptions import describe, restore, run_code
from hybridcap_utils.course.own_code import in_package
from hybridcap_utils.experiments.trials import Trial
from hybridcap_utils.features import Design
from hybridcap_utils.metrics import interval, tallies
from hybridcap_utils.selection import Variant
from hybridcap_utils.systems import Neural, Panel, Reranked, Rewarded, System

OURS = systems_of(PROFILES["flickr8k"])


@dataclass
class Constant(System):
    words: object = ("red", "circle")
    spare: int = 0

    def fit(self, train, validation, folder):
        self.remembered = True

    def candidates(self, photos):
        return [Candidate(self.words, np.float32(0.5))] * (len(photos.split) + self.spare)


@pytest.fixture
def run(tiny_run):
    return Trial(tiny_run, {})


@pytest.mark.parametrize("name", OURS)
def test_a_system_comes_back_from_its_description(name):
    assert restore(json.loads(json.dumps(describe(OURS[name]))), {}) == OURS[name]


@pytest.mark.parametrize("name", ["eval", "run_code", "write_json", "Path", "from_hub"])
def test_a_description_reaches_only_the_parts_of_a_system(name):
    with pytest.raises(HybridcapError, match="--code"):
        restore({"own": name}, {})
    with pytest.raises(HybridcapError, match="no part of hybridcap's systems"):
        restore({"ours": name}, {})


def test_each_of_our_systems_and_decoders_is_found_by_its_name_alone():
    def family(kind):
        return [kind, *(each for child in kind.__subclasses__() for each in family(child))]

    decoders = [kind for kind in family(Decoder) if ".captioners." in kind.__module__]
    for kind in filter(in_package, [*family(System), *decoders, Design, Variant]):
        assert restore(describe(kind), {}) is kind
    assert "hybridcap" not in json.dumps([describe(system) for system in OURS.values()])


def test_a_readers_file_offers_only_their_own_definitions(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from shutil import rmtree\ndef mine(): pass\nclass Own: pass"
    )
    assert set(run_code(tmp_path / "mine.py")) == {"mine", "Own"}
    with pytest.raises(HybridcapError, match="not a Python file"):
        run_code(tmp_path / "mine.ipynb")


def test_what_has_no_name_is_explained_on_loading():
    with pytest.raises(HybridcapError, match="<lambda>, which cannot be saved"):
        restore(describe(Neural("mine", lambda words, channels: None)), {})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Constant("../elsewhere"), "Name a system"),
        (lambda: Constant("mine", features="grid"), "Did you mean 'grids'"),
        (lambda: replace(OURS["nic"], search=SearchSettings(0)), "beam_size.*at least 1"),
        (lambda: Rewarded("mine", OURS["nic"], RewardSettings(samples=1)), "at least 2"),
        (lambda: Neural("mine", keras.Model()), "decoder's class"),
        (lambda: Rewarded("mine", "nic"), "Neural system"),
        (lambda: Panel("mine", ["nic", "knn"]), "list of systems"),
        (lambda: Reranked("mine", [OURS["attention"], *OURS["best"].members[1:]]), "A Panel takes"),
        (lambda: Constant("mine").primary, "needs an encoder"),
    ],
)
def test_a_mistake_in_a_system_is_named(make, message):
    with pytest.raises(HybridcapError, match=message):
        make()


@pytest.mark.parametrize("changes", [{"words": "red circle"}, {"spare": 1}])
def test_captions_of_the_wrong_form_are_refused(run, changes):
    with pytest.raises(HybridcapError, match="one Candidate for each photo"):
        run.captions(Constant("mine", **changes), "validation")


def test_a_setting_that_is_no_field_is_refused_since_it_could_not_be_saved(run):
    mine = Constant("mine")
    mine.k = 5
    with pytest.raises(HybridcapError, match=r"'k' is not a field.*@dataclass"):
        run.captions(mine, "validation")


def test_a_fit_leaves_nothing_on_the_system_itself(run):
    mine = Constant("mine", words=("square",))
    assert run.candidates(mine, "validation")[0] == Candidate(("square",), 0.5)
    assert not hasattr(mine, "remembered")


def test_a_report_compares_a_readers_system_with_the_first(run):
    mine, references = Constant("nic"), run.corpus.validation.captions
    table = report(run, ["knn", mine], metrics=["bleu1"], split="validation")
    row = table.loc["nic", "BLEU-1"]
    assert table.loc["knn", "BLEU-1"]["gain over knn"] == ""
    theirs, ours = (
        tallies(run.captions(s, "validation"), references)["bleu1"] for s in ("knn", mine)
    )
    assert row["gain over knn"] == f"{interval(ours, minus=theirs):+.2f}"
    assert row["95% interval"] == "{:.2f} to {:.2f}".format(*interval(ours)[1:])
    assert report(run, [mine])["our reference run"].isna().all(), "it only shares a name with ours"
    with pytest.raises(HybridcapError, match="same name"):
        report(run, ["nic", mine])
