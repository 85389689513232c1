"""Resources: variables, tables, iterators and all else that keeps its contents from one run to the next."""

import re
from collections.abc import Iterable

from tfinspect.graph.calls import origin
from tfinspect.graph.effects import is_handle_sink
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Operation, Output
from tfinspect.tensors.dtypes import DType, base_or_float
from tfinspect.tensors.shapes import Shape

_WRITERS = re.compile(
    r"Assign(Add|Sub)?(VariableOp)?$|(Resource)?(Scatter(Nd)?(Update|Add|Sub)|StridedSliceAssign)$|InitializeTable"
    r"|LookupTable(Import|Insert)|MakeIterator|BoostedTrees\w*(Create|Deserialize)|TensorForest\w*(Create|Deserialize)"
)

Key = tuple[str, str]  # a resource's container and name
Writers = dict[Key, list[Operation]]  # the ops that change each resource


def is_resource(op: Operation) -> bool:
    """Whether the op stands for a resource itself, and does not merely forward a handle."""
    types = op.layout.output_types
    if not types or not types[0] or op.calls or op.type in ("_Arg", "Placeholder", "Const", "TemporaryVariable"):
        return op.type in VARIABLES
    return (types[0] == "resource" or types[0].is_ref) and (not op.num_inputs or "MutableDenseHashTable" in op.type)


def resource_key(op: Operation) -> Key:
    """Two ops with the same key are handles of one resource."""
    attrs = op.attrs
    return str(attrs.get("container") or ""), str(attrs.get("shared_name") or attrs.get("table_id", op.name))


def variable_type(op: Operation) -> tuple[DType | None, Shape]:
    """The dtype and shape of a variable's value, as its op declares them."""
    dtype, shape = op.attrs.get("dtype"), op.attrs.get("shape")
    unknown = not isinstance(shape, tuple) or (op.type == "Variable" and not shape)  # its empty shape may mean either
    return dtype.base if isinstance(dtype, DType) else None, None if unknown else shape


def writers_among(ops: Iterable[Operation]) -> Writers:
    """The ops that change each resource."""
    found: Writers = {}
    for op in ops:
        if op.num_inputs and (_WRITERS.match(op.type) or is_handle_sink(op)):
            target = origin(op.inputs[-1 if op.type == "MakeIterator" else 0]).op
            if is_resource(target):
                found.setdefault(resource_key(target), []).append(op)
    return found


def readable_type(output: Output) -> DType | None:
    """The dtype of the value that an output shows. None for a handle that is not a variable's."""
    dtype = base_or_float(output.dtype)
    if dtype == "resource" and (source := origin(output).op).type in VARIABLES:
        dtype = variable_type(source)[0] or dtype
    return None if dtype.is_handle else dtype
