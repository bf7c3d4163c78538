"""A notebook as a student handed it in, from any editor."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from hybridcap_utils.course.migration.notebooks import with_todays_imports
from hybridcap_utils.plumbing.errors import HybridcapError


class Cell(NamedTuple):
    """All that grading reads of a student's cell. Its outputs earn nothing."""

    kind: str
    source: str
    grade_id: str
    ran: bool = False  #: without an error, when the student last ran it


def read_cells(content: bytes) -> list[Cell]:
    """A notebook's cells. The error says what is wrong with the file."""
    try:
        return cells_of(json.loads(content))
    except (ValueError, RecursionError):
        raise HybridcapError("is not JSON, or is cut short") from None
    except (LookupError, TypeError, AttributeError):
        raise HybridcapError("is not a Jupyter notebook") from None


def cells_of(notebook: Mapping[str, Any]) -> list[Cell]:
    """The same, from a notebook that has been read."""
    cells = []
    for cell in notebook["cells"]:
        if cell["cell_type"] not in ("code", "markdown", "raw"):
            raise LookupError
        text = "".join(cell.get("source") or "").replace("\r\n", "\n")
        name = ((cell.get("metadata") or {}).get("nbgrader") or {}).get("grade_id", "")
        failed = any(output.get("output_type") == "error" for output in cell.get("outputs") or [])
        ran = bool(cell.get("execution_count")) and not failed
        text = text.encode(errors="replace").decode()
        if cell["cell_type"] == "code":
            text = with_todays_imports(text)
        cells.append(Cell(cell["cell_type"], text, str(name), ran))
    return cells
