"""NIC and the attention model against their equations, written out in NumPy."""

from dataclasses import replace
from functools import partial

import keras
import numpy as np
import pytest
from keras import ops
from scipy.spatial.distance import cdist
from scipy.special import expit, log_softmax, softmax

from hybridcap_utils.captioners.attention import AttentionModel, relevance_loss
from hybridcap_utils.captioners.batches import pad
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.decoder import Decoder
from hybridcap_utils.captioners.losses import word_loss
from hybridcap_utils.captioners.nic import NIC
from hybridcap_utils.captioners.padding import without_padding
from hybridcap_utils.captioners.settings import AttentionSettings, NICSettings, SearchSettings
from hybridcap_utils.captioners.stepping import as_array
from hybridcap_utils.data.text import END, PAD, START, Vocabulary
from hybridcap_utils.plumbing.backend import compiled, terms_and_gradients

VOCABULARY = Vocabulary("abcdefgh")
CAPTIONS = [[4, 5, 6, END], [7, END], [8, 9, 10, 11, 4, END], [5, 5, END]]
ATTENTION = AttentionSettings(6, 5, 0, 4, relevance_weight=0.8, coverage_weight=0.3)


def make(kind, settings=None):
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(1)
    if kind == "nic":
        model, shape = NIC(len(VOCABULARY), 7, NICSettings(6, 5)), (4, 7)
    else:
        model, shape = AttentionModel(len(VOCABULARY), 7, settings or ATTENTION), (4, 9, 7)
    for weight in model.trainable_variables:
        weight.assign(random.normal(0, 0.5, weight.shape))
    return model, random.normal(size=shape).astype(np.float32)


def lstm(cell, x, h, c):
    kernel, recurrent, bias = cell.get_weights()
    i, f, g, o = np.split(x @ kernel + h @ recurrent + bias, 4)
    c = expit(f) * c + expit(i) * np.tanh(g)
    return expit(o) * np.tanh(c), c


def dense(layer, x):
    kernel, *bias = layer.get_weights()
    return x @ kernel + sum(bias)


def test_nic_ignores_what_all_photos_share(random):
    (model, vectors), shift = make("nic"), random.normal(0, 3, 7).astype(np.float32)
    model.adapt(vectors)
    before = as_array(model.embed_photos(vectors))
    model.adapt(vectors + shift)
    np.testing.assert_allclose(as_array(model.embed_photos(vectors + shift)), before, atol=1e-4)


def test_nic_loss_is_the_mean_negative_log_probability():
    model, vectors = make("nic")
    embedding, losses = model.embed.get_weights()[0], []
    for photo, caption in zip(as_array(model.embed_photos(vectors)), CAPTIONS, strict=True):
        h, c = lstm(model.lstm.cell, photo, np.zeros(5), np.zeros(5))
        for before, word in zip([START, *caption], caption, strict=False):
            h, c = lstm(model.lstm.cell, embedding[before], h, c)
            losses.append(-log_softmax(dense(model.to_logits, h))[word])
    assert float(model(vectors, pad(CAPTIONS))["loss"]) == pytest.approx(np.mean(losses), 1e-4)


@pytest.mark.parametrize(("name", "activation"), [("sigmoid", expit), ("tanh", np.tanh)])
def test_attention_losses_follow_equations_2_to_13(name, activation):
    model, grids = make("attention", replace(ATTENTION, attention_activation=name))
    embedding, terms = model.embed.get_weights()[0], np.zeros(6)
    for regions, caption in zip(grids, CAPTIONS, strict=True):
        h, c = (np.tanh(dense(f, regions.mean(0))) for f in (model.first_hidden, model.first_cell))
        received = np.zeros(len(regions))
        for before, word in zip([START, *caption], caption, strict=False):
            z = activation(dense(model.to_query, h) + dense(model.to_key, regions))
            alpha = softmax(dense(model.to_score, z)[:, 0])
            gate = expit(dense(model.to_gate, h))[0]
            v = gate * (alpha @ regions)
            h, c = lstm(model.cell, np.concatenate([embedding[before], v]), h, c)
            mixed = dense(model.from_hidden, h) + dense(model.from_context, v) + embedding[before]
            terms[0] -= log_softmax(dense(model.to_logits, mixed))[word]
            terms[1] += np.sum((dense(model.to_word_space, v) - embedding[word]) ** 2)
            both = embedding[word], dense(model.to_word_space, v)
            terms[3:] += [*np.linalg.norm(both, axis=1), gate]
            received += alpha
        terms[2] += np.sum((1 - received) ** 2)
    terms /= sum(map(len, CAPTIONS))
    names = "coherence relevance coverage embedding_length projection_length gate".split()
    expected = dict(zip(names, terms, strict=True))
    ours = {name: float(value) for name, value in model(grids, pad(CAPTIONS)).items()}
    assert ours == pytest.approx({**expected, "loss": terms[:3] @ [1, 0.8, 0.3]}, 1e-4)


def test_the_word_loss_and_its_gradient_are_keras_s_without_the_padding(random):
    logits, words = (
        keras.Variable(random.normal(0, 4, (30, 11)), dtype="float32"),
        np.arange(30) % 11,
    )

    def theirs():
        each = ops.sparse_categorical_crossentropy(words, logits.value, from_logits=True)
        return {"loss": ops.sum(each * ops.array(words != PAD, "float32")) / 27}

    wanted, [wanted_gradient] = terms_and_gradients(theirs, [logits])
    found, [gradient] = terms_and_gradients(lambda: {"loss": word_loss(logits, words)}, [logits])
    assert float(found["loss"]) == pytest.approx(float(wanted["loss"]), 1e-5)
    np.testing.assert_allclose(as_array(gradient), as_array(wanted_gradient), atol=1e-6)


def test_shrinking_pays_as_printed_but_not_when_mended(random):
    seen, said = random.normal(size=(2, 9, 6)).astype(np.float32)
    printed, mended = (float(relevance_loss(seen, said, form)) for form in ("printed", "mended"))
    assert float(relevance_loss(seen / 10, said / 10)) == pytest.approx(printed / 100, 1e-5)
    assert float(relevance_loss(seen / 10, said / 7, "mended")) == pytest.approx(mended, 1e-5)
    cosines = 1 - np.diag(cdist(seen, said, "cosine"))
    assert mended == pytest.approx(np.mean(2 - 2 * cosines), 1e-5)
    both = [keras.Variable(seen), keras.Variable(said)]
    _, gradients = terms_and_gradients(lambda: {"loss": relevance_loss(*both, "mended")}, both)
    assert [as_array(gradient).any() for gradient in gradients] == [True, False]


@pytest.fixture(scope="module", params=["nic", "attention"])
def model_and_features(request):
    return make(request.param, replace(ATTENTION, region_size=3))


def test_more_padding_leaves_the_loss_unchanged(model_and_features):
    model, features = model_and_features
    padded = np.pad(pad(CAPTIONS), ((0, 0), (0, 5)))
    expected = float(model(features, pad(CAPTIONS))["loss"])
    assert float(model(features, padded)["loss"]) == pytest.approx(expected, 1e-5)


def test_sharing_a_photo_between_captions_leaves_the_loss_unchanged(model_and_features):
    model, features = model_and_features
    grouped = model(features[:2], pad([*CAPTIONS[:3], []]))["loss"]
    apart = model(features[[0, 0, 1]], pad(CAPTIONS[:3]))["loss"]
    assert float(grouped) == pytest.approx(float(apart), 1e-5)


@pytest.mark.parametrize("training", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_teacher_forcing_gives_the_logits_and_gradients_of_stepping(training, random):
    settings = replace(ATTENTION, region_size=3, dropout=0, feature_dropout=0)
    model, grids = make("attention", settings)
    # With so few words, captions often share a prefix, within a photo and between photos.
    lengths = [0, *random.integers(1, 5, 15)]
    targets = np.pad(pad([random.integers(4, 6, length) for length in lengths]), [[0, 0], [0, 2]])

    def run(forced_logits, grids, targets):
        def loss():
            logits = forced_logits(grids, targets)
            return {"loss": word_loss(logits, without_padding(targets, targets))}

        terms, gradients = terms_and_gradients(loss, model.variables)
        return [terms["loss"], *gradients]

    def shared(grids, targets):
        return ops.take(*model.prefix_logits(grids, targets, training), axis=0)

    def stepping(grids, targets):
        return without_padding(Decoder.forced_logits(model, grids, targets), targets)

    plain = run(stepping, ops.array(grids), ops.array(targets))
    for logits in (partial(model.forced_logits, training=training), shared):
        fast = compiled(partial(run, logits), model.variables)(grids, targets)
        for ours, theirs in zip(fast, plain, strict=True):
            np.testing.assert_allclose(as_array(ours), as_array(theirs), atol=1e-4)


@pytest.mark.parametrize("training", [False, True])
def test_every_dropout_is_on_in_training_only(model_and_features, monkeypatch, training):
    (model, features), switches = model_and_features, []

    def record(self, inputs, training=False):
        switches.append(bool(training))
        return inputs

    monkeypatch.setattr(keras.layers.Dropout, "call", record)
    model(features, pad(CAPTIONS), training=training)
    assert set(switches) == {training}


def test_captions_that_begin_alike_get_their_own_dropout():
    model, grids = make("attention", replace(ATTENTION, dropout=0.5, feature_dropout=0))
    first, second = model.unroll(grids[:1], pad(CAPTIONS[2:3] * 2), training=True)["hidden"]
    assert not np.allclose(as_array(first), as_array(second))


def test_decoding_agrees_with_training_and_ignores_the_batch(model_and_features):
    model, features = model_and_features
    captioner = NeuralCaptioner(model, VOCABULARY, SearchSettings(max_length=6))
    together = captioner.caption(features)
    for photo, candidate in enumerate(together):
        one = features[photo : photo + 1]
        assert captioner.caption(one)[0].words == candidate.words
        terms = model(one, pad([VOCABULARY.encode(candidate.words)[:6]]))
        loss = float(terms.get("coherence", terms["loss"]))
        assert candidate.confidence == pytest.approx(-loss, 1e-4)
