"""Train one of the `paper` profile's attention models, and keep the counts behind its scores.

The models take hours, and their weights are too large to commit. Each photo's counts are all that
an interval needs, and they hold no caption. So each model may be trained anywhere.

    python -m scripts.kept_counts stated-size 0.8 2 --data DIR --work DIR   # lambda 0.8, seed 2
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from hybridcap_utils.course.overrides import settings_of
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.course.profiles import PAPER
from hybridcap_utils.experiments.attention_seeds import Measured, compare, measure, profiles_system
from hybridcap_utils.experiments.figures import Figures
from hybridcap_utils.experiments.relevance import claimed_metrics
from hybridcap_utils.experiments.stated.system import stated_system
from hybridcap_utils.experiments.trials import seeds_of
from hybridcap_utils.metrics import Tally, meteor_missing
from hybridcap_utils.plumbing.files import replacing
from scripts.machine import hardware

FOLDER = Path(__file__).parent / "counts"
SYSTEMS = {"paper-attention": profiles_system, "stated-size": stated_system}


def from_kept_counts(experiment: str, run: Run) -> Figures:
    """An experiment's figures, from each seed that has both its models kept, or else from all."""
    weights = 0.0, run.profile.joint_weight
    seeds = [s for s in seeds_of(run) if all(_file(experiment, w, s).exists() for w in weights)]
    return compare(run, seeds or seeds_of(run), partial(measure_once, run, experiment))


def measure_once(run: Run, experiment: str, weight: float, seed: int) -> Measured:
    """What `measure` gives, from its file if one was kept with these settings."""
    file, system = _file(experiment, weight, seed), SYSTEMS[experiment](run, weight, seed)
    settings = settings_of(system.plan, recorded=True)
    if not file.exists() or _flat(_about(file)["settings"]) != settings:
        _save(file, measure(run, system), settings)
    return _load(file, run)


def _flat(settings: dict) -> dict[str, object]:
    """A file may hold its settings nested."""
    return pd.json_normalize(settings).to_dict("records")[0]


def _file(experiment: str, weight: float, seed: int) -> Path:
    return FOLDER / experiment / f"lambda-{weight}-seed-{seed}.npz"


def _save(file: Path, model: Measured, settings: dict[str, object]) -> None:
    about = {"settings": settings, "training": model.training | {"hardware": hardware()}}
    arrays: dict = {f"test {name}": tally.counts for name, tally in model.test.items()}
    arrays |= {f"beam {size}": tally.counts for size, tally in model.beams.items()}
    with replacing(file) as temporary:
        np.savez_compressed(temporary, about=json.dumps(about), **arrays)


def _about(file: Path) -> dict:
    with np.load(file) as saved:
        return json.loads(saved["about"].item())


def _load(file: Path, run: Run) -> Measured:
    references = run.corpus.train.captions[:2]
    # A formula depends on no caption, so any will do to fetch it.
    metrics = claimed_metrics([texts[0] for texts in references], references)
    with np.load(file) as saved:
        test = {name: Tally(saved[f"test {name}"], one.formula) for name, one in metrics.items()}
        sizes = [name.removeprefix("beam ") for name in saved if name.startswith("beam ")]
        beams = {size: Tally(saved[f"beam {size}"], metrics["bleu4"].formula) for size in sizes}
    return Measured(_about(file)["training"], test, beams)


def main(
    experiment: str, weight: float, seed: int, data: Path | None = None, work: Path | None = None
) -> None:
    """Train an experiment's model with this lambda and seed, unless its counts are kept."""
    if missing := meteor_missing():
        raise SystemExit(missing)
    measure_once(Run(PAPER, data, work), experiment, weight, seed)


if __name__ == "__main__":
    typer.run(main)
