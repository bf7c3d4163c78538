"""`report`: its metrics, its seeds, and its table in LaTeX and Markdown."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

from hybridcap_utils import HybridcapError
from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.course import report
from hybridcap_utils.experiments.tables import Table
from hybridcap_utils.metrics import METRICS, hallucination, measure
from hybridcap_utils.systems import System
from hybridcap_utils.systems.reseeding import with_seeds

SAYINGS = ["a red star on the sand", "a square", "a blue circle above a triangle", "snow"]


@dataclass
class Lucky(System):
    """Its seed alone decides how good it is."""

    seed: int = 0

    def fit(self, train, validation, folder):
        pass

    def candidates(self, photos):
        return [Candidate(tuple(SAYINGS[self.seed].split()), 0.0)] * len(photos.split)


MINE = Lucky("my_model")


def test_each_metric_has_a_score_and_an_interval(tiny_run, capsys):
    names = ["bleu2", "rouge_l", "cider", "chair"]
    table = report(tiny_run, [MINE], metrics=names).loc["my_model"]
    captions, references = tiny_run.captions(MINE, "test"), tiny_run.corpus.test.captions
    assert list(table.index) == [METRICS[name] for name in names]
    expected = [tally.score for tally in measure(captions, references, names).values()]
    assert list(table["this run"]) == pytest.approx(expected, abs=0.006)
    assert expected[-1] == hallucination(captions, references)["captions"].score > 0
    for score, text in zip(table["this run"], table["95% interval"], strict=True):
        low, high = map(float, text.split(" to "))
        assert low < score < high
    assert "does not compare with published" in capsys.readouterr().out


@pytest.mark.slow
def test_clipscore_is_the_cosine_in_the_runs_space(tiny_run):
    space, captions = tiny_run.captioner("retrieval").space, tiny_run.captions(MINE, "test")
    cosines = space.photos(tiny_run.features("retrieval", "test")) @ space.texts(captions[:1])[0]
    table = report(tiny_run, [MINE], metrics=["clipscore"])
    assert table["this run"].item() == pytest.approx(250 * cosines.mean(), abs=0.01)


def test_meteor_is_blank_where_it_cannot_run(tiny_run):
    assert report(tiny_run, [MINE], "hybrid-paper", ["meteor"])["this run"].isna().all()


def test_a_gain_that_is_only_luck_goes_once_seeds_are_covered(tiny_run, capsys):
    def gain(**options):
        pair = [replace(MINE, name="other", seed=1), MINE]
        row = report(tiny_run, pair, metrics=["bleu1"], **options).loc["my_model", "BLEU-1"]
        low, high = map(float, row["gain over other"].split("(")[1][:-1].split(" to "))
        return low <= 0 <= high, row["intervals cover"], "seeds=3" in capsys.readouterr().out

    assert gain() == (False, "photos, not seeds", True)
    assert gain(seeds=3) == (True, "photos and 3 seeds", False)


def test_a_score_is_the_mean_of_its_seeds_and_the_original_stays_saved(tiny_run):
    def bleu(system, **options):
        return report(tiny_run, [system], metrics=["bleu1"], **options)["this run"].item()

    each = [bleu(replace(MINE, seed=seed)) for seed in (2, 0)]
    assert bleu(MINE, seeds=[0, 2]) == pytest.approx(np.mean(each), abs=0.011)
    saved = json.loads((tiny_run.workspace.folder / "captions" / "my_model.test.json").read_text())
    assert saved[0]["caption"] == SAYINGS[0]


def test_seeds_reach_every_part_that_has_one(tiny_run):
    best = tiny_run.system("best")
    first, second = with_seeds(best, 2)
    plain, rewarded, borrower = second.members
    assert (first, borrower) == (best, best.members[2])
    assert (plain.seed, rewarded.base) == (best.members[0].seed + 1, plain)
    assert {s.name for s in second.family} & {s.name for s in best.family} == {borrower.name}


@pytest.mark.parametrize("seeds", [0, [], [1, 1], [-1], "3", 2.5])
def test_unusable_seeds_are_refused(seeds):
    with pytest.raises(HybridcapError, match="count or a list"):
        with_seeds(MINE, seeds)


def test_a_report_goes_to_latex_as_it_is(tiny_run):
    latex = report(tiny_run, [MINE], metrics=["bleu1"]).drop(columns="the paper").to_latex()
    assert r"& 95\% interval & gain over my\_model &" in latex
    assert "\nmy\\_model & BLEU-1 & " in latex
    assert not any(text in latex for text in ("NaN", "0000", "multirow"))


NAMES = ["1e3", "__mine__", "a|b", "[x](y)", "<b>$1 & $2</b>", "50%~^#{}\\", "a--b"]
TABLE = Table({"a_b": [1.5, *[np.nan] * 6], "note": NAMES}, [NAMES, ["CIDEr"] * 7])


def test_names_stay_text_in_markdown():
    tokens = MarkdownIt("commonmark").enable("table").parse(TABLE.to_markdown())
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    texts = ["".join(part.content for part in cell) for cell in cells]
    assert texts[:8] == ["", "", "a_b", "note", "1e3", "CIDEr", "1.50", "1e3"]
    assert texts[4::4] == texts[7::4] == NAMES


def test_names_stay_text_in_latex():
    latex = TABLE.to_latex(columns=["a_b"], escape=True, caption="Scores")
    assert [line.partition(" & CIDEr")[0] for line in latex.splitlines() if "CIDEr" in line] == [
        "1e3",
        r"\_\_mine\_\_",
        r"a\textbar{}b",
        "{[}x{]}(y)",
        r"\textless{}b\textgreater{}\$1 \& \$2\textless{}/b\textgreater{}",
        r"50\%\textasciitilde{}\textasciicircum{}\#\{\}\textbackslash{}",
        "a-{}-b",
    ]
