"""An HDF5 file with a model's weights and no configuration. It opens like a checkpoint without a graph."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np

from tfinspect.backends.tensorflow.bare_checkpoint import graph_of
from tfinspect.backends.tensorflow.checkpoint.checkpoint import Checkpoint
from tfinspect.backends.tensorflow.checkpoint.index import Entry, Index
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.reader.graph_file import ModelFile
from tfinspect.base import limits
from tfinspect.base.errors import LimitError, ReadError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import size
from tfinspect.formats.keras import hdf5
from tfinspect.formats.keras.source import Source
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array


def read(source: Source, weights_only: bool) -> ModelFile:
    with hdf5.opened(source.weights_file, source.shown) as file:
        arrays = hdf5.datasets(file, source.shown)
        if source.config:
            arrays = {name: each for name, each in arrays.items() if not name.startswith("optimizer")}
        elif "layer_names" not in file.attrs and not any("vars" in name.split("/") for name in arrays):
            raise ReadError(f"{source.shown} is an HDF5 file, but Keras did not write it. Read it with h5py.")
        if not weights_only:
            raise ReadError(
                f"{source.shown} holds only weights, and no model. List them with {spelled().weights_alone()}, "
                'or load them into their model in Keras, and open what model.save("model.keras") writes.'
            )
        weights = Hdf5Weights(source, arrays)
    graphs = [graph_of(weights.entries)]
    return ModelFile(
        source.path, "checkpoint", "binary", graphs, Blobs(b""), source.size, source.snapshot, weights=weights
    )


class Hdf5Weights(Checkpoint):
    """A key is the path of an array, without the `:0` that Keras 2 adds."""

    def __init__(self, source: Source, arrays: dict[str, h5py.Dataset]) -> None:
        self._path, self._shown_path = source.weights_file.absolute(), source.shown
        self._names = {name.removesuffix(":0"): name for name in arrays}
        self._entries = {
            key: Entry(_dtype_of(arrays[name]), arrays[name].shape or ()) for key, name in self._names.items()
        }
        super().__init__(source.path)
        self.snapshot = source.snapshot

    @property
    def exists(self) -> bool:
        return True

    @property
    def files(self) -> list[Path]:
        return [self._path]

    def read(self, key: str, part: str = "") -> Array:
        with self.snapshot.reading(), hdf5.opened(self._path, self._shown_path) as file:
            stored, dtype = file[self._names[key]], self._entries[key].dtype
            if stored.nbytes > max(limits.DECOMPRESSED_BYTES, self._path.stat().st_size):
                raise LimitError(
                    f"{key} is declared as {size(stored.nbytes)}, more than {self._shown_path} holds. "
                    "Copy or download it again."
                )
            array: Array = np.asarray(stored[()])
        if dtype == "bfloat16":
            return np.asarray(array.view(dtypes.named("bfloat16").numpy))
        return array.astype(object if dtype == "string" else array.dtype.newbyteorder("="))

    def stream(self, key: str, part: str = "") -> Iterator[Array]:
        yield self.read(key, part)

    @cached_property
    def _index(self) -> Index:
        return Index(self._entries, {})


def _dtype_of(stored: h5py.Dataset) -> dtypes.DType | None:
    """HDF5 has no bfloat16, so Keras stores it as opaque bytes, with its name beside them."""
    if stored.dtype.kind == "V" and stored.dtype.itemsize == 2:
        return dtypes.named("bfloat16")
    try:
        return dtypes.named("string" if h5py.check_string_dtype(stored.dtype) else stored.dtype.name)
    except UsageError:
        return None
