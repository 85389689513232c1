"""Whether an op that reads a file reads one of the model's own, judged by the path that it will really open."""

import os
from collections.abc import Collection
from pathlib import Path

from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.safety import hazards
from tfinspect.backends.tensorflow.variables.saver import is_default_path
from tfinspect.backends.tensorflow.variables.state import State
from tfinspect.graph.calls import constant_strings, origin
from tfinspect.graph.resources import resource_key
from tfinspect.graph.traits import ASSIGNS, RESTORES, VARIABLES
from tfinspect.model import Operation, Output


class OwnFiles:
    """Follows the paths in one model to their sources. A path from a `fed` output is never the model's own."""

    def __init__(self, stored: TensorFlowModel, state: State, fed: Collection[Output] = ()) -> None:
        self._stored, self._state = stored, state
        self._fed = fed
        self._stops = {*fed, *stored.assets, *filter(None, [stored.saver_filename])}

    def source(self, value: Output) -> Output:
        """Where a path comes from: past reshapes, defaults, and a variable that only one op ever sets."""
        seen = set()
        while (value := origin(value, self._stops)) not in self._stops and value not in seen:
            seen.add(value)
            op = value.op
            if op.type in ("Reshape", "PlaceholderWithDefault", "ReadVariableOp") and op.num_inputs:
                value = op.input(0)
            elif op.type in VARIABLES:
                writers = self._state.all_writers.get(resource_key(op), [])
                if len(writers) == 1 and writers[0].type in ASSIGNS and writers[0].num_inputs == 2:
                    value = writers[0].input(1)
        return value

    def is_saver_name(self, value: Output) -> bool:
        """Whether an output is the path that a saver is fed."""
        return value == self._stored.saver_filename or (value.op.type == "Const" and is_default_path(value))

    def reads_checkpoint(self, op: Operation) -> bool:
        """Whether an op restores from the path that a saver is fed, whether or not there is a checkpoint to feed it."""
        return op.type in RESTORES and (source := self._path_source(op)) is not None and self.is_saver_name(source)

    def is_asset(self, path: Path) -> bool:
        """Whether a path is in the assets folder, or links from there into the folder that the graph file links to."""
        real, graph_file = Path(os.path.realpath(path)), self._stored.folder / self._stored.path.name
        if real.is_relative_to(Path(os.path.realpath(self._stored.folder), "assets")):
            return True
        in_store = graph_file.is_symlink() and real.parent == Path(os.path.realpath(graph_file)).parent
        return in_store and path.is_symlink() and path.parent == self._stored.folder / "assets"

    def stated_path(self, op: Operation) -> Path | None:
        """The path that TensorFlow's own loader would have the op read, if it is known before the run."""
        if (source := self._path_source(op)) is None:
            return None
        if source in self._stored.assets:
            path = self._stored.assets[source]
        elif (strings := constant_strings(source)) and len(strings) == 1:
            path = Path(os.fsdecode(strings[0]))
        else:
            return None
        return None if "\0" in str(path) else path

    def path_for(self, op: Operation, allowed: bool) -> str | None:
        """The path to run the op with, in place of its own input. None unless that is safe or `allowed`."""
        source = self._path_source(op)
        if source is None:
            return None
        if op.type in RESTORES:
            checkpoint = self._stored.checkpoint
            return checkpoint.pattern if checkpoint and self.is_saver_name(source) else None
        if (path := self.stated_path(op)) is None:
            return None
        name = str(path).replace("\\", "/").rpartition("/")[2]
        if op.type in hazards.TABLE_FILES and source not in self._stored.assets and name:  # it may have been moved
            places = [self._stored.folder / "assets" / name, *([path, self._stored.folder / name] if allowed else [])]
            path = next(filter(os.path.isfile, places), path)
        return os.path.realpath(path) if self.is_asset(path) else str(path) if allowed else None

    def _path_source(self, op: Operation) -> Output | None:
        """Where the op's path comes from. None if it takes no path, or if the path is fed."""
        slot = hazards.PATH_INPUTS.get(op.type)
        source = self.source(op.input(slot)) if slot is not None and slot < op.num_inputs else None
        return None if source in self._fed else source
