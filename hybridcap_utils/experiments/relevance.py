"""The relevance and coherence paper's experiments, under the standard protocol. Chapter 5."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.experiments.common import every_metric, gains, judge, sweep, values
from hybridcap_utils.experiments.figures import Figures
from hybridcap_utils.experiments.trials import Study, Trial, seeds_of
from hybridcap_utils.metrics import Tally
from hybridcap_utils.metrics.content import content_tallies, repeated
from hybridcap_utils.metrics.significance import mean_of, share
from hybridcap_utils.systems import Neural

LAMBDAS = (0.0, 0.1, 0.8, 1.5, 10.0)
BEAMS = range(1, 8)
WATCHED = ("coherence", "relevance", "embedding_length", "projection_length", "gate")
# Plain Adam at the paper's rate. Its steps are small, so it gets more epochs to show progress in.
PAPER_OPTIMISER = {
    "learning_rate": 2e-4,
    "weight_decay": 0,
    "averaging": 0,
    "batch_size": 65,
    "patience": 5,
}
TIMES_THE_EPOCHS = 5


def _study(run: Run, weight: float, form: str = "printed", **others: object) -> Study:
    loss = {"study.model.relevance_weight": weight, "study.model.relevance_form": form}
    return Study(run, loss | others)


def training_of(trial: Trial, system: str | Neural = "attention") -> Figures:
    """How long a system trained, whether it had stopped improving, and its validation curves."""
    from hybridcap_utils.captioners.training import has_stalled

    history = trial.history(system)
    system = cast(Neural, trial.system(system))
    return {
        "finished": has_stalled(history, system.training),
        "processor_seconds": sum(epoch["processor_seconds"] for epoch in history),
        "curves": {term: [epoch[f"validation_{term}"] for epoch in history] for term in WATCHED},
    }


def claimed_metrics(
    captions: Sequence[str], references: Sequence[Sequence[str]]
) -> dict[str, Tally]:
    """The usual scores, with the paper's claims about content and variety put as figures."""
    metrics = every_metric(captions, references)
    if "meteor" in metrics:  # the paper's "average of all metrics"
        metrics["average"] = mean_of([tally for name, tally in metrics.items() if name != "cider"])
    content = content_tallies(captions, references)
    favourite = Counter(captions).most_common(1)[0][0]
    commonest = share([caption == favourite for caption in captions])
    return metrics | content | {"repeated": repeated(captions), "commonest": commonest}


def forms(run: Run) -> Figures:
    """No relevance term, the printed one and the mended one: several seeds of each, on test."""
    weight = run.profile.joint_weight
    seeds = seeds_of(run)
    references = run.corpus.test.captions
    losses = {
        "none": (0.0, "printed"),
        "printed": (weight, "printed"),
        "mended": (weight, "mended"),
    }
    studies = {n: [_study(run, *loss, seed=s) for s in seeds] for n, loss in losses.items()}
    judged = {
        name: [claimed_metrics(s.captions("attention", "test"), references) for s in runs]
        for name, runs in studies.items()
    }
    return {
        "scores": {name: list(map(values, runs)) for name, runs in judged.items()},
        "over none": {name: gains(judged[name], judged["none"]) for name in ("printed", "mended")},
        "training": {name: list(map(training_of, runs)) for name, runs in studies.items()},
    }


def _lambda_sweep(studies: dict[float, Study], favourite: float) -> Figures:
    judged = {weight: judge(study, "attention", "validation") for weight, study in studies.items()}
    training = {str(weight): training_of(study) for weight, study in studies.items()}
    return sweep(judged, favourite) | {"training": training}


def lambdas(run: Run) -> Figures:
    """The printed term at each weight, on validation photos."""
    weights = sorted({*LAMBDAS, run.profile.joint_weight})
    return _lambda_sweep({w: _study(run, w) for w in weights}, run.profile.joint_weight)


def paper_optimiser(run: Run) -> Figures:
    """With and without the printed term, trained the paper's way, on validation photos."""
    training = {f"study.training.{name}": value for name, value in PAPER_OPTIMISER.items()}
    training["study.training.epochs"] = TIMES_THE_EPOCHS * run.profile.study.training.epochs
    weights = (0.0, run.profile.joint_weight)
    return _lambda_sweep({w: _study(run, w, "printed", **training) for w in weights}, 0.0)


def beams(run: Run) -> Figures:
    """The profile's joint model with beams of 1 to 7, on validation photos. The paper favours 2."""
    trials = {size: Trial(run, {"attention.search.beam_size": size}) for size in BEAMS}
    return sweep(
        {n: judge(trial, "attention-joint", "validation") for n, trial in trials.items()}, 2
    )
