"""The paper's own model is held to its equations, written here in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from keras import ops
from scipy.special import expit, log_softmax, softmax

from hybridcap_utils.captioners.decoder import Decoder
from hybridcap_utils.data.text import START
from hybridcap_utils.experiments.stated.model import StatedModel
from hybridcap_utils.experiments.stated.system import SIZES
from hybridcap_utils.plumbing.seeding import seeded

NARROW = replace(SIZES, embedding_size=5, hidden_size=7, attention_size=4, relevance_weight=0.8)
TARGETS = np.array([[4, 5, 2, 0], [7, 8, 9, 2], [5, 2, 0, 0]], np.int32)
GRIDS = np.random.default_rng(0).normal(size=(3, 4, 6)).astype(np.float32)


@pytest.fixture
def model():
    with seeded(0):
        return StatedModel(12, 6, replace(NARROW, dropout=0.0))


def by_the_equations(model, grid, words):
    """Eqs. 12 and 11 for one caption."""

    def linear(layer, values):
        kernel, *bias = layer.get_weights()
        return values @ kernel + sum(bias)

    [embeddings] = model.embed.get_weights()
    summary = np.maximum(linear(model.first_layer, grid.mean(axis=0)), 0)
    h, c = np.tanh(linear(model.first_hidden, summary)), np.tanh(linear(model.first_cell, summary))
    coherence = relevance = 0
    for before, word in zip([START, *words], words, strict=False):
        z = expit(linear(model.to_query, h) + linear(model.to_key, grid))
        v = expit(linear(model.to_gate, h)) * (softmax(linear(model.to_score, z)[:, 0]) @ grid)
        x = embeddings[before]
        sums = linear(model.word_to_gates, x) + linear(model.rest_to_gates, np.r_[v, h])
        i, f, g, o = np.split(sums, 4)
        c = expit(i) * np.tanh(g) + expit(f) * c
        h = np.tanh(c) * expit(o)
        mixed = linear(model.from_hidden, h) + linear(model.from_context, v) + x
        coherence -= log_softmax(linear(model.to_logits, mixed))[word]
        relevance += np.sum((linear(model.to_word_space, v) - embeddings[word]) ** 2)
    return coherence, relevance


def test_it_learns_from_the_joint_loss_and_stops_by_the_words_alone(model):
    pairs = zip(GRIDS, TARGETS, strict=True)
    coherence, relevance = np.sum([by_the_equations(model, g, t[t > 0]) for g, t in pairs], axis=0)
    learning, stopping = (model(GRIDS, TARGETS, training=t)["loss"] for t in (True, False))
    assert float(learning) == pytest.approx((coherence + 0.8 * relevance) / 3, rel=2e-3)
    assert float(stopping) == pytest.approx(coherence / 9, rel=2e-3)


def test_its_step_gives_the_loss_that_it_stops_by(model):
    stepping = Decoder.call(model, ops.array(GRIDS), ops.array(TARGETS))["loss"]
    assert float(stepping) == pytest.approx(float(model(GRIDS, TARGETS)["loss"]), rel=1e-5)
