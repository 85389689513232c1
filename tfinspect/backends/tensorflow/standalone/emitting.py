"""From a `TensorFlowDemand` to a `Program`: the needed ops with calls inlined, and the feeds as inputs or constants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import set_shape, shape_from, to_array
from tfinspect.backends.tensorflow.reader.bodies import LOWERED
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.backends.tensorflow.rewrite.draft import Destination, Draft
from tfinspect.backends.tensorflow.rewrite.emitter import Emitter
from tfinspect.backends.tensorflow.rewrite.functions import TypedEdges
from tfinspect.backends.tensorflow.standalone.net import (
    Net,
    Program,
    control_inputs,
    edge_from,
    index_of,
    source,
    type_attr,
)
from tfinspect.base import files
from tfinspect.base.errors import RunError
from tfinspect.graph.modules import MUST_COMPILE
from tfinspect.graph.resources import readable_type
from tfinspect.model import Graph, Output
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType, base_or_float
from tfinspect.tensors.shapes import Shape, elements

_LARGEST_SPLAT = 4 << 20  # bytes. A larger constant that repeats one value stays in that short form


def emit(
    demand: TensorFlowDemand,
    types: Mapping[Output, DType],
    shapes: Mapping[Output, Shape],
    constants: Mapping[Output, Array],
) -> tuple[Program, dict[Output, str], list[str]]:
    """The program, the node that stands for each feed, and what the user should know of repairs.

    Each of the demand's targets becomes a result, through an Identity of its own.
    """
    draft = Draft(demand.stored, Destination())
    program = Program(demand.stored.library, demand.stored.producer, draft.top.namer, draft.owners)
    emitter = Emitter(draft, demand, demand.main, types)
    for output in demand.targets:
        edge, dtype = emitter.edge(output), types.get(output) or base_or_float(readable_type(output))
        if output.dtype == "resource":
            edge = draft.top.add("ReadVariableOp", [edge], dtype=dtype)
        program.top.results.append(draft.top.add("Identity", [edge, *emitter.after(demand.effects)], T=dtype))

    def keep_function(graph: Graph, args: TypedEdges, results: TypedEdges, effects: Sequence[str]) -> None:
        edges, kinds = [_plain(edge) for edge, _ in results], [dtype for _, dtype in results]
        net = Net(program, {}, list(args), edges, kinds, list(effects), graph.prefix)
        program.functions[emitter.function(graph).signature.name] = net

    emitter.finish(keep_function)
    _adopt(program.top, draft.graph.node)
    for function in draft.graph.library.function:
        net = program.functions[function.signature.name]
        net.is_compiled = MUST_COMPILE in function.attr
        _adopt(net, function.node_def)
    program.gradients = {each.function_name: each.gradient_func for each in draft.graph.library.gradient}
    for output, name in draft.placeholders.items():
        if output in constants:
            program.top.constant(constants[output], types[output], name=name)
        else:
            set_shape(program.top.nodes[name].attr["shape"].shape, shapes[output])
        program.owners[name] = output.op
    _read_assets(program, demand)
    return program, draft.placeholders, [*demand.notes(), *draft.notes()]


def _plain(edge: str) -> str:
    """The canonical form of an edge, so that equal edges are equal strings."""
    return edge if edge[0] == "^" else edge_from(source(edge), index_of(edge))


def _adopt(net: Net, nodes: Sequence[protos.NodeDef]) -> None:
    """Copy nodes out of the draft, whose memory is then freed."""
    for node in nodes:
        op = net.program.owners.get(node.name)
        if node.op == "Const" and _is_written_in_full(node):
            value = to_array(node.attr["value"].tensor, node.name)
            net.constant(value, type_attr(node, "dtype"), node.input, node.name)
            continue
        copy = net.nodes[node.name] = protos.NodeDef()
        copy.CopyFrom(node)
        copy.input[:] = map(_plain, node.input)
        if op and op.type == node.op and op.calls and op.attrs.get(LOWERED):
            copy.attr[LOWERED].b = True
        if op and net is not net.program.top and not net.program.library.is_defined(op.type):
            raise RunError(
                f"{op.name} is in a function, and nothing defines its type {op.type}, so that "
                "function cannot be written. Load the op's library, or extract a part without it."
            )


def _is_written_in_full(constant: protos.NodeDef) -> bool:
    """Some readers, OpenCV among them, take only `tensor_content`, and not one value that stands for many."""
    tensor = constant.attr["value"].tensor
    dtype, count = dtypes.from_number(tensor.dtype), elements(shape_from(tensor.tensor_shape))
    if dtype is None or dtype.is_handle or count is None:
        return False
    return count * (dtype.size or 8) <= max(_LARGEST_SPLAT, 8 * tensor.ByteSize())


def _read_assets(program: Program, demand: TensorFlowDemand) -> None:
    """Put the content of the model's own files in the place of the ops that read them whole."""
    for net in program.nets:
        for node in net.of_type("ReadFile"):
            if (op := program.owners.get(node.name)) and op in demand.paths:
                content = np.array(files.read_bytes(Path(demand.paths[op])), object)
                after = [*control_inputs(node), f"^{source(node.input[0])}"]
                net.constant(content, dtypes.STRING, after, node.name)
