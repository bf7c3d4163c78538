"""A workspace's encoders, and the features that they have made."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hybridcap_utils.course.keys import Key, key_of
from hybridcap_utils.course.profiles import Profile
from hybridcap_utils.course.workspace import Workspace
from hybridcap_utils.data.corpus import Split
from hybridcap_utils.features.encoders import Design, Encoder
from hybridcap_utils.features.store import MappedRows, extract, feature_file
from hybridcap_utils.plumbing.files import write_json
from hybridcap_utils.systems import System
from hybridcap_utils.systems.neural import WEIGHTS

SMALL_CNN = "small-cnn"  # the one encoder whose weights are trained here, not downloaded
OWN = "own"  # stands for the name of a reader's design
ABOUT = "encoder.json"


def pretrain(folder: Path) -> None:
    """Train the small CNN, and save it."""
    from hybridcap_utils.features.small_cnn import pretrain_small_cnn

    pretrain_small_cnn().save_weights(folder / WEIGHTS)


def load_encoder(workspace: Workspace, system: System, entry: dict[str, Any]) -> Encoder:
    """A system's encoder, as the entry in its recipe describes it."""
    weights = workspace.item(entry["item"]) / WEIGHTS if entry["item"] else None
    pretrained, quantised = bool(entry["pretrained"]), bool(entry.get("quantised"))
    return Encoder(entry["name"], pretrained, weights, quantised, design_of(system))


def design_of(system: System) -> Design:
    """The design that a system's encoder is, or names."""
    encoder = system.encoder
    return encoder if isinstance(encoder, Design) else Encoder(str(encoder)).design


class Encoding:
    """How one system's photos become features, under a profile and in a workspace."""

    def __init__(self, system: System, profile: Profile, workspace: Workspace) -> None:
        self.system, self.workspace = system, workspace
        self.name = system.encoder if isinstance(system.encoder, str) else OWN
        self.design = design_of(system)
        self.pretrained = profile.pretrained
        self.quantised = self.design.quantises and profile.quantised and workspace.quantised
        self.trains = self.name == SMALL_CNN and self.pretrained

    def key(self) -> Key:
        """It covers the network, the preprocessing and the loading of photos."""
        given = self.system.encoder, self.pretrained, self.quantised
        return key_of(*given, code=[self.design, Encoder, extract, pretrain if self.trains else ()])

    def folder(self) -> Path:
        """Where its features are kept."""
        return self.workspace.place("features", self.name, self.key())

    def entry(self) -> dict[str, Any]:
        """What a recipe says of the encoder. The small CNN is trained first, if need be."""
        item = self.workspace.cached(self.name, self.key(), pretrain).name if self.trains else None
        return {
            "name": self.name,
            "pretrained": self.pretrained,
            "quantised": self.quantised,
            "item": item,
            "folder": self.folder().name,
        }

    def lacks(self, split: Split) -> bool:
        """Whether any of these photos has yet to be encoded."""
        folder, kind = self.folder(), self.system.features
        if not folder.exists():
            return True
        return bool((feature_file(folder, kind, self.design).find(split.digests) < 0).any())

    def features(
        self, encoder: Encoder, split: Split, also: Sequence[str]
    ) -> np.ndarray | MappedRows:
        """The system's features of these photos. The same pass stores the kinds in `also`."""
        key, folder, kind = self.key(), self.folder(), self.system.features
        with self.workspace.locked(folder.name):
            sizes = {n: getattr(self.design, n) for n in ("side", "channels", "vector_size")}
            write_json(folder / ABOUT, {"key": key} | sizes)
            rows = extract(encoder, split, folder, kind, also)
        return rows[:].astype(np.float32) if kind == "vectors" else rows
