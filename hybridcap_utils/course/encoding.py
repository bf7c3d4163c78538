"""A workspace's encoders, and the features that they have made."""

from collections.abc import Sequence
from pathlib import Path
from types import FunctionType
from typing import NamedTuple, TypedDict

import numpy as np

from hybridcap_utils.course.keys import ResultKey, key_of
from hybridcap_utils.course.profiles import Profile
from hybridcap_utils.course.workspace import FORMAT, Workspace, label_of, read_if_whole, stored_key
from hybridcap_utils.data.corpus import Split
from hybridcap_utils.features.encoders import Design, Encoder
from hybridcap_utils.features.store import MappedRows, extract, feature_file
from hybridcap_utils.plumbing.files import write_json
from hybridcap_utils.plumbing.seeding import seeded
from hybridcap_utils.systems import System
from hybridcap_utils.systems.learning import WEIGHTS

SMALL_CNN = "small-cnn"  # the one encoder whose weights are trained here, not downloaded
OWN = "own"  # stands for the name of a reader's design


class EncoderEntry(TypedDict):
    """What a recipe says of an encoder."""

    name: str
    pretrained: bool
    quantised: bool
    item: str | None  #: that of the small CNN's weights
    folders: list[str]  #: those of its features


class Loaded(NamedTuple):
    """An encoder in memory."""

    encoder: Encoder
    weights: list[str]  #: for a reader's design, a fingerprint of each network that it loaded


def pretrain(folder: Path) -> None:
    """Train the small CNN, and save it."""
    from hybridcap_utils.features.pretraining import pretrain_small_cnn

    pretrain_small_cnn().save_weights(folder / WEIGHTS)


def load_encoder(workspace: Workspace, system: System, entry: EncoderEntry) -> Encoder:
    """A system's encoder, as the entry in its recipe describes it."""
    weights = workspace.item(entry["item"]) / WEIGHTS if entry["item"] else None
    design = design_of(system)
    return Encoder(entry["name"], entry["pretrained"], weights, entry["quantised"], design)


def design_of(system: System) -> Design:
    """The design that a system's encoder is, or names."""
    encoder = system.encoder
    return encoder if isinstance(encoder, Design) else Encoder(str(encoder)).design


class Encoding:
    """How one system's photos become features, under a profile and in a workspace.

    `loaded` holds the encoders that its run has in memory.
    """

    def __init__(
        self, system: System, profile: Profile, workspace: Workspace, loaded: dict[object, Loaded]
    ) -> None:
        self.system = system
        self.workspace = workspace
        self.name = system.encoder if isinstance(system.encoder, str) else OWN
        self.design = design_of(system)
        self.pretrained = profile.pretrained
        self.quantised = self.design.quantises and profile.quantised and workspace.quantised
        self.trains = self.name == SMALL_CNN and self.pretrained
        self._loaded = loaded

    def parts(self) -> list[str]:
        """The parts of our code that make its features, by their names in `VERSIONS`."""
        return ["photos", self.name, *(["litert"] if self.quantised else [])]

    def key(self) -> ResultKey:
        """That of its features. A reader's design is loaded, since its weights may be in a file."""
        weights = self._load().weights if self.name == OWN else []
        return self._key(*weights)

    def _key(self, *weights: str) -> ResultKey:
        settings = self.system.encoder, self.pretrained, self.quantised
        return key_of(*settings, *weights, parts=self.parts())

    def encoder(self) -> Encoder:
        """The network. The small CNN is trained first, if need be."""
        return self._load().encoder

    def _load(self) -> Loaded:
        same_encoder = id(self.design), self._key()  # a design that is made again is loaded again
        if same_encoder not in self._loaded:
            weights = self._item() / WEIGHTS if self.trains else None
            encoder = Encoder(self.name, self.pretrained, weights, self.quantised, self.design)
            fingerprints = _weights_of(encoder) if self.name == OWN else []
            self._loaded[same_encoder] = Loaded(encoder, fingerprints)
        return self._loaded[same_encoder]

    def _item(self) -> Path:
        return self.workspace.cached(self.name, self.key(), pretrain)

    def folder(self) -> Path:
        """Where its features are kept."""
        return self.workspace.place("features", self.name, self.key())

    def entry(self) -> EncoderEntry:
        """What a recipe says of the encoder. The small CNN is trained first, if need be."""
        return {
            "name": self.name,
            "pretrained": self.pretrained,
            "quantised": self.quantised,
            "item": self._item().name if self.trains else None,
            "folders": [self.folder().name],
        }

    def lacks(self, split: Split) -> bool:
        """Whether any of these photos has yet to be encoded."""
        folder = self.folder()
        if not folder.exists():
            return True
        stored = feature_file(folder, self.system.features, self.design)
        return bool((stored.find(split.digests) < 0).any())

    def features(self, split: Split, also: Sequence[str]) -> np.ndarray | MappedRows:
        """The system's features of these photos. The same pass stores the kinds in `also`."""
        encoder = self.encoder()
        folder = self.folder()
        kind = self.system.features
        with self.workspace.locked(folder.name):
            self._label(folder)
            rows = extract(encoder, split, folder, kind, also)
        return rows[:].astype(np.float32) if kind == "vectors" else rows

    def _label(self, folder: Path) -> None:
        """Note the features' key, unless they came with one, and the sizes of their records."""
        key = stored_key(folder) or self.key()
        sizes = {name: getattr(self.design, name) for name in ("side", "channels", "vector_size")}
        label = {"format": FORMAT, "key": list(key)} | sizes
        if read_if_whole(label_of(folder)) != label:
            write_json(label_of(folder), label)


def _weights_of(encoder: Encoder) -> list[str]:
    """A fingerprint of each network that a design loads, unless it is a bare function."""
    networks = [encoder.network]
    if encoder.design.head:
        with seeded(0):
            networks.append(encoder.design.head(encoder.pretrained))
    return [key_of(network).inputs for network in networks if not _holds_nothing(network)]


def _holds_nothing(network: object) -> bool:
    if not isinstance(network, FunctionType):
        return False
    return not (network.__closure__ or network.__defaults__ or network.__kwdefaults__)
