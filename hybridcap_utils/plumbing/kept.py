"""Files that take a while to make, belong to no workspace, and may be deleted at any time."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from hybridcap_utils.plumbing.files import replacing


def kept(path: Path, make: Callable[[], bytes]) -> bytes:
    """A file's content. If the file is missing or damaged, `make` gives it, and it is written."""
    checksum = path.with_suffix(".sha256")
    if path.exists() and checksum.exists():
        content = path.read_bytes()
        if checksum.read_bytes() == hashlib.sha256(content).hexdigest().encode():
            return content
    content = make()
    with replacing(path) as temporary:
        temporary.write_bytes(content)
    checksum.write_text(hashlib.sha256(content).hexdigest(), "ascii")
    return content
