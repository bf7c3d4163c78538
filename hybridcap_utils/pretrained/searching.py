"""The reader's choice of how a finished model searches for its caption."""

from dataclasses import dataclass, replace
from typing import Annotated

from hybridcap_utils.captioners.settings import SearchSettings
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.limits import Limits, check_limits

WIDEST_BEAM = 1000
DRAWING = "temperature, top-k or top-p"


@dataclass(frozen=True)
class SearchChoice:
    """Changes to a model's own `SearchSettings`. None leaves one as it is."""

    beam: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        """Refuse a bad value, or two that contradict each other, before any model is loaded."""
        if self.beam is not None:
            check_limits(_Beam(self.beam))
        alone = SearchSettings(**self._drawing())
        check_limits(alone)
        if alone.draws and self.beam not in (None, 1):
            raise HybridcapError(f"Give a beam to search with, or {DRAWING} to draw, but not both.")
        if alone.draws and self.temperature == 0:
            raise HybridcapError(
                "At a temperature of 0 nothing is drawn. Leave it out, or raise it."
            )

    def __bool__(self) -> bool:
        return self.beam is not None or bool(self._drawing())

    def _drawing(self) -> dict:
        """The values that were given, other than the beam's."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        given.pop("beam", None)
        return given

    def applied_to(self, search: SearchSettings) -> SearchSettings:
        """A model's own settings, with these changes."""
        if self.beam is not None or self.temperature == 0:  # it may have been saved to draw
            size = self.beam or search.beam_size
            search = SearchSettings(size, search.max_length, search.length_penalty)
        search = replace(search, **self._drawing())
        if self.seed is not None and not search.draws:
            raise HybridcapError(f"A seed changes only captions that are drawn. Give {DRAWING}.")
        return search


@dataclass(frozen=True)
class _Beam:
    beam: Annotated[int, Limits(1, at_most=WIDEST_BEAM)]
