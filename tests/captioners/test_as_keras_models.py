"""Our models under Keras's own `fit`, callbacks, files and distribution."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
from keras import layers, ops

from hybridcap_utils import HybridcapError
from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.decoder import Decoder
from hybridcap_utils.captioners.fitting import BatchDataset
from hybridcap_utils.captioners.training import Trainer
from hybridcap_utils.data.text import PAD
from scripts.record_models import MODELS, TARGETS, features_of

CAPTIONS = [[row[row != PAD].tolist()] for row in TARGETS]


@keras.saving.register_keras_serializable("tests")
class Own(Decoder):
    """A reader's decoder, whose layers wait for their first input."""

    def __init__(self, words, **options):
        super().__init__(**options)
        self.project, self.embed = layers.Dense(4), layers.Embedding(words, 4)
        self.to_logits = layers.Dense(words)

    def get_config(self):
        return {"words": self.to_logits.units}

    def start(self, vectors):
        return (), self.project(vectors)

    def step(self, memory, state, words):
        state = ops.tanh(state + self.embed(words))
        return self.to_logits(state), state


def made(name):
    keras.utils.set_random_seed(0)
    model = Own(9) if name == "own" else MODELS[name][0]()
    features = features_of("nic" if name == "own" else name)
    return model, features.repeat(len(TARGETS) // len(features), axis=0)


def each_model():
    slow = [name for name in (*MODELS, "own") if name not in ("nic", "mended")]
    return ["nic", *(pytest.param(name, marks=pytest.mark.slow) for name in slow)]


@pytest.mark.parametrize("name", each_model())
def test_it_is_fitted_saved_and_loaded(name, tmp_path):
    (model, features), file = made(name), tmp_path / "model.keras"
    model.compile(keras.optimizers.RMSprop(0.01))
    losses = model.fit(features, TARGETS, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < 0.97 * losses[0]

    model.save(file)
    loaded = keras.models.load_model(file)
    assert len(loaded.trainable_weights) == len(model.trainable_weights)
    assert int(loaded.optimizer.iterations) == 8
    loss = float(model(features, TARGETS)["loss"])
    assert float(loaded(features, TARGETS)["loss"]) == pytest.approx(loss, 1e-5)


def test_a_dataset_serves_one_shape_in_a_new_order_for_each_epoch():
    dataset = BatchDataset(Batches(np.arange(40), CAPTIONS * 10, 4))
    epochs = []
    for _ in range(2):
        served = [dataset[index] for index in range(len(dataset))]
        assert {targets.shape for _, targets in served} == {(4, 5)}
        epochs.append(np.concatenate([photos for photos, _ in served]).tolist())
        dataset.on_epoch_end()
    assert epochs[0] != epochs[1] and sorted(epochs[0]) == sorted(epochs[1]) == list(range(40))


@pytest.mark.slow
def test_callbacks_see_a_fit_on_our_batches(tmp_path):
    pytest.importorskip("tensorflow")  # Keras writes TensorBoard's files with it
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    model, features = made("attention")
    batches = Batches(features, CAPTIONS, 3)
    model.compile("sgd")
    stop = keras.callbacks.EarlyStopping(min_delta=100, patience=2)
    fitted = model.fit(
        BatchDataset(batches), validation_data=BatchDataset(batches), epochs=9, callbacks=[stop]
    )
    assert len(fitted.history["val_loss"]) == 3

    Trainer(model, batches).fit(batches, callbacks=[keras.callbacks.TensorBoard(tmp_path)])
    events = accumulator.EventAccumulator(str(tmp_path / "validation")).Reload()
    assert {"epoch_loss", "epoch_relevance"} <= set(events.Tags()["tensors"])


def test_what_a_decoder_cannot_do_is_explained():
    model, features = made("nic")
    model.compile("sgd")
    with pytest.raises(HybridcapError, match="NeuralCaptioner"):
        model.predict(features, verbose=0)
    with pytest.raises(HybridcapError, match="features and their captions"):
        model.fit(features, verbose=0)


ON_DEVICES = """
import sys, keras, numpy as np
from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.settings import TrainingSettings
from hybridcap_utils.captioners.training import Trainer
from hybridcap_utils.data import Vocabulary
from scripts.record_models import GRIDS, MODELS, TARGETS

grids = np.concatenate([GRIDS, -GRIDS, 2 * GRIDS, GRIDS / 2])
captions = [[row[row > 0].tolist()] * 2 for row in TARGETS] * 2

def train(photos):
    keras.utils.set_random_seed(0)
    model, batches = MODELS["attention"][0](), Batches(grids[:photos], captions[:photos], 8, 2)
    history = Trainer(model, batches, TrainingSettings(3)).fit(batches)
    return model, [epoch["validation_loss"] for epoch in history]

_, alone = train(8)
keras.distribution.set_distribution(keras.distribution.DataParallel())
model, together = train(8)
np.testing.assert_allclose(together, alone, rtol=1e-4)
assert len(model.to_logits.kernel.value.sharding.device_set) == 4
model, uneven = train(7)  # the last batch has three photos
assert uneven[-1] < uneven[0]
assert len(NeuralCaptioner(model, Vocabulary("abcde")).caption(grids[:3])) == 3
"""


@pytest.mark.skipif(keras.backend.backend() != "jax", reason="keras.distribution needs JAX")
def test_four_devices_train_as_one_does():
    four = os.environ.get("XLA_FLAGS", "") + " --xla_force_host_platform_device_count=4"
    flags = {"XLA_FLAGS": four.strip(), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", ON_DEVICES]
    result = subprocess.run(command, env=os.environ | flags, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("way", ["fit", "loaded", "trainer"])
def test_adams_first_step_is_its_learning_rate_however_often_a_word_repeats(way, tmp_path):
    model, features = made("nic")
    features, targets = features[:1].repeat(16, axis=0), TARGETS[:1].repeat(16, axis=0)
    model(features, targets)
    before = model.embed.embeddings.numpy()
    adam = keras.optimizers.Adam(0.01, epsilon=1e-12)
    if way == "trainer":
        Trainer(model, Batches(features, CAPTIONS[:1] * 16, 16), optimizer=adam).steps(1)
    else:
        model.compile(adam)
        if way == "loaded":
            adam.build(model.trainable_variables)
            model.save(tmp_path / "model.keras")
            model = keras.models.load_model(tmp_path / "model.keras")
        model.fit(features, targets, verbose=0)
    steps = np.abs(model.embed.embeddings.numpy() - before)
    assert steps.max() == pytest.approx(0.01, rel=1e-3)
