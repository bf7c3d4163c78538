"""A captioner that borrows from the nearest training photos. Chapter 4."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hybridcap_utils.captioners.candidate import Captioner
from hybridcap_utils.captioners.settings import ConsensusSettings
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.systems.base import EncoderName, Photos, System


@dataclass(frozen=True)
class ConsensusPlan(ConsensusSettings):
    """The consensus captioner's settings, and the CNN that finds the neighbours."""

    encoder: EncoderName = "resnet50"  #: its vectors say which photos are near


@dataclass
class Consensus(System):
    """Borrows the caption that those of a photo's nearest neighbours agree with most."""

    consensus: ConsensusSettings = field(default_factory=ConsensusSettings)

    after_fitting = ("load", "consensus")

    def fit(self, train: Photos, validation: Photos, folder: Path) -> None:
        """Save the training photos' vectors and captions, which are all that it knows."""
        np.save(folder / "vectors.npy", train.features(self).astype(np.float16))
        write_json(folder / "captions.json", train.split.words)

    def load(self, folder: Path, *parts: Any) -> Captioner:
        """A `ConsensusCaptioner`."""
        from hybridcap_utils.captioners.neighbours import ConsensusCaptioner

        vectors = np.load(folder / "vectors.npy")
        captions = read_json(folder / "captions.json")
        settings = self.consensus
        return ConsensusCaptioner(vectors, captions, settings.k, settings.m, settings.centre)

    @property
    def plan(self) -> ConsensusPlan:
        """Its settings, in the form that a profile holds them."""
        return ConsensusPlan(**asdict(self.consensus), encoder=self.encoder)  # type: ignore[arg-type]
