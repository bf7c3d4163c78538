import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import keras
import numpy as np
import pytest
from ai_edge_litert import interpreter

from hybridcap_utils import HybridcapError
from hybridcap_utils.features import Design, Encoder, encoders, litert
from hybridcap_utils.features.litert import LiteModel

KERNEL = np.random.default_rng(0).normal(size=(4, 4, 3, 64)).astype(np.float32)


def encoder(kernel=KERNEL, activation="relu", shift=0.0, quantised=True):
    def load(pretrained):
        widen = keras.layers.Conv2D(64, 4, 4, activation=activation, use_bias=False)
        mix = keras.layers.Dense(64, use_bias=False)
        shifted = keras.layers.Lambda(lambda pixels: pixels + shift)
        network = keras.Sequential([keras.Input((8, 8, 3)), shifted, widen, mix])
        network.set_weights([kernel, np.cos(np.arange(64 * 64)).reshape(64, 64)])
        return network

    design = Design("A patchwork", 8, 2, 64, lambda pixels: pixels / np.float64(255), load)
    return Encoder("patchwork", quantised=quantised, design=design)


@cache
def doubler():
    def make():
        network = keras.Sequential([keras.Input((2,)), keras.layers.Rescaling(2)])
        return litert.convert_network(network, (2,), quantised=False)

    return litert.under_tensorflow(make)


@pytest.fixture
def conversions(monkeypatch):
    """Counts conversions, each of which gives the same small file at once."""
    made, content = [], doubler()
    for name in ("convert_network", "under_tensorflow"):
        monkeypatch.setattr(encoders, name, lambda *_: made.append(1) or content)
    return made


def test_8_bits_give_nearly_the_same_features_in_any_batch_with_no_logs(random, capfd):
    pixels, quantised = random.integers(0, 256, (3, 8, 8, 3), np.uint8), encoder()
    exact = encoder(quantised=False).encode(pixels)["grids"].astype(np.float32)
    capfd.readouterr()
    rounded = quantised.encode(pixels)["grids"]
    assert 0.002 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.05
    np.testing.assert_array_equal(quantised.encode(pixels[1:2])["grids"][0], rounded[1])
    [line] = capfd.readouterr().err.splitlines()
    assert line.startswith("Converting")


def test_only_other_weights_or_another_computation_are_converted_again(conversions):
    assert encoder().litert.path == encoder().litert.path
    assert len(conversions) == 1
    changed = KERNEL.copy()
    changed[3, 3, 2, 63] += 0.001
    others = encoder(kernel=changed), encoder(activation="tanh"), encoder(shift=1.0)
    assert len({other.litert.path for other in others}) == 3
    assert len(conversions) == 4


@pytest.mark.parametrize("suffix", [".tflite", ".sha256"])
@pytest.mark.parametrize("damage", ["flipped", "cut", "missing"])
def test_a_damaged_file_is_made_again(suffix, damage):
    file = LiteModel("doubler", 1, doubler).path.with_suffix(suffix)
    whole = file.read_bytes()
    file.unlink()
    if damage != "missing":
        file.write_bytes(whole[:9] if damage == "cut" else whole[:-1] + bytes([whole[-1] ^ 128]))
    assert LiteModel("doubler", 1, doubler).features(np.float32([[1, 4]])).tolist() == [[2, 8]]
    assert file.read_bytes() == whole


def test_users_at_the_same_time_convert_once(conversions):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: LiteModel("doubler", 1, encoders.convert_network), range(4)))
    assert len(conversions) == 1


def test_litert_takes_as_many_threads_as_the_reader_allows(monkeypatch):
    asked, real = [], interpreter.Interpreter

    def spy(**options):
        asked.append(options["num_threads"])
        return real(**options)

    monkeypatch.setattr(interpreter, "Interpreter", spy)
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "3")
    LiteModel("doubler", 1, doubler)
    assert asked == [3]


def test_a_plain_function_cannot_be_quantised():
    design = encoder().design._replace(load=lambda _: np.sqrt)
    with pytest.raises(HybridcapError, match="no Keras model"):
        Encoder("roots", quantised=True, design=design).encode(np.zeros((1, 8, 8, 3), np.uint8))


def test_without_tensorflow_8_bits_get_one_message(monkeypatch):
    monkeypatch.setattr(litert, "find_spec", lambda name: name != "tensorflow")
    with pytest.raises(HybridcapError, match="need the packages tensorflow"):
        Encoder("siglip", quantised=True).encode(np.zeros((1, 224, 224, 3), np.uint8))


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="another process converts")
def test_converting_logs_nothing_even_at_a_notebooks_level(caplog):
    caplog.set_level("INFO", "tensorflow")  # as TensorFlow sets it under Jupyter
    doubler.__wrapped__()
    logging.getLogger("tensorflow").info("afterwards")
    assert caplog.messages == ["afterwards"]
