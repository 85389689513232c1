"""The ops inside an `XlaCallModule`. They are listed like a function's, but XLA runs the module as a whole."""

from tfinspect.graph.calls import origin
from tfinspect.model import BodyKind, Graph, Operation, Output

MUST_COMPILE = "_XlaMustCompile"
MODULE = "XlaCallModule"
_SPREADING = {f"stablehlo.{name}" for name in ("broadcast_in_dim", "dynamic_broadcast_in_dim", "convert", "reshape")}


def in_module(op: Operation) -> bool:
    return op.graph.body.in_module


def is_open_module(op: Operation) -> bool:
    """Whether an op is an `XlaCallModule` whose ops are listed."""
    return op.type == MODULE and bool(op.bodies) and op.bodies[0].body.in_module


def module_around(op: Operation) -> Operation:
    """The `XlaCallModule` that holds an op."""
    while in_module(op) and op.graph.caller:
        op = op.graph.caller
    return op


def region_around(op: Operation) -> Operation | None:
    """The outermost loop, branch or composite of a module that holds an op."""
    holders = [g.caller for g in op.graph.lineage() if g.body.in_module and g.kind == BodyKind.OTHER]
    return holders[-1] if holders else None


def can_be_returned(value: Output) -> bool:
    """Whether a module could give one of its values as a result."""
    dtype = value.dtype
    return dtype is not None and not (dtype.is_extended and dtype.size == 1) and region_around(value.op) is None


def is_filler(value: Output) -> bool:
    """Whether a value only broadcasts a module's scalar constant. JAX stores a NaN that way, as an operand of `select`.

    One that the module returns as it is counts as a value like any other.
    """
    op = origin(value).op
    while op.type in _SPREADING:
        op = origin(op.input(0)).op
    if op.type != "stablehlo.constant" or getattr(op.attrs.get("value"), "shape", None) != ():
        return False
    return origin(value) not in map(origin, module_around(op).outputs)


def is_compiled(op: Operation) -> bool:
    """Whether an op is a call that TensorFlow compiles with XLA."""
    is_call = bool(op.calls) and op.calls[0].kind == BodyKind.CALL and op.type != MODULE
    return is_call and op.attrs.get(MUST_COMPILE) is True


def compiled_around(graph: Graph) -> list[Operation]:
    """The compiled calls that hold a graph, innermost first."""
    return [each.caller for each in graph.lineage() if each.caller and is_compiled(each.caller)]
