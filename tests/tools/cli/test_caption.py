"""`hybridcap caption`, in a new process, against the captions that the book's run gave."""

import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image


@pytest.mark.parametrize(
    "system",
    [
        "hybrid",
        *(
            pytest.param(s, marks=pytest.mark.slow)
            for s in ("attention", "best", "retrieval", "vlm")
        ),
    ],
)
def test_a_saved_system_captions_as_it_did_in_the_book(tiny_run, hybridcap, tmp_path, system):
    expected = tiny_run.captions(system, "validation")
    work = shutil.copytree(tiny_run.workspace.folder, tmp_path / "moved")
    for unneeded in [work / "features", *work.glob("items/scenes-*")]:
        shutil.rmtree(unneeded)
    photos = tiny_run.corpus.validation.paths
    result = hybridcap("caption", *photos, "--work", work, "--system", system, "--json")
    assert result.returncode == 0, result.stderr
    pairs = zip(photos, expected, strict=True)
    assert json.loads(result.stdout) == [{"file": str(p), "caption": c} for p, c in pairs]
    assert result.stderr == ""


def test_a_bad_file_is_named_and_the_rest_are_captioned(tiny_run, hybridcap, tmp_path):
    expected = tiny_run.captions("knn", "validation")[0]
    upright, exif = Image.open(tiny_run.corpus.validation.paths[0]), Image.Exif()
    exif[0x0112] = 6  # "turn me a quarter clockwise"
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "phone.JPG", "PNG", exif=exif)
    (tmp_path / "broken.jpg").write_text("<html>not found</html>")
    (tmp_path / "notes.txt").write_text("not a photo")
    work = tiny_run.workspace.folder
    result = hybridcap("caption", tmp_path, "absent.png", "--work", work, "--system", "knn")
    assert result.returncode == 1
    assert result.stdout == f"{tmp_path / 'phone.JPG'}: {expected}\n"
    assert "broken.jpg" in result.stderr and "absent.png" in result.stderr
    assert "Traceback" not in result.stderr and "notes.txt" not in result.stderr


def test_mistakes_get_one_message(tiny_run, hybridcap, tmp_path):
    tiny_run.recipe("nic")
    photo, work = tiny_run.corpus.test.paths[0], tiny_run.workspace.folder
    for options, message in [
        (["--work", tmp_path], "is not a workspace"),
        (["--work", work, "--system", "nick"], "Did you mean 'nic'"),
    ]:
        result = hybridcap("caption", photo, *options)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
        assert message in result.stderr


def test_help_loads_no_heavy_library():
    script = "import sys, hybridcap_tools.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "typer" in loaded
    assert not {"numpy", "pandas", "tensorflow", "papermill"} & set(loaded)


@pytest.mark.slow
def test_maps_are_drawn_for_the_photos_that_can_be_read(tiny_run, hybridcap, tmp_path):
    expected, photo = tiny_run.captions("self-critical", "test")[0], tiny_run.corpus.test.paths[0]
    options = ["--work", tiny_run.workspace.folder, "--system", "self-critical"]
    result = hybridcap("caption", photo, "absent.png", *options, "--explain", tmp_path / "m.PNG")
    assert (result.returncode, result.stdout) == (1, f"{photo}: {expected}\n")
    assert Image.open(tmp_path / "m.PNG").format == "PNG"


def test_maps_never_overwrite_a_photo_and_bad_requests_fail_at_once(hybridcap, tmp_path):
    Image.new("RGB", (9, 9), "red").save(photo := tmp_path / "red.png")
    before = photo.read_bytes()
    for words, message in [
        ([tmp_path, "--explain", photo], "is among the photos"),
        ([photo, "--explain", tmp_path / "maps.jpg"], "PNG"),
        ([*[photo] * 21, "--explain", tmp_path / "maps.png"], "holds 20 photos"),
        ([photo, "--system", "nic"], "give --work"),
        ([photo, "--model", "larg"], "Did you mean 'large'"),
        ([photo, "--model", "large", "--work", tmp_path], "not both"),
    ]:
        result = hybridcap("caption", *words)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
