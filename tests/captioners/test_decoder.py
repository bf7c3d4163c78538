"""Decoders as readers write them, with only `start` and `step`."""

from functools import partial

import keras
import numpy as np
import pytest
from keras import layers, ops
from scipy.special import log_softmax

from hybridcap_utils.captioners.batches import Batches, pad
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.decoder import Decoder
from hybridcap_utils.captioners.sampling import log_probabilities, sample
from hybridcap_utils.captioners.self_critical import SelfCritical
from hybridcap_utils.captioners.settings import RewardSettings, SearchSettings, TrainingSettings
from hybridcap_utils.captioners.stepping import as_array
from hybridcap_utils.captioners.training import Trainer
from hybridcap_utils.data.text import END, PAD, START, UNKNOWN, Vocabulary
from hybridcap_utils.plumbing.backend import compiled

VOCABULARY, WIDTH = Vocabulary("abcd"), 12
CAPTIONS = [[4, 5, 6, END], [7, END], [6, 6, 5, 4, END]]
GRIDS = np.random.default_rng(0).normal(size=(3, 2, 5)).astype(np.float32)


class Transformer(Decoder):
    """One block. Its state is a nested dictionary, with a growing cache and a scalar position."""

    def __init__(self, dropout=0.1):
        super().__init__()
        self.embed, self.place = (layers.Embedding(n, WIDTH) for n in (len(VOCABULARY), 30))
        self.project, self.key, self.value = (layers.Dense(WIDTH) for _ in range(3))
        self.dropout, self.to_logits = layers.Dropout(dropout), layers.Dense(len(VOCABULARY))

    def start(self, grids):
        empty = ops.zeros((ops.shape(grids)[0], 0, WIDTH))
        state = {"position": 0, "cache": {"keys": empty, "values": empty}}
        return {"regions": self.project(grids)}, state

    def block(self, x, keys, values, regions, mask=0.0):
        x = x + ops.softmax(x @ ops.swapaxes(keys, 1, 2) + mask) @ values
        x = x + ops.softmax(x @ ops.swapaxes(regions, 1, 2)) @ regions
        return self.to_logits(self.dropout(ops.tanh(x)))

    def step(self, memory, state, words):
        x = (self.embed(words) + self.place(state["position"]))[:, None]
        keys = ops.concatenate([state["cache"]["keys"], self.key(x)], axis=1)
        values = ops.concatenate([state["cache"]["values"], self.value(x)], axis=1)
        state = {"cache": {"values": values, "keys": keys}, "position": state["position"] + 1}
        return self.block(x, keys, values, memory["regions"])[:, 0], state

    def parallel(self, grid, previous):
        x = self.embed(np.array([previous])) + self.place(np.arange(len(previous)))
        future = np.triu(np.full((len(previous),) * 2, -1e9, np.float32), 1)
        regions, future = self.project(grid[None]), ops.array(future)
        return as_array(self.block(x, self.key(x), self.value(x), regions, future)[0])


class Plain(keras.Model):
    """No `Decoder`, no `call`, and it needs a row of memory for each row of words."""

    def __init__(self):
        super().__init__()
        self.project, self.embed = layers.Dense(WIDTH), layers.Embedding(len(VOCABULARY), WIDTH)
        self.lstm = layers.LSTM(WIDTH, return_sequences=True)
        self.to_logits = layers.Dense(len(VOCABULARY))

    def start(self, grids):
        mean = ops.mean(self.project(grids), axis=1)
        return (mean,), (ops.tanh(mean), mean)

    def step(self, memory, state, words):
        hidden, state = self.lstm.cell(
            ops.concatenate([self.embed(words), *memory], 1), list(state)
        )
        return self.to_logits(hidden), state  # a list, where `start` gave a tuple

    def parallel(self, grid, previous):
        (mean,), state = self.start(grid[None])
        inputs = ops.concatenate(
            [self.embed(np.array(previous)), ops.repeat(mean, len(previous), 0)], 1
        )
        return as_array(self.to_logits(self.lstm(inputs[None], initial_state=list(state))[0]))


def loss_of(model):
    return model if isinstance(model, Decoder) else partial(Decoder.call, model)


def new(design, *arguments):
    keras.utils.set_random_seed(0)
    return design(*arguments)


def scrambled(model):
    loss_of(model)(ops.array(GRIDS), pad(CAPTIONS))
    model.parallel(GRIDS[0], [START])
    random = np.random.default_rng(1)
    for weight in model.trainable_variables:
        weight.assign(random.normal(0, 0.4, weight.shape))
    return model


def log_probability(model, grid, ids):
    return log_softmax(model.parallel(grid, [START, *ids[:-1]]), 1)[range(len(ids)), ids].sum()


def captions_of(model, beam_size=3):
    beams = NeuralCaptioner(model, VOCABULARY, SearchSettings(beam_size, 6)).beams(GRIDS)
    return [list(beam[0].ids) for beam in beams]


@pytest.fixture(scope="module", params=[Transformer, Plain])
def model(request):
    return scrambled(new(request.param))


def test_stepping_gives_the_loss_of_all_positions_at_once(model):
    rows = [*CAPTIONS, [], *CAPTIONS[:2]]  # two for each photo
    expected = [
        log_probability(model, GRIDS[row // 2], ids) if ids else 0 for row, ids in enumerate(rows)
    ]
    assert as_array(log_probabilities(model, GRIDS, pad(rows))) == pytest.approx(expected, 1e-4)
    walked = NeuralCaptioner(model, VOCABULARY).log_probabilities(GRIDS, pad(rows))
    assert walked == pytest.approx(expected, 1e-4)
    loss = compiled(loss_of(model), model.variables)(GRIDS, pad(rows))["loss"]
    assert float(loss) == pytest.approx(-sum(expected) / sum(map(len, rows)), 1e-4)


@pytest.mark.parametrize("size", [1, 3, 5])
def test_beams_agree_with_a_plain_search_for_each_photo(model, size, longest=4):
    def extend(grid, total, ids):
        if END in ids:
            return [(total, ids)]
        log_p = log_softmax(model.parallel(grid, [START, *ids])[-1])
        allowed = set(range(len(log_p))) - {PAD, START, UNKNOWN} - (set() if ids else {END})
        return [(total + log_p[word], (*ids, word)) for word in allowed]

    beams = NeuralCaptioner(model, VOCABULARY, SearchSettings(size, longest)).beams(GRIDS)
    for grid, beam in zip(GRIDS, beams, strict=True):
        kept = [(0.0, ())]
        for _ in range(longest):
            kept = sorted(longer for one in kept for longer in extend(grid, *one))[::-1][:size]
        assert [ids for ids, _ in beam] == [ids for _, ids in kept]
        assert [total for _, total in beam] == pytest.approx([total for total, _ in kept], 1e-4)


def test_samples_agree_with_plain_draws_for_each_row(model, random):
    noise = random.random((12, 5), np.float32)
    drawn = as_array(compiled(partial(sample, model), model.variables)(GRIDS, noise))
    walked = NeuralCaptioner(model, VOCABULARY).samples(GRIDS, noise)
    assert drawn[:, -1].any() and walked.tolist() == drawn.tolist()
    for row, numbers in enumerate(noise):
        ids = []
        while END not in ids and len(ids) < len(numbers):
            weights = np.exp(model.parallel(GRIDS[row // 4], [START, *ids])[-1])
            weights[[PAD, START, UNKNOWN]] = 0
            ids.append(np.searchsorted(weights.cumsum(), (1 - numbers[len(ids)]) * weights.sum()))
        assert drawn[row].tolist() == ids + [PAD] * (drawn.shape[1] - len(ids))


@pytest.mark.slow
@pytest.mark.parametrize(("design", "group_size"), [(Transformer, 1), (Transformer, 5), (Plain, 5)])
def test_it_is_trained_saved_and_loaded(design, group_size, tmp_path):
    captions = [[caption] * count for caption, count in zip(CAPTIONS, (5, 3, 4), strict=True)]
    batches, settings = Batches(GRIDS, captions, 10, group_size), TrainingSettings(1, 1, 0, 0.03)
    model, loaded = new(design), design()
    Trainer(model, batches, settings, loss_of(model)).steps(120)
    assert captions_of(model) == CAPTIONS
    model.save_weights(tmp_path / "model.weights.h5")
    Trainer(loaded, batches, settings, loss_of(loaded))  # creates the weights
    loaded.load_weights(tmp_path / "model.weights.h5")
    assert captions_of(loaded) == CAPTIONS


@pytest.mark.slow
@pytest.mark.parametrize("design", [Transformer, Plain])
def test_self_critical_training_raises_the_reward(design):
    captions = [[caption] for caption in CAPTIONS]
    learner = SelfCritical(new(design), captions, RewardSettings(16, 6))
    trainer = Trainer(learner, Batches(GRIDS, captions), TrainingSettings(learning_rate=0.02))
    rewards = [terms["reward"] for terms in trainer.steps(60)]
    assert np.mean(rewards[-5:]) > 2 * np.mean(rewards[:5])


@pytest.mark.slow
def test_dropout_is_on_for_the_word_loss_and_off_for_rewards():
    captions, losses = [[caption] for caption in CAPTIONS], []
    for dropout in (0.0, 0.5):
        model = scrambled(Transformer(dropout))
        learner = new(SelfCritical, model, captions, RewardSettings(4, 5))
        runs = (model, False), (learner, True), (model, True)
        losses.append([float(run(GRIDS, pad(CAPTIONS), training=on)["loss"]) for run, on in runs])
    assert np.isclose(*losses).tolist() == [True, True, False]
