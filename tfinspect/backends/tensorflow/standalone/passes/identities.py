"""Dropping the nodes that only forward a value."""

from __future__ import annotations

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.standalone.net import Net, control_inputs, data_inputs, edge_from, index_of, source
from tfinspect.graph.traits import SWITCHES
from tfinspect.tensors.dtypes import base_or_float


def drop(net: Net) -> bool:
    lists = net.of_type("IdentityN")
    net.reroute({old: new for node in lists for old, new in _split(net, node).items()})
    kept = set(map(source, net.results)) if net is net.program.top else set(net.effects)
    moves: dict[str, str] = {}
    for node in net.in_order():
        if node.op in ("Identity", "GuaranteeConst") and node.name not in kept and not control_inputs(node):
            given = moves.get(node.input[0], node.input[0])
            if not _needs_identity(net, given):
                moves[node.name] = given
                if not net.is_caller(given):
                    moves[f"^{node.name}"] = f"^{source(given)}"
    return net.reroute(moves) or bool(lists)


def _needs_identity(net: Net, edge: str) -> bool:
    """After a Switch, an Identity is what stands for one branch. After a reference, it takes the present value."""
    node = net.nodes.get(source(edge))
    if node is None:
        return False
    types = net.program.output_types(node)[index_of(edge) :]
    return node.op in SWITCHES or bool(types and types[0] and types[0].is_ref)


def _split(net: Net, node: protos.NodeDef) -> dict[str, str]:
    """Put plain Identity nodes in the place of an IdentityN, each of which waits for all. Returns the new edges."""
    types = [base_or_float(dtype) for dtype in net.program.output_types(node)]
    parts = [net.add("Identity", [edge], T=dtype) for edge, dtype in zip(data_inputs(node), types, strict=True)]
    done = net.add("NoOp", [*(f"^{part}" for part in parts), *control_inputs(node)], name=node.name)
    return {
        edge_from(done, index): net.add("Identity", [part, f"^{done}"], T=types[index])
        for index, part in enumerate(parts)
    }
