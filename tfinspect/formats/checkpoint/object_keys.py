"""The keys of a TF2 checkpoint's variables, from the graph of Python objects that it saves beside them."""

from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from tfinspect.formats.definitions import protos
from tfinspect.formats.protobuf import wire


class ObjectKeys(NamedTuple):
    by_name: dict[str, str]  # by the name that the variable had in its graph
    by_object: dict[int, str]  # by the number of its object, which is the same in the SavedModel


def read_object_keys(path: Path, offset: int, size: int) -> ObjectKeys:
    """Read the TrackableObjectGraph at a place in a data file. If it is damaged there are no keys."""
    keys = ObjectKeys({}, {})
    try:
        if offset + size > path.stat().st_size:
            return keys
        with open(path, "rb") as file:
            file.seek(offset)
            data = file.read(size)
        start = wire.varint(data, 0, len(data))[1] + 4  # a string is stored after its length and a checksum
        objects = protos.TrackableObjectGraph.FromString(data[start:]).nodes
    except (OSError, ValueError, wire.WireError, DecodeError):
        return keys
    for number, node in enumerate(objects):
        for attribute in node.attributes:
            keys.by_name[attribute.full_name] = attribute.checkpoint_key
            if attribute.name == "VARIABLE_VALUE":
                keys.by_object[number] = attribute.checkpoint_key
    return keys
