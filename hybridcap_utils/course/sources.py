"""Where a profile's photos come from: drawn, downloaded, or in the reader's folder."""

from itertools import chain
from pathlib import Path

from hybridcap_utils.course.keys import key_of
from hybridcap_utils.course.profiles import QUICK, Profile
from hybridcap_utils.course.workspace import Workspace
from hybridcap_utils.data import scenes
from hybridcap_utils.data.corpus import SEEDED_SPLIT_NOTE, SPLITS, Corpus
from hybridcap_utils.data.reading import read_corpus
from hybridcap_utils.data.rows import spacing_notes
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.home import home

SCENES_NOTE = (
    "This run uses drawn scenes, not photos, so its scores do not compare with the papers'. "
    'For real photos, set PROFILE = "flickr8k-small" in the first cell, or run '
    "`hybridcap build --profile flickr8k-small`."
)


def find_data(profile: Profile, data: Path | str | None, workspace: Workspace) -> Path:
    """The folder to read, after drawing or downloading it if that has yet to be done."""
    if data:
        return Path(data).expanduser().resolve()
    if profile.source == "flickr8k":
        from hybridcap_utils.data.download import FLICKR8K, download

        return download(FLICKR8K, home() / "flickr8k")
    if profile.source == "folder":
        raise HybridcapError(f"The {profile.name} profile needs its folder: give it with --data.")
    held_out = profile.held_out_photos or QUICK.held_out_photos
    counts = [profile.train_photos or QUICK.train_photos, held_out, held_out]
    key = key_of(counts, parts=["scenes"])
    drawn = workspace.cached("scenes", key, lambda to: scenes.write_scenes(to / "data", counts))
    return drawn / "data"


def load_corpus(
    profile: Profile, data: Path | str | None, workspace: Workspace
) -> tuple[Corpus, list[str]]:
    """The part of the data that the profile uses, and what a reader should know about it."""
    columns = (profile.caption_column, profile.photo_column) if data else ("", "")
    whole = read_corpus(find_data(profile, data, workspace), True, *columns)
    corpus = whole.part(profile.train_photos, profile.held_out_photos, profile.captions_per_photo)
    corpus.require_enough()
    used = sum(len(corpus[split]) for split in SPLITS)
    total = sum(len(whole[split]) for split in SPLITS)
    notes = {
        SCENES_NOTE: profile.source == "scenes" and not data,
        "The quick profile's CNN knows only drawn shapes, so it will see little in photos. "
        "For those, choose the flickr8k profile.": profile.source == "scenes" and bool(data),
        f"This profile uses {used:,} of the {total:,} photos.": used < total,
        SEEDED_SPLIT_NOTE: corpus.seeded,
        "The encoders' weights are random, so the scores mean nothing.": not profile.pretrained,
    }
    spacing = spacing_notes(chain.from_iterable(corpus.train.captions))
    return corpus, [note for note, applies in notes.items() if applies] + spacing
