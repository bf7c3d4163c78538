"""`make bench-score`: `hybridcap score` beside pycocoevalcap, whole process against whole process.

Both read the same two files in COCO's formats, and give BLEU-1 to BLEU-4, ROUGE-L and CIDEr. METEOR
is left out, since both would run the same Java program. Not on Windows.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import typer

from hybridcap_utils.plumbing.files import write_json

from .inputs import invent_captions

ROUNDS = {1_000: 3, 40_000: 1}  # for each number of photos
METRICS = ["bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider"]
PEER = """
import json, sys
from pycocotools.coco import COCO
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

data = COCO(sys.argv[2])
sides = [PTBTokenizer().tokenize(side.imgToAnns) for side in (data, data.loadRes(sys.argv[1]))]
scores = Bleu(4).compute_score(*sides, verbose=0)[0]
scores += [metric.compute_score(*sides)[0] for metric in (Rouge(), Cider())]
print(json.dumps([100 * score for score in scores]))
"""


def write_files(folder, photos):
    """A photo's result starts as one of its references does, and ends as another photo's does."""
    words = invent_captions(photos, np.random.default_rng(0))
    notes = [
        {"id": 5 * photo + n, "image_id": photo, "caption": " ".join(caption).capitalize() + "."}
        for photo, own in enumerate(words)
        for n, caption in enumerate(own)
    ]
    images = [{"id": photo, "file_name": f"COCO_{photo:012}.jpg"} for photo in range(photos)]
    results = [
        {"image_id": photo, "caption": " ".join(words[photo][0][:5] + words[photo - 1][0][5:])}
        for photo in range(photos)
    ]
    write_json(folder / "results.json", results)
    write_json(folder / "captions.json", {"info": {}, "images": images, "annotations": notes})
    return folder / "results.json", folder / "captions.json"


def measured(*words):
    """The JSON that Python prints last, and its seconds and peak GB, with any Java that it ran."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *words], **pipes) as process:
        printed = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return json.loads(printed.splitlines()[-1]), usage.ru_utime + usage.ru_stime, gigabytes


def race(results, data):
    options = "--data", data, "--split", "all", "--metrics", ",".join(METRICS), "--json"
    found, *ours = measured("-m", "hybridcap_tools", "score", results, *options)
    expected, *theirs = measured("-c", PEER, results, data)
    np.testing.assert_allclose([found[name] for name in METRICS], expected, atol=0.001)
    return *ours, *theirs


def main(most: int = max(ROUNDS)) -> None:
    """Print processor seconds and peak memory, for up to this many photos."""
    print(f"{'photos':>8}{'ours (s)':>10}{'GB':>6}{'peer (s)':>10}{'GB':>6}{'ratio':>8}")
    for photos in (size for size in ROUNDS if size <= most):
        with TemporaryDirectory() as folder:
            files = write_files(Path(folder), photos)
            rounds = [race(*files) for _ in range(ROUNDS[photos])]
        row = [median(column) for column in zip(*rounds, strict=True)]
        print("{:8,}{:10.2f}{:6.2f}{:10.2f}{:6.2f}{:8.1f}".format(photos, *row, row[2] / row[0]))


if __name__ == "__main__":
    typer.run(main)
