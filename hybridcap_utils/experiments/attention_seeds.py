"""The relevance and coherence paper from end to end, from several seeds."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, cast

from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.experiments.common import Tallies, gains, values
from hybridcap_utils.experiments.figures import Figures
from hybridcap_utils.experiments.relevance import BEAMS, claimed_metrics, training_of
from hybridcap_utils.experiments.stated.system import stated_system
from hybridcap_utils.experiments.trials import Trial, seeds_of
from hybridcap_utils.metrics import tallies
from hybridcap_utils.metrics.seeds import interval_over_seeds
from hybridcap_utils.systems import Neural

FAVOURITE_BEAM = "2"  # the paper's best on Flickr8k


class Measured(NamedTuple):
    """All that the figures need of one trained model."""

    training: Figures
    test: Tallies
    beams: Tallies  # validation BLEU-4 with each beam, for a model that has the relevance term


def profiles_system(run: Run, weight: float, seed: int) -> Neural:
    """The profile's attention model, with this lambda and this seed."""
    trial = Trial(run, {"attention.model.relevance_weight": weight, "seed": seed})
    return cast(Neural, trial.system("attention"))


def measure(run: Run, system: Neural) -> Measured:
    """Train an attention model, and score it."""
    trial = Trial(run, {})
    training = training_of(trial, system)
    beams = {}
    for size in BEAMS if system.model.relevance_weight else ():
        searching = replace(system, search=replace(system.search, beam_size=size))
        captions = trial.captions(searching, "validation")
        beams[str(size)] = tallies(captions, run.corpus.validation.captions)["bleu4"]
    test = claimed_metrics(trial.captions(system, "test"), run.corpus.test.captions)
    return Measured(training, test, beams)


def compare(run: Run, seeds: Iterable[int], measured: Callable[[float, int], Measured]) -> Figures:
    """Without and with the relevance term. Intervals cover the seeds as well as the photos."""
    models: dict[str, list[Measured]] = {"none": [], "printed": []}
    for seed in seeds:
        models["none"].append(measured(0.0, seed))
        models["printed"].append(measured(run.profile.joint_weight, seed))
    test = {name: [model.test for model in each] for name, each in models.items()}
    beams = {str(size): [model.beams[str(size)] for model in models["printed"]] for size in BEAMS}
    favourite = beams[FAVOURITE_BEAM]
    return {
        "training": {name: [model.training for model in each] for name, each in models.items()},
        "scores": {name: list(map(values, each)) for name, each in test.items()},
        "over none": gains(test["printed"], test["none"]),
        "beams": {size: [tally.score for tally in each] for size, each in beams.items()},
        "over beam 2": {n: interval_over_seeds(each, favourite) for n, each in beams.items()},
    }


def table_1(run: Run, system_of: Callable[[Run, float, int], Neural] = profiles_system) -> Figures:
    """The paper's Table 1 and its sweep of the beam, by default at the profile's size."""
    return compare(run, seeds_of(run), lambda *chosen: measure(run, system_of(run, *chosen)))


def at_stated_size(run: Run) -> Figures:
    """The same at the size that the paper states, and with its optimiser."""
    return table_1(run, stated_system)
