"""Many candidate captions for each photo, and the features by which to rank them. Chapter 10."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hybridcap_utils.captioners.batches import pad
from hybridcap_utils.captioners.beam import Hypothesis, NeuralCaptioner
from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.captioners.neighbours import ConsensusCaptioner
from hybridcap_utils.captioners.settings import PoolSettings, SearchSettings
from hybridcap_utils.data.text import END, Words
from hybridcap_utils.metrics.cider import Cider
from hybridcap_utils.metrics.ngrams import Ngrams, lengths_of
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.progress import progress
from hybridcap_utils.selection.phrases import PhraseGuesser
from hybridcap_utils.selection.ranking import Pool

__all__ = ["CLUES", "Reranker"]

#: The re-ranker's features, in the order of a pool's columns.
CLUES = (
    "log probability",
    "log probability, self-critical",
    "CIDEr with samples",
    "overlap with samples",
    "CIDEr with neighbours",
    "overlap with neighbours",
    "CIDEr by regression",
    *(f"{n}-gram matches by regression" for n in range(1, 5)),
    "probability, self-critical",
    "length",
    "length squared",
)
PHOTOS_AT_ONCE = 32
LONGEST_SAMPLE = 20


class Reranker:
    """Pools the beams of two neural captioners with retrieved captions, and takes the best.

    The `plain` model learned from people's captions alone, so its samples stand in for them.
    `weights`, one for each of the `CLUES`, come from `fit_ranker`. The regression reads a photo's
    vector from `first_channel` on.
    """

    def __init__(
        self,
        plain: NeuralCaptioner,
        rewarded: NeuralCaptioner,
        borrower: ConsensusCaptioner,
        settings: PoolSettings,
        weights: Sequence[float] = (),
        first_channel: int = 0,
    ) -> None:
        channels = borrower.vectors.shape[1]
        if first_channel >= channels:
            raise HybridcapError(f"first_channel must be below the encoder's {channels} channels.")
        self.writers = [
            writer.with_search(SearchSettings(settings.beam_size, writer.search.max_length))
            for writer in (plain, rewarded)
        ]
        self.borrower = borrower
        self.settings = settings
        self.weights = weights
        self.vocabulary = plain.vocabulary
        self.first_channel = first_channel

    @cached_property
    def cider(self) -> Cider:
        """CIDEr, with the rarity that n-grams have in the training captions."""
        if len(self.guesser.vectors) == len(self.borrower.vectors):  # it has counted them all
            return self.guesser.cider
        return Cider(self._captions_of(np.arange(len(self.borrower.vectors))[:, None]))

    @cached_property
    def guesser(self) -> PhraseGuesser:
        """The regression on all training photos."""
        photos = np.arange(len(self.borrower.vectors))[:, None]
        vectors = self.borrower.vectors[:, self.first_channel :]
        return PhraseGuesser(vectors, self._captions_of(photos))

    def samples(self, grids: np.ndarray) -> list[list[Words]]:
        """Random captions for each photo. All get the same noise, whatever their batch."""
        # Each step's numbers are evenly spaced, which is stratified sampling.
        evenly = (np.arange(self.settings.samples, dtype=np.float32) + 0.5) / self.settings.samples
        noise = np.random.default_rng(0).permuted(np.tile(evenly, (LONGEST_SAMPLE, 1)), axis=1).T
        drawn = self.writers[0].samples(grids, np.tile(noise, (len(grids), 1)))
        return [
            list(map(self.vocabulary.decode, rows.tolist())) for rows in np.split(drawn, len(grids))
        ]

    def neighbours_captions(self, grids: np.ndarray) -> list[list[Words]]:
        """The captions of each photo's nearest training photos."""
        return self._captions_of(self.borrower.neighbours(_vectors(grids))[0])

    def _captions_of(self, groups: np.ndarray) -> list[list[Words]]:
        return [[self.borrower.captions[i] for i in self.borrower.pool(group)] for group in groups]

    def pools(self, grids: np.ndarray, offered: Sequence[list[Words]] = ()) -> list[Pool]:
        """Each photo's candidates and their features. More candidates may be `offered` for each."""
        offered = offered or [[]] * len(grids)
        pools = []
        for first in progress(range(0, len(grids), PHOTOS_AT_ONCE), "pooling"):
            some = slice(first, first + PHOTOS_AT_ONCE)
            pools += self._pools(grids[some], offered[some])
        return pools

    def _pools(self, grids: np.ndarray, offered: Sequence[list[Words]]) -> list[Pool]:
        plain, rewarded = (writer.beams(grids) for writer in self.writers)
        beams = [first + second for first, second in zip(rewarded, plain, strict=True)]
        neighbours = self.neighbours_captions(grids)
        agreed = list(map(self._agreement, beams, self.samples(grids), neighbours, offered))
        # Rows of pure padding make every pool as large as any can be, so JAX compiles for one size.
        most = 2 * self.settings.beam_size + self.settings.borrowed + max(map(len, offered))
        targets = [
            ids
            for captions, _ in agreed
            for ids in [*map(self.vocabulary.encode, captions), *[[]] * (most - len(captions))]
        ]
        log_plain, log_rewarded = (
            writer.log_probabilities(grids, pad(targets)).reshape(len(grids), most)
            for writer in self.writers
        )
        vectors = _vectors(grids) - self.borrower.origin
        votes, pools = self.guesser.votes(vectors[:, self.first_channel :]), []
        for photo, (captions, agreement) in enumerate(agreed):
            features = {
                "log probability": log_plain[photo, : len(captions)],
                "log probability, self-critical": log_rewarded[photo, : len(captions)],
                "probability, self-critical": np.exp(log_rewarded[photo, : len(captions)]),
                "length": lengths_of(captions),
                "length squared": lengths_of(captions) ** 2,
                **agreement,
                **self.guesser.expected(votes[photo], captions),
            }
            columns = np.column_stack([features[name] for name in CLUES])
            pools.append(Pool([" ".join(caption) for caption in captions], columns))
        return pools

    def _agreement(
        self,
        beams: list[Hypothesis],
        samples: list[Words],
        neighbours: list[Words],
        offered: Sequence[Words] = (),
    ) -> tuple[list[Words], dict[str, np.ndarray]]:
        """One photo's candidates, and how well each agrees with the samples and the neighbours.

        They are the finished hypotheses, any offered, and the neighbours' most like the samples.
        """
        written: list[Words] = [self.vocabulary.decode(ids) for ids, _ in beams if END in ids]
        written += offered
        if not written and not self.settings.borrowed:
            written = [self.vocabulary.decode(beams[0].ids)]
        offers = written + neighbours
        ngrams, others = Ngrams(offers + samples), slice(len(written), None)
        cider = self.cider.between(ngrams, np.arange(len(offers)), others)
        likest = np.argsort(-cider[others, len(neighbours) :].mean(axis=1))
        kept = [*range(len(written)), *(len(written) + likest[: self.settings.borrowed])]
        row_of = {tuple(offers[row]): row for row in kept}  # each caption once
        rows, features = np.array(list(row_of.values())), {}
        overlap = self.cider.between(ngrams, rows, others, by_rarity=False)
        for name, pairs in {"CIDEr": cider[rows], "overlap": overlap}.items():
            features[f"{name} with neighbours"] = pairs[:, : len(neighbours)].mean(axis=1)
            features[f"{name} with samples"] = pairs[:, len(neighbours) :].mean(axis=1)
        return list(row_of), features

    def caption(self, features: np.ndarray) -> list[Candidate]:
        """Caption each photo from its features."""
        return [pool.winner(self.weights) for pool in self.pools(features)]


def _vectors(features: np.ndarray) -> np.ndarray:
    """A photo's vector is the mean of its grid."""
    return features.mean(axis=1, dtype=np.float32) if features.ndim == 3 else features
