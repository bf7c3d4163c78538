"""The transformer, the shared space, the language model and `final`. Chapters 12 to 14."""

import time
from collections.abc import Container
from typing import cast

import numpy as np
from scipy.stats import kendalltau

from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.data.judgments import judged_pairs
from hybridcap_utils.data.text import tokenize
from hybridcap_utils.experiments.common import gains, judge, values
from hybridcap_utils.experiments.figures import Figures
from hybridcap_utils.experiments.judging import tau_difference
from hybridcap_utils.experiments.trials import Trial
from hybridcap_utils.metrics import caption_statistics, clip, hallucination, score, tallies
from hybridcap_utils.selection import cross_validate, merits
from hybridcap_utils.systems.retrieval import Retriever

TIMED_PHOTOS = 100
LONGER = 4  # the longer run of the language model has this many times the epochs
SIGLIP_SYSTEMS = ("retrieval", "siglip-knn", "siglip-transformer", "vlm", "final")


def costs(run: Run, system: str) -> dict[str, float]:
    """A neural system's size, and its processor time on this machine."""
    captioner = cast(NeuralCaptioner, run.captioner(system))
    features = run.features(system, "validation")[:TIMED_PHOTOS]
    captioner.caption(features)  # the first call also compiles the step
    started = time.process_time()
    captioner.caption(features)
    return {
        "weights": captioner.model.count_params(),
        "ms a caption": 1000 * (time.process_time() - started) / len(features),
        "seconds an epoch": np.median([e["processor_seconds"] for e in run.history(system)]),
    }


def against_lstm(run: Run) -> Figures:
    """Both decoders on the same features: their costs, curves and validation scores."""
    systems = ("better-attention", "transformer")
    references = run.corpus.validation.captions
    lstm, ours = (tallies(run.captions(s, "validation"), references) for s in systems)
    return {
        "costs": {system: costs(run, system) for system in systems},
        "curves": {s: [epoch["validation_loss"] for epoch in run.history(s)] for s in systems},
        "validation": dict(zip(systems, map(values, (lstm, ours)), strict=True)),
        "gain": gains([ours], [lstm]),
    }


def transformer_scores(run: Run) -> Figures:
    """The transformer's test scores."""
    return {"standard": {"transformer": values(judge(run, "transformer", "test"))}}


def clipscore(run: Run) -> Figures:
    """Kendall's tau-c with the experts' grades, of CLIPScore and of CIDEr.

    "clipped" is CLIPScore with its negative values raised to 0, as its paper has it for CLIP.
    """
    pairs = judged_pairs(run.corpus)
    if len(pairs) < 2:
        return {}
    rows, captions, graded = zip(*pairs, strict=True)
    photos = np.array(rows)
    grades = np.array(graded)
    retriever = cast(Retriever, run.captioner("retrieval"))
    seen = retriever.space.photos(run.features("retrieval", "test")[:])[photos]
    both = (
        clip.clipscore(seen, retriever.space.texts(captions)),
        tallies(captions, [run.corpus.test.captions[photo] for photo in photos])["cider"],
    )
    fit, cider = (tally.formula(tally.counts) for tally in both)

    def tau(scores: np.ndarray) -> float:
        return kendalltau(scores.repeat(3), grades.ravel(), variant="c").statistic

    return {
        "pairs": len(pairs),
        "tau": {"CLIPScore": tau(fit), "CIDEr": tau(cider)},
        "lead": tau_difference(fit, cider, grades, photos),
        "clipped": {
            "tau": tau(fit.clip(0)),
            "lead": tau_difference(fit.clip(0), cider, grades, photos),
            "tied (%)": 100 * np.mean(fit <= 0),
        },
    }


def beside_the_scores(captions: list[str], references: list[list[str]]) -> dict[str, float]:
    """How often captions invent an object, how many objects they name, and how varied they are."""
    objects = hallucination(captions, references)
    return {
        "hallucinate (%)": objects["captions"].score,
        "objects recalled (%)": objects["recall"].score,
        "distinct (%)": caption_statistics(captions)["distinct (%)"],
    }


def longer_vlm(run: Run) -> Figures:
    """The language model as the profile trains it, and for longer, on validation photos."""
    longer = Trial(run, {"vlm.training.epochs": LONGER * run.profile.vlm.training.epochs})
    known = run.vocabulary("siglip-transformer").ids
    references = run.corpus.validation.captions
    figures: Figures = {}
    for name, trial in {"usual": run, "longer": longer}.items():
        captions = trial.captions("vlm", "validation")
        history = trial.history("vlm")
        figures[name] = score(captions, references) | beside_the_scores(captions, references)
        figures[name] |= {
            "captions read": run.profile.vlm.model.captions * len(history),
            "minutes": sum(epoch["processor_seconds"] for epoch in history) / 60,
            "new words": unknown_words(captions, known),
        }
    return figures


def unknown_words(captions: list[str], known: Container[str]) -> list[str]:
    """The words that a vocabulary lacks. GPT-2 writes "dog's", which is two of our words."""
    return sorted({word for text in captions for word in tokenize(text) if word not in known})


def final_parts(run: Run) -> Figures:
    """The members of `final` and its cross-validated ranker, on validation photos."""
    final = run.system("final")
    references = run.corpus.validation.captions
    pools = run.pools("validation", final)
    worth = merits(pools, references, run.cider(), run.profile.pool.bleu_weight)
    written = {part.name: run.captions(part, "validation") for part in final.parts}
    written["final"] = cross_validate(pools, worth)
    return {name: score(captions, references) for name, captions in written.items()}


def siglip_scores(run: Run) -> Figures:
    """The test scores of the systems that see through SigLIP, and what those scores hide."""
    references = run.corpus.test.captions
    return {
        "standard": {system: values(judge(run, system, "test")) for system in SIGLIP_SYSTEMS},
        "beside": {
            system: beside_the_scores(run.captions(system, "test"), references)
            for system in SIGLIP_SYSTEMS
        },
    }
