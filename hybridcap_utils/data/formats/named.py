"""The formats that other tools write. Each is known by keys that only it has together."""

import posixpath
from collections.abc import Callable
from pathlib import Path

from hybridcap_utils.data.columns import names_photo
from hybridcap_utils.data.formats.entries import FAULT, LINE, Entry, as_text, decoded, is_photo
from hybridcap_utils.errors import HybridcapError


def coco(images: list[Entry], annotations: list[Entry]) -> list[Entry]:
    """Each annotation has the `image_id` of one of the images, which are listed apart."""
    photos: dict[str, Entry] = {}
    for image in images:
        own = {k: v for k, v in image.items() if names_photo(k) or k == "split" or "url" in k}
        number = own["cocoid"] = as_text(own.pop("id", None))
        if photos.setdefault(number, own) != own:
            raise HybridcapError(f'two photos under "images" have the id {number}.')
    for note in annotations:
        number = as_text(note.get("image_id"))
        note.update(photos.get(number) or {FAULT: f'image_id {number} is not under "images"'})
    return annotations


def karpathy(entry: Entry, _: Path) -> Entry:
    """In Karpathy's COCO, `filepath` is the folder of `filename`."""
    path = posixpath.join(as_text(entry["filepath"]), as_text(entry["filename"]))
    return entry if is_photo(entry["filepath"]) else entry | {"filepath": path}


def textcaps(entry: Entry, _: Path) -> Entry:
    """An entry has one caption, and repeats all of its photo's beside it."""
    return entry | {"reference_strs": None}


def lmms_eval(entry: Entry, _: Path) -> Entry:
    """COCO as lmms-lab has it on Hugging Face, where the captions answer a question."""
    captions = None if entry["answer"] == ["None"] else entry["answer"]
    return entry | {"caption": captions, "cocoid": entry["file_name"][-16:-4]}


def img2dataset(entry: Entry, path: Path) -> Entry:
    """Beside the table 00000.parquet, the folder or archive 00000 has a photo for each key."""
    fault = "" if entry["status"] == "success" else f"img2dataset did not download {entry['url']}"
    return entry | {"file": f"{path.parent.name}/{path.stem}/{entry['key']}", FAULT: fault}


def label_studio(task: Entry, _: Path) -> Entry:
    """Its JSON has what was shown under `data`, and what people typed in `annotations`."""
    entry = {key: cell for key, cell in task["data"].items() if is_photo(cell) or key == "split"}
    kept = [each for each in task["annotations"] if not each.get("was_cancelled")]
    for result in (result for each in kept for result in each["result"]):
        if result["type"] == "textarea" and "x" not in result["value"]:  # not a region's
            entry.setdefault(result["from_name"], []).append(result["value"])
    return entry | {LINE: task.get(LINE)}


def chat(entry: Entry, _: Path) -> Entry:
    """LLaVA's `conversations`, or `messages`: the caption is the model's one answer."""
    answers = []
    for turn in decoded(entry.pop("conversations", None) or entry.pop("messages")) or []:
        content = turn.get("value", turn.get("content"))
        if turn.get("from", turn.get("role")) in ("gpt", "assistant", "model"):
            answers.append(content)
        for part in content if isinstance(content, list) else []:
            entry.setdefault("shown", part.get("image") or part.get("image_url"))
    fault = f"a conversation has {len(answers)} answers, and a caption is one"
    return entry | {"answer in chat": answers, FAULT: "" if len(answers) == 1 else fault}


FORMATS: dict[tuple[str, ...], Callable[[Entry, Path], Entry]] = {
    ("conversations",): chat,
    ("messages",): chat,
    ("filepath", "filename"): karpathy,
    ("caption_str", "reference_strs"): textcaps,
    ("question_id", "answer", "file_name", "coco_url"): lmms_eval,
    ("key", "url", "status", "error_message"): img2dataset,
    ("id", "data", "annotations"): label_studio,
}


def reader_of(entry: Entry) -> Callable[[Entry, Path], Entry] | None:
    """The reader of an entry's format, if it is one of these."""
    return next((FORMATS[keys] for keys in FORMATS if all(key in entry for key in keys)), None)


def standardised(entries: list[Entry], path: Path) -> list[Entry]:
    """The entries, with their photos and captions under usual names."""
    reader = reader_of(entries[0]) if entries else None
    for number, entry in enumerate(entries if reader else []):
        try:
            entries[number] = reader(entry, path)  # type: ignore[misc]
        except (AttributeError, KeyError, TypeError):
            entry[FAULT] = f"entry {number + 1} is not in the format of the first"
    return entries
