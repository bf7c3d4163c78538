"""What the benchmarks run on: a real data set, or a generated one of Flickr8k's shape."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hybridcap_utils.course import PROFILES, Run
from hybridcap_utils.data import Vocabulary, read_corpus
from hybridcap_utils.data.scenes import draw_scene, invent_scene
from hybridcap_utils.pretrained import shipped

SAMPLE = 400  # training photos in the sample from which an epoch's time is scaled up
JPEGS = 48


@dataclass
class Inputs:
    words: list  # [training photos][captions][words]
    vectors: np.ndarray  # of the training photos
    grids: np.ndarray  # of the first SAMPLE of them
    queries: np.ndarray  # the vectors of held-out photos
    references: list  # and their captions
    jpegs: list[Path]
    better_vectors: np.ndarray  # of the training photos, by the encoder of the model that ships
    better_grids: np.ndarray  # of the first SAMPLE held-out photos, likewise

    def __post_init__(self):
        self.vocabulary = Vocabulary.from_captions(c for photo in self.words for c in photo)
        self.encoded = [[self.vocabulary.encode(c) for c in photo] for photo in self.words]
        self.sample = self.encoded[:SAMPLE]
        self.share = count_words(self.sample) / count_words(self.encoded)  # of an epoch


def count_words(encoded):
    return sum(len(caption) for photo in encoded for caption in photo)


def invent_captions(photos, random):
    """Five a photo, of about 11 words that follow Zipf's law."""
    lengths = 4 + random.negative_binomial(7, 0.5, 5 * photos)
    weights = np.arange(2, 7001) ** -1.25
    spelling = shipped.description()["words"].split()  # so that its model can earn rewards
    spelling += [f"w{rank}" for rank in range(len(spelling), len(weights))]
    ranks = random.choice(len(weights), lengths.sum(), p=weights / weights.sum())
    captions = [[spelling[rank] for rank in row] for row in np.split(ranks, lengths.cumsum())]
    return [captions[5 * photo : 5 * photo + 5] for photo in range(photos)]


def generated(folder):
    random = np.random.default_rng(0)
    words, vectors = invent_captions(7000, random), random.random((7000, 2048), np.float32)
    grids = random.random((SAMPLE, 49, 2048), np.float32).astype(np.float16)
    jpegs = [folder / f"{number}.jpg" for number in range(JPEGS)]
    for path in jpegs:
        draw_scene(invent_scene(path.name), 224).save(path)
    better = random.normal(0, 1, (6000, 768)), random.normal(0, 1, (SAMPLE, 64, 768))
    return Inputs(
        words[:6000],
        vectors[:6000],
        grids,
        vectors[6000:],
        words[6000:],
        jpegs,
        better[0].astype(np.float32),
        better[1].astype(np.float16),
    )


def real(data, work):
    """All of Flickr8k's captions, with the features of the photos that `flickr8k-small` uses.

    The other training photos' vectors are noisy copies, which cost as much to search.
    """
    run, corpus = Run(PROFILES["flickr8k-small"], data, work), read_corpus(data)

    def vectors(system):
        known, random = run.features(system, "train"), np.random.default_rng(0)
        copies = random.choice(known, len(corpus.train) - len(known))
        return np.vstack([known, random.normal(copies, known.std(axis=0))], dtype=np.float32)

    return Inputs(
        corpus.train.words,
        vectors("nic"),
        run.features("attention", "train")[:SAMPLE],
        run.features("nic", "validation"),
        corpus.validation.words,
        corpus.validation.paths[:JPEGS],
        vectors("better-knn"),
        run.features("better-attention", "validation")[:SAMPLE],
    )
