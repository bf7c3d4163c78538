"""A part of a run's data that is small enough to train on in seconds, under any profile."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.data.corpus import Split
from hybridcap_utils.data.text import END, PAD, UNKNOWN, Vocabulary
from hybridcap_utils.metrics import interval, tallies

__all__ = ["STEPS", "Examples", "lab_data", "score_table"]

Batch = tuple[np.ndarray, np.ndarray]

STEPS = 16  #: Every caption is padded, or cut off, to this length.
MOST_PHOTOS = {"train": 1200, "validation": 150}
MOST_CAPTIONS, MOST_WORDS, MOST_CHANNELS, LONGEST_SIDE = 5, 800, 64, 8
BATCH_SIZE = 32


@dataclass(frozen=True)
class Examples:
    """Some photos, with their features and their captions as ids."""

    split: Split
    features: np.ndarray  #: [photos, channels] or [photos, regions, channels]
    targets: np.ndarray  #: [captions, STEPS]
    photos: np.ndarray  #: [captions]: the photo that each caption describes

    def batches(self, seed: int, size: int = BATCH_SIZE) -> Iterator[Batch]:
        """One shuffled epoch of (features, targets). Captions from its start fill the last."""
        size = min(size, len(self.targets))
        order = np.random.default_rng(seed).permutation(len(self.targets))
        for rows in np.resize(order, (-(-len(order) // size), size)):
            yield self.features[self.photos[rows]], self.targets[rows]

    def first(self, count: int) -> "Examples":
        """A few photos with one caption each, if possible whole and with no unknown word."""
        flawed = (self.targets == UNKNOWN).any(axis=1) | (self.targets != END).all(axis=1)
        order = np.argsort(flawed, kind="stable")
        rows = order[np.sort(np.unique(self.photos[order], return_index=True)[1])[:count]]
        photos = self.photos[rows]
        split, features = self.split.select(photos), self.features[photos]
        return Examples(split, features, self.targets[rows], np.arange(len(rows)))


def lab_data(run: Run, system: str) -> tuple[Examples, Examples, Vocabulary]:
    """Training and validation examples, with the features that `system` reads, and a vocabulary.

    The features are cut down to their principal components, and scaled to a mean square of 1.
    """
    splits = {
        name: run.corpus[name].select(range(min(most, len(run.corpus[name]))), MOST_CAPTIONS)
        for name, most in MOST_PHOTOS.items()
    }
    stored = {name: run.features(system, name) for name in splits}
    captions = [caption for photo in splits["train"].words for caption in photo]
    vocabulary = Vocabulary.from_captions(captions, min_count=1, max_words=MOST_WORDS)

    def read(name: str) -> Iterator[np.ndarray]:  # a photo at a time, since grids are large
        return (_coarse(stored[name][i].astype(np.float32)) for i in range(len(splits[name])))

    rng = np.random.default_rng(0)
    sample = np.array([rng.choice(np.atleast_2d(photo)) for photo in read("train")])
    pca = PCA(min(MOST_CHANNELS, *sample.shape), random_state=0).fit(sample)
    axes = pca.components_.T / np.sqrt(pca.explained_variance_.mean() + 1e-12)

    def examples(name: str) -> Examples:
        features = np.array([(photo - pca.mean_) @ axes for photo in read(name)], np.float32)
        words = splits[name].words
        ids = [vocabulary.encode(caption) for photo in words for caption in photo]
        targets = np.array([(row + [PAD] * STEPS)[:STEPS] for row in ids], np.int32)
        photos = np.repeat(np.arange(len(words)), [len(photo) for photo in words])
        return Examples(splits[name], features, targets, photos)

    return examples("train"), examples("validation"), vocabulary


def _coarse(photo: np.ndarray) -> np.ndarray:
    """A fine grid's means over blocks of 2 x 2 regions. Any other features stay as they are."""
    side = round(len(photo) ** 0.5)
    if photo.ndim == 1 or side <= LONGEST_SIDE or side % 2:
        return photo
    return photo.reshape(side // 2, 2, side // 2, 2, -1).mean(axis=(1, 3)).reshape(side**2 // 4, -1)


def score_table(captions: Mapping[str, Sequence[str]], examples: Examples) -> pd.DataFrame:
    """Each model's scores, beside its CIDEr when each caption is moved to the next photo."""
    rows, references = {}, examples.split.captions
    for name, texts in captions.items():
        own, moved = (tallies(list(t), references) for t in (texts, [texts[-1], *texts[:-1]]))
        rows[name] = {
            "BLEU-4": f"{own['bleu4'].score:.1f}",
            "CIDEr": f"{interval(own['cider']):.1f}",
            "CIDEr on the wrong photos": f"{moved['cider'].score:.1f}",
            "distinct captions": len(set(texts)),
        }
    return pd.DataFrame(rows).T
