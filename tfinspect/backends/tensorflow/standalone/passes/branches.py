"""Putting the taken branch in the place of an If or a Case whose predicate is constant."""

from __future__ import annotations

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.standalone.net import Net, control_inputs, data_inputs, edge_from
from tfinspect.backends.tensorflow.standalone.passes.known import known_scalar
from tfinspect.tensors.dtypes import base_or_float


def decide(net: Net) -> bool:
    moves: dict[str, str] = {}
    decided = False
    for node in net.of_type("If", "StatelessIf", "Case", "StatelessCase"):
        if (value := known_scalar(net, node.input[0])) is None:
            continue
        if node.op.endswith("If"):
            function = node.attr["then_branch" if value else "else_branch"].func
        else:
            branches = node.attr["branches"].list.func
            function = branches[int(value) if 0 <= value < len(branches) else -1]
        moves |= _inline(net, node, net.program.functions[function.name])
        decided = True
    net.reroute(moves)
    return decided


def _inline(net: Net, node: protos.NodeDef, body: Net) -> dict[str, str]:
    """Move a body's nodes into the net, so that they start and end as the node did. Returns its outputs' new edges."""
    typed = zip(data_inputs(node), net.program.input_types(node), strict=True)
    given = [net.add("Identity", [edge], T=base_or_float(dtype)) for edge, dtype in typed]
    start = "^" + net.add("NoOp", [*(f"^{name}" for name in given), *control_inputs(node)])
    for (arg, dtype), edge in zip(body.args, given[1:], strict=True):
        net.add("Identity", [edge, start], name=arg, T=base_or_float(dtype))
    for inner in body.nodes.values():
        if not inner.input:
            inner.input.append(start)
    net.nodes |= body.nodes
    done = net.add("NoOp", [start, *(f"^{name}" for name in body.effects)], name=node.name)
    moves = {
        edge_from(done, index): net.add("Identity", [edge, f"^{done}"], T=base_or_float(dtype))
        for index, (edge, dtype) in enumerate(zip(body.results, body.result_types, strict=True))
    }
    body.nodes, body.results, body.effects = {}, [], []
    return moves
