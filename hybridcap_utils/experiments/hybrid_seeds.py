"""The hybrid paper from end to end, with NIC trained to convergence from several seeds."""

import numpy as np

from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.experiments.common import Tallies, gains, judge, values
from hybridcap_utils.experiments.figures import Figures
from hybridcap_utils.experiments.hybrid import (
    PROTOCOL,
    beams_tried,
    contest_on_test,
    diversity,
    resemblance,
)
from hybridcap_utils.experiments.trials import Trial, seeds_of
from hybridcap_utils.metrics import tallies
from hybridcap_utils.metrics.seeds import interval_over_seeds
from hybridcap_utils.metrics.significance import rank_correlation, share
from hybridcap_utils.selection import FEATURE_NAMES, VARIANTS, Selector
from hybridcap_utils.selection.selector import fit_selector

TO_CONVERGENCE = {"nic.training.epochs": 60, "nic.training.tolerance": 0.005}
# The authors' code divides the consensus by 5 more, and the lengths by 32 in place of 35.
AUTHORS_SCALE = np.array([1, 1 / 5, 1, 35 / 32, 35 / 32])
AUTHORS_COPIES = {0.1: 5, 0.01: 3, 1e-4: 2, 1e-8: 1}  # of a photo whose margin is above this size


def fit_like_authors(features: np.ndarray, margins: np.ndarray) -> Selector:
    """The selector of the authors' code, which drops ties and repeats photos with large margins."""
    above = [np.abs(margins) > size for size in AUTHORS_COPIES]
    copies = np.select(above, list(AUTHORS_COPIES.values()), default=0)
    rows = np.repeat(np.arange(len(margins)), copies)
    if not len(rows):  # nothing but ties
        return Selector([0.0] * len(AUTHORS_SCALE), -1.0)
    fitted = fit_selector(features[rows] * AUTHORS_SCALE, margins[rows], VARIANTS["as printed"])
    return Selector((fitted.weights * AUTHORS_SCALE).tolist(), fitted.bias)


def _one_seed(trial: Trial) -> Figures:
    """Everything is fitted on validation photos before any test photo is captioned."""
    from hybridcap_utils.captioners.training import has_stalled

    fitting = trial.contest()
    history = trial.history("nic")
    variant = fitting.best_variant()
    selectors = {
        "as printed": fitting.fit(VARIANTS["as printed"]),
        "authors' code": fit_like_authors(fitting.features, fitting.margins("sentence")),
        "ours": fitting.fit(VARIANTS[variant]),
    }
    test = contest_on_test(trial, "nic")
    references = trial.corpus.test.captions
    nic = trial.captions("nic", "test")
    knn = trial.captions("knn", "test")
    took_knn = {name: one.probability(test.features) > 0.5 for name, one in selectors.items()}
    judged = {system: judge(trial, system, "test", PROTOCOL) for system in ("knn", "nic")}
    for name, choices in took_knn.items():
        judged[name] = tallies(np.where(choices, knn, nic).tolist(), references, PROTOCOL)
    margins = test.margins("sentence")
    similarity = fitting.features[:, FEATURE_NAMES.index("resemblance")]
    return {
        "training": {
            "finished": has_stalled(history, trial.profile.nic.training),
            "epochs": len(history),
            "processor_seconds": sum(epoch["processor_seconds"] for epoch in history),
        },
        "variant": variant,
        "takes knn": {name: 100 * choices.mean() for name, choices in took_knn.items()},
        "test": judged,
        "beams": beams_tried(trial),
        "right choices": share(np.where(took_knn["ours"], margins > 0, margins < 0), margins != 0),
        "resemblance": rank_correlation(similarity, fitting.margins("smoothed")),
    }


def tables_1_and_2(run: Run) -> Figures:
    """Table 1 on validation photos and Table 2 on test photos. Intervals cover the seeds too."""
    seeds = [_one_seed(Trial(run, TO_CONVERGENCE | {"seed": seed})) for seed in seeds_of(run)]

    def each(part: str, name: object) -> list[Tallies]:
        return [seed[part][name] for seed in seeds]

    systems = seeds[0]["test"]
    beams = seeds[0]["beams"]
    return {
        **{part: [seed[part] for seed in seeds] for part in ("training", "variant", "takes knn")},
        "scores": {name: list(map(values, each("test", name))) for name in systems},
        "over nic": {name: gains(each("test", name), each("test", "nic")) for name in systems},
        "beams": {str(size): list(map(values, each("beams", size))) for size in beams},
        "over beam 3": {str(n): gains(each("beams", n), each("beams", 3))["bleu4"] for n in beams},
        "right choices": interval_over_seeds([seed["right choices"] for seed in seeds]),
        "resemblance": interval_over_seeds([seed["resemblance"] for seed in seeds]),
    }


def every_claim(run: Run) -> Figures:
    """Both tables, and the claims on diverse neighbours and on Eq. 4's range."""
    first_seed = Trial(run, TO_CONVERGENCE)
    return tables_1_and_2(run) | {
        "diversity": diversity(first_seed)["correlation"],
        "out of range": resemblance(first_seed)["out of range"],
    }
