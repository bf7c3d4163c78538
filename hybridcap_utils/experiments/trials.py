"""Runs with a few settings changed, for experiments that must leave the main systems alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.course.catalogue import systems_of
from hybridcap_utils.course.overrides import changed
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.systems import Neural, Photos, neural

PHOTOS_FOR_COMPONENTS = 1000
PHOTOS_AT_ONCE = 128
SEEDS = 3


def seeds_of(run: Run) -> range:
    """The seeds of an experiment that trains each model several times."""
    return range(run.profile.seed, run.profile.seed + SEEDS)


class Trial(Run):
    """Shares a run's photos and workspace, but replaces none of its recipes or captions."""

    saves = False

    def __init__(self, run: Run, settings: Mapping[str, object]) -> None:
        self.profile = changed(run.profile, settings)
        self.systems = systems_of(self.profile)
        self.workspace = run.workspace
        self.corpus = run.corpus
        self.notes = run.notes
        self._encoders = {}
        self._loaded = {}


class Study(Trial):
    """A trial whose "attention" is the profile's `study` model."""

    def __init__(self, run: Run, settings: Mapping[str, object]) -> None:
        super().__init__(run, settings)
        plan = vars(self.profile.study)
        seed = self.profile.seed
        study = Narrowed("study", neural.attention, features="grids", seed=seed, **plan)
        self.systems["attention"] = study


@dataclass
class Narrowed(Neural):
    """A neural system that sees only the principal components of each region, to train faster."""

    components: int = 0  #: 0 for the region itself

    def fit(self, train: Photos, validation: Photos, folder: Path) -> None:
        """Find the directions in which training regions vary most, and then train."""
        from sklearn.decomposition import PCA

        if self.components:
            grids = train.features(self)[:PHOTOS_FOR_COMPONENTS]
            regions = grids.reshape(-1, grids.shape[-1]).astype(np.float32)
            pca = PCA(min(self.components, *regions.shape), svd_solver="covariance_eigh")
            axes = pca.fit(regions).components_.T / np.sqrt(pca.explained_variance_ + 1e-6)
            np.savez(folder / "components.npz", mean=pca.mean_, axes=axes)
        super().fit(self.narrowed(train, folder), self.narrowed(validation, folder), folder)

    def load(self, folder: Path, *parts: object) -> Any:
        """The trained decoder, and the folder that holds the components."""
        return super().load(folder), folder

    def candidates(self, photos: Photos) -> list[Candidate]:
        """Caption each photo from its narrowed grid."""
        captioner, folder = photos.captioner(self)
        return captioner.caption(self.narrowed(photos, folder).features(self))

    def narrowed(self, photos: Photos, folder: Path) -> Photos:
        """The same photos, with each component of each region scaled to a variance of 1."""
        if not self.components:
            return photos
        grids = photos.features(self)
        saved = dict(np.load(folder / "components.npz"))
        shape = (*grids.shape[:2], saved["axes"].shape[1])
        with TemporaryFile(dir=folder) as file:  # the mapping outlives the file's name
            narrow = np.memmap(file, np.float16, "w+", shape=shape)
        for first in range(0, len(grids), PHOTOS_AT_ONCE):
            some = slice(first, first + PHOTOS_AT_ONCE)
            narrow[some] = np.tensordot(grids[some] - saved["mean"], saved["axes"], 1)
        return replace(photos, features=lambda _: narrow)
