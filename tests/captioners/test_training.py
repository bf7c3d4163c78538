import time
from dataclasses import replace

import keras
import numpy as np
import pytest
from keras import ops
from keras.callbacks import LambdaCallback

from hybridcap_utils import HybridcapError
from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.fitting import BatchDataset
from hybridcap_utils.captioners.nic import NIC
from hybridcap_utils.captioners.settings import NICSettings, TrainingSettings
from hybridcap_utils.captioners.training import Trainer, best_epoch, has_stalled
from hybridcap_utils.data.text import END, PAD, Vocabulary
from hybridcap_utils.plumbing.backend import NAME
from hybridcap_utils.plumbing.checkpoints import read_checkpoint, write_checkpoint
from hybridcap_utils.plumbing.speed import without_autotuning

VOCABULARY = Vocabulary(["a", "red", "blue", "cat", "dog", "runs"])
TEXTS = ["a red cat", "a blue dog runs", "red dog", "a blue cat runs"]
FEATURES = np.eye(4, dtype=np.float32)
ENCODED = [[VOCABULARY.encode(text.split())] * 4 for text in TEXTS]
SETTINGS = TrainingSettings(epochs=4, patience=9, learning_rate=0.03, batch_size=4)
BATCHES = Batches(FEATURES, ENCODED, 4)


def trainer(settings=SETTINGS):
    keras.utils.set_random_seed(0)
    return Trainer(NIC(len(VOCABULARY), 4, NICSettings(16, 16, 0.1, 0.1)), BATCHES, settings)


@pytest.mark.parametrize(("batch_size", "group_size"), [(1, 1), (7, 1), (10, 5), (4, 3), (2, 5)])
def test_an_epoch_serves_every_caption_once_with_its_photo(random, batch_size, group_size):
    captions = [
        [[10 + photo, *[4 + n] * random.integers(1, 6), END] for n in range(random.integers(1, 8))]
        for photo in range(23)
    ]
    batches, served = Batches(np.arange(23), captions, batch_size, group_size), []
    for photos, targets in batches.epoch(3):
        for photo, row in zip(np.repeat(photos, len(targets) // len(photos)), targets, strict=True):
            if row[0] != PAD:
                assert row[0] == 10 + photo
                served.append(row[row != PAD].tolist())
    assert sorted(served) == sorted(caption for group in captions for caption in group)


@pytest.mark.parametrize("batch_size", [1, 10])
def test_a_batch_holds_so_many_captions_of_about_one_length(batch_size):
    captions = [[[4] * 3], [[4] * 9]] * 20
    for _, targets in Batches(np.arange(40), captions, batch_size).epoch():
        assert len(targets) == batch_size and PAD not in targets


def test_a_model_learns_four_captions_by_heart():
    fitted = trainer()
    fitted.steps(150)
    assert [c.text for c in NeuralCaptioner(fitted.model, VOCABULARY).caption(FEATURES)] == TEXTS


def assert_same_weights(ours, theirs):
    for one, other in zip(ours.model.get_weights(), theirs.model.get_weights(), strict=True):
        np.testing.assert_array_equal(one, other)


def line_trainer(settings=SETTINGS):
    """A model that compiles in no time: one layer that guesses the first word's id."""
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dropout(0.2), keras.layers.Dense(1)])

    def loss(features, targets, training):
        errors = model(features, training=training) - ops.cast(targets[:, :1], "float32")
        return {"loss": ops.mean(errors**2), "training": ops.array(float(training))}

    return Trainer(model, Batches(FEATURES, ENCODED, 3), settings, loss)


def test_dropout_is_on_for_learning_and_off_for_validation():
    started = time.process_time()
    [epoch] = line_trainer(replace(SETTINGS, epochs=1)).fit(BATCHES)
    assert epoch["epoch"] == 1 and 0 <= epoch["processor_seconds"] <= time.process_time() - started
    assert (epoch["training"], epoch["validation_training"]) == (1, 0)


def test_single_steps_add_up_to_one_long_call():
    at_once, one_by_one = line_trainer(), line_trainer()
    assert [one_by_one.steps(1)[0] for _ in range(14)] == at_once.steps(14)
    assert_same_weights(one_by_one, at_once)


def test_between_calls_the_model_holds_the_running_average():
    plain, averaged = (line_trainer(replace(SETTINGS, averaging=share)) for share in (0, 0.3))
    expected = plain.model.get_weights()[0]
    for step in range(1, 9):
        assert plain.steps(1) == averaged.steps(1)
        kept = min(0.3, step / (step + 9))
        expected = kept * expected + (1 - kept) * plain.model.get_weights()[0]
        np.testing.assert_allclose(averaged.model.get_weights()[0], expected, atol=1e-6)


@pytest.mark.parametrize("steps_before", [0, 20])
def test_weights_that_are_set_between_calls_are_kept(steps_before):
    fitted = line_trainer()
    fitted.steps(steps_before)
    fitted.model.set_weights([np.full((4, 1), 50), np.full(1, 50)])
    fitted.steps(1)
    np.testing.assert_allclose(np.concatenate(fitted.model.get_weights(), None), 50, atol=0.2)


def test_fit_and_steps_go_on_from_each_others_latest_weights(tmp_path):
    def losses(averaging):
        settings = replace(SETTINGS, epochs=1, averaging=averaging)
        fitted, resumed = line_trainer(settings), line_trainer(settings)
        fitted.steps(5)
        [epoch] = fitted.fit(BATCHES, tmp_path / f"{averaging}.npz")
        resumed.fit(BATCHES, tmp_path / f"{averaging}.npz")
        return epoch["loss"], fitted.steps(2), resumed.steps(2)

    assert losses(0.99) == losses(0)


@pytest.mark.parametrize("change", [lambda a: a[:-1], lambda a: [*a[:-1], np.zeros(2)]])
def test_another_models_checkpoint_is_not_resumed(tmp_path, capsys, change):
    first, second, checkpoint = line_trainer(), line_trainer(), tmp_path / "checkpoint.npz"
    first.fit(BATCHES, checkpoint)
    write_checkpoint(checkpoint, change(read_checkpoint(checkpoint)))
    second.fit(BATCHES, checkpoint)
    assert "another model's" in capsys.readouterr().err
    assert_same_weights(first, second)


def test_no_flipped_bit_gives_other_arrays(tmp_path):
    # NumPy checks a member's CRC only if it reads to the end, so one is longer than a read.
    arrays, path = [np.array("[]"), np.arange(3000.0), np.ones(2)], tmp_path / "checkpoint.npz"
    write_checkpoint(path, arrays)
    content, expected = path.read_bytes(), [array.tolist() for array in arrays]
    assert [array.tolist() for array in read_checkpoint(path)] == expected
    for place in [*range(420), *range(-450, 0)]:
        for bit in (1, 2, 64):
            damaged = bytearray(content)
            damaged[place] ^= bit
            path.write_bytes(damaged)
            assert [array.tolist() for array in read_checkpoint(path)] in ([], expected)


def test_a_layer_that_the_loss_never_uses_does_not_stop_training():
    model = NIC(len(VOCABULARY), 4, NICSettings(8, 8))
    both = keras.Model()
    both.nic, both.unused = model, keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    losses = Trainer(both, BATCHES, SETTINGS, loss=model).steps(20)
    assert losses[-1]["loss"] < 0.7 * losses[0]["loss"]


@pytest.mark.slow
def test_a_killed_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    whole, killed, resumed = trainer(), trainer(), trainer()
    history, checkpoint = whole.fit(BATCHES), tmp_path / "checkpoint.npz"

    def kill(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        killed.fit(BATCHES, checkpoint, callbacks=[LambdaCallback(on_epoch_begin=kill)])

    begun, untimed = [], {"processor_seconds": 0}
    watch = LambdaCallback(on_epoch_begin=lambda epoch, logs: begun.append(epoch))
    again = resumed.fit(BATCHES, checkpoint, callbacks=[watch])
    assert [epoch | untimed for epoch in again] == [epoch | untimed for epoch in history]
    assert begun == [2, 3]
    assert_same_weights(resumed, whole)


def test_training_stops_when_validation_gets_worse_and_keeps_the_best_epoch(tmp_path, capsys):
    (tmp_path / "damaged.npz").write_bytes(b"PK half a file")
    fitted = trainer(replace(SETTINGS, epochs=60, patience=2))
    unrelated = Batches(FEATURES, [[[9, 8, 6, 4, END]]] * 4)
    history = fitted.fit(unrelated, tmp_path / "damaged.npz")
    assert "damaged" in capsys.readouterr().err
    assert len(history) == best_epoch(history) + 2 < 60
    lowest = min(epoch["validation_loss"] for epoch in history)
    assert fitted.evaluate(unrelated)["loss"] == pytest.approx(lowest)


@pytest.mark.parametrize(
    ("losses", "stalled"),
    [([3, 3], False), ([3, 2.95, 2.92], True), ([3, 2.95, 2.85], False), ([3, 2, 2.5, 1.95], True)],
)
def test_a_fall_within_the_tolerance_is_no_progress(losses, stalled):
    history = [{"validation_loss": loss} for loss in losses]
    assert has_stalled(history, TrainingSettings(patience=2, tolerance=0.1)) == stalled


def test_a_loss_that_is_not_a_number_is_an_error():
    with pytest.raises(HybridcapError, match="learning rate"):
        trainer(replace(SETTINGS, learning_rate=1e30)).fit(BATCHES)


@pytest.mark.skipif(keras.backend.backend() == "jax", reason="JAX cannot compile such a loop")
def test_a_loss_may_loop_over_a_tensor():
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])

    def loss(features, targets, training):
        total = ops.zeros(())
        for position in ops.arange(ops.shape(targets)[1]):
            errors = model(features)[:, 0] - ops.cast(targets[:, position], "float32")
            total = total + ops.mean(errors**2)
        return {"loss": total}

    trainer = Trainer(model, Batches(FEATURES, ENCODED, 16), SETTINGS, loss)
    wanted = float(loss(*map(ops.array, next(trainer.batches.epoch())), False)["loss"])
    first, second = trainer.steps(2)
    assert second["loss"] < first["loss"] == pytest.approx(wanted, 1e-5)


@pytest.mark.skipif(NAME != "tensorflow", reason="only TensorFlow tunes its loader")
def test_the_loader_has_no_tuning_thread_and_serves_each_epochs_own_order():
    features = np.arange(7, dtype=np.float16)[:, None]
    dataset = BatchDataset(Batches(features, [[[5, 2]]] * 7, batch_size=2))
    loader = without_autotuning(dataset)
    assert loader.options().autotune.enabled is False
    for _ in range(2):
        served = [photos.tolist() for photos, _ in loader.as_numpy_iterator()]
        assert served == [dataset[index][0].tolist() for index in range(4)]
        dataset.on_epoch_end()


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_readers_own_fit_gets_every_epochs_own_order(shuffle):
    features = np.arange(12, dtype=np.float16)[:, None]
    batches, seen = Batches(features, [[[5, END]]] * 12, batch_size=2), []

    class Watched(BatchDataset):
        def __getitem__(self, index):
            seen.append((self.epoch, index))
            return super().__getitem__(index)

    model = NIC(len(VOCABULARY), 1, NICSettings(4, 4))
    model.compile("adam")
    model.fit(Watched(batches), epochs=2, shuffle=shuffle, verbose=0)
    # On every backend. Keras asks for a shuffle before the first epoch too.
    assert seen[-12:] == [(epoch, index) for epoch in (2, 3) for index in range(6)]
