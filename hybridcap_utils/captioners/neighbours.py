"""The consensus caption of a photo's nearest neighbours (hybrid paper, Eq. 1). Chapter 4."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array, hstack

from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.data.text import Words
from hybridcap_utils.features.vectors import unit_vectors
from hybridcap_utils.metrics.bleu import EPSILON, brevity_penalty, ngram_totals
from hybridcap_utils.metrics.ngrams import Ngrams, lengths_of, split_repeats

__all__ = ["ConsensusCaptioner", "consensus", "nearest"]

PHOTOS_AT_ONCE = 128  # bounds the memory that a search needs


def nearest(queries: np.ndarray, index: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k nearest rows of `index` and their cosines, nearest first: [queries, k]."""
    index, k = unit_vectors(index), min(k, len(index))
    rows, cosines = [], []
    for first in range(0, len(queries), PHOTOS_AT_ONCE):
        cosine = unit_vectors(queries[first : first + PHOTOS_AT_ONCE]) @ index.T
        top = np.sort(np.argpartition(cosine, -k)[:, -k:])
        order = np.argsort(-np.take_along_axis(cosine, top, axis=1), kind="stable")
        rows.append(np.take_along_axis(top, order, axis=1))
        cosines.append(np.take_along_axis(cosine, rows[-1], axis=1))
    return np.concatenate(rows), np.concatenate(cosines)


def consensus(similarity: np.ndarray, m: int) -> tuple[int, float]:
    """The caption whose m best similarities to the others are highest, and their mean."""
    m = min(m, len(similarity) - 1)
    if m == 0:
        return 0, 0.0
    others = similarity.copy()
    np.fill_diagonal(others, -np.inf)  # agreeing with yourself does not count
    agreement = np.partition(others, -m)[:, -m:].mean(axis=1)
    winner = int(np.argmax(agreement.round(10)))  # a tie goes to the nearer photo
    return winner, float(agreement[winner])


class ConsensusCaptioner:
    """Borrows the caption that the k nearest training photos' captions agree with most.

    `vectors` has a row per training photo, and `captions` each photo's tokenised captions.
    `k` and `m` shrink where there are not enough photos or captions. With `centre`, which the
    paper does not use, cosines are taken after subtracting the mean training vector.
    """

    def __init__(
        self,
        vectors: np.ndarray,
        captions: Sequence[Sequence[Words]],
        k: int = 30,
        m: int = 50,
        centre: bool = False,
    ) -> None:
        if len(vectors) != len(captions):
            raise ValueError(f"{len(vectors)} vectors, but captions for {len(captions)} photos.")
        vectors = np.asarray(vectors[:], np.float32)
        self.origin = vectors.mean(axis=0) if centre else np.zeros_like(vectors[0])
        self.vectors, self.k, self.m = vectors - self.origin, min(k, len(vectors)), m
        self.captions = list(chain.from_iterable(captions))
        self._first_caption = np.append(0, np.cumsum(lengths_of(captions)))
        self._lengths = lengths_of(self.captions)
        orders = [split_repeats(counts) for counts in Ngrams(self.captions).counts]
        self._ngrams = hstack(orders, "csr")  # the columns of 1-grams, then of 2-grams, and so on
        self._order_ends = np.cumsum([ngrams.shape[1] for ngrams in orders[:-1]])

    def neighbours(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each photo's k nearest training photos and their cosines: [photos, k] twice."""
        return nearest(features[:] - self.origin, self.vectors, self.k)

    def pool(self, photos: np.ndarray) -> np.ndarray:
        """Where in `self.captions` these photos' captions are: the set C of Eq. 1."""
        first = self._first_caption
        return np.concatenate([np.arange(first[photo], first[photo + 1]) for photo in photos])

    def similarity(self, pool: np.ndarray) -> np.ndarray:
        """Sim for every pair: entry [i, j] is the smoothed BLEU-4 of i with j as its reference."""
        columns, holds = _shared_columns(self._ngrams[pool])
        orders = np.split(holds, np.searchsorted(columns, self._order_ends))
        product = (orders[0].T @ orders[0]).astype(float)  # no shared word, no similarity
        for longer in orders[1:]:
            product *= np.maximum(longer.T @ longer, EPSILON, dtype=float)
        lengths = self._lengths[pool]
        with_itself = np.maximum(ngram_totals(lengths, at_least=0), [0, EPSILON, EPSILON, EPSILON])
        np.fill_diagonal(product, with_itself.prod(axis=1))
        product /= ngram_totals(lengths, at_least=1).prod(axis=1, keepdims=True)
        distinct, index = np.unique(lengths, return_inverse=True)
        penalty = brevity_penalty(distinct[:, None], distinct)[:, index][index]
        return penalty * np.sqrt(np.sqrt(product))

    def caption(self, features: np.ndarray) -> list[Candidate]:
        """Caption each photo from its pooled vector."""
        candidates = []
        for photos, cosines in zip(*self.neighbours(features), strict=True):
            pool = self.pool(photos)
            winner, agreement = consensus(self.similarity(pool), self.m)
            words = tuple(self.captions[pool[winner]])
            candidates.append(Candidate(words, agreement, float(cosines.mean())))
        return candidates


def _shared_columns(rows: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The few columns that two or more 0/1 rows have, and which rows have each: [columns, rows]."""
    ordered = np.sort(rows.indices)
    columns = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    place = np.zeros(rows.shape[1], np.int32)  # the other columns all go to place 0
    place[columns] = 1 + np.arange(len(columns))
    holds = np.zeros((1 + len(columns), rows.shape[0]), np.float32)
    holds[place[rows.indices], np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))] = 1
    return columns, holds[1:]
