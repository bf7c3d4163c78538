"""The steps from the papers' systems to our best. Chapters 9 and 10."""

from itertools import pairwise

import numpy as np

from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.experiments.common import gains, judge, values
from hybridcap_utils.experiments.figures import Figures
from hybridcap_utils.metrics import interval, score, tallies
from hybridcap_utils.metrics.content import caption_statistics
from hybridcap_utils.selection import cross_validate, merits

LATER_SYSTEMS = ("better-knn", "better-attention", "self-critical", "best")


def better_scores(run: Run) -> Figures:
    """The four systems' test scores and statistics, and the course of self-critical training."""
    kept = ("epoch", "reward", "validation_reward", "validation_length", "processor_seconds")
    return {
        "standard": {system: values(judge(run, system, "test")) for system in LATER_SYSTEMS},
        "manners": {
            system: caption_statistics(run.captions(system, "test")) for system in LATER_SYSTEMS
        },
        "rewards": [{name: epoch[name] for name in kept} for epoch in run.history("self-critical")],
    }


def eyes(run: Run) -> Figures:
    """kNN and attention through each encoder, on validation photos."""
    references = run.corpus.validation.captions
    figures = {}
    for system in ("knn", "attention"):
        old, new = (
            tallies(run.captions(s, "validation"), references) for s in (system, f"better-{system}")
        )
        figures[system] = {"before": values(old), "after": values(new), "gain": gains([new], [old])}
    return figures


def pooling(run: Run) -> Figures:
    """Ways to choose from the pools, on validation photos. The ranker is cross-validated."""
    from hybridcap_utils.selection.pools import CLUES

    pools = run.pools("validation")
    worth = merits(pools, run.corpus.validation.captions, run.cider(), run.profile.pool.bleu_weight)
    alone = np.eye(len(CLUES))
    others = ["regression" not in clue for clue in CLUES]
    without = [pool._replace(clues=pool.clues[:, others]) for pool in pools]

    def by(weights: np.ndarray) -> list[str]:
        return [pool.winner(weights).text for pool in pools]

    rules = {
        "self-critical alone": run.captions("self-critical", "validation"),
        **{clue: by(weights) for clue, weights in zip(CLUES[:7], alone, strict=False)},
        "the ranker, without regression": cross_validate(without, worth),
        "the ranker": cross_validate(pools, worth),
        "the oracle": [
            pool.texts[merit.argmax()] for pool, merit in zip(pools, worth, strict=True)
        ],
    }
    return {name: score(texts, run.corpus.validation.captions) for name, texts in rules.items()}


def staircase(run: Run) -> Figures:
    """Each step's test scores, and its gain over the step before."""
    steps = {
        "the hybrid": "hybrid",
        "attention": "attention",
        "stronger encoder": "better-attention",
        "self-critical": "self-critical",
        "re-ranking": "best",
    }
    references = run.corpus.test.captions
    judged = {name: tallies(run.captions(s, "test"), references) for name, s in steps.items()}
    return {
        metric: {
            "score": {name: interval(judged[name][metric]) for name in steps},
            "gain": {b: interval(judged[b][metric], judged[a][metric]) for a, b in pairwise(steps)},
        }
        for metric in ("bleu4", "cider")
    }
