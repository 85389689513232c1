"""Calls that XLA compiles as a whole, as `jit_compile=True` asks. Run op by op, they may give other values, or fail."""

from tfinspect.graph.modules import MODULE
from tfinspect.model import BodyKind, Graph, Operation

MUST_COMPILE = "_XlaMustCompile"


def is_compiled(op: Operation) -> bool:
    """Whether an op is a call that TensorFlow hands to XLA."""
    is_call = bool(op.calls) and op.calls[0].kind == BodyKind.CALL and op.type != MODULE
    return is_call and op.attrs.get(MUST_COMPILE) is True


def compiled_around(graph: Graph) -> list[Operation]:
    """The compiled calls that hold a graph, innermost first."""
    return [each.caller for each in graph.lineage() if each.caller and is_compiled(each.caller)]
