import numpy as np
import pytest
from PIL import Image

from hybridcap_utils import HybridcapError
from hybridcap_utils.data import Split
from hybridcap_utils.features import encoders, store
from hybridcap_utils.features.encoders import DESIGNS, Encoder


class Brightness:
    """An encoder whose every feature is the photo's first pixel."""

    design = DESIGNS["small-cnn"]._replace(side=2, channels=3, image_size=224)
    quantised = True  # so that no batch is filled up
    fastest = property(lambda self: self)

    def __init__(self, fails_after=None):
        self.seen, self.fails_after = 0, fails_after

    def encode(self, pixels):
        if self.seen == self.fails_after:
            raise OSError(28, "No space left on device")
        self.seen += len(pixels)
        vectors = pixels[:, 0, 0].astype(np.float16)
        return {"vectors": vectors, "grids": np.repeat(vectors[:, None], 4, axis=1)}


@pytest.fixture
def extract(tmp_path):
    paths = [tmp_path / f"{shade}.png" for shade in range(10)]
    for shade, path in enumerate(paths):
        Image.new("L", (8, 8), shade).save(path)

    def run(encoder, kind="vectors"):
        split = Split([path.name for path in paths], paths, [["grey"]] * 10)
        return store.extract(encoder, split, tmp_path, kind, also=["grids", "vectors"])

    return run


def test_one_pass_gives_vectors_and_grids_as_float16(extract):
    encoder = Brightness()
    vectors, grids = extract(encoder), extract(encoder, "grids")
    assert encoder.seen == 10
    assert (grids.shape, grids.dtype) == ((10, 4, 3), np.float16)
    assert vectors[:, 0].tolist() == list(range(10))
    assert grids[[7, 2], 3, 1].tolist() == [7, 2]


def test_an_overwritten_photo_is_encoded_again(extract, tmp_path):
    extract(Brightness())
    Image.new("L", (8, 8), 99).save(tmp_path / "3.png")
    encoder = Brightness()
    assert extract(encoder)[3, 0] == 99
    assert encoder.seen == 1


def test_a_full_disk_and_half_a_record_lose_no_finished_batch(extract, tmp_path):
    with pytest.raises(OSError, match="No space"):
        extract(Brightness(fails_after=8))
    with (tmp_path / "vectors.bin").open("ab") as file:
        file.write(b"half")
    encoder = Brightness()
    assert extract(encoder)[:, 0].tolist() == list(range(10))
    assert encoder.seen == 2


def test_a_damaged_record_is_encoded_again_with_a_message(extract, tmp_path, capsys):
    extract(Brightness())
    content = (tmp_path / "vectors.bin").read_bytes()
    (tmp_path / "vectors.bin").write_bytes(content[:-1] + b"\x01")
    assert extract(Brightness())[:, 2].tolist() == list(range(10))
    assert "damaged" in capsys.readouterr().err


def test_half_a_photo_is_named_and_the_other_work_is_kept(extract, tmp_path):
    whole = (tmp_path / "5.png").read_bytes()
    (tmp_path / "5.png").write_bytes(whole[:45])
    with pytest.raises(HybridcapError, match=r"5\.png"):
        extract(Brightness())
    (tmp_path / "5.png").write_bytes(whole)
    encoder = Brightness()
    assert extract(encoder)[5, 0] == 5
    assert encoder.seen == 1


def test_a_photo_that_changes_in_an_open_session_is_not_filed_under_its_old_digest(tmp_path):
    photo = tmp_path / "a.png"
    Image.new("L", (8, 8), 10).save(photo)
    split = Split(["a.png"], [photo], [["grey"]])
    assert split.digests
    Image.new("L", (8, 8), 99).save(photo)
    with pytest.raises(HybridcapError, match=r"a\.png has changed"):
        store.extract(Brightness(), split, tmp_path, "vectors")
    Image.new("L", (8, 8), 10).save(photo)
    assert store.extract(Brightness(), split, tmp_path, "vectors")[0, 0] == 10


def test_every_batch_of_a_compiled_network_has_the_same_size(extract):
    encoder = Brightness()
    encoder.quantised = False
    assert extract(encoder)[:, 0].tolist() == list(range(10))
    assert encoder.seen == 12


@pytest.fixture
def passes(monkeypatch):
    """Whether each batch went through 8-bit weights, and its size. Floats add 100 to features."""
    made = []

    def encode(self, pixels):
        made.append((self.quantised, len(pixels)))
        shades = pixels[:, 0, 0, :1] + np.float16(0 if self.quantised else 100)
        grids = np.broadcast_to(shades[:, None], (len(pixels), 64, 768))
        return {"vectors": grids[:, 0], "grids": grids}

    monkeypatch.setattr(Encoder, "encode", encode)
    return made


def fake_gpus(monkeypatch, names):
    monkeypatch.setattr(encoders, "gpu_names", lambda: names)
    monkeypatch.setattr(store, "gpu_names", lambda: names)


def test_a_gpu_takes_the_photos_that_a_cpu_left_and_no_others(
    extract, passes, monkeypatch, tmp_path, capsys
):
    fake_gpus(monkeypatch, [])
    monkeypatch.setattr(encoders, "has_litert", lambda: True)
    extract(Encoder("dinov2-pooled", quantised=True))
    assert passes == [(True, 4), (True, 4), (True, 2)]

    passes.clear()
    fake_gpus(monkeypatch, ["Tesla T4"])
    for shade in range(5):
        Image.new("L", (8, 8), 20 + shade).save(tmp_path / f"{shade}.png")
    vectors = extract(Encoder("dinov2-pooled", quantised=True))
    assert passes == [(False, 5)]
    assert vectors[:, 0].tolist() == [120, 121, 122, 123, 124, 5, 6, 7, 8, 9]
    assert "runs on the GPU, in floats" in capsys.readouterr().err


def test_floats_stand_in_for_8_bits_only_where_that_is_known_to_be_harmless(monkeypatch):
    fake_gpus(monkeypatch, ["Tesla T4"])
    own = DESIGNS["siglip"]._replace(title="mine")
    assert not Encoder("siglip", quantised=True).fastest.quantised
    assert Encoder("resnet50", quantised=True).fastest.quantised
    assert Encoder("mine", quantised=True, design=own).fastest.quantised


def test_without_tensorflow_the_books_encoders_use_floats(extract, passes, monkeypatch, capsys):
    fake_gpus(monkeypatch, [])
    monkeypatch.setattr(encoders, "has_litert", lambda: False)
    assert extract(Encoder("dinov2-pooled", quantised=True))[0, 0] == 100
    assert "need the packages tensorflow" in capsys.readouterr().err
