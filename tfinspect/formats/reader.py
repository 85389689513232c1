"""What a file format provides. To add one, write a module that fits `Reader`, and list it in `opening.py`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

from tfinspect.formats.checkpoint.checkpoint import Checkpoint
from tfinspect.formats.locate import Location
from tfinspect.formats.snapshot import Snapshot
from tfinspect.formats.tensorflow.blobs import Blobs
from tfinspect.formats.tensorflow.meta_graph import MetaGraph

# The class of each Keras layer by its name, with the same for the layers in it.
LayerClasses: TypeAlias = Mapping[str, tuple[str, "LayerClasses"]]


class KerasOptions(NamedTuple):
    """What the user allows a Keras file to run."""

    allow_lambda: bool = False
    code: Sequence[str] = ()  # Python files
    verbose: bool = False


class ModelFile(NamedTuple):
    """A file that has been read."""

    path: Path
    kind: str  # "graphdef", "savedmodel", "metagraph", "tflite" or "checkpoint"
    encoding: str  # "binary" or "text", and ", gzipped" if it is
    meta_graphs: list[MetaGraph]  # at least one
    blobs: Blobs
    size: int  # in bytes
    snapshot: Snapshot  # of `path`, from before it was read
    source: Path | None = None  # the user's own file, if `path` is in the cache: an archive, or a Keras file
    keras_classes: LayerClasses | None = None  # set if it is the export of a Keras file
    weights: Checkpoint | None = None  # set if the file holds its variables' values itself
    code: Sequence[Path] = ()  # the user's own files that a Keras export read
    # What the losses, metrics and optimiser of a Keras file name that is not accepted: each layer, with the reason.
    unsafe_training: Callable[[], Sequence[tuple[str | None, str]]] = tuple


class Reader(Protocol):
    def accepts(self, location: Location) -> bool:
        """Whether this is the reader to use. It should be quick: every reader before the right one is asked."""

    def read(self, location: Location) -> ModelFile:
        """Raises ReadError, with the next step, if the file is damaged or is something else."""
