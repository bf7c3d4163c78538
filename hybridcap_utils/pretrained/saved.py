"""A fitted system and its parts, loaded from a workspace to caption new photos."""

import hashlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hybridcap_utils.course.encoding import design_of, load_encoder
from hybridcap_utils.course.recipes import Recipe
from hybridcap_utils.course.workspace import Workspace
from hybridcap_utils.features.encoders import Encoder
from hybridcap_utils.features.store import FeatureFile, feature_file
from hybridcap_utils.plumbing.files import file_digest
from hybridcap_utils.plumbing.home import home
from hybridcap_utils.plumbing.kept import kept
from hybridcap_utils.plumbing.loading import load_keras
from hybridcap_utils.plumbing.versions import versions_of
from hybridcap_utils.pretrained.lite import LiteCaptioner, LiteEncoder, ready
from hybridcap_utils.systems import (
    Consensus,
    Hybrid,
    Neural,
    Panel,
    Reranked,
    Rewarded,
    System,
    neural,
)
from hybridcap_utils.systems.learning import WEIGHTS, read_sizes

if TYPE_CHECKING:
    from hybridcap_utils.selection.phrases import PhraseGuesser

CONVERTIBLE = (neural.nic, neural.attention, neural.transformer)


class Part(NamedTuple):
    """One system of a family, ready to use."""

    captioner: object  #: what its `load` returned, or the same in LiteRT
    encoder: Encoder | None = None
    stored: FeatureFile | None = None  #: the features that the workspace has for it

    def stored_features(self, photo: Path) -> np.ndarray | None:
        """Those of a photo that the workspace has met, which then gets the book's very caption."""
        if self.stored is None or not photo.is_file():
            return None
        rows = self.stored.find([file_digest(photo)])
        return self.stored.read(rows)[:] if rows[0] >= 0 else None


class Loader:
    """Loads a system with all that it builds on. If `lite`, it uses LiteRT wherever it can."""

    def __init__(self, workspace: Workspace, lite: bool) -> None:
        self.workspace = workspace
        self.lite = lite
        self.parts: dict[int, Part] = {}  #: by the id of each system
        self.encoders: dict[Encoder, Encoder] = {}  #: as a recipe names each, and as it is loaded
        self._captioners: dict[str, object] = {}  # by the description of each system

    def load(self, system: System, recipe: Recipe) -> object:
        """A system's captioner. It and its parts are noted in `parts`."""
        pairs = zip(system.parts, recipe["parts"], strict=True)
        inner = [self.load(part, part_recipe) for part, part_recipe in pairs]
        same_system = repr([recipe["item"], recipe["system"]])
        if same_system not in self._captioners:
            folder = self.workspace.item(recipe["item"])
            self._captioners[same_system] = self._captioner(system, folder, inner)
        part = Part(self._captioners[same_system])
        if system.encoder is not None:
            encoder = self._encoder(system, recipe)
            part = Part(part.captioner, encoder, self._stored(system, recipe, encoder))
        self.parts[id(system)] = part
        return part.captioner

    def _captioner(self, system: System, folder: Path, inner: list[object]) -> object:
        writer = system.base if isinstance(system, Rewarded) else system
        if self.lite and isinstance(writer, Neural) and writer.decoder in CONVERTIBLE:
            version = versions_of([type(writer.model).__name__])
            vocabulary, shape = read_sizes(folder)
            if writer.features == "grids":  # not every saved model names its regions
                shape = design_of(writer).side ** 2, shape[-1]
            key = [version, writer.model, shape, file_digest(folder / WEIGHTS)]
            load = partial(writer.load, folder)
            return LiteCaptioner(load, key, shape, vocabulary, writer.search)
        if not isinstance(system, Consensus | Hybrid | Panel):  # these have no network of their own
            load_keras()
        if isinstance(system, Reranked):
            _keep_factor(system.reranker(*inner).guesser)
        return system.load(folder, *inner)

    def _encoder(self, system: System, recipe: Recipe) -> Encoder:
        """Systems that have the same encoder share one, so that a photo goes through it once."""
        encoder = load_encoder(self.workspace, system, recipe["encoder"])
        if self.lite and encoder.is_ours:
            settings = encoder.pretrained, encoder.weights, encoder.quantised, encoder.design
            encoder = LiteEncoder(encoder.name, *settings)
        if encoder not in self.encoders:
            self.encoders[encoder] = ready(encoder)
        return self.encoders[encoder]

    def _stored(self, system: System, recipe: Recipe, encoder: Encoder) -> FeatureFile | None:
        folders = recipe["encoder"]["folders"]
        if not (folders and encoder.is_ours):  # a reader's design may have been edited since
            return None
        folder = self.workspace.folder / "features" / Path(folders[0]).name
        return feature_file(folder, system.features, encoder.design)


def _keep_factor(guesser: "PhraseGuesser") -> None:
    """A regression's factor takes seconds to compute, so later commands read it from a file."""
    vectors = guesser.vectors
    key = repr([vectors.shape, vectors.dtype, versions_of(["Reranked"])])
    name = hashlib.sha256(key.encode() + vectors.tobytes()).hexdigest()[:16]
    content = kept(home() / "regressions" / f"{name}.bin", lambda: guesser.factor.tobytes("F"))
    guesser.factor = np.frombuffer(content, vectors.dtype).reshape(len(vectors), -1, order="F")
