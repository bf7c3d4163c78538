"""Every chapter at the edges of what it must handle, and from an installed wheel."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from hybridcap_utils.data.scenes import describe, draw_scene, invent_scene

pytestmark = [pytest.mark.slow, pytest.mark.weekly]
BOOK = Path(__file__).parents[3]
AWKWARD = "<b>café</b> $\\frac{1$ {{ собака }}"


def write_photos(folder, count):
    """Photos with one caption each, some of them awkward."""
    folder.mkdir()
    with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", "caption"])
        for number in range(count):
            scene = invent_scene(f"own-{number}")
            draw_scene(scene).save(folder / f"my $photo$ {number}.jpg")
            caption = describe(scene, Random(number))
            table.writerow([f"my $photo$ {number}.jpg", f"{AWKWARD} " * (number % 2) + caption])
    return folder


def options(settings):
    return [word for pair in settings.items() for word in ("-p", *map(str, pair))]


def test_a_wheel_builds_the_book_offline_on_sixty_photos_of_one_caption(tmp_path, tiny_settings):
    def run(*words, cwd=tmp_path):
        variables = {**os.environ, "PYTHONPATH": str(tmp_path / "installed")}
        variables |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "no models")}
        command = [sys.executable, *map(str, words)]
        result = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run("-m", "pip", "install", "--no-deps", "--target", tmp_path / "installed", BOOK)
    found = run("-c", "import hybridcap_utils; print(hybridcap_utils.__file__)")
    assert found.startswith(str(tmp_path / "installed"))
    run("-m", "hybridcap_tools", "init", "mine")
    data, work = write_photos(tmp_path / "photos", 60), tmp_path / "work"
    settings = options(tiny_settings | {"train_photos": 0})
    build = ["build", "--data", data, "--work", work, *settings]
    run("-m", "hybridcap_tools", *build, cwd=tmp_path / "mine")

    pages = [page.read_text("utf-8") for page in sorted(work.glob("site/notebooks/*.html"))]
    own_photos, tour = pages.pop(11), pages.pop(0)
    assert all("need the encoder" in page for page in (tour, own_photos))
    assert "encoder, which comes from Hugging Face" in tour
    assert all("do not compare with published ones" in page for page in pages)
    assert "&lt;b&gt;café&lt;/b&gt; $\\frac{1$ {{ собака }}" in pages[0]
    assert not any("<b>café" in page for page in pages)
    results = work / "captions" / "hybrid.test.json"
    scored = json.loads(run("-m", "hybridcap_tools", "score", results, "--data", data, "--json"))
    assert "photos:9|references:1" in scored["signature"]


def test_the_paper_profile_runs_on_a_few_photos_with_random_weights(hybridcap, tmp_path):
    settings = {"pretrained": False, "demo_steps": 2}
    settings |= {"nic.training.epochs": 1, "attention.training.epochs": 1}
    data, work = write_photos(tmp_path / "photos", 30), tmp_path / "work"
    arguments = ["--profile", "paper", "--data", data, "--work", work, *options(settings)]
    result = hybridcap("build", *arguments, *range(1, 9), cwd=BOOK)  # the papers' own chapters
    assert result.returncode == 0, result.stderr
    encoders = {path.name.rpartition("-")[0] for path in (work / "features").iterdir()}
    assert encoders == {"torchvision-inception-v3", "torchvision-vgg16"}
    assert len(list((work / "captions").glob("*.test.json"))) >= 5
