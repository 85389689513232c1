"""A TF.js model: `model.json`, which has a graph or a Keras configuration, and the shards that have its weights."""

import json
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfinspect.base import cache, files
from tfinspect.base.errors import ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.base.text import brief, some
from tfinspect.formats.keras.worker import TFJS
from tfinspect.tensors.arrays import Array

_STORED = {
    "float32": "<f4",
    "int32": "<i4",
    "bool": "?",
    "complex64": "<c8",
    "uint8": "u1",
    "uint16": "<u2",
    "float16": "<f2",
}


class WebModel:
    def __init__(self, path: Path) -> None:
        self.path, first = path, Snapshot([path])
        try:
            self.document = json.loads(files.read_text(str(path)))
            self.topology, self._groups = dict(self.document["modelTopology"]), self.document.get("weightsManifest", [])
            self.shards = [self._shard(name) for group in self._groups for name in group["paths"]]
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self.damaged(error) from None
        self.snapshot, self.is_layers = Snapshot(self.shards, first), "node" not in self.topology
        if not self.topology:
            raise ReadError(f"{path} is a TensorFlow.js model with no topology. Convert it again.")
        self.size = sum(each.stat().st_size for each in (path, *self.shards))

    def damaged(self, error: Exception) -> ReadError:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else brief(str(error), 200).rstrip(".")
        return ReadError(f"{self.path} is a truncated or corrupt TF.js model: {cause}. Copy or convert it again.")

    def weights(self) -> Iterator[tuple[str, Array]]:
        """Each by its name, with any quantization undone."""
        try:
            for group in self._groups:
                shards = list(map(self._shard, group["paths"]))
                data, at = b"".join(map(files.read_bytes, shards)), 0
                for entry in group["weights"]:
                    try:
                        array, at = _decoded(entry, data, at)
                    except EOFError:
                        raise _short(shards, entry["name"]) from None
                    yield entry["name"], array
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise self.damaged(error) from None

    def as_hdf5(self) -> Path:
        """A layers model as a Keras 2 file in the cache. Its weights are matched to the layers by name."""

        def fill(folder: Path) -> None:
            import h5py

            with h5py.File(folder / "model.h5", "w") as file:
                config = json.dumps(self.topology.get("model_config", self.topology))
                file.attrs.update(model_config=config, keras_version="2.2.4", backend=TFJS)
                for number, (name, array) in enumerate(self.weights()):
                    file.create_dataset(str(number), data=array).attrs["name"] = name
            self.snapshot.verify()

        return cache.entry("tfjs", cache.digest(self.path, *self.shards), fill) / "model.h5"

    def _shard(self, name: str) -> Path:
        path = self.path.parent / name
        if not files.is_kept_with(self.path, name, path.resolve()):
            raise ReadError(f"{self.path} keeps weights in {brief(name, 200)}, outside its folder. Convert it again.")
        if not path.is_file():
            raise ReadError(f"The shard {path} of this TF.js model is missing. Copy it there.")
        return path


def _decoded(entry: dict[str, Any], data: bytes, at: int) -> tuple[Array, int]:
    """One weight, and where the next starts."""
    shape, quantization = entry["shape"], entry.get("quantization")
    if entry["dtype"] == "string":  # each is its length and its bytes
        strings = []
        for _ in range(math.prod(shape)):
            if at + 4 > len(data) or (end := at + 4 + struct.unpack_from("<I", data, at)[0]) > len(data):
                raise EOFError
            strings.append(data[at + 4 : end])
            at = end
        return np.array(strings, object).reshape(shape), at
    stored = np.dtype(_STORED[(quantization or entry)["dtype"]])
    if (end := at + math.prod(shape) * stored.itemsize) > len(data):
        raise EOFError
    array = np.frombuffer(data, stored, math.prod(shape), at).reshape(shape)
    if quantization and stored.kind == "u":
        array = array * float(quantization["scale"]) + float(quantization["min"])
        array = np.floor(array + 0.5) if entry["dtype"] == "int32" else array
    return array.astype(_STORED[entry["dtype"]]), end


def _short(shards: list[Path], weight: str) -> ReadError:
    """All shards but the last have one size."""
    sizes = [each.stat().st_size for each in shards]
    odd = [each for each, size in zip(shards[:-1], sizes, strict=False) if size < max(sizes)] or shards[-1:]
    which = some(odd) if len(shards) != 2 or odd != shards[-1:] else f"{shards[1]} or {shards[0]}"
    return ReadError(f"The shard {which} is too short for the weight {brief(weight)}. Copy or download it again.")
