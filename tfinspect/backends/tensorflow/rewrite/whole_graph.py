"""A stored graph in one piece, for the engine to infer shapes from or to run. For any other, see `shape_steps`."""

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import shape_from
from tfinspect.backends.tensorflow.reader.bodies import node_of
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.safety import hazards
from tfinspect.graph.modules import MODULE
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import Operation
from tfinspect.tensors.shapes import elements

_LARGEST_UNSTORED = 1 << 22  # elements of a constant that TensorFlow would have to build from its last value


def whole_graph(stored: TensorFlowModel) -> bytes | None:
    """The serialized GraphDef as it is stored. None if it has calls, loops, or ops that TensorFlow must not fold."""
    types = set(stored.graph.body.types)
    if stored.library.functions or types & BACK_EDGES or not types <= stored.registry.runnable.keys():
        return None
    if MODULE in types or not all(map(stored.registry.is_stateful, types & hazards.EFFECTS.keys())):
        return None
    if any(_is_huge_and_unstored(op) for op in stored.graph.operations if op.type == "Const"):
        return None
    return stored.graph_def.SerializeToString(deterministic=True)


def _is_huge_and_unstored(constant: Operation) -> bool:
    value = node_of(constant).attr.get("value")
    if not value or not value.tensor.tensor_shape.dim or value.tensor.tensor_content:
        return False
    return (elements(shape_from(value.tensor.tensor_shape)) or 0) > _LARGEST_UNSTORED


def whole_graph_def(stored: TensorFlowModel) -> bytes:
    """The GraphDef of a file that has been read, with nothing left out and nothing repaired."""
    graph = protos.GraphDef()
    graph.CopyFrom(stored.graph_def)
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            stored.blobs.put_back(node)
    return graph.SerializeToString()
