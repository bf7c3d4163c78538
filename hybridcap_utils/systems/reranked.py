"""Many candidate captions for each photo, and a ranker that picks one. Chapter 10."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.captioners.settings import PoolSettings
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.plumbing.limits import CountOrZero
from hybridcap_utils.systems.base import LEARNED, Photos, System
from hybridcap_utils.systems.consensus import Consensus
from hybridcap_utils.systems.neural import Neural

if TYPE_CHECKING:
    from hybridcap_utils.selection.pools import Reranker
    from hybridcap_utils.selection.ranking import Pool


@dataclass
class Panel(System):
    """Takes one caption from each of any systems, and ranks them by confidence and length."""

    members: Sequence[System]  #: they may be of any kind, and need not share an encoder
    pool: PoolSettings = field(default_factory=PoolSettings)  #: a panel uses only `bleu_weight`

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.members or not all(isinstance(member, System) for member in self.members):
            raise HybridcapError(
                f'{self.name!r} needs a list of systems: run.system("nic") is one.'
            )

    def pools(self, photos: Photos) -> list["Pool"]:
        """Each photo's candidates, and the features by which they are ranked."""
        from hybridcap_utils.selection.ranking import panel

        return panel([photos.candidates(member) for member in self.members])

    def fit(self, train: Photos, validation: Photos, folder: Path) -> None:
        """Fit the ranker on the validation photos, which no member was trained on."""
        from hybridcap_utils.metrics.cider import Cider
        from hybridcap_utils.selection.ranking import fit_ranker, merits

        pools = validation.pools(self)
        cider = Cider(train.split.words)
        worth = merits(pools, validation.split.captions, cider, self.pool.bleu_weight)
        write_json(folder / LEARNED, {"weights": fit_ranker(pools, worth).tolist()})

    def load(self, folder: Path, *parts: Any) -> Any:
        """Something that has the ranker's `weights`."""
        return SimpleNamespace(weights=read_json(folder / LEARNED)["weights"])

    def candidates(self, photos: Photos) -> list[Candidate]:
        """The winner of each pool."""
        weights = photos.captioner(self).weights
        return [pool.winner(weights) for pool in photos.pools(self)]


@dataclass
class Reranked(Panel):
    """Ranks whole beams and borrowed captions, by features that look at the photo again.

    Its `members` are a `Neural` system, that system once `Rewarded`, and a `Consensus`.
    """

    first_channel: CountOrZero = 0  #: the regression reads a photo's vector from this channel on

    def __post_init__(self) -> None:
        super().__post_init__()
        match [member.primary for member in self.members]:
            case [Neural() as first, Neural() as second, Consensus() as third] if (
                first.encoder == second.encoder == third.encoder
                and (first.features, first.text) == (second.features, second.text)
            ):
                return
        raise HybridcapError(
            f"{self.name!r} needs two neural systems with the same features and text settings, "
            "and then a Consensus with their encoder. A Panel takes any systems."
        )

    def pools(self, photos: Photos) -> list["Pool"]:
        """Each photo's candidates, and the features by which they are ranked."""
        reranker = self.reranker(*map(photos.captioner, self.members))
        return reranker.pools(photos.features(self))

    def reranker(self, *parts: Any) -> "Reranker":
        """What makes the pools from its members' captioners. It has no weights."""
        return _reranker(self.pool, self.first_channel, *parts)

    def load(self, folder: Path, *parts: Any) -> Any:
        """A `Reranker`."""
        reranker = copy(self.reranker(*parts))
        reranker.weights = super().load(folder).weights
        return reranker


@lru_cache(1)  # its regression takes seconds to prepare
def _reranker(
    settings: PoolSettings, first_channel: int, plain: Any, rewarded: Any, neighbours: Any
) -> "Reranker":
    from hybridcap_utils.selection.pools import Reranker

    return Reranker(plain, rewarded, neighbours, settings, first_channel=first_channel)
