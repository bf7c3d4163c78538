"""Lists of arrays in files, where damage is noticed."""

from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np

from hybridcap_utils.plumbing.files import replacing
from hybridcap_utils.plumbing.progress import announce


def write_checkpoint(path: Path, arrays: list[np.ndarray]) -> None:
    """Write a list of arrays to an .npz file in one step."""
    with replacing(path) as temporary:
        np.savez(temporary, *arrays)


def read_checkpoint(path: Path, shapes: list[tuple[int, ...]] | None = None) -> list[np.ndarray]:
    """Read those arrays back: an empty list if they are missing, damaged or not of these shapes."""
    if not path.exists():
        return []
    content = path.read_bytes()
    count = int.from_bytes(content[-12:-10], "little")  # a zip's last record counts its members
    with suppress(Exception), np.load(BytesIO(content)) as saved:  # damage raises many kinds
        if len(saved.files) == count and saved.zip.testzip() is None:
            arrays = [saved[f"arr_{number}"] for number in range(count)]
            if shapes in (None, [array.shape for array in arrays]):
                return arrays
    announce(f"{path} is damaged or is another model's, so its work starts again.")
    return []
