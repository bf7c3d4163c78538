"""Predicting which n-grams people will use for a photo, by kernel ridge regression. Chapter 10."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.sparse import csr_array, vstack

from hybridcap_utils.captioners.neighbours import unit_vectors
from hybridcap_utils.data.text import Words
from hybridcap_utils.metrics.cider import Cider, tf_idf
from hybridcap_utils.metrics.ngrams import Ngrams, lengths_of, mean_per_photo

MOST_PHOTOS = 8000  # memory grows with the square of this, so any more are left out
PENALTY = 0.5  # this and the kernel were chosen on Flickr8k's validation photos


class PhraseGuesser:
    """Gives every training photo a weight. `vectors` and `captions` have an entry for each."""

    def __init__(self, vectors: np.ndarray, captions: Sequence[Sequence[Words]]) -> None:
        self.vectors, captions = unit_vectors(vectors[:MOST_PHOTOS]), captions[:MOST_PHOTOS]
        self.cider, sizes = Cider(captions), lengths_of(captions)
        # For each n, what is regressed: whether any caption of a photo has
        # an n-gram, and the mean of its captions' CIDEr vectors.
        self._targets, ngrams = [], self.cider.ngrams
        for counts, idf in zip(ngrams.counts, self.cider.idf(ngrams), strict=True):
            is_used = mean_per_photo(counts, sizes) > 0
            typical = mean_per_photo(tf_idf(counts.sign(), idf), sizes)
            self._targets.append((_by_ngram(is_used), _by_ngram(typical)))

    @cached_property
    def factor(self) -> np.ndarray:
        """The upper Cholesky factor of the training photos' kernel matrix, with its penalty."""
        kernel = self.vectors @ self.vectors.T
        kernel -= 1
        np.exp(kernel, out=kernel)  # in place, since it has up to 64 million entries
        kernel[np.diag_indices_from(kernel)] += PENALTY
        return cholesky(kernel.T, overwrite_a=True)

    def votes(self, vector: np.ndarray) -> np.ndarray:
        """Each training photo's weight for a photo, or for each of several.

        A photo's weights add up to 1, and may be negative.
        """
        kernel = np.exp(self.vectors @ unit_vectors(vector).T - 1)
        votes = cho_solve((self.factor, False), kernel, check_finite=False)
        return (votes + (1 - votes.sum(axis=0)) / len(votes)).T

    def expected(self, votes: np.ndarray, captions: Sequence[Words]) -> dict[str, np.ndarray]:
        """Each caption's expected CIDEr, with no length penalty, and matches of 1 to 4 words."""
        ngrams, matches, cosines = Ngrams(captions), [], []
        places, idfs = ngrams.columns_in(self.cider.ngrams), self.cider.idf(ngrams)
        for counts, columns, idf, targets in zip(
            ngrams.counts, places, idfs, self._targets, strict=True
        ):
            chance, typical = (target[columns] @ votes for target in targets)
            matches.append(counts.sign() @ chance.clip(0, 1))
            cosines.append(tf_idf(counts.sign(), idf) @ typical.clip(0))
        named = {f"{n}-gram matches by regression": each for n, each in enumerate(matches, 1)}
        return {"CIDEr by regression": 10 * np.mean(cosines, axis=0), **named}


def _by_ngram(by_photo: csr_array) -> csr_array:
    """A row for each n-gram, and then an empty one, which the index -1 of an unseen one finds."""
    return vstack([by_photo.T, csr_array((1, by_photo.shape[0]))], "csr", float)
