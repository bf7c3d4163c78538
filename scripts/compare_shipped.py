"""Compare the shipped model in LiteRT with the same in Keras, on a data set's validation photos."""

from pathlib import Path

import numpy as np
import typer

from hybridcap_utils.data import Split, load_pixels, read_corpus
from hybridcap_utils.features import Encoder
from hybridcap_utils.metrics import interval, tallies
from hybridcap_utils.pretrained import shipped


def grids_of(split: Split, encoder: Encoder) -> np.ndarray:
    """Every photo's grid, made afresh."""
    size = encoder.design.image_size
    encoded = [encoder.encode(load_pixels(path, size)[None])["grids"] for path in split.paths]
    return np.concatenate(encoded).astype(np.float32)


def main(data: Path) -> None:
    """Print the figures that the model card gives for 8-bit weights."""
    split, quantised = read_corpus(data).validation, shipped.encoder()
    exact, rounded = grids_of(split, Encoder(quantised.name)), grids_of(split, quantised)
    lengths = np.linalg.norm(exact, axis=-1) * np.linalg.norm(rounded, axis=-1)
    print(f"Mean cosine of a region: {np.mean((exact * rounded).sum(axis=-1) / lengths):.4f}")

    in_keras, lite = [c.text for c in shipped.load().caption(exact)], shipped.captioner()
    for name, grids in (("float32", exact), ("8-bit", rounded)):
        texts = [candidate.text for candidate in lite.caption(grids)]
        same = np.equal(texts, in_keras).sum()
        print(f"LiteRT's decoder, {name} encoder: {same} of {len(split)} captions are Keras's")
        ours, theirs = tallies(texts, split.captions), tallies(in_keras, split.captions)
        for metric in ("bleu4", "cider"):
            change = interval(ours[metric], theirs[metric])
            scores = f"{ours[metric].score:.2f} against {theirs[metric].score:.2f}"
            print(f"  {metric}: {scores}, a change of {change:+.2f}")


if __name__ == "__main__":
    typer.run(main)
