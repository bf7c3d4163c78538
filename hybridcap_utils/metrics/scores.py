"""Every metric by its name, from captions in plain text."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hybridcap_utils import __version__
from hybridcap_utils.metrics.clip import clipscore
from hybridcap_utils.metrics.meteor15 import meteor, meteor_missing
from hybridcap_utils.metrics.objects import hallucination
from hybridcap_utils.metrics.protocols import PROTOCOLS, tally_tokens
from hybridcap_utils.metrics.rouge import rouge_l
from hybridcap_utils.metrics.significance import Tally
from hybridcap_utils.metrics.tokens import split_at_spaces, whole_tokens
from hybridcap_utils.plumbing.errors import HybridcapError, unknown

#: Each metric's name, and its title in a table.
METRICS = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "clipscore": "CLIPScore",
    "chair": "CHAIRs",
}
NGRAM_METRICS = ("bleu1", "bleu2", "bleu3", "bleu4", "cider")
ONE_PHOTO = "CIDEr is 0 for one photo: it weighs n-grams by how few of the scored photos have them."
NO_SPICE = (
    "SPICE is not offered. It parses every caption with the Java program and models of Stanford "
    "CoreNLP 3.6, and any other parser would give other figures. pycocoevalcap can run it."
)
UNLIKE_PUBLISHED = {
    "clipscore": "This CLIPScore does not use CLIP, so it does not compare with published ones.",
    "chair": "This CHAIRs has its own list of objects, and looks for them in the references, so it "
    "does not compare with published ones. Lower is better.",
}
# From a caption for each photo to the photos' embeddings and the captions'.
Embed = Callable[[Sequence[str]], tuple[np.ndarray, np.ndarray]]


def tallies(
    captions: Sequence[str], references: Sequence[Sequence[str]], protocol: str = "standard"
) -> dict[str, Tally]:
    """The metrics of `score`, kept photo by photo so that they can be given intervals."""
    return measure(captions, references, NGRAM_METRICS, protocol)


def score(
    captions: Sequence[str], references: Sequence[Sequence[str]], protocol: str = "standard"
) -> dict[str, float]:
    """BLEU-1 to BLEU-4 and CIDEr, times 100, of one caption per photo, all given as plain text."""
    if len(references) == 1:
        warnings.warn(ONE_PHOTO, stacklevel=2)
    return {name: tally.score for name, tally in tallies(captions, references, protocol).items()}


def measure(
    captions: Sequence[str],
    references: Sequence[Sequence[str]],
    metrics: Iterable[str],
    protocol: str = "standard",
    embed: Embed | None = None,
) -> dict[str, Tally]:
    """A tally for each of these `METRICS`.

    "clipscore" needs `embed`, which takes the captions and returns the photos' embeddings and
    theirs.
    """
    names = metric_names(metrics)
    found: dict[str, Tally] = {}
    tokens = whole_tokens(captions, references, protocol)
    if len(captions) != len(references) or not len(references) or not all(map(len, references)):
        raise ValueError("Give one caption, and a list of at least one reference, per photo.")
    if set(names) & set(NGRAM_METRICS):
        found |= tally_tokens(*split_at_spaces(tokens), like_nltk=protocol == "hybrid-paper")
    if "meteor" in names:
        if reason := why_no_meteor(protocol):
            raise HybridcapError(reason)
        found["meteor"] = meteor(captions, references)
    if "rouge_l" in names:
        found["rouge_l"] = rouge_l(*tokens)
    if "clipscore" in names:
        if embed is None:
            raise HybridcapError("CLIPScore needs `embed`, to see the photos.")
        found["clipscore"] = clipscore(*embed(captions))
    if "chair" in names:
        found["chair"] = hallucination(captions, references)["captions"]
    return {name: found[name] for name in names}


def metric_names(typed: Iterable[str]) -> list[str]:
    """The names in `METRICS` of those that were typed, such as "BLEU-4" or "bleu4, rouge_l"."""

    def letters(name: str) -> str:
        return re.sub(r"[-_@]", "", name.lower())

    known = {letters(spelling): name for name in METRICS for spelling in (name, METRICS[name])}
    words = re.findall(r"[^\s,;]+", typed if isinstance(typed, str) else " ".join(typed))
    for word in words or [""]:
        if letters(word) == "spice":
            raise HybridcapError(NO_SPICE)
        if letters(word) not in known:
            raise unknown("metric", word, METRICS)
    return list(dict.fromkeys(known[letters(word)] for word in words))


def why_no_meteor(protocol: str) -> str:
    """Why METEOR cannot be given, as a sentence. Empty if it can."""
    if protocol == "hybrid-paper":
        return "METEOR ignores case and has its own rules, so it needs the standard protocol."
    return meteor_missing()


def signature(references: Sequence[Sequence[str]], protocol: str = "standard") -> str:
    """Everything that must match before two scores may be compared."""
    counts = sorted({len(group) for group in references})
    per_photo = f"{counts[0]}-{counts[-1]}" if len(counts) > 1 else counts[0]
    tokens = "treebank" if protocol == "standard" else "spaces"
    return (
        f"protocol:{protocol}|tokens:{tokens}|{PROTOCOLS[protocol]}|photos:{len(references)}"
        f"|references:{per_photo}|hybridcap:{__version__}"
    )
