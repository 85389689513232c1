"""Reading the file of an `@FILE` value. Its suffix, its first bytes and the input's dtype decide how."""

import os
import re
import sys
from typing import NamedTuple

from tfinspect.base import files, notes
from tfinspect.base.text import brief
from tfinspect.feeds import arrays, json_files
from tfinspect.feeds.slot import Reading, Slot, UnfitError
from tfinspect.tensors.shapes import merged

_PICTURES = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0\0\0\0|RIFF.{4}WEBP|II\*\0|MM\0\*", re.DOTALL)
PICTURE_NAMES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
_SOUNDS = re.compile(rb"RIFF.{4}WAVE|fLaC|OggS", re.DOTALL)
SOUND_NAMES = (".wav", ".flac", ".ogg")


class Content(NamedTuple):
    """What a file holds, before it is converted to the input's dtype."""

    value: object
    is_flat: bool = False  # a table or a picture, whose rows may be regrouped to fit the input


def split_key(reference: str) -> tuple[str, str | None]:
    """The path and the key in `file.npz:key`. Both may hold colons."""
    if not os.path.exists(os.path.expanduser(reference)):
        for colon in re.finditer(":", reference):
            if os.path.isfile(os.path.expanduser(reference[: colon.start()])):
                return reference[: colon.start()], reference[colon.end() :]
    return reference, None


def read(reference: str, slot: Slot, reading: Reading) -> Content:
    """The content of `reference`, the text after the `@`: a path, `PATH:KEY`, or `-` for standard input."""
    path, key = split_key(reference)
    return content_of(sys.stdin.buffer.read() if path == "-" else files.read_bytes(path), path, key, slot, reading)


def content_of(data: bytes, path: str, key: str | None, slot: Slot, reading: Reading) -> Content:
    suffix, is_string = os.path.splitext(path)[1].lower(), slot.dtype.kind == "S"
    if suffix in (".npy", ".npz", ".pkl", ".pickle") or data.startswith(arrays.MAGIC[0]):
        return Content(json_files.entry_for(arrays.load(data), key, slot))
    if is_string and suffix not in (".json", ".jsonl", ".csv", ".tsv", ".txt"):
        if not data:
            notes.note(f"{'Standard input' if path == '-' else path} is empty, so the string is blank.")
        return Content(data)
    if suffix in PICTURE_NAMES or _PICTURES.match(data):
        from tfinspect.feeds import images

        return Content(images.pixels(data, path, slot, reading), is_flat=True)
    if suffix in SOUND_NAMES or _SOUNDS.match(data):
        from tfinspect.feeds import sounds

        return Content(sounds.samples(data, path, slot))
    text = files.decode(data, path, only_numbers=not is_string)
    if data.startswith(arrays.MAGIC[1:]) or re.search(r"[\x01-\x08]", text[:4096]):
        raise UnfitError("it is not text, an array, a picture or a sound. Save it as .csv, .json or .npy")
    if suffix in (".json", ".jsonl") or (not is_string and re.match(r'\s*(\[\s*[-+\d\["]|\{)', text)):
        return Content(json_files.value_in(text, key, slot))
    if key is not None:
        raise UnfitError(f"only .npz and .json files have keys. Leave out :{brief(key)}")
    from tfinspect.feeds import strings, tables

    shape = merged(slot.asked, slot.shape)
    if is_string:
        return Content(strings.read(text, suffix, path, shape), is_flat=True)
    columns = shape[-1] if shape and len(shape) == 2 else None
    is_vector = shape is not None and len(shape) < 2 and slot.asked is None
    return Content(tables.numbers(text, path, columns, reading.decimal, is_vector), is_flat=True)
