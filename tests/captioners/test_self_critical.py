from collections import Counter

import keras
import numpy as np
import pytest
from keras import ops
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from tensors import assert_close

from hybridcap_utils.captioners.attention import AttentionModel
from hybridcap_utils.captioners.batches import Batches, pad
from hybridcap_utils.captioners.sampling import draw, log_probabilities, sample
from hybridcap_utils.captioners.self_critical import SelfCritical, advantages
from hybridcap_utils.captioners.settings import AttentionSettings, RewardSettings, TrainingSettings
from hybridcap_utils.captioners.stepping import as_array
from hybridcap_utils.captioners.training import Trainer
from hybridcap_utils.data.text import END, PAD

GRIDS = np.eye(2, dtype=np.float32)[:, None]
CAPTIONS = [[[4, 5, END]], [[6, END]]]


@pytest.fixture
def model():
    keras.utils.set_random_seed(0)
    return AttentionModel(7, 2, AttentionSettings(12, 12, 12, 4, dropout=0, feature_dropout=0))


def test_captions_are_drawn_as_often_as_their_probabilities_say(model, random):
    model.to_logits.bias.assign(random.normal(size=7))
    drawn = as_array(sample(model, GRIDS, random.random((40_000, 2), np.float32)))
    for grid, rows in zip(GRIDS, np.split(drawn, 2), strict=True):
        counts = Counter(tuple(row[row != PAD]) for row in rows)
        assert len(counts) == 1 + 3 * 4 and set().union(*counts) == {END, 4, 5, 6}
        chances = np.exp(as_array(log_probabilities(model, grid[None], pad(list(counts)), True)))
        assert chances.sum() == pytest.approx(1, abs=1e-4)
        assert_close(np.array([*counts.values()]) / len(rows), chances, atol=0.01)


@pytest.mark.parametrize("noise", [0, np.nextafter(np.float32(1), np.float32(0))])
def test_the_most_extreme_noise_draws_no_marker(model, noise):
    drawn = sample(model, GRIDS, np.full((2, 1), noise, np.float32))
    assert set(as_array(drawn).ravel()) <= {END, 4, 5, 6}


@pytest.mark.parametrize("size", [5, 64, 200])
def test_a_draw_by_blocks_is_a_draw_from_the_running_sum(size, random):
    weights = random.integers(0, 3, (6, size)).astype(np.float32)  # whole, so that sums are exact
    weights[:, 3], weights[0, 4:], weights[1, 64:128] = 1, 0, 0
    rows, noise = random.integers(0, 6, 900, np.int32), random.integers(0, 256, 900) / 256
    ends = weights.cumsum(axis=1)[rows]
    expected = np.argmax(ends >= (1 - noise[:, None]) * ends[:, -1:], axis=1)
    np.testing.assert_array_equal(draw(weights, rows, noise.astype(np.float32)), expected)


def test_an_advantage_leaves_the_sample_out_of_its_own_baseline():
    assert as_array(advantages(ops.array([[1.0, 2, 6], [3, 3, 3]]))).tolist() == [
        [-3, -1.5, 4.5],
        [0, 0, 0],
    ]


def test_a_caption_that_stops_in_the_wrong_place_is_paid_less(model):
    learner = SelfCritical(model, [[[4, 5, 6, END]], [[6, 4, END]]], RewardSettings())
    [[proper, loose]] = learner.rewards(pad([[5, 6, END], [4, 5, END]]), pad([[4, 5, 6, END]]), 1)
    assert proper > loose


def test_the_reward_adds_its_share_of_bleu(model):
    references = [[4, 5, 6, 4, 4, END], [5, 6, 4, 5, END]]
    hypotheses = [[4, 5, 6, 4, 5, END], [6, 6, 4, 5, END], [5, 6, 4, END]]
    cider, both = (
        SelfCritical(model, [references, *CAPTIONS], RewardSettings(bleu_weight=weight)).rewards(
            pad(hypotheses), pad([*references, []]), 1
        )[0]
        for weight in (0, 1.5)
    )
    smooth = SmoothingFunction().method1
    bleu = [sentence_bleu(references, words, smoothing_function=smooth) for words in hypotheses]
    assert both - cider == pytest.approx(1.5 * np.array(bleu), abs=1e-5)


def test_the_validation_loss_is_minus_the_greedy_captions_reward(model):
    greedy = as_array(sample(model, GRIDS, ops.zeros((2, 4)), greedy=True))
    learner = SelfCritical(model, CAPTIONS, RewardSettings(max_length=4, bleu_weight=1))
    targets = np.pad(greedy, ((0, 0), (0, 1)), constant_values=5)
    reward = learner.rewards(greedy, targets, 2).mean()
    assert reward > 0
    assert float(learner(GRIDS, targets)["loss"]) == pytest.approx(-reward)


@pytest.mark.slow
def test_rewards_alone_teach_each_photo_its_caption(model):
    learner = SelfCritical(model, CAPTIONS, RewardSettings(samples=32, max_length=4))
    Trainer(learner, Batches(GRIDS, CAPTIONS), TrainingSettings(learning_rate=0.01)).steps(150)
    written = sample(model, GRIDS, ops.zeros((2, 4)), greedy=True)
    assert as_array(written).tolist() == [[4, 5, END], [6, END, PAD]]


def test_by_default_each_photo_gets_one_new_caption(model):
    first, second = (as_array(sample(model, GRIDS.repeat(20, axis=0))) for _ in range(2))
    assert len(first) == 40 and set(first.ravel()) <= {PAD, END, 4, 5, 6}
    assert first[:, 0].tolist() != second[:, 0].tolist()
    assert len(sample(model, GRIDS, greedy=True)) == 2
