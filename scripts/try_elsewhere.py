"""Try the models that ship on another data set, and fine-tune the small one on a part of it."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from hybridcap_utils.course import PROFILES, PhotoCaptioner, Run, fine_tuned
from hybridcap_utils.data import Corpus, Split
from hybridcap_utils.data.corpus import SPLITS
from hybridcap_utils.metrics import hallucination, interval, tallies
from hybridcap_utils.pretrained import shipped

TRAINING_PHOTOS, VALIDATION_PHOTOS = 350, 50  # the fine-tuned model is tested on the rest
TUNING_PHOTOS = 200  # the first of the shuffled COCO photos chose the large model's guidance


def every_photo(corpus: Corpus) -> Split:
    """The three splits as one."""
    splits = [corpus[name] for name in SPLITS]
    return Split(
        [name for split in splits for name in split.names],
        [path for split in splits for path in split.paths],
        [captions for split in splits for captions in split.captions],
    )


def compare_models(photos: Split) -> None:
    """Print each model's scores, and those of the photos that it does and does not warn of."""
    for model in shipped.MODELS:
        captioner = PhotoCaptioner(model=model)
        candidates = [captioner.caption(path) for path in photos.paths]
        texts, warned = [c.text for c in candidates], [*map(captioner.is_unfamiliar, candidates)]
        scores, invented = tallies(texts, photos.captions), hallucination(texts, photos.captions)
        print(f"{model}, on {len(photos)} photos:")
        print(f"  BLEU-4 {interval(scores['bleu4']):.1f}, CIDEr {interval(scores['cider']):.1f}")
        print(f"  {invented['captions'].score:.0f}% of captions hallucinate")
        cider = scores["cider"].formula(scores["cider"].counts)
        print(f"  after the first {TUNING_PHOTOS} photos: CIDEr {cider[TUNING_PHOTOS:].mean():.1f}")
        for title, chosen in (("warned of", True), ("not warned of", False)):
            if group := [c for c, flag in zip(cider, warned, strict=True) if flag == chosen]:
                print(f"  {title}: {len(group)} photos, CIDEr {sum(group) / len(group):.1f}")


def compare_fine_tuned(run: Run) -> None:
    """Print the time that fine-tuning takes, encoding included, and what it gains."""
    system, references, started = fine_tuned(), run.corpus.test.captions, time.process_time()
    run.captioner(system)
    print(f"Fine-tuning took {time.process_time() - started:.0f} processor seconds.")
    untouched = shipped.load().caption(run.features(system, "test")[:])
    before = tallies([candidate.text for candidate in untouched], references)
    after = tallies(run.captions(system, "test"), references)
    for metric in ("bleu4", "cider"):
        scores = f"{before[metric].score:.1f} to {after[metric].score:.1f}"
        change = interval(after[metric], minus=before[metric])
        print(f"  {metric} on {len(references)} photos: {scores}, a change of {change:+.1f}")


def main(data: Path) -> None:
    """Print the figures that the model card gives for photos of another kind."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as work:
        run = Run(PROFILES["flickr8k"], data, work)
        photos = every_photo(run.corpus)
        shuffled = np.random.default_rng(0).permutation(len(photos))
        parts = np.split(shuffled, [TRAINING_PHOTOS, TRAINING_PHOTOS + VALIDATION_PHOTOS])
        train, validation, test = map(photos.select, parts)
        run.corpus = Corpus(train, validation, test)
        compare_fine_tuned(run)
    compare_models(photos.select(shuffled))


if __name__ == "__main__":
    typer.run(main)
