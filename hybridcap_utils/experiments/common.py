"""What several experiments do: score captions, compare them, and sweep a setting."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.experiments.figures import Figures
from hybridcap_utils.metrics import Interval, Tally, interval, meteor, meteor_missing, tallies
from hybridcap_utils.metrics.seeds import interval_over_seeds
from hybridcap_utils.systems import System

Tallies = Mapping[str, Tally]
Setting = TypeVar("Setting")


def every_metric(
    captions: Sequence[str], references: Sequence[Sequence[str]], protocol: str = "standard"
) -> dict[str, Tally]:
    """BLEU-1 to BLEU-4, CIDEr and, under the standard protocol, METEOR if it is installed."""
    metrics = tallies(captions, references, protocol)
    if protocol == "standard" and not meteor_missing():
        metrics["meteor"] = meteor(captions, references)
    return metrics


def judge(
    run: Run, system: str | System, split: str, protocol: str = "standard"
) -> dict[str, Tally]:
    """Those metrics for one of a run's systems."""
    return every_metric(run.captions(system, split), run.corpus[split].captions, protocol)


def values(metrics: Tallies) -> dict[str, float]:
    """Each metric's score."""
    return {name: tally.score for name, tally in metrics.items()}


def gains(first: Sequence[Tallies], minus: Sequence[Tallies]) -> dict[str, Interval]:
    """Each metric's difference between two systems, each given once per seed."""
    return {m: interval_over_seeds([t[m] for t in first], [t[m] for t in minus]) for m in first[0]}


def sweep(tried: Mapping[Setting, Tallies], favourite: Setting) -> Figures:
    """The scores at each value of a setting, and each one's BLEU-4 less that of the favourite."""
    base = tried[favourite]["bleu4"]
    return {
        "scores": {str(value): values(metrics) for value, metrics in tried.items()},
        "gain": {str(value): interval(metrics["bleu4"], base) for value, metrics in tried.items()},
    }
