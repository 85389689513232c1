"""Deciding the TF1 branches whose predicates are constant, and dropping the sides that are never taken."""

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
from tfinspect.backends.tensorflow.standalone.passes.known import known_scalar
from tfinspect.base.errors import UsageError
from tfinspect.graph.traits import BACK_EDGES, MERGES, SWITCHES
from tfinspect.tensors import dtypes


def decide(net: Net) -> bool:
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
    value = known_scalar(net, switch.input[1])
    if value is None:
        return None
    ways = switch.attr["num_outs"].i if switch.op == "_SwitchN" else 2
    return int(value) if 0 <= value < ways else ways - 1


def _pass_through(net: Net, switch: protos.NodeDef) -> str:
    """It still waits for its predicate, which may stand in a loop or in another branch."""
    data, predicate = data_inputs(switch)
    dtype = dtypes.INT32 if switch.op == "_SwitchN" else dtypes.named("bool")
    waits = net.add("Identity", [predicate], T=dtype)
    return _as_identity(net, switch, [data, f"^{waits}", *control_inputs(switch)])


def _as_identity(net: Net, node: protos.NodeDef, inputs: list[str]) -> str:
    type = "RefIdentity" if node.op.startswith("Ref") else "Identity"
    return net.add(type, inputs, name=node.name, T=type_attr(node, "T"))
