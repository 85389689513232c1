"""The keys of a TF2 checkpoint's variables, from the graph of Python objects that it saves beside them."""

from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from tfinspect.formats.checkpoint import sstable
from tfinspect.formats.checkpoint.index import BAD_CHECKSUM, DamagedValueError, Entry
from tfinspect.formats.definitions import protos
from tfinspect.formats.protobuf import wire


class ObjectKeys(NamedTuple):
    by_name: dict[str, str]  # by the name that the variable had in its graph
    by_object: dict[int, str]  # by the number of its object, which is the same in the SavedModel


def read_object_keys(path: Path, entry: Entry) -> ObjectKeys:
    """Read the TrackableObjectGraph in a data file. If the file is missing or cut short, there are no keys.

    `Bundle` could read it too, but it imports NumPy, which a listing does without.
    """
    keys, size = ObjectKeys({}, {}), entry.size or 0
    if not path.is_file() or not 0 <= entry.offset <= path.stat().st_size - size:
        return keys
    with open(path, "rb") as file:
        file.seek(entry.offset)
        text = _checked_string(file.read(max(size, 0)), entry.checksum)
    if text is None:
        raise DamagedValueError(path, BAD_CHECKSUM)
    try:
        objects = protos.TrackableObjectGraph.FromString(text).nodes
    except DecodeError:
        return keys
    for number, node in enumerate(objects):
        for attribute in node.attributes:
            keys.by_name[attribute.full_name] = attribute.checkpoint_key
            if attribute.name == "VARIABLE_VALUE":
                keys.by_object[number] = attribute.checkpoint_key
    return keys


def _checked_string(data: bytes, checksum: int) -> bytes | None:
    """A string is stored after its length and a checksum of that. None if the checksum of the whole is wrong."""
    try:
        length, at = wire.varint(data, 0, len(data))
    except wire.WireError:
        return None
    if at + 4 + length != len(data) or length >> 32:
        return None
    counted = length.to_bytes(4, "little")  # the checksum takes it in the byte order of the machine that saved it
    found = (sstable.masked(sstable.crc32c(each + data[at:])) for each in (counted, counted[::-1]))
    return data[at + 4 :] if checksum in found else None
