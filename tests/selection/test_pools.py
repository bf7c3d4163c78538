"""The re-ranker's candidates and features, each worked out again in the plainest way."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from keras import ops
from scipy.special import log_softmax

from hybridcap_utils import HybridcapError
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.decoder import Decoder
from hybridcap_utils.captioners.neighbours import ConsensusCaptioner
from hybridcap_utils.captioners.settings import PoolSettings, SearchSettings
from hybridcap_utils.data.text import END, START, Vocabulary
from hybridcap_utils.selection.phrases import PhraseGuesser
from hybridcap_utils.selection.pools import CLUES, Reranker

VOCABULARY = Vocabulary("abcde")
SETTINGS = PoolSettings(beam_size=3, borrowed=2, samples=6)
random = np.random.default_rng(0)
VECTORS, GRIDS = random.normal(1, 1, (12, 9)), random.normal(1, 1, (3, 2, 9)).astype(np.float32)
CAPTIONS = [[random.choice(list("abcdef"), n).tolist() for n in (3, 5)] for _ in VECTORS]


class Table(Decoder):
    """The next word's logits are a row of a table, plus the photo's mean region."""

    def __init__(self, seed, ending=1.0):
        super().__init__()
        self.table = np.random.default_rng(seed).normal(size=(9, 9)).astype(np.float32)
        self.table[:, END] += ending

    def start(self, grids):
        return ops.mean(grids, axis=1), ()

    def step(self, memory, state, words):
        return ops.take(self.table, words, axis=0) + memory, state

    def log_probability(self, grid, words):
        ids = VOCABULARY.encode(words)
        steps = zip([START, *ids], ids, strict=False)
        return sum(log_softmax(self.table[a] + grid.mean(axis=0))[b] for a, b in steps)


def reranker(settings=SETTINGS, ending=1.0, first_channel=0):
    search = SearchSettings(max_length=6)
    writers = [NeuralCaptioner(Table(seed, ending), VOCABULARY, search) for seed in (1, 2)]
    borrower = ConsensusCaptioner(VECTORS, CAPTIONS, 3, centre=True)
    return Reranker(*writers, borrower, settings, first_channel=first_channel)


def cider(caption, references, rare=True):
    def vector(words, n):
        def grams(words):
            return Counter(zip(*(words[first:] for first in range(n)), strict=False))

        photos = Counter(gram for own in CAPTIONS for gram in set().union(*map(grams, own)))
        idf = {g: math.log(len(CAPTIONS) / max(photos[g], 1)) if rare else 1 for g in grams(words)}
        return {gram: count * idf[gram] for gram, count in grams(words).items()}

    total = 0
    for reference in references:
        for c, r in ((vector(caption, n), vector(reference, n)) for n in (1, 2, 3, 4)):
            overlap = sum(min(c[g], r[g]) * r[g] for g in c.keys() & r.keys())
            cosine = overlap / (math.hypot(*c.values()) * math.hypot(*r.values()) or 1)
            total += 2.5 * cosine * math.exp(-((len(caption) - len(reference)) ** 2) / 72)
    return total / len(references)


def test_a_regression_on_no_channels_is_refused():
    with pytest.raises(HybridcapError, match="below the encoder's 9 channels"):
        reranker(first_channel=9)


@pytest.mark.parametrize("first", [0, 4])
def test_each_feature_is_what_its_name_says(first):
    ranker = reranker(first_channel=first)
    centred = VECTORS - VECTORS.mean(axis=0)
    guesser = PhraseGuesser(centred[:, first:], CAPTIONS)  # test_phrases.py checks it
    for grid, pool in zip(GRIDS, ranker.pools(GRIDS), strict=True):
        [samples], query = ranker.samples(grid[None]), grid.mean(axis=0) - VECTORS.mean(axis=0)
        nearest = np.argsort(-centred @ query / np.linalg.norm(centred, axis=1))[:3]
        neighbours = [caption for photo in nearest for caption in CAPTIONS[photo]]
        beams = [writer.beams(grid[None])[0] for writer in ranker.writers]
        written = {VOCABULARY.decode(ids) for beam in beams for ids, _ in beam if END in ids}
        borrowed = sorted(neighbours, key=lambda words: -cider(words, samples))[:2]
        assert sorted(pool.texts) == sorted({" ".join(words) for words in [*written, *borrowed]})
        assert len(set(samples)) > 1 and [len(beam) for beam in beams] == [3, 3]
        for text, row in zip(pool.texts, pool.clues, strict=True):
            words = text.split()
            plain, rewarded = (w.model.log_probability(grid, words) for w in ranker.writers)
            regression = guesser.expected(guesser.votes(query[first:]), [words])
            assert dict(zip(CLUES, row, strict=True)) == pytest.approx(
                {
                    "log probability": plain,
                    "log probability, self-critical": rewarded,
                    "probability, self-critical": math.exp(rewarded),
                    "CIDEr with samples": cider(words, samples),
                    "overlap with samples": cider(words, samples, rare=False),
                    "CIDEr with neighbours": cider(words, neighbours),
                    "overlap with neighbours": cider(words, neighbours, rare=False),
                    "length": len(words),
                    "length squared": len(words) ** 2,
                    **{name: value for name, [value] in regression.items()},
                },
                abs=1e-4,
            )


def test_with_nothing_borrowed_and_no_beam_finished_a_pool_is_not_empty():
    [pool] = reranker(replace(SETTINGS, borrowed=0), ending=-50).pools(GRIDS[:1])
    assert [len(text.split()) for text in pool.texts] == [6]


def test_the_samples_first_words_are_spread_as_the_model_believes():
    ranker = reranker(replace(SETTINGS, samples=200))
    logits = ranker.writers[0].model.table[START] + GRIDS[0].mean(axis=0)
    expected = 200 * np.exp(log_softmax(logits[[END, 4, 5, 6, 7, 8]]))
    firsts = Counter(words[:1] for words in ranker.samples(GRIDS[:1])[0])
    counts = [firsts[tuple(word)] for word in ["", *"abcde"]]
    np.testing.assert_allclose(counts, expected, atol=1)
