"""Temperature, top-k and top-p, on a model that is a table."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from hybridcap_utils import HybridcapError
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.drawing import chances, draw_words
from hybridcap_utils.captioners.settings import SearchSettings
from hybridcap_utils.captioners.stepping import Stepper
from hybridcap_utils.data.text import END, PAD, START, UNKNOWN, Vocabulary

TABLE = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)  # logits, by the last word
PHOTOS = np.arange(3000, dtype=np.float32)[:, None]


def captioner(fixed_shapes=False, **search):
    stepper = Stepper(lambda x: (x, x), lambda _, state, words: (TABLE[words], state), fixed_shapes)
    return NeuralCaptioner(stepper, Vocabulary("abcd"), SearchSettings(**search))


@pytest.mark.parametrize(
    ("search", "weights"),
    [
        ({"temperature": 0.5}, [16, 9, 4, 1]),
        ({"top_k": 2}, [4, 3, 0, 0]),
        ({"top_k": 99}, [4, 3, 2, 1]),
        ({"top_p": 0.75}, [4, 3, 2, 0]),
        ({"top_p": 0.0}, [1, 0, 0, 0]),
        ({"temperature": 0.5, "top_p": 0.75}, [16, 9, 0, 0]),
        ({"top_k": 3, "top_p": 0.75}, [4, 3, 0, 0]),
        ({"temperature": 1e-40}, [1, 0, 0, 0]),
    ],
)
def test_the_chances_are_those_worked_by_hand(search, weights):
    logits = np.log([[1, 9, 3, 4, 2]], dtype=np.float32)  # the second word is barred
    [found] = chances(logits, [1], SearchSettings(**search))
    np.testing.assert_allclose(found[[3, 2, 4, 0]], np.divide(weights, sum(weights)), atol=1e-6)


def test_a_draw_falls_where_each_row_s_running_sum_says(random):
    weights = random.integers(0, 3, (6, 9)).astype(np.float32)  # whole, so that sums are exact
    weights[:, 3] = 1
    rows, noise = random.integers(0, 6, 900), random.integers(0, 256, 900) / 256
    ends = weights.cumsum(axis=1)[rows]
    expected = np.argmax(ends >= (1 - noise[:, None]) * ends[:, -1:], axis=1)
    np.testing.assert_array_equal(draw_words(weights, rows, noise), expected)


def test_first_words_come_as_often_as_the_temperature_says():
    counts = Counter(ids[0] for [(ids, _)] in captioner(temperature=2.0).beams(PHOTOS))
    shares = [counts[word] / len(PHOTOS) for word in range(4, 8)]
    np.testing.assert_allclose(shares, softmax(TABLE[START, 4:] / 2), atol=0.025)


def test_a_drawn_caption_has_the_model_s_own_probability_and_no_marker():
    for [(ids, total)] in captioner(temperature=1.5, top_k=3).beams(PHOTOS[:50]):
        assert not {PAD, START, UNKNOWN} & set(ids) and END not in ids[:-1]
        expected = log_softmax(TABLE, axis=1)[[START, *ids[:-1]], ids].sum()
        assert total == pytest.approx(expected, 1e-5)


def test_top_k_of_one_is_greedy_search():
    [drawn], [greedy] = (
        captioner(**{name: 1}).caption(PHOTOS[:1]) for name in ("top_k", "beam_size")
    )
    assert drawn.words == greedy.words and drawn.confidence == pytest.approx(
        greedy.confidence, 1e-5
    )


def test_a_draw_depends_on_the_seed_and_the_photo_alone():
    writer = captioner(temperature=1.0)
    together = writer.caption(PHOTOS[:20])
    assert writer.caption(PHOTOS[7:8]) == together[7:8]
    assert captioner(fixed_shapes=True, temperature=1.0).caption(PHOTOS[:20]) == together
    assert writer.with_search(replace(writer.search, seed=1)).caption(PHOTOS[:20]) != together


@pytest.mark.parametrize("search", [{"temperature": -1.0}, {"top_p": 1.5}, {"top_k": 0.5}])
def test_a_value_outside_its_limits_is_refused(search):
    with pytest.raises(HybridcapError, match=f"{min(search)} must be"):
        captioner(**search)
