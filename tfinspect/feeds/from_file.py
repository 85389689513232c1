"""Reading the file of an `@FILE` value. Its suffix, its first bytes and the input's dtype decide how."""

import os
import re
import sys
from collections.abc import Mapping
from typing import NamedTuple

from tfinspect import files, notes
from tfinspect.feeds import arrays, literals, tables
from tfinspect.feeds.slot import Reading, Slot, UnfitError
from tfinspect.tensors.shapes import merged
from tfinspect.text import brief, count, some

_PICTURES = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0\0\0\0|RIFF.{4}WEBP|II\*\0|MM\0\*", re.DOTALL)
_PICTURE_NAMES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
_WRAPPERS = ("instances", "inputs", "value", "data")  # TensorFlow Serving's requests, our own JSON, and pandas'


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
    data = sys.stdin.buffer.read() if path == "-" else files.read_bytes(path)
    suffix, is_string = os.path.splitext(path)[1].lower(), slot.dtype.kind == "S"
    if suffix in (".npy", ".npz", ".pkl", ".pickle") or data.startswith(arrays.MAGIC[0]):
        return Content(_entry_for(arrays.load(data), key, slot))
    if is_string and suffix not in (".json", ".jsonl", ".csv", ".tsv", ".txt"):
        return Content(data)
    if suffix in _PICTURE_NAMES or _PICTURES.match(data):
        from tfinspect.feeds import images

        return Content(images.pixels(data, path, slot, reading), is_flat=True)
    text = files.decode(data, path, only_numbers=not is_string)
    if data.startswith(arrays.MAGIC[1:]) or re.search(r"[\x01-\x08]", text[:4096]):
        raise UnfitError("it is not text, an array or a picture. Save it as .csv, .json or .npy")
    if suffix in (".json", ".jsonl") or (not is_string and re.match(r'\s*(\[\s*[-+\d\["]|\{)', text)):
        return Content(_json(text, key, slot))
    if key is not None:
        raise UnfitError(f"only .npz and .json files have keys. Leave out :{brief(key)}")
    if is_string:
        return _strings(text, suffix, path, slot)
    shape = merged(slot.asked, slot.shape)
    columns = shape[-1] if shape and len(shape) == 2 else None
    return Content(tables.numbers(text, path, columns, reading.decimal), is_flat=True)


def _entry_for(found: Mapping[str, object], key: str | None, slot: Slot) -> object:
    """Of a file's named values, the one under `key`. Without a key: the one named as the input, or the only one."""
    for wanted in [slot.name, slot.name.removesuffix(":0"), f"{slot.name}:0"] if key is None else [key]:
        if wanted in found:
            return found[wanted]
    if key is None and len(found) == 1:
        return next(iter(found.values()))
    if "" in found:
        raise UnfitError(f"it holds one array, without a key. Leave out :{brief(key or '')}")
    problem = f"holds {count(len(found), 'value')}" if key is None else f"has no key '{brief(key)}'"
    raise UnfitError(f"it {problem}. Choose with @FILE:KEY from: {some(found, 20)}")


def _json(text: str, key: str | None, slot: Slot) -> object:
    """The value in JSON or JSON Lines, taken out of the objects that common tools wrap it in."""
    text = re.sub(r"(?m)^[ \t]*(//|```).*", "", text)  # comment lines, and the fence of a pasted block
    try:
        value = literals.parse(text)
    except UnfitError as error:
        lines = [line for line in text.splitlines() if line.strip()]
        try:
            value = [literals.parse(line) for line in lines if len(lines) > 1 and not line.rstrip().endswith(",")]
        except UnfitError:
            raise error from None
        if not value or len(value) < len(lines):
            raise
    if (
        isinstance(value, list)
        and value
        and all(isinstance(r, dict) and {"name", "dtype", "value"} <= set(r) for r in value)
    ):
        return _entry_for({str(record["name"]): record["value"] for record in value}, key, slot)
    if key is not None and not isinstance(value, dict):
        raise UnfitError(f"it holds one value, without a key. Leave out :{brief(key)}")
    while isinstance(value, dict) and set(value) != {"real", "imag"}:
        wrapper = next((name for name in _WRAPPERS if name in value and key not in value), None)
        if key is None and slot.dtype.kind == "S" and slot.name not in value and wrapper not in _WRAPPERS[:2]:
            break  # a tf.Example
        if wrapper:
            value = value[wrapper]
        else:
            return _entry_for(value, key, slot)
    return value


def _strings(text: str, suffix: str, path: str, slot: Slot) -> Content:
    """A text file for a string input: whole, by lines or by cells, as the input's shape asks."""
    shape = merged(slot.asked, slot.shape)
    lines = re.split(r"\r\n|\r|\n", text.rstrip("\r\n"))
    if shape == ():
        return Content(text if len(lines) > 1 else lines[0])
    if suffix == ".txt":
        return Content([[line] for line in lines] if shape and len(shape) == 2 else lines, is_flat=True)
    rows = tables.rows_of(text)[0]
    notes.note(f"{path}: read {count(len(rows), 'row')} of strings. The first is taken as data, not as a header.")
    if shape and len(shape) == 1 and len(rows[0].cells) > 1:
        return Content([line for line in lines if line.strip()])  # a model that takes whole lines parses them itself
    return Content([row.cells for row in rows], is_flat=True)
