"""The relevance and coherence paper from end to end: full-size models, from several seeds."""

from collections.abc import Callable
from typing import NamedTuple

from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.experiments.common import Figures, Tallies, gains, values
from hybridcap_utils.experiments.relevance import BEAMS, claimed_metrics, training_of
from hybridcap_utils.experiments.trials import Trial, seeds_of
from hybridcap_utils.metrics import interval, tallies

FAVOURITE_BEAM = "2"  # the paper's best on Flickr8k


class Measured(NamedTuple):
    """All that the figures need of one trained model."""

    training: Figures
    test: Tallies
    beams: Tallies  # validation BLEU-4 with each beam, for a model that has the relevance term


def measure(run: Run, weight: float, seed: int) -> Measured:
    """Train the profile's attention model with one lambda and one seed, and score it."""
    trial = Trial(run, {"attention.model.relevance_weight": weight, "seed": seed})
    training, beams = training_of(trial), {}
    for size in BEAMS if weight else ():
        searching = Trial(trial, {"attention.search.beam_size": size})
        captions = searching.captions("attention", "validation")
        beams[str(size)] = tallies(captions, run.corpus.validation.captions)["bleu4"]
    test = claimed_metrics(trial.captions("attention", "test"), run.corpus.test.captions)
    return Measured(training, test, beams)


def table_1(run: Run, measure: Callable[[Run, float, int], Measured] = measure) -> Figures:
    """Without and with the relevance term. Intervals resample the seeds as well as the photos."""
    weights = {"none": 0.0, "printed": run.profile.joint_weight}
    models = {n: [measure(run, w, seed) for seed in seeds_of(run)] for n, w in weights.items()}
    test = {name: [model.test for model in seeds] for name, seeds in models.items()}
    beams = {str(size): [model.beams[str(size)] for model in models["printed"]] for size in BEAMS}
    return {
        "training": {name: [model.training for model in seeds] for name, seeds in models.items()},
        "scores": {name: list(map(values, seeds)) for name, seeds in test.items()},
        "over none": gains(test["printed"], test["none"]),
        "beams": {size: [tally.score for tally in seeds] for size, seeds in beams.items()},
        "over beam 2": {n: interval(seeds, beams[FAVOURITE_BEAM]) for n, seeds in beams.items()},
    }
