"""Guided decoding, with a decoder that ignores the photo."""

import numpy as np
import pytest
from keras import ops
from scipy.stats import zscore

from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.guidance import GuidedCaptioner, WordEmbeddings
from hybridcap_utils.data.text import END, Vocabulary
from hybridcap_utils.features.familiarity import Familiarity
from scripts.export_model import export_words

VOCABULARY = Vocabulary(["dog", "stove", "bus", "the"])
DOG, STOVE, BUS = (VOCABULARY.ids[word] for word in ("dog", "stove", "bus"))
WORDS = WordEmbeddings(np.array([DOG, STOVE, BUS]), np.eye(3, dtype=np.int8))
# One region. Its first channel says whether the photo is familiar, and the rest are the embedding.
FAMILIAR_STOVE, STRANGE_STOVE, STRANGE_BUS = [[9, 0, 1, 0]], [[0, 0, 1, 0]], [[0, 0, 0, 1]]


class SaysDog:
    """Writes two words, and prefers "dog" to the others by 2 in its logits."""

    def start(self, grids):
        return grids, ops.zeros((ops.shape(grids)[0], 1))

    def step(self, memory, written, words):
        dog, end = (ops.one_hot([word], len(VOCABULARY)) for word in (DOG, END))
        return 2 * dog + ops.where(written < 2, -99.0, 99.0) * end, written + 1


@pytest.fixture(scope="module")
def guided():
    familiarity = Familiarity(np.array([[1.0, 0, 0, 0]]), 0.5)
    return GuidedCaptioner(NeuralCaptioner(SaysDog(), VOCABULARY), WORDS, familiarity)


def test_positive_z_scores_are_scipys_clipped_at_zero(random):
    photos, embeddings = random.normal(size=(4, 8)), random.integers(-127, 128, (20, 8), np.int8)
    found = WordEmbeddings(np.arange(20), embeddings).positive_z_scores(photos)
    np.testing.assert_allclose(found, zscore(photos @ embeddings.T, axis=1).clip(0), atol=1e-6)


def test_the_photos_word_wins_once_and_only_where_the_photo_is_unfamiliar(guided):
    grids = np.array([STRANGE_STOVE, FAMILIAR_STOVE, STRANGE_BUS] * 50, np.float16)
    written = [sorted(candidate.words) for candidate in guided.caption(grids)]
    assert written == [["dog", "stove"], ["dog", "dog"], ["bus", "dog"]] * 50


def test_a_photo_that_is_near_no_word_gets_no_bonus(guided):
    np.testing.assert_array_equal(guided.bonuses(np.zeros((1, 1, 4))), [[0] * len(VOCABULARY)])


def test_saved_words_leave_out_markers_and_stop_words_and_keep_their_z_scores(tmp_path, random):
    exact = random.normal(size=(3, 64)) + 5

    class Space:
        def texts(self, words):
            return exact[: len(words)].copy()

    export_words(VOCABULARY, Space(), tmp_path)
    with np.load(tmp_path / "words.npz") as file:
        saved = WordEmbeddings(*file.values())
    assert saved.ids.tolist() == [DOG, STOVE, BUS]
    photos = random.normal(size=(10, 64))
    expected = WordEmbeddings(saved.ids, exact).positive_z_scores(photos)
    np.testing.assert_allclose(saved.positive_z_scores(photos), expected, atol=0.05)
