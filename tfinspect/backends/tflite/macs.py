"""The multiply-accumulates of TFLite's builtin ops."""

from tfinspect.backends.base import ShapeOf
from tfinspect.model import BodyKind, Operation
from tfinspect.tensors.shapes import elements

_UNCOUNTABLE = ("STABLEHLO_DOT_GENERAL", "STABLEHLO_CONVOLUTION", "SVDF", "BIDIRECTIONAL_SEQUENCE_RNN")
_SEQUENCE = ("UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM", "UNIDIRECTIONAL_SEQUENCE_RNN")
_RECURRENT = ("LSTM", "RNN", *_SEQUENCE)
# The filter dimensions that count for each element of the result, or of the input for a transposed convolution.
_FILTER = {
    "CONV_2D": slice(1, None),
    "DEPTHWISE_CONV_2D": slice(1, 3),
    "CONV_3D": slice(0, 4),
    "TRANSPOSE_CONV": slice(0, 3),
    "CONV_3D_TRANSPOSE": slice(0, 4),
    "FULLY_CONNECTED": slice(-1, None),
}


def lite_macs(op: Operation, shape_of: ShapeOf) -> int | None:
    """None if a shape is unknown, or the count depends on a loop's iterations or on the branch that is taken."""
    once = _once(op, shape_of)
    is_gated = any(graph.kind in (BodyKind.LOOP, BodyKind.BRANCH) for graph in op.graph.lineage())
    return None if once and is_gated else once


def _once(op: Operation, shape_of: ShapeOf) -> int | None:
    if op.type in _UNCOUNTABLE or not op.registered:
        return None
    if op.num_inputs < 2 or not op.num_outputs:
        return 0
    shapes = [shape_of(value) or () for value in op.inputs]
    if op.type in _RECURRENT:  # each step of each sample uses every matrix once
        matrices = [value for value in op.inputs[1:] if value.op.type != "VariableTensor"]
        counted = elements(shapes[0][:-1])
        each: int | None = sum(elements(shape) or 0 for shape in map(shape_of, matrices) if len(shape or ()) == 2)
    elif op.type == "BATCH_MATMUL":
        counted = elements(shape_of(op.output(0)))
        each = elements(shapes[1][-1:] if op.attrs.get("adj_y") else shapes[1][-2:-1])
    elif op.type in _FILTER:
        counted = elements(shapes[min(2, len(shapes) - 1)] if "TRANSPOSE" in op.type else shape_of(op.output(0)))
        each = elements(shapes[1][_FILTER[op.type]])
    else:
        return 0
    return None if counted is None or each is None else counted * each
