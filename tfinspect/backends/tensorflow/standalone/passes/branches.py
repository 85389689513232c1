"""Resolving the branches whose predicates are constant."""

from __future__ import annotations

import numpy as np

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.standalone.net import (
    Net,
    control_inputs,
    data_inputs,
    edge_from,
    index_of,
    source,
    type_attr,
)
from tfinspect.base.errors import UsageError
from tfinspect.graph.traits import BACK_EDGES, MERGES, SWITCHES
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import base_or_float

_FIRST_PASSED = {"If": 1, "Case": 1, "While": 0}


def resolve_branches(net: Net) -> bool:
    """Replace each If or Case that has a constant predicate with the branch that it takes."""
    moves: dict[str, str] = {}
    decided = False
    for node in net.of_type("If", "StatelessIf", "Case", "StatelessCase"):
        if (value := _known_scalar(net, node.input[0])) is None:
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


def resolve_switches(net: Net) -> bool:
    """Resolve the TF1 branches that have a constant predicate, and drop the sides that are never taken."""
    taken = {node.name: way for node in net.of_type(*SWITCHES) if (way := _way_taken(net, node)) is not None}
    if not taken:
        return False
    dead: set[str] = set()

    def is_dead(edge: str) -> bool:
        return source(edge) in dead or (edge[0] != "^" and taken.get(source(edge), index_of(edge)) != index_of(edge))

    for node in net.in_order():
        if node.op in MERGES:
            if all(is_dead(edge) for edge in data_inputs(node) if net.type_of(edge) not in BACK_EDGES):
                dead.add(node.name)
        elif node.op != "ControlTrigger" and any(map(is_dead, node.input)):
            dead.add(node.name)
    if any(map(is_dead, net.results)):
        raise UsageError("An output is in a branch that a constant rules out. Choose one outside it, or another value.")
    merges = [node for node in net.of_type(*MERGES) if node.name not in dead and any(map(is_dead, node.input))]
    live = {node.name: [slot for slot, edge in enumerate(data_inputs(node)) if not is_dead(edge)] for node in merges}
    if any(1 < len(live[node.name]) < len(data_inputs(node)) for node in merges):
        return False  # fewer inputs would change the index that such a Merge gives
    for node in [*merges, *net.of_type("ControlTrigger")]:
        node.input[:] = [edge for edge in node.input if not is_dead(edge)]
    moves = {edge_from(name, way): _pass_through(net, net.nodes[name]) for name, way in taken.items()}
    for node in merges:
        if len(live[node.name]) == 1:
            _as_identity(net, node, list(node.input))
            moves[f"{node.name}:1"] = net.constant(np.array(live[node.name][0]), dtypes.INT32, [f"^{node.name}"])
    net.effects = [name for name in net.effects if name not in dead]
    net.reroute(moves)
    return True


def _way_taken(net: Net, switch: protos.NodeDef) -> int | None:
    value = _known_scalar(net, switch.input[1])
    if value is None:
        return None
    ways = switch.attr["num_outs"].i if switch.op == "_SwitchN" else 2
    return int(value) if 0 <= value < ways else ways - 1


def _pass_through(net: Net, switch: protos.NodeDef) -> str:
    """It still waits for its predicate, which may be in a loop or in another branch."""
    data, predicate = data_inputs(switch)
    dtype = dtypes.INT32 if switch.op == "_SwitchN" else dtypes.named("bool")
    waits = net.add("Identity", [predicate], T=dtype)
    return _as_identity(net, switch, [data, f"^{waits}", *control_inputs(switch)])


def _as_identity(net: Net, node: protos.NodeDef, inputs: list[str]) -> str:
    type = "RefIdentity" if node.op.startswith("Ref") else "Identity"
    return net.add(type, inputs, name=node.name, T=type_attr(node, "T"))


def propagate_flags(net: Net) -> bool:
    """Pass constant booleans into loops and branches, so that the branches inside can be resolved too."""
    changed = False
    for node in net.nodes.values():
        first = _FIRST_PASSED.get(node.op.removeprefix("Stateless"))
        for slot, edge in enumerate([] if first is None else data_inputs(node)[first:]):
            value = _known_scalar(net, edge)
            if value is None or value.dtype != bool or (first == 0 and not _is_invariant(net, node, slot)):
                continue
            for body in map(net.program.functions.__getitem__, net.program.callees(node)):
                arg, results = body.args[slot][0], body.results
                if any(arg in reader.input for reader in body.nodes.values()):
                    body.reroute({arg: body.constant(value, dtypes.named("bool"))})
                    body.results, changed = results, True
    return changed


def _is_invariant(net: Net, loop: protos.NodeDef, slot: int) -> bool:
    body = net.program.functions[loop.attr["body"].func.name]
    return body.results[slot] == body.args[slot][0]


def _known_scalar(net: Net, edge: str) -> Array | None:
    """The boolean or integer constant that an edge carries whenever it carries anything."""
    node = net.nodes.get(source(edge))
    while node and index_of(edge) < 2 and (node.op in ("Identity", "Enter") or node.op in SWITCHES):
        edge = node.input[0]
        node = net.nodes.get(source(edge))
    if node is None or node.op != "Const" or node.attr["value"].tensor.tensor_shape.dim:
        return None
    dtype = net.program.output_types(node)[0]
    return net.value(node.name) if dtype in ("bool", "int32", "int64") else None
