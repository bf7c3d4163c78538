"""ROUGE-L as the COCO tool computes it: the most words that two captions share in one order."""

from collections.abc import Sequence

from hybridcap_utils.data.text import Words
from hybridcap_utils.metrics.significance import Tally, share

BETA = 1.2  # how much more recall counts than precision


def longest_common(caption: Words, references: Sequence[Words]) -> list[int]:
    """The length of the caption's longest common subsequence with each reference.

    A row of the usual table rises by 0 or 1 at each word of the caption, so it fits in the bits of
    one integer, with a 0 for each rise. One addition then turns it into the next row.
    """
    places: dict[str, int] = {}
    for place, word in enumerate(caption):
        places[word] = places.get(word, 0) | 1 << place
    lengths, ones = [], (1 << len(caption)) - 1
    for reference in references:
        row = ones
        for word in reference:
            if word in places:
                matches = row & places[word]
                row = (row + matches) | (row - matches)
        lengths.append(len(caption) - (row & ones).bit_count())
    return lengths


def rouge_l(captions: Sequence[Words], references: Sequence[Sequence[Words]]) -> Tally:
    """The mean F-score, times 100. Its precision and recall are each the best of any reference."""
    scores = []
    for caption, own in zip(captions, references, strict=True):
        # The tool takes an empty text for one empty word.
        caption, own = caption or [""], [reference or [""] for reference in own]
        common = longest_common(caption, own)
        precision = max(common) / len(caption)
        recall = max(shared / len(words) for shared, words in zip(common, own, strict=True))
        scores.append((1 + BETA**2) * precision * recall / (recall + BETA**2 * precision or 1))
    return share(scores)
