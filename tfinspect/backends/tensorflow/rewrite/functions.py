"""Writing FunctionDefs: the bodies of loops, of branches, and of the calls that are not inlined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type
from tfinspect.backends.tensorflow.reader.library import Library
from tfinspect.backends.tensorflow.rewrite.draft import Draft
from tfinspect.backends.tensorflow.rewrite.nodes import Writer
from tfinspect.model import BodyKind, Graph, split_name
from tfinspect.tensors.dtypes import DType, base_or_float

TypedEdges = Sequence[tuple[str, DType | None]]


@dataclass
class Unit:
    """Where nodes go: the top level, or a function. An inlined call's ops go to the unit of their caller."""

    writer: Writer
    graph: Graph | None = None  # the body that a function is written for
    function: protos.FunctionDef | None = None
    kept: list[str] = field(default_factory=list)  # the nodes that must run although nothing reads them


def new_function(draft: Draft, graph: Graph, compiled: bool) -> Unit:
    """Each use of a body gets a function of its own, so that a tap or a feed in it affects no other use.

    A body that XLA compiles, or that an op runs internally, gets no device, and is written as it is stored.
    """
    function = draft.graph.library.function.add()
    function.signature.name = draft.top.namer("function").replace("/", "_")
    runs_elsewhere = compiled or any(each.kind == BodyKind.OTHER for each in graph.lineage())
    return Unit(Writer(function.node_def, draft.top.namer, "" if runs_elsewhere else draft.top.device), graph, function)


def point_at(node: protos.NodeDef, body: Graph, function: protos.FunctionDef) -> None:
    """Make the node of a body's caller use the function that was written for that body."""
    assert body.call and body.caller
    if (
        not body.call.attr
    ):  # the op's type is the function's name, and its attributes are already substituted into the body
        node.op = function.signature.name
        node.ClearField("attr")
        return
    value = node.attr[body.call.attr]
    place = [call for call in body.caller.calls if call.attr == body.call.attr].index(body.call)
    target = value.list.func[place] if value.list.func else value.func
    target.Clear()
    target.name = function.signature.name


def finish_function(
    function: protos.FunctionDef, args: TypedEdges, results: TypedEdges, effects: Sequence[str], library: Library
) -> None:
    """Add the signature to a FunctionDef whose nodes are written, and convert its edges to a function's syntax."""
    nodes = {node.name: node for node in function.node_def}
    arg_names = {name: f"arg{number}" for number, (name, _) in enumerate(args)}

    def converted(edge: str) -> str:
        if edge.startswith("^"):
            return "^" + arg_names.get(edge[1:], edge[1:])
        name, index = split_name(edge)
        if name in arg_names:
            return arg_names[name]
        remaining, node = index or 0, nodes[name]
        make = library.layout_maker(node.op)
        if make is None:  # a call of a function that is written here, whose results are named as below
            return f"{name}:out{remaining}:0"
        for arg, length in make(node.attr).output_lists.items():
            if remaining < length:
                return f"{name}:{arg}:{remaining}"
            remaining -= length
        return edge

    for node in function.node_def:
        node.input[:] = [converted(edge) for edge in node.input]
    signature = function.signature
    for name, dtype in args:
        signature.input_arg.add(name=arg_names[name], type=data_type(base_or_float(dtype)))
    for number, (edge, dtype) in enumerate(results):
        signature.output_arg.add(name=f"out{number}", type=data_type(base_or_float(dtype)))
        function.ret[f"out{number}"] = converted(edge)
    for number, name in enumerate(dict.fromkeys(effects)):
        signature.control_output.append(f"effect{number}")
        function.control_ret[f"effect{number}"] = name
    signature.is_stateful = any(library.registry.is_stateful(node.op) for node in function.node_def)
