"""Two systems, and a logistic regression that picks one's caption for each photo. Chapter 7."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.plumbing.errors import unknown
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.systems.base import LEARNED, Photos, System

if TYPE_CHECKING:
    from hybridcap_utils.selection.selector import Contest, Selector


@dataclass
class Hybrid(System):
    """The hybrid paper's system. Its selector learns on photos that neither part was trained on."""

    neural: System  #: the system whose caption is taken unless the selector prefers the other
    neighbours: System  #: that other system
    variant: str | None = None  #: one of the `VARIANTS`, or None for the best in cross-validation

    def contest(self, photos: Photos) -> "Contest":
        """The two parts' captions, judged against the references."""
        from hybridcap_utils.selection.selector import Contest

        both = photos.candidates(self.neural), photos.candidates(self.neighbours)
        return Contest(*both, photos.split.captions)

    def selector(self, validation: Photos) -> "Selector":
        """The selector that those photos give."""
        from hybridcap_utils.selection.selector import VARIANTS

        contest = self.contest(validation)
        variant = self.variant or contest.best_variant()
        if variant not in VARIANTS:
            raise unknown("variant", variant, VARIANTS)
        return contest.fit(VARIANTS[variant])

    def fit(self, train: Photos, validation: Photos, folder: Path) -> None:
        """Fit the selector on the validation photos."""
        write_json(folder / LEARNED, {"selector": asdict(self.selector(validation))})

    def load(self, folder: Path, *parts: Any) -> "Selector":
        """The fitted selector."""
        from hybridcap_utils.selection.selector import Selector

        return Selector(**read_json(folder / LEARNED)["selector"])

    def candidates(self, photos: Photos) -> list[Candidate]:
        """The selector's choice for each photo."""
        return photos.captioner(self).choose(*map(photos.candidates, self.parts))
