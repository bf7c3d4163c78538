"""`make bench-models`: an epoch, a search and pooling, on the backend and the device in use.

The models have the `flickr8k` profile's sizes, and the inputs are generated, so it needs no data.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median

import numpy as np
import typer

from hybridcap_utils.captioners.attention import AttentionModel
from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.neighbours import ConsensusCaptioner
from hybridcap_utils.captioners.nic import NIC
from hybridcap_utils.captioners.self_critical import SelfCritical
from hybridcap_utils.captioners.settings import TrainingSettings
from hybridcap_utils.captioners.training import Trainer
from hybridcap_utils.captioners.transformer import Transformer
from hybridcap_utils.course import PROFILES
from hybridcap_utils.plumbing.backend import NAME
from hybridcap_utils.plumbing.devices import gpu_names
from hybridcap_utils.pretrained import shipped
from hybridcap_utils.selection.pools import Reranker
from hybridcap_utils.systems.learning import encode

from .inputs import invent_captions
from .timing import CLOCK, ROUNDS, seconds

PROFILE, TRAINING_PHOTOS, SEARCHED, POOLED = PROFILES["flickr8k"], 6000, 256, 64


def main(photos: int = 400, only: str = "") -> None:
    """An epoch is timed on so many photos, and scaled up to 6,000. On a GPU, give it all."""
    random = np.random.default_rng(0)
    captioner = shipped.load()
    size = len(captioner.vocabulary)
    words = invent_captions(TRAINING_PHOTOS, random)
    encoded = encode(words, captioner.vocabulary)
    grids = random.standard_normal((max(photos, SEARCHED), 64, 768), np.float32).astype(np.float16)
    vectors = random.standard_normal((TRAINING_PHOTOS, 2048), np.float32)

    def epoch(model: object, features: np.ndarray, plan: TrainingSettings) -> Callable[[], object]:
        def batches(count: int) -> Batches:
            return Batches(features[:count], encoded[:count], plan.batch_size, plan.group_size)

        trainer = Trainer(model, batches(photos), replace(plan, epochs=1))
        return lambda: trainer.fit(batches(photos // 6))

    def rewarded() -> Callable[[], object]:
        learner = SelfCritical(shipped.load().model, encoded, PROFILE.reward)
        return epoch(learner, grids, replace(PROFILE.reward.training, group_size=5))

    def pooling() -> Callable[[], object]:
        borrower = ConsensusCaptioner(vectors[:, :768], words, centre=True)
        reranker = Reranker(captioner, captioner, borrower, PROFILE.pool)
        return lambda: reranker.pools(grids[:POOLED])

    nic, better, transformer = PROFILE.nic, PROFILE.better, PROFILE.transformer
    epochs = {
        "nic": lambda: epoch(NIC(size, 2048, nic.model), vectors, nic.training),
        "attention": lambda: epoch(AttentionModel(size, 768, better.model), grids, better.training),
        "transformer": lambda: epoch(
            Transformer(size, 768, transformer.model), grids, transformer.training
        ),
        "self-critical": rewarded,
    }
    jobs = {f"an epoch of {name}": (job, TRAINING_PHOTOS / photos) for name, job in epochs.items()}
    jobs["beam search, 1,000 photos"] = (
        lambda: lambda: captioner.caption(grids[:SEARCHED]),
        1000 / SEARCHED,
    )
    jobs["pooling, 1,000 photos"] = pooling, 1000 / POOLED

    clock = time.perf_counter if gpu_names() else CLOCK
    print(f"{NAME} on {', '.join(gpu_names()) or 'the CPU'}, by {clock.__name__}")
    for name, (prepare, scale) in jobs.items():
        if only in name:
            work = prepare()
            first = seconds(work, clock)
            later = median(seconds(work, clock) for _ in range(ROUNDS))
            print(f"{name:28}{later * scale:8.1f} s, and {first - later:.1f} s once to compile")


if __name__ == "__main__":
    typer.run(main)
