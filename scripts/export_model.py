"""`make model`: train a decoder that ships, and put it in the package."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import typer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from hybridcap_utils.course import PROFILES, Run
from hybridcap_utils.course.workspace import FORMAT
from hybridcap_utils.data.text import MARKERS, Vocabulary, tokenize
from hybridcap_utils.features.familiarity import fit_familiarity
from hybridcap_utils.features.siglip import Siglip
from hybridcap_utils.metrics import score
from hybridcap_utils.plumbing.checkpoints import write_checkpoint
from hybridcap_utils.plumbing.errors import HybridcapError, unknown
from hybridcap_utils.plumbing.files import write_json
from hybridcap_utils.pretrained.shipped import FOLDER, MODELS, load

SYSTEMS = {"small": "self-critical", "large": "siglip-self-critical"}


def export_familiarity(run: Run, folder: Path, system: str) -> None:
    """Save what the training photos were like, for the warning of `hybridcap caption`."""
    vectors = replace(run.system(system).primary, features="vectors")
    train, validation = (run.features(vectors, split)[:] for split in ("train", "validation"))
    centres, threshold = fit_familiarity(train, validation)
    write_checkpoint(folder / "familiarity.npz", [centres, np.array(threshold)])


def export_words(vocabulary: Vocabulary, space: Siglip, folder: Path) -> None:
    """Save the embeddings of the words that carry meaning, in 8 bits, for guided decoding."""
    words = [w for w in vocabulary.words if w.isalpha() and w not in ENGLISH_STOP_WORDS]
    embeddings = space.texts(words)
    embeddings -= embeddings.mean(axis=0)  # no bonus changes, and the 8 bits go further
    rounded = np.round(embeddings * 127 / np.abs(embeddings).max()).astype(np.int8)
    write_checkpoint(folder / "words.npz", [np.array([vocabulary.ids[w] for w in words]), rounded])


def export(run: Run, folder: Path = FOLDER, system: str = SYSTEMS["small"]) -> None:
    """Save a run's decoder in 16-bit floats, with the scores that it then has."""
    trained: Any = run.captioner(system)
    plan: Any = run.system(system).primary
    folder.mkdir(exist_ok=True)
    write_checkpoint(
        folder / "weights.npz", [w.astype(np.float16) for w in trained.model.get_weights()]
    )
    saved = {"format": FORMAT, "encoder": plan.encoder, "decoder": plan.decoder.__name__}
    saved |= {"channels": run.encoder(system).design.channels}
    saved |= {name: asdict(getattr(plan, name)) for name in ("model", "search", "training")}
    saved |= {"reward": asdict(run.profile.reward)}
    saved |= {"words": " ".join(trained.vocabulary.words[len(MARKERS) :])}
    write_json(folder / "model.json", saved)
    export_familiarity(run, folder, system)
    if plan.encoder == "siglip":
        export_words(trained.vocabulary, Siglip(), folder)

    decoder, scores = load(folder), {}  # with no guidance, as the model card gives them
    for split in ("validation", "test"):
        texts = [candidate.text for candidate in decoder.caption(run.features(system, split)[:])]
        figures = score(texts, run.corpus[split].captions)
        figures |= {"distinct": 100 * len(set(texts)) / len(texts)}
        figures |= {"length": float(np.mean([len(tokenize(text)) for text in texts]))}
        scores[split] = {name: round(value, 2) for name, value in figures.items()}
    write_json(folder / "model.json", saved | {"scores": scores})


def main(data: Path | None = None, work: Path | None = None, model: str = "small") -> None:
    """Train a model's decoder under the flickr8k profile, and put it in the package."""
    try:
        if model not in MODELS:
            raise unknown("model", model, MODELS)
        export(Run(PROFILES["flickr8k"], data, work), MODELS[model], SYSTEMS[model])
    except HybridcapError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    typer.run(main)
