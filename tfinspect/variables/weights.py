"""A model's variables and constants, described without reading their values."""

from collections.abc import Iterable
from typing import NamedTuple

from tfinspect.formats.checkpoint.checkpoint import Checkpoint
from tfinspect.formats.tensorflow.attrs import Constant
from tfinspect.graph.calls import place
from tfinspect.graph.traits import CONSTANTS, VARIABLES
from tfinspect.model import Operation
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, elements
from tfinspect.variables.resources import resource_key, variable_type
from tfinspect.variables.saver import Saved
from tfinspect.variables.state import State


class Weight(NamedTuple):
    """A variable or a constant. `saved` is where the checkpoint keeps a variable, once `with_index` has looked."""

    op: Operation
    kind: str  # "variable" or "constant"
    dtype: DType | None
    shape: Shape
    bytes: int | None
    saved: Saved | None = None

    @property
    def name(self) -> str:
        return self.op.name

    @property
    def parameters(self) -> int:
        """Its elements, if it is a variable or a floating or quantized constant that is no scalar."""
        counts = self.kind == "variable" or bool(self.shape and self.dtype and self.dtype.kind in "fq")
        counts = counts or any(self.shape and tensor.quantization for tensor in self.op.layout.tensors)
        return (elements(self.shape) or 0) if counts else 0

    @property
    def is_structural(self) -> bool:
        """Whether it is a small constant of the kind that holds an axis, a shape or a name."""
        plain = self.dtype in ("int32", "int64", "bool", "string")
        plain = plain and not self.parameters
        return self.kind == "constant" and plain and (elements(self.shape) or 0) <= 8 and len(self.shape or ()) <= 1


def weights_among(ops: Iterable[Operation]) -> list[Weight]:
    """The weights among some ops, as the graph declares them. Handles of one variable count once."""
    found, seen = [], set()
    for op in ops:
        if op.type in VARIABLES and resource_key(op) not in seen:
            seen.add(resource_key(op))
            dtype, shape = variable_type(op)
            found.append(Weight(op, "variable", dtype, shape, _bytes(dtype, shape)))
        elif op.type in CONSTANTS and isinstance(value := op.attrs.get("value"), Constant):
            size = sum(map(len, value.strings())) if value.dtype == "string" else _bytes(value.dtype, value.shape)
            found.append(Weight(op, "constant", value.dtype, value.shape, size))
    return found


def with_index(weight: Weight, state: State, checkpoint: Checkpoint | None) -> Weight:
    """A variable with its checkpoint key, and with the shape and size that the index has for it."""
    saved = state.saved(weight.op) if weight.kind == "variable" else None
    entry = checkpoint.entries.get(saved.key) if saved and checkpoint and checkpoint.exists else None
    if entry is None or saved is None or saved.part:
        return weight._replace(saved=saved)
    return weight._replace(saved=saved, shape=entry.shape, bytes=entry.size or _bytes(weight.dtype, entry.shape))


def parameters(ops: Iterable[Operation]) -> int:
    """The parameters among some ops. A constant in a function counts once, however often that is called."""
    once = {place(op): op for op in ops if op.type in VARIABLES or op.type in CONSTANTS}
    return sum(weight.parameters for weight in weights_among(once.values()))


def _bytes(dtype: DType | None, shape: Shape) -> int | None:
    total = elements(shape)
    return total * dtype.size if total is not None and dtype and dtype.size else None
