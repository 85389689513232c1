"""A model's variables and constants, described without reading their values."""

from collections.abc import Iterable
from typing import NamedTuple

from tfinspect.graph.calls import place
from tfinspect.graph.resources import resource_key, variable_type
from tfinspect.graph.traits import CONSTANTS, VARIABLES
from tfinspect.model import Constant, Operation
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, elements


class Saved(NamedTuple):
    """Where a checkpoint keeps a variable."""

    key: str
    part: str = ""  # for a partition: the whole shape and the slice, as a restore op takes them


class Weight(NamedTuple):
    """A variable or a constant. `saved` is where the checkpoint keeps a variable, once a backend has `located` it."""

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
        """Its elements, if it is a variable or a floating or quantized constant that is not a scalar."""
        counts = self.kind == "variable" or bool(self.shape and self.dtype and self.dtype.kind in "fq")
        counts = counts or any(
            self.shape and (tensor.quantization or tensor.has_other_scheme) for tensor in self.op.layout.tensors
        )
        return (elements(self.shape) or 0) if counts else 0

    @property
    def is_structural(self) -> bool:
        """Whether it is a small constant of the kind that holds an axis, a shape or a name."""
        plain = self.dtype in ("int32", "int64", "bool", "string") and not self.parameters
        return self.kind == "constant" and plain and (elements(self.shape) or 0) <= 8 and len(self.shape or ()) <= 1


def weights_among(ops: Iterable[Operation]) -> list[Weight]:
    """The weights among some ops, as the graph declares them. Handles of one variable count once."""
    found, seen = [], set()
    for op in ops:
        if op.type in VARIABLES and resource_key(op) not in seen:
            seen.add(resource_key(op))
            dtype, shape = variable_type(op)
            found.append(Weight(op, "variable", dtype, shape, bytes_of(dtype, shape)))
        elif op.role in CONSTANTS and isinstance(value := op.attrs.get("value"), Constant):
            size = sum(map(len, value.strings())) if value.dtype == "string" else bytes_of(value.dtype, value.shape)
            found.append(Weight(op, "constant", value.dtype, value.shape, size))
    return found


def parameters(ops: Iterable[Operation]) -> int:
    """The parameters among some ops. A constant in a function counts once, however often that is called."""
    once = {place(op): op for op in ops if op.type in VARIABLES or op.role in CONSTANTS}
    return sum(weight.parameters for weight in weights_among(once.values()))


def bytes_of(dtype: DType | None, shape: Shape) -> int | None:
    total = elements(shape)
    return total * dtype.size if total is not None and dtype and dtype.size else None
