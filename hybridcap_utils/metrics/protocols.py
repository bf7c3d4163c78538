"""The two papers score in different ways. A score is comparable only within one protocol."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hybridcap_utils.data.text import Words, tokenize
from hybridcap_utils.metrics.bleu import bleu_columns, bleu_counts, bleu_from_sums
from hybridcap_utils.metrics.cider import Cider
from hybridcap_utils.metrics.ngrams import Comparison
from hybridcap_utils.metrics.significance import Tally, share
from hybridcap_utils.plumbing.errors import unknown

PHOTOS_AT_ONCE = 1000  # for a large set, this halves both the time and the memory
PROTOCOLS = {
    "standard": "case:lower|punctuation:dropped|bleu:coco",
    "hybrid-paper": "case:kept|punctuation:kept|bleu:nltk",
}


def fitting_tokens(
    captions: Sequence[str], references: Sequence[Sequence[str]], protocol: str = "standard"
) -> tuple[list[list[str]], list[list[list[str]]]]:
    """The tokens on which selectors and rankers are fitted.

    Under "standard" they are the models' own words, where `protocol_tokens` gives the COCO
    tool's.
    """
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if any(isinstance(group, str) for group in [captions, *references]) or not all(
        isinstance(text, str) for group in [captions, *references] for text in group
    ):
        raise TypeError("Give one string per photo, and a list of reference strings per photo.")
    if protocol == "standard":
        return [tokenize(c) for c in captions], [[tokenize(r) for r in rs] for rs in references]
    # The hybrid paper dresses a caption as Flickr8k's are: a capital first and " ." last.
    bare = [caption.strip().removesuffix(".") for caption in captions]
    dressed = [[*(caption[:1].upper() + caption[1:]).split(), "."] for caption in bare]
    return dressed, [[r.split() for r in rs] for rs in references]


def tally_tokens(
    captions: Sequence[Words], references: Sequence[Sequence[Words]], like_nltk: bool = False
) -> dict[str, Tally]:
    """BLEU-1 to BLEU-4 and CIDEr of captions that are already split into tokens.

    CIDEr judges rarity among these photos' references, so a photo scored alone always gets 0.
    """
    if len(captions) != len(references) or not len(references) or not all(map(len, references)):
        raise ValueError("Give one caption, and a list of at least one reference, per photo.")
    cider, bleu_rows, ciders = Cider(references), [], []
    for first in range(0, len(captions), PHOTOS_AT_ONCE):
        some = slice(first, first + PHOTOS_AT_ONCE)
        comparison = Comparison(captions[some], references[some])
        bleu_rows.append(bleu_columns(bleu_counts(comparison), like_nltk))
        ciders.append(cider.scores(comparison))
    columns = np.concatenate(bleu_rows)
    bleu = {f"bleu{n}": Tally(columns, partial(_bleu, n)) for n in (1, 2, 3, 4)}
    return bleu | {"cider": share(np.concatenate(ciders))}


def _bleu(order: int, sums: np.ndarray) -> np.ndarray:
    return 100 * bleu_from_sums(sums)[..., order - 1]
