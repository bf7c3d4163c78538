"""What one cell may hold: a name, a caption, or a list or an object of them."""

import ast
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from hybridcap_utils.data.columns import Columns, names_caption
from hybridcap_utils.data.finder import file_in
from hybridcap_utils.data.photos import is_photo_name
from hybridcap_utils.data.rows import LIMITS
from hybridcap_utils.plumbing.errors import HybridcapError

REJECTED = {"is_rejected", "is_precanned", "rejected", "precanned"}  # as in VizWiz
# A `+` after `*` or `+` forbids backtracking, which a long cell could make endless.
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_LIST = re.compile(
    rf"(?:array\()?[\[(](?:{_STRING}|[\s,]|None|nan|np\.str_\((?:{_STRING})\))*+[\])]"
    r"(?:,\s*+dtype=[^)]*+\))?"
)


def captions_in(cell: Any, columns: Columns) -> list[tuple[str, bool]]:
    """Each caption in a cell, and whether it is marked as rejected."""
    cell, found = decoded(cell), []
    if isinstance(cell, str):
        return [(cell.strip(), False)]
    if isinstance(cell, list):
        if len(cell) > LIMITS["rows"]:
            raise HybridcapError(f"has over {LIMITS['rows']:,} rows. Use a part of it.")
        for item in cell:
            is_words = isinstance(item, list) and all(isinstance(word, str) for word in item)
            found += captions_in(" ".join(item) if is_words else item, columns)
    elif isinstance(cell, dict) and not is_turn(cell):
        rejected = any(is_set(cell[flag]) for flag in cell.keys() & REJECTED)
        keys = columns.given("caption", cell) or list(filter(names_caption, cell))
        for key in columns.one_caption(keys) if len(keys) > 1 else keys:
            found += [(text, rejected) for text, _ in captions_in(cell[key], columns)]
    return found


def decoded(cell: Any) -> Any:
    """What JSON, Python or NumPy printed in a cell, as in ['A dog.' 'A pup.']."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{", "(", "array(")):
        return cell
    text = cell.strip()
    with suppress(ValueError):
        if re.match(r'[\[{\s]+"', text):
            return json.loads(text)
    with suppress(ValueError, SyntaxError):
        if _LIST.fullmatch(text) and (text[0] != "(" or "," in re.sub(_STRING, "", text)):
            strings = re.findall(_STRING, text.rpartition("]")[0] if text[0] == "a" else text)
            return [ast.literal_eval(string.replace("\n", " ")) for string in strings]
    return cell


def objects_in(cell: Any) -> list[dict[str, Any]]:
    """The object in a cell, or those in its list."""
    cell = decoded(cell)
    return [item for item in (cell if isinstance(cell, list) else [cell]) if isinstance(item, dict)]


def as_text(cell: object) -> str:
    """A name or a number as it would be typed, and "" for anything else."""
    if isinstance(cell, (str, int, Path)):
        return str(cell).strip()
    if isinstance(cell, float):  # pandas makes these of whole numbers, and of empty cells
        return str(int(cell)) if cell.is_integer() else ""
    if isinstance(cell, dict):  # as Hugging Face stores a photo
        return next((v for v in cell.values() if isinstance(v, str) and is_photo(v)), "")
    return as_text(cell[0]) if isinstance(cell, list) and len(cell) == 1 else ""


def is_photo(cell: object) -> bool:
    """Whether a cell has a photo's file name or address."""
    return is_photo_name(file_in(as_text(cell)))


def is_set(flag: object) -> bool:
    """Whether a flag is true, however it was saved."""
    return as_text(flag).lower() in ("true", "yes", "1", "1.0")


def is_turn(item: dict[str, Any]) -> bool:
    """Whether an object is one turn of a chat, which may be its prompt."""
    return item.get("role", item.get("from")) in ("system", "user", "assistant", "gpt", "human")
