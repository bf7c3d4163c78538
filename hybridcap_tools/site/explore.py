"""The data and thumbnails of the page "Explore the results", from the captions in a workspace."""

import json
import shutil
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from hybridcap_utils.data.corpus import Split
from hybridcap_utils.data.photos import open_photo
from hybridcap_utils.errors import HybridcapError
from hybridcap_utils.files import read_json, replacing
from hybridcap_utils.metrics import Cider, protocol_tokens
from hybridcap_utils.metrics.content import DETAILS, content_words, details
from hybridcap_utils.metrics.ngrams import Comparison
from hybridcap_utils.progress import announce
from hybridcap_utils.systems import System

THUMBNAIL = 320  # pixels on the longer side


def write_results(test: Split, systems: Mapping[str, System], work: Path) -> None:
    """Add the folder `explore` to a workspace's site. Only captions that were saved are shown."""
    folder, saved = work / "site" / "explore", _saved_captions(work / "captions", test)
    folder.mkdir(parents=True, exist_ok=True)
    names = [name for name in dict.fromkeys([*systems, *saved]) if name in saved]
    _, references = protocol_tokens([], test.captions)
    cider, scores = Cider(references), {}
    for name in names:
        words, _ = protocol_tokens(saved[name], [])
        scores[name] = (100 * cider.scores(Comparison(words, references))).round(1)
    photos = []
    for number, texts in enumerate(test.captions if saved else []):
        picture = work / "pages" / "thumbnails" / f"{test.digests[number][:16]}.jpg"
        if not picture.exists():  # it is kept for the next build
            _save_thumbnail(test.paths[number], picture)
        shutil.copyfile(picture, folder / picture.name)
        marked = mark_words([saved[name][number] for name in names], texts)
        captions = {n: m | {"score": scores[n][number]} for n, m in zip(names, marked, strict=True)}
        photo = {"name": test.names[number], "file": picture.name, "references": texts}
        photos.append(photo | {"captions": captions})
    parts = {name: [part.name for part in system.parts] for name, system in systems.items()}
    results = json.dumps({"systems": names, "parts": parts, "photos": photos})
    # A script, because a page that is opened from disk may not fetch JSON.
    (folder / "results.js").write_text(f"globalThis.RESULTS = {results};\n", "ascii")


def mark_words(captions: Sequence[str], references: Sequence[str]) -> list[dict[str, object]]:
    """Each caption, with the places of its content words and details that no reference has."""
    joined = " ".join(references)
    known, backed = content_words(joined), _details(joined)

    def mark(caption: str) -> dict[str, object]:
        absent, doubtful = [], []
        for place, word in enumerate(caption.split(" ")):
            if (stated := _details(word)) - backed:
                doubtful.append(place)
            elif not stated and content_words(word) - known:  # "guy" backs "man"
                absent.append(place)
        return {"text": caption, "absent": absent, "doubtful": doubtful}

    return [mark(caption) for caption in captions]


@cache
def _details(text: str) -> set[str]:
    return {value for kind in DETAILS for value in details(text, kind)}


def _saved_captions(folder: Path, test: Split) -> dict[str, list[str]]:
    """Each system's captions, in the order of the test photos."""
    saved = {}
    for file in sorted(folder.glob("[!.]*.test.json")):
        try:
            texts = {row["image_id"]: str(row["caption"]) for row in read_json(file)}
            saved[file.name.removesuffix(".test.json")] = [texts[name] for name in test.names]
        except (HybridcapError, KeyError, TypeError):
            announce(f"{file} is damaged or is about other photos, so the site leaves it out.")
    return saved


def _save_thumbnail(photo: Path, path: Path) -> None:
    image = open_photo(photo, THUMBNAIL)
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    with replacing(path) as temporary:
        image.save(temporary)
