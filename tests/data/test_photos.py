"""Photos as cameras, phones and the web produce them."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from hybridcap_utils import HybridcapError
from hybridcap_utils.data import load_pixels, open_photo
from hybridcap_utils.data.photos import list_files

NOISE = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_orientation_gives_the_upright_photo(orientation, turns, suffix, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(NOISE, turns)).save(path := tmp_path / f"a.{suffix}", exif=exif)
    np.testing.assert_array_equal(open_photo(path), NOISE)


def test_a_large_sideways_jpeg_is_shrunk_and_upright(tmp_path):
    exif, photo = Image.Exif(), Image.new("L", (400, 200))
    exif[0x0112] = 6
    photo.paste(255, (0, 0, 200, 200))
    photo.save(tmp_path / "a.jpg", exif=exif)
    opened = open_photo(tmp_path / "a.jpg", at_least=50)
    assert opened.size == (50, 100)
    assert (opened.getpixel((25, 10)), opened.getpixel((25, 90))) == ((255,) * 3, (0,) * 3)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGBA", {}), ("LA", {}), ("RGB", {"transparency": (0, 0, 0)})]
    + [(mode, {"transparency": 0}) for mode in ("P", "L", "I;16")],
)
def test_transparent_pixels_turn_white(mode, options, tmp_path):
    Image.new(mode, (4, 4)).save(tmp_path / "a.png", **options)
    assert (load_pixels(tmp_path / "a.png", 2) == 255).all()


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "grey"),
    [
        ("1", 1, "PNG", 255),
        ("L", 128, "JPEG", 128),
        ("L", 128, "GIF", 128),
        ("RGB", (128,) * 3, "PNG", 128),
        ("RGB", (128,) * 3, "WEBP", 128),
        ("RGB", (128,) * 3, "BMP", 128),
        ("RGBA", (0, 0, 0, 127), "PNG", 128),
        ("CMYK", (0, 0, 0, 127), "JPEG", 128),
        ("LAB", (137, 128, 128), "TIFF", 128),
        ("I;16", 32896, "PNG", 128),
        ("I;16B", 32896, "TIFF", 128),
        ("I", 32896, "TIFF", 128),
        ("F", 0.5, "TIFF", 128),
    ],
)
def test_any_mode_and_format_keeps_its_brightness(mode, colour, kind, grey, tmp_path):
    Image.new(mode, (9, 5), colour).save(tmp_path / "misnamed.jpg", kind)
    pixels = load_pixels(tmp_path / "misnamed.jpg", 4)
    assert (pixels.shape, pixels.dtype) == ((4, 4, 3), np.uint8)
    np.testing.assert_allclose(pixels.astype(int), grey, atol=2)


def test_a_photo_is_squashed_and_not_cropped(tmp_path):
    photo = Image.new("RGB", (80, 8))
    photo.paste("red", (0, 0, 20, 8))
    photo.save(tmp_path / "a.png")
    assert load_pixels(tmp_path / "a.png", 16)[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize("damage", ["half", "empty", "html", "missing", "postscript"])
def test_a_bad_file_is_named(damage, tmp_path):
    Image.fromarray(NOISE).save(path := tmp_path / "bad.jpg")
    whole = path.read_bytes()
    path.write_bytes({"half": whole[: len(whole) // 2], "html": b"<html>"}.get(damage, b""))
    if damage == "missing":
        path.unlink()
    if damage == "postscript":
        Image.fromarray(NOISE).save(path, "EPS")
    cause = "it is a PostScript" if damage == "postscript" else ""
    with pytest.raises(HybridcapError, match=rf"bad\.jpg cannot be read as a photo \({cause}"):
        open_photo(path)


@pytest.mark.parametrize("brand", [b"heic", b"heix", b"mif1"])
def test_heic_without_the_extra_names_the_extra(brand, tmp_path, monkeypatch):
    Image.init()
    monkeypatch.delitem(Image.OPEN, "HEIF", raising=False)
    monkeypatch.setattr(Image, "ID", [kind for kind in Image.ID if kind != "HEIF"])
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftyp" + brand + bytes(40))
    with pytest.raises(HybridcapError, match=r"a\.heic is a HEIC photo.*`heic` extra"):
        open_photo(tmp_path / "a.heic")


def test_heic_with_the_extra(tmp_path):
    pytest.importorskip("pillow_heif")
    Image.new("RGB", (64, 64), (200, 40, 40)).save(tmp_path / "a.heic")
    np.testing.assert_allclose(load_pixels(tmp_path / "a.heic", 2)[0, 0], (200, 40, 40), atol=5)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 16_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header_alone(side, tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    small = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    path.write_bytes(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])
    with pytest.raises(HybridcapError, match=r"too large.* any other photo 80,000,000"):
        open_photo(path)


def encoded(kind, **options):
    file = io.BytesIO()
    Image.fromarray(NOISE).save(file, kind, **options)
    return file.getvalue()


def with_segment(marker, body):
    return JPEG[:2] + bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body + JPEG[2:]


def sideways_with(*tag):
    tags = struct.pack("<HHI4s", 274, 3, 1, b"\6") + struct.pack("<HHI4s", *tag)
    return with_segment(0xE1, b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4))


def png_with_long_text():
    text = PngImagePlugin.PngInfo()
    text.add_text("history", "x" * 2_000_000, zip=True)
    return encoded("PNG", pnginfo=text)


JPEG, PNG = encoded("JPEG"), encoded("PNG", dpi=(72, 72))
VIDEO = b"\0\0\0\x18ftypmp42" + np.random.default_rng(1).bytes(50_000)
ODD = {  # the file, the same pixels in a sound one, and quarter turns to the right
    "a number as text": (sideways_with(282, 2, 3, b"72"), JPEG, 1),
    "a tag past the end": (sideways_with(271, 2, 900, b"\xff\xff"), JPEG, 1),
    "EXIF that is not": (with_segment(0xE1, b"Exif\0\0nonsense"), JPEG, 0),
    "half a colour profile": (with_segment(0xE2, b"ICC_PROFILE\0"), JPEG, 0),
    "half a JFIF header": (with_segment(0xE0, b"JFIF\0"), JPEG, 0),
    "no end marker": (JPEG[:-2], JPEG, 0),
    "a video in its place": (sideways_with(271, 2, 2, b"a")[:-2] + VIDEO, JPEG, 1),
    "a bad checksum of metadata": (PNG.replace(b"pHYs\0", b"pHYs\1"), PNG, 0),
    "very long text": (png_with_long_text(), PNG, 0),
}


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("kind", ODD)
def test_a_fault_beside_the_pixels_costs_no_photo(kind, tmp_path):
    odd, sound, turns = ODD[kind]
    (tmp_path / "a.jpg").write_bytes(odd)
    expected = np.rot90(Image.open(io.BytesIO(sound)), -turns)
    np.testing.assert_array_equal(open_photo(tmp_path / "a.jpg"), expected)


@pytest.mark.parametrize("after", [b"", VIDEO], ids=["nothing", "a video"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_missing_pixels_are_never_made_up(options, after, tmp_path):
    whole = encoded("JPEG", quality=100, **options)
    (tmp_path / "a.jpg").write_bytes(whole[: len(whole) // 2] + after.replace(b"\xff\xd9", b""))
    with pytest.raises(HybridcapError, match="cannot be read as a photo"):
        open_photo(tmp_path / "a.jpg")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_strips_and_turns_give_what_pillow_gives_in_one_piece(orientation, tmp_path):
    exif, noise = Image.Exif(), np.dstack([NOISE, NOISE[::-1, :, 0]])
    exif[0x0112] = orientation
    Image.fromarray(noise).resize((1200, 900)).save(tmp_path / "a.png", exif=exif, compress_level=0)
    with Image.open(tmp_path / "a.png") as image:
        upright = ImageOps.exif_transpose(image)
    expected = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    assert open_photo(tmp_path / "a.png").tobytes() == expected.convert("RGB").tobytes()


def test_listing_skips_debris_and_workspaces(make_data):
    debris = [".DS_Store", "__MACOSX/a.jpg", "~$x.csv", "work/workspace.json", "work/b/plot.png"]
    folder = make_data(dict.fromkeys(debris, ""), ["b.jpg", "more/a.jpg"])
    assert list_files(folder) == [folder / "b.jpg", folder / "more" / "a.jpg"]


def test_listing_follows_links_but_not_in_circles(make_data):
    folder, elsewhere = make_data({}, ["a.jpg"]), make_data({}, ["b.jpg"])
    try:
        (folder / "circle").symlink_to(folder, target_is_directory=True)
        (folder / "more").symlink_to(elsewhere, target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make links")
    assert list_files(folder) == [folder / "a.jpg", folder / "more" / "b.jpg"]
