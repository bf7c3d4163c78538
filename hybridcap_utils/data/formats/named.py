"""The formats that other tools write. Each is known by keys that only it has together."""

import posixpath
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hybridcap_utils.data.columns import column_name, names_photo
from hybridcap_utils.data.formats.cells import as_text, is_photo, is_turn, objects_in
from hybridcap_utils.data.formats.entries import FAULT, LINE, Entry
from hybridcap_utils.plumbing.errors import HybridcapError


def coco(document: Entry) -> list[Entry]:
    """Each annotation has the `image_id` of one of the images, which are listed apart."""
    lists = {column_name(key): objects_in(v) for key, v in document.items() if type(v) is list}
    images = lists.pop("image", [])
    notes = lists.get("annotation") or lists.get("caption") or lists.get("sentence", [])
    own_id = next((key for image in images[:1] for key in image if column_name(key) == "id"), "")
    link = next((key for note in notes[:1] for key in note if column_name(key) == "imageid"), "")
    if not own_id or not link:
        return []
    photos: dict[str, Entry] = {}
    for image in images:
        own = {k: v for k, v in image.items() if names_photo(k) or "url" in k or k == "split"}
        number = own["cocoid"] = as_text(own.pop(own_id, None))
        if photos.setdefault(number, own) != own:
            raise HybridcapError(f'two photos under "images" have the id {number}.')
    for note in notes:
        number = as_text(note.pop(link, None))
        note.update(photos.get(number) or {FAULT: f'image_id {number} is not under "images"'})
    return notes


def karpathy(entry: Entry) -> Entry:
    """In Karpathy's COCO, `filepath` is the folder of `filename`."""
    return entry | {"filepath": posixpath.join(entry["filepath"], entry["filename"])}


def textcaps(entry: Entry) -> Entry:
    """An entry has one caption, and repeats all of its photo's beside it."""
    return entry | {"reference_strs": None}


def lmms_eval(entry: Entry) -> Entry:
    """COCO as lmms-lab has it on Hugging Face, where the captions answer a question."""
    captions = None if as_text(entry["answer"]) == "None" else entry["answer"]  # its test split
    return entry | {"caption": captions, "cocoid": entry["file_name"][-16:-4]}


def img2dataset(shard: Path, entry: Entry) -> Entry:
    """Beside the table 00000.parquet, the folder or archive 00000 has a photo for each key."""
    fault = "" if entry["status"] == "success" else f"img2dataset did not download {entry['url']}"
    return entry | {"file": f"{shard.parent.name}/{shard.stem}/{entry['key']}", FAULT: fault}


def label_studio(task: Entry) -> Entry:
    """Its JSON has what was shown under `data`, and what people typed in `annotations`."""
    entry = {key: cell for key, cell in task["data"].items() if is_photo(cell) or key == "split"}
    kept = [each for each in task["annotations"] if not each.get("was_cancelled")]
    for result in (result for each in kept for result in each["result"]):
        if result["type"] == "textarea" and "x" not in result["value"]:  # not a region's
            entry.setdefault(str(result["from_name"]), []).append(result["value"])
    return entry | {LINE: task.get(LINE)}


def chat(heading: str, entry: Entry) -> Entry:
    """LLaVA's `conversations`, or `messages`: the caption is the model's one answer."""
    answers = []
    for turn in objects_in(entry[heading]):
        content = turn.get("value") or turn.get("content") or turn.get("text")
        if turn.get("from", turn.get("role")) in ("gpt", "assistant", "model"):
            answers.append({"text": content})
        for part in objects_in(content):
            entry["shown"] = entry.get("shown") or part.get("image") or part.get("image_url")
    fault = f"a conversation has {len(answers)} answers, and only one can be a caption"
    return entry | {heading: answers, FAULT: "" if len(answers) == 1 else fault}


def reader_of(entry: Entry, path: Path = Path()) -> Callable[[Entry], Entry] | None:
    """What gives such entries' photos and captions their usual names, if they need it."""
    for heading, cell in entry.items():
        if any(map(is_turn, objects_in(cell))):
            return partial(chat, heading)
    match entry:
        case {"filepath": str(folder), "filename": str()} if not is_photo(folder):
            return karpathy
        case {"caption_str": _, "reference_strs": _}:
            return textcaps
        case {"question_id": _, "answer": _, "file_name": _, "coco_url": _}:
            return lmms_eval
        case {"key": _, "url": _, "status": _, "error_message": _}:
            return partial(img2dataset, path)
        case {"data": dict(), "annotations": list()}:
            return label_studio
    return None


def standardised(entries: list[Entry], path: Path) -> list[Entry]:
    """The entries, as the reader of their format gives them."""
    if reader := next(filter(None, (reader_of(entry, path) for entry in entries[:20])), None):
        for number, entry in enumerate(entries):
            try:
                entries[number] = reader(entry)
            except (AttributeError, KeyError, TypeError):
                fault = entry.get(FAULT, f"entry {number + 1} is not in the format of the others")
                entries[number] = {FAULT: fault, LINE: entry.get(LINE)}
    return entries
