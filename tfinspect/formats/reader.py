"""What a file format provides. To add one, write a module that fits `Reader`, and list it in `opening.READERS`."""

from pathlib import Path
from typing import NamedTuple, Protocol

from tfinspect.formats.locate import Location
from tfinspect.formats.snapshot import Snapshot
from tfinspect.formats.tensorflow.blobs import Blobs
from tfinspect.formats.tensorflow.meta_graph import MetaGraph


class ModelFile(NamedTuple):
    """A file that has been read."""

    path: Path
    kind: str  # "graphdef", "savedmodel", "metagraph" or "checkpoint"
    encoding: str  # "binary" or "text", and ", gzipped" if it is
    meta_graphs: list[MetaGraph]  # at least one
    blobs: Blobs
    size: int  # in bytes
    snapshot: Snapshot  # of `path`, from before it was read
    source: Path | None = None  # the user's own file, if `path` is in the cache: an archive, or a Keras file


class Reader(Protocol):
    def accepts(self, location: Location) -> bool:
        """Whether this is the reader to use. It should be quick: every reader before the right one is asked."""

    def read(self, location: Location) -> ModelFile:
        """Raises ReadError, with the next step, if the file is damaged or is something else."""
