"""The hybrid paper's experiments, under its protocol. Chapters 3, 4, 6 and 7."""

from collections import Counter
from typing import cast

import numpy as np

from hybridcap_utils.captioners.neighbours import ConsensusCaptioner, unit_vectors
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.experiments.common import gains, judge, sweep
from hybridcap_utils.experiments.figures import Figures
from hybridcap_utils.experiments.trials import Trial
from hybridcap_utils.metrics import Tally, interval, tallies
from hybridcap_utils.metrics.content import repeated
from hybridcap_utils.metrics.significance import rank_correlation, share
from hybridcap_utils.selection import FEATURE_NAMES, VARIANTS, Contest

PROTOCOL = "hybrid-paper"


def _tried(run: Run, setting: str, choices: set[int]) -> dict[int, dict[str, Tally]]:
    """A system's validation metrics with each value of one of its settings."""
    tried = {}
    for value in sorted(choices):
        captions = Trial(run, {setting: value}).captions(setting.partition(".")[0], "validation")
        metrics = tallies(captions, run.corpus.validation.captions, PROTOCOL)
        tried[value] = metrics | {"repeated": repeated(captions)}
    return tried


def beams_tried(run: Run) -> dict[int, dict[str, Tally]]:
    """NIC's validation metrics with each beam of Table 1."""
    return _tried(run, "nic.search.beam_size", {1, 3, 5, 7})


def nic_beams(run: Run) -> Figures:
    """Table 1, on validation photos."""
    return sweep(beams_tried(run), 3)


def k_and_m(run: Run) -> Figures:
    """The consensus with other values of k, and of |M|, on validation photos."""
    k = run.profile.knn.k
    m = run.profile.knn.m
    return {
        "k": sweep(_tried(run, "knn.k", {1, 3, 10, 30, 90, k}), k),
        "m": sweep(_tried(run, "knn.m", {1, 5, 20, 50, 100, m}), m),
    }


def diversity(run: Run) -> Figures:
    """Do diverse neighbours give generic captions: ones whose words carry little information?"""
    knn = cast(ConsensusCaptioner, run.captioner("knn"))
    neighbours, _ = knn.neighbours(run.features("knn", "validation")[:])
    units = unit_vectors(knn.vectors)
    spread = [1 - np.sum(units[rows].mean(axis=0) ** 2) for rows in neighbours]
    uses = Counter(word for caption in knn.captions for word in caption)
    surprise = {word: np.log2(uses.total() / count) for word, count in uses.most_common()}
    borrowed = [candidate.words for candidate in run.candidates("knn", "validation")]
    bits = [sum(surprise[word] for word in words) for words in borrowed]
    return {"correlation": interval(rank_correlation(spread, bits))}


def resemblance(run: Run) -> Figures:
    """Does kNN win where a photo resembles the training photos? And is Eq. 4 within 0 to 1?"""
    contest = run.contest()
    columns = zip(FEATURE_NAMES, contest.features.T, strict=True)
    margins = contest.margins("smoothed")
    return {
        "correlation": {name: interval(rank_correlation(x, margins)) for name, x in columns},
        "out of range": interval(share((np.abs(contest.features) > 1).any(axis=1))),
    }


def selector(run: Run) -> Figures:
    """The variants in cross-validation, and the best of them with each feature left out."""
    contest = run.contest()
    best = contest.best_variant()

    def held_out(judged: Contest) -> list[Tally]:
        return [judged.tally(borrow) for borrow in judged.cross_validate(VARIANTS[best])]

    whole = held_out(contest)
    names = enumerate(FEATURE_NAMES)
    return {
        "variants": contest.compare_variants(),
        "best": best,
        "without": {name: interval(held_out(contest.without(i)), whole) for i, name in names},
    }


def contest_on_test(run: Run, neural: str) -> Contest:
    """A neural system's test captions beside kNN's."""
    both = run.candidates(neural, "test"), run.candidates("knn", "test")
    return Contest(*both, run.corpus.test.captions)


def tables_2_and_3(run: Run) -> Figures:
    """Each system's gain over NIC on test photos, and how often the selector chooses well."""
    nic = judge(run, "nic", "test", PROTOCOL)
    test = contest_on_test(run, "nic")
    others = {s: judge(run, s, "test", PROTOCOL) for s in ("knn", "hybrid-printed", "hybrid")}
    margins = test.margins("sentence")
    borrow = run.selector().probability(test.features) > 0.5
    return {
        "over nic": {system: gains([metrics], [nic]) for system, metrics in others.items()},
        "right choices": interval(share(np.where(borrow, margins > 0, margins < 0), margins != 0)),
    }


def with_attention(run: Run) -> Figures:
    """Its future work: attention in NIC's place. Fitted on validation photos, scored on test."""
    both = run.candidates("attention", "validation"), run.candidates("knn", "validation")
    fitting, test = (
        Contest(*both, run.corpus.validation.captions),
        contest_on_test(run, "attention"),
    )
    borrow = fitting.fit(VARIANTS[fitting.best_variant()]).probability(test.features) > 0.5
    never = np.zeros_like(borrow)
    rules = {"attention": never, "knn": ~never, "their hybrid": borrow}
    return {
        "bleu4": {name: interval(test.tally(rule)) for name, rule in rules.items()},
        "gain": interval(test.tally(borrow), test.tally(never)),
        "borrows": 100 * borrow.mean(),
    }
