"""Variables, tables and other resources: which ops fill them, and from which checkpoint keys."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.calls import constant_strings, origin
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import ASSIGNS, RESTORES, VARIABLES
from tfinspect.model import Operation, Output
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape

_WRITERS = re.compile(
    r"Assign(Add|Sub)?(VariableOp)?$|(Resource)?(Scatter(Nd)?(Update|Add|Sub)|StridedSliceAssign)$|InitializeTable"
    r"|LookupTable(Import|Insert)|MakeIterator|BoostedTrees\w*(Create|Deserialize)|TensorForest\w*(Create|Deserialize)"
)

Key = tuple[str, str]  # a resource's container and name
Writers = dict[Key, list[Operation]]


class Saved(NamedTuple):
    """Where a checkpoint keeps a variable."""

    key: str
    part: str = ""  # for a partition: the whole shape and the slice, as a restore op takes them


def is_resource(op: Operation) -> bool:
    """Whether the op names state that lasts between runs."""
    types = op.layout.output_types
    if not types or not types[0] or op.calls or op.type in ("_Arg", "Placeholder", "Const", "TemporaryVariable"):
        return op.type in VARIABLES
    return (types[0] == "resource" or types[0].is_ref) and (not op.num_inputs or "MutableDenseHashTable" in op.type)


def resource_key(op: Operation) -> Key:
    attrs = op.attrs
    return str(attrs.get("container") or ""), str(attrs.get("shared_name") or op.name)


def variable_type(op: Operation) -> tuple[DType | None, Shape]:
    dtype, shape = op.attrs.get("dtype"), op.attrs.get("shape")
    unknown = not isinstance(shape, tuple) or (op.type == "Variable" and not shape)  # its empty shape may mean either
    return dtype.base if isinstance(dtype, DType) else None, None if unknown else shape


def writers_among(ops: Iterable[Operation]) -> Writers:
    found: Writers = {}
    for op in ops:
        custom_sink = op.num_inputs and not op.num_outputs and not op.calls and op.input(0).dtype == "resource"
        if op.num_inputs and (_WRITERS.match(op.type) or (custom_sink and op.type != "DisableCopyOnRead")):
            target = origin(op.inputs[-1 if op.type == "MakeIterator" else 0]).op
            if is_resource(target):
                found.setdefault(resource_key(target), []).append(op)
    return found


def saved_as(value: Output) -> Saved | None:
    """The checkpoint entry that an output of a restore op gives."""
    op = value.op
    if op.type not in RESTORES or op.num_inputs < 2:
        return None
    keys = constant_strings(op.input(1)) or []
    parts = constant_strings(op.input(2)) if op.num_inputs > 2 else []
    if value.index >= len(keys) or parts is None:
        return None
    part = parts[min(value.index, len(parts) - 1)] if parts else b""
    return Saved(keys[value.index].decode(errors="replace"), part.decode(errors="replace"))


def _is_from_saver(value: Output) -> bool:
    """Whether a value is restored from the path that a saver is fed, and not from a fixed one as in a warm start."""
    restore = origin(value).op
    return (
        restore.type in RESTORES and bool(restore.inputs) and constant_strings(restore.input(0)) in (None, [b"model"])
    )


class State:
    """How one model's resources get their contents."""

    def __init__(self, stored: StoredModel) -> None:
        self._stored = stored

    @cached_property
    def restorers(self) -> Writers:
        """The ops of the model's own saver that fill each resource."""
        stored = self._stored
        if restore := stored.operations([stored.meta.saver_def.restore_op_name]):
            return writers_among(Needs(restore).ops)
        if not stored.meta.HasField("saver_def") and RESTORES.isdisjoint(stored.graph.body.types):
            return {}
        loading = [op for op in stored.graph.operations if any(map(_is_from_saver, op.inputs[1:]))]
        return {key: ops[:1] for key, ops in writers_among(loading).items()}

    @cached_property
    def all_writers(self) -> Writers:
        return writers_among(self._stored.graph.expanded())

    def initialisers(self, op: Operation) -> list[Operation]:
        """The ops that fill a resource after the restore. A trained variable's own initial value is never one."""
        key = resource_key(op)
        if key in self._loader_writes or key in self.restorers:
            return self._loader_writes.get(key, [])
        if op.type in VARIABLES:
            return self._local_initialisers.get(key, [])
        once = ("InitializeTable", "LookupTableImport", "MakeIterator")
        found = [each for each in self.all_writers.get(key, []) if each.type.startswith(once)]
        found = [each for each in found if not any(origin(value).op.type in RESTORES for value in each.inputs)]
        return found[:1] if len(found) == 1 or "Table" in op.type else []

    def saved(self, op: Operation) -> Saved | None:
        """Where the checkpoint should have a variable's value."""
        key = resource_key(op)
        if key in self.restorers:
            sink = self.restorers[key][0]
            plain = len(self.restorers[key]) == 1 and sink.type in ASSIGNS and sink.num_inputs == 2
            return saved_as(origin(sink.input(1))) if plain else None
        if self.initialisers(op) or not (checkpoint := self._stored.checkpoint) or not checkpoint.exists:
            return None
        if key in self._captured:
            return self._captured[key]
        if self._stored.meta.HasField("object_graph_def"):
            return None
        return next((Saved(self._by_name[name]) for name in (op.name, key[1]) if name in self._by_name), None)

    @cached_property
    def _loader_writes(self) -> Writers:
        stored = self._stored
        return writers_among(Needs(stored.init_ops or stored.operations(stored.collection("table_initializer"))).ops)

    @cached_property
    def _local_initialisers(self) -> Writers:
        """Local variables, such as the counters of metrics, are by design in no checkpoint."""
        defs = self._stored.messages("local_variables", protos.VariableDef)
        return writers_among(self._stored.operations(each.initializer_name for each in defs))

    @cached_property
    def _by_name(self) -> dict[str, str]:
        assert self._stored.checkpoint
        return self._stored.checkpoint.object_keys.by_name | {key: key for key in self._stored.checkpoint.entries}

    @cached_property
    def _captured(self) -> dict[Key, Saved]:
        """The keys of the variables that signatures capture, from the object graphs of the model and its checkpoint.

        Keras 3 under `tf.saved_model.save` needs this: its restore op fills other handles than its signatures read.
        """
        stored, found = self._stored, {}
        functions = stored.meta.object_graph_def.concrete_functions
        objects = stored.checkpoint.object_keys.by_object if stored.checkpoint and functions else {}
        for op in stored.graph.operations if objects else ():
            bound = (
                functions[op.calls[0].function].bound_inputs if op.calls and op.calls[0].function in functions else ()
            )
            for node, value in zip(reversed(bound), reversed(op.inputs), strict=False):
                if node in objects and value.op.type in VARIABLES:
                    found[resource_key(value.op)] = Saved(objects[node])
        return found
