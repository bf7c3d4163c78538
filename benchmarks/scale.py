"""`make bench-scale`: time and memory at Flickr8k's size and at ten times that. Linux only."""

import csv
import re
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np
from PIL import Image

from hybridcap_utils.course import start

from .inputs import invent_captions

SIZES = (8_000, 80_000)
LIMIT = 4e9  # bytes
# An untrained small CNN gives the narrow features: 64 regions of 128 channels.
SETTINGS = {"pretrained": False} | {
    f"{s}.encoder": "small-cnn" for s in ("nic", "knn", "attention")
}


def write_data(folder, photos):
    random = np.random.default_rng(0)
    with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", "caption"])
        for number, own in enumerate(invent_captions(photos, random)):
            Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8)).save(
                folder / f"{number}.png"
            )
            table.writerows([f"{number}.png", " ".join(words)] for words in own)


@contextmanager
def measured(results: dict, name: str) -> Iterator[None]:
    """Record the seconds, and the peak of anonymous memory, which leaves out mapped files."""
    readings, done = [], Event()

    def watch():
        while not done.wait(0.02):
            status = Path("/proc/self/status").read_text()
            readings.append(1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1]))

    Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    yield
    results[name] = time.perf_counter() - started, max(readings, default=0)
    done.set()


def measure(data, work):
    from hybridcap_utils.captioners.training import Trainer

    results = {}
    with measured(results, "reading"):
        run = start("flickr8k", data, work, SETTINGS)
    with measured(results, "encoding"):
        queries, _ = run.features("knn", "validation"), run.features("knn", "train")
    with measured(results, "indexing"):
        captioner = run.captioner("knn")
    with measured(results, "consensus, 1,000 photos"):
        captioner.caption(queries)
    for system in ("nic", "attention"):
        with measured(results, f"{system}, making batches"):
            batches, plan = run.batches(system, "train"), run.plan(system)
        with measured(results, f"{system}, 200 steps"):
            model = run.system(system).build(run.vocabulary(system), batches.features.shape[1:])
            Trainer(model, batches, plan.training).steps(200)
    return results


def main():
    columns = []
    for photos in SIZES:
        with TemporaryDirectory() as data, TemporaryDirectory() as work:
            write_data(Path(data), photos)
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                columns.append(fresh.submit(measure, data, work).result())
    print(f"{'photos':26}" + "".join(f"{photos:>20,}" for photos in SIZES))
    for name in columns[0]:
        cells = [f"{c[name][0]:9.1f} s {c[name][1] / 1e9:5.2f} GB" for c in columns]
        print(f"{name:26}" + "".join(cells))
    assert max(peak for _, peak in columns[-1].values()) < LIMIT


if __name__ == "__main__":
    main()
