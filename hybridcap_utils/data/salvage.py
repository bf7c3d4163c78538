"""Rebuilding a JPEG or a PNG that Pillow refuses although its pixels are whole."""

import re
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import cast
from zlib import crc32

from PIL import ExifTags, Image

_PNG, _JPEG, _JPEG_END = b"\x89PNG\r\n\x1a\n", b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")  # each part of a JPEG begins with one
_EXIF, _ADOBE, _SCAN, _FIRST_METADATA = 0xE1, 0xEE, 0xDA, 0xE0


def without_metadata(path: Path) -> bytes:
    """The file with only its pixels and their orientation, or nothing if it is of another kind."""
    with path.open("rb") as file:
        start = file.read(len(_PNG))
    if start == _PNG:
        return _png(path.read_bytes())
    return _jpeg(path.read_bytes()) if start.startswith(_JPEG) else b""


def _png(content: bytes) -> bytes:
    kept, at = [_PNG], len(_PNG)
    while at < len(content):
        chunk = content[at : at + 12 + int.from_bytes(content[at : at + 4])]
        is_sound = crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if chunk[4:8].isupper() or (chunk[4:8] in (b"tRNS", b"eXIf") and is_sound):
            kept.append(chunk)
        at += len(chunk)
    return b"".join(kept)


def _jpeg(content: bytes) -> bytes:
    head, at, kind = _JPEG, len(_JPEG), 0
    while kind != _SCAN and (marker := _MARKER.search(content, at)):
        kind = marker[0][1]
        at = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
        part = content[marker.start() : at]
        if kind < _FIRST_METADATA or (kind == _ADOBE and len(part) >= 16):  # it says which colours
            head += part
        elif kind == _EXIF and part[4:8] == b"Exif":
            head += _orientation_alone(part[4:])
    # A phone may put a video or a depth map in place of the end marker.
    end = _MARKER.search(content, at)
    cut = head + content[at : end.start() if end else None]
    return cut + _JPEG_END if _reaches_last_row(cut) else head + content[at:]


def _orientation_alone(exif: bytes) -> bytes:
    with suppress(Exception):  # Pillow fails on bad EXIF in many ways
        old, new = Image.Exif(), Image.Exif()
        old.load(exif)
        new[ExifTags.Base.Orientation] = old[ExifTags.Base.Orientation]
        return bytes([0xFF, _EXIF]) + (len(new.tobytes()) + 2).to_bytes(2) + new.tobytes()
    return b""


def _reaches_last_row(jpeg: bytes) -> bool:
    """Whether the decoder, given no end marker, paints the last pixel on black and white alike."""
    last_pixels = set()
    with Image.open(BytesIO(jpeg)) as image:
        if image.info.get("progressive"):
            return False
        image.draft(None, (1, 1))
        arguments = [*cast(tuple, image.tile[0][3]), *image.decoderconfig]
        for colour in ("black", "white"):
            canvas = Image.new(image.mode, image.size, colour)
            with suppress(ValueError):  # it reads 8 bytes ahead, and then asks for more
                canvas.frombytes(jpeg + bytes(8), "jpeg", *arguments)
            last_pixels.add(canvas.getpixel((-1, -1)))
    return len(last_pixels) == 1
