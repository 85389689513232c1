"""Handing constant booleans into loops and branches, so that the branches in there can be decided too."""

from __future__ import annotations

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.standalone.net import Net, data_inputs
from tfinspect.backends.tensorflow.standalone.passes.known import known_scalar
from tfinspect.tensors import dtypes

_FIRST_PASSED = {"If": 1, "Case": 1, "While": 0}


def pass_in(net: Net) -> bool:
    changed = False
    for node in net.nodes.values():
        first = _FIRST_PASSED.get(node.op.removeprefix("Stateless"))
        for slot, edge in enumerate([] if first is None else data_inputs(node)[first:]):
            value = known_scalar(net, edge)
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
