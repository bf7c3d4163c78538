"""Which photo does a row mean? People write names with and without folders and suffixes."""

import filecmp
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

# Label Studio puts eight characters before the name of an upload, and makes its spaces `_`.
_UPLOAD = re.compile(r"(?<=/upload/)(\d+/)?[0-9a-f]{8}-")


def plain(name: str) -> str:
    """A path as any operating system might spell it. No real one is as long as the cut."""
    return unicodedata.normalize("NFC", name[:4096]).replace("\\", "/").lower()


def file_in(address: str) -> str:
    """A web address without its query, unless that names the file, as Label Studio's `?d=` does."""
    return re.sub(r"(\.\w{3,4})[?#].*", r"\1", address.replace("/?d=", "/"))


def is_tail(name: str, path: str) -> bool:
    """Whether a name is the end of a path, with or without its suffix."""
    ending, whole = "/" + plain(name).lstrip("./"), "/" + plain(path)
    return not name or whole.endswith(ending) or posixpath.splitext(whole)[0].endswith(ending)


class PhotoFinder:
    """Finds photos by name. Folders count only as far as they tell photos apart."""

    def __init__(self, photos: Iterable[Path]) -> None:
        self.photos = {photo: plain(str(photo)) for photo in photos}
        self.copies: set[Path] = set()  # found to equal a photo of the same name
        self.folders = {path.split("/")[-2] for path in self.photos.values() if "/" in path} - {""}
        self.by_name: dict[str, list[Path]] = defaultdict(list)
        for photo, path in self.photos.items():
            last, as_uploaded = path.rpartition("/")[2], _UPLOAD.sub("", path).replace(" ", "_")
            for name in {last, last.rpartition(".")[0] or last, as_uploaded.rpartition("/")[2]}:
                self.by_name[name].append(photo)

    def find(self, name: str, beside: Path) -> Path:
        """The photo that a file in the folder `beside` calls `name`, or else a LookupError."""
        *folders, last = plain(name).split("/")
        if last not in self.by_name:
            *folders, last = _UPLOAD.sub("", plain(unquote(file_in(name)))).split("/")
        found = self.by_name.get(last, [])
        if len(found) > 1 and (exact := beside / name.replace("\\", "/")) in self.photos:
            return exact
        for depth in range(1, len(folders) + 1):
            tail = "/".join([*folders[-depth:], last])
            closer = [photo for photo in found if is_tail(tail, self.photos[photo])]
            # A folder that we lack is from another machine, but cats/a.jpg is never dogs/a.jpg.
            found = closer if closer or (depth == 1 and folders[-1] in self.folders) else found
            if len(closer) < 2:
                break
        if not found:
            raise LookupError(f"there is no photo {name[:300]!r}")
        for other in found[1:]:
            if not filecmp.cmp(found[0], other, shallow=False):
                raise LookupError(f"{name!r} could be {found[0]} or {other}: give its full path")
            self.copies.add(other)
        return found[0]
