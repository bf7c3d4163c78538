"""With release 0.1.0's weights, each model computes what `scripts/record_models.py` recorded."""

import runpy
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

from hybridcap_utils.captioners.settings import TrainingSettings
from hybridcap_utils.captioners.stepping import as_array
from hybridcap_utils.plumbing.backend import compiled, terms_and_gradients
from hybridcap_utils.systems import Neural, Rewarded
from scripts.record_models import MODELS, TARGETS, features_of

SAMPLES = Path(__file__).with_name("format-2")


@pytest.mark.parametrize("name", MODELS)
def test_its_logits_loss_and_gradients_are_the_release_s(name, tmp_path):
    shutil.unpack_archive(SAMPLES / "models.zip", tmp_path)
    model, features = MODELS[name][0](), features_of(name)
    model.load_weights(tmp_path / f"{name}.weights.h5")

    def learn(features, targets):
        return terms_and_gradients(lambda: model(features, targets, training=True), model.variables)

    found, gradients = compiled(learn, model.variables)(features, TARGETS)
    found |= {f"gradient {number}": gradient for number, gradient in enumerate(gradients)}
    if hasattr(model, "forced_logits"):
        found["logits"] = model.forced_logits(features, TARGETS)
    recorded = np.load(tmp_path / f"{name}.npz")
    assert set(found) == set(recorded)
    for key, values in found.items():
        np.testing.assert_allclose(as_array(values), recorded[key], 1e-4, 1e-5, err_msg=key)


@pytest.mark.slow
@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="it calls TensorFlow")
def test_the_decoder_of_its_manual_still_learns_and_writes(tiny_run):
    decoder = runpy.run_path(str(SAMPLES / "own_decoder.py"))["Transformer"]
    training = TrainingSettings(epochs=3, batch_size=50)
    mine = Neural("released", decoder, encoder="small-cnn", features="grids", training=training)
    first, _, last = tiny_run.history(mine)
    assert last["loss"] < first["loss"]
    rewarded = Rewarded("released-rewarded", mine, training=TrainingSettings(epochs=1))
    assert all(tiny_run.captions(rewarded, "validation"))
