"""Captioning photo files, with a model that ships or with a system from a workspace."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.course.descriptions import restore, run_code
from hybridcap_utils.course.encoding import load_encoder
from hybridcap_utils.course.migration import open_saved_systems
from hybridcap_utils.course.recipes import Recipe, find_recipe, read_recipe
from hybridcap_utils.course.workspace import Workspace
from hybridcap_utils.data.corpus import Split
from hybridcap_utils.data.photos import load_pixels
from hybridcap_utils.features.encoders import Encoder
from hybridcap_utils.features.familiarity import Familiarity
from hybridcap_utils.plumbing.errors import HybridcapError, unknown
from hybridcap_utils.plumbing.loading import load_keras
from hybridcap_utils.pretrained import shipped
from hybridcap_utils.systems.base import Photos, System, checked

#: Openly licensed photos that travel with the package. CREDITS.md, beside them, names their makers.
EXAMPLES = Path(__file__).parents[1] / "examples"


class PhotoCaptioner:
    """A `model` that ships, "small" or "large", or else a `system` from the workspace `work`.

    A system of your own needs its `code`: a Python file that defines its classes, which is run.
    It loads its encoders at once, so a failed download is one error, not one for every photo.
    """

    def __init__(
        self,
        work: Path | str | None = None,
        system: str | None = None,
        code: Path | str | None = None,
        model: str | None = None,
    ) -> None:
        self.encoders: list[Encoder] = []
        self._loaded: dict[int, tuple[Any, Encoder | None]] = {}  # by the id of each system
        self._familiarity: Familiarity | None = None
        if work is None:
            if system or code:
                raise HybridcapError("A system of your own needs its workspace: give --work.")
            if not (folder := shipped.MODELS.get((model or "small").lower())):
                raise unknown("model", str(model), shipped.MODELS)
            self.encoders = [shipped.encoder(folder)]
            self._familiarity = shipped.familiarity(folder)
            self._system = System("shipped", encoder=self.encoders[0].name, features="grids")
            self._loaded[id(self._system)] = shipped.captioner(folder), self.encoders[0]
        elif model:
            raise HybridcapError("Give --model for a model that ships, or --work, but not both.")
        else:
            workspace = open_saved_systems(Path(work).expanduser())
            recipe = read_recipe(find_recipe(workspace, system))
            load_keras()
            defined = run_code(Path(code).expanduser()) if code else {}
            self._system = cast(System, restore(recipe["system"], defined))
            self._load(workspace, self._system, recipe)
            for encoder in self.encoders:
                _ = encoder.network

    def _load(self, workspace: Workspace, system: System, recipe: Recipe) -> Any:
        parts = list(map(partial(self._load, workspace), system.parts, recipe["parts"]))
        encoder = None
        if system.encoder is not None:
            encoder = load_encoder(workspace, system, recipe["encoder"])
            if encoder not in self.encoders:
                self.encoders.append(encoder)
            encoder = self.encoders[self.encoders.index(encoder)]
        captioner = system.load(workspace.item(recipe["item"]), *parts)
        self._loaded[id(system)] = captioner, encoder
        return captioner

    def _photos(self, photo: Path | str) -> Photos:
        path = Path(photo).expanduser()

        @cache
        def encoded(encoder: Encoder) -> dict[str, np.ndarray]:
            return encoder.encode(load_pixels(path, encoder.design.image_size)[None])

        def features(system: System) -> np.ndarray:
            kind, (_, encoder) = system.primary.features, self._loaded[id(system.primary)]
            return encoded(encoder)[kind].astype(np.float32 if kind == "vectors" else np.float16)

        photos: Photos = Photos(
            Split([path.name], [path], [[]]),
            features,
            captioner=lambda system: self._loaded[id(system)][0],
            candidates=lambda system: checked(system, photos),
            pools=lambda system: system.pools(photos),
        )
        return photos

    def caption(self, photo: Path | str) -> Candidate:
        """A photo's caption, which has a `text` and a `confidence`."""
        return self._caption(self._photos(photo))

    def _caption(self, photos: Photos) -> Candidate:
        [candidate] = photos.candidates(self._system)
        if self._familiarity is None:
            return candidate
        vector = photos.features(self._system).mean(axis=1, dtype=np.float32)
        return replace(candidate, resemblance=float(self._familiarity.similarity(vector)[0]))

    def is_unfamiliar(self, candidate: Candidate) -> bool:
        """Whether the photo of this caption is unlike those that the model learned from.

        Only the models that ship can tell. For a system from a workspace, it is always False.
        """
        return self._familiarity is not None and candidate.resemblance < self._familiarity.threshold

    def require_maps(self) -> None:
        """Raise an error unless this is an attention model, as `look` needs."""
        captioner, _ = self._loaded[id(self._system)]
        unrolls = hasattr(getattr(captioner, "model", None), "unroll")
        if not unrolls and not isinstance(captioner, shipped.LiteCaptioner):
            raise HybridcapError("This system has no maps. Choose self-critical or attention.")

    def look(self, photo: Path | str) -> tuple[tuple[str, ...], np.ndarray]:
        """The words of a photo's caption, and the attention before each: [words, regions]."""
        candidate, maps = self.caption_with_maps(photo)
        return candidate.words, maps

    def caption_with_maps(self, photo: Path | str) -> tuple[Candidate, np.ndarray]:
        """What `caption` gives, and the attention that `look` gives, from one pass."""
        self.require_maps()
        photos = self._photos(photo)
        captioner, grids = photos.captioner(self._system), photos.features(self._system)
        candidate = self._caption(photos)
        if isinstance(captioner, shipped.LiteCaptioner):
            return candidate, captioner.attention(grids, candidate.words)
        targets = np.array([captioner.vocabulary.encode(candidate.words)], np.int32)
        alpha = captioner.model.unroll(grids.astype(np.float32), targets)["alpha"]
        return candidate, alpha[0, :-1].numpy()


def captioner_or_note() -> PhotoCaptioner | None:
    """For a notebook: the model that ships or, if it has no encoder, a note that says why."""
    from hybridcap_utils.plots import say, use_book_style

    use_book_style()
    try:
        return PhotoCaptioner()
    except HybridcapError as error:
        say(f"The cells that need the encoder will show nothing. {error}", note=True)
        return None


def caption_photo(
    photo: Path | str,
    explain: Path | str | None = None,
    work: Path | str | None = None,
    system: str | None = None,
    model: str | None = None,
) -> str:
    """Caption one photo and, given `explain`, draw its attention maps in that PNG file.

    Loading takes seconds, so for many photos make one `PhotoCaptioner`.
    """
    if explain is None:
        return PhotoCaptioner(work, system, model=model).caption(photo).text
    from hybridcap_utils.pretrained.explaining import check_target, save_maps

    photo, explain = Path(photo).expanduser(), Path(explain).expanduser()
    check_target(explain, [photo])
    words, alpha = PhotoCaptioner(work, system, model=model).look(photo)
    save_maps([(photo, words, alpha)], explain)
    return " ".join(words)
