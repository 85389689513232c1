"""Replacing read-only variables with constants, wherever their handles are passed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial

import numpy as np

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type, set_shape
from tfinspect.backends.tensorflow.standalone.net import Net, Program, control_inputs, data_inputs, edge_from, type_attr
from tfinspect.backends.tensorflow.standalone.state import handles
from tfinspect.graph.traits import BACK_EDGES, ENTERS, EXITS, MERGES, SWITCHES, VARIABLES
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType

_FORWARDING = {"Identity", "RefIdentity"} | ENTERS | EXITS | SWITCHES | MERGES | BACK_EDGES
_READING = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "DisableCopyOnRead")
_INIT_CHECKS = ("VarIsInitializedOp", "IsVariableInitialized")

Edit = Callable[[DType], object]
Readers = Callable[[Net], Mapping[str, list[tuple[protos.NodeDef, int]]]]


def freeze(net: Net, filled: Collection[str], read: Callable[[Sequence[str]], Mapping[str, Array]]) -> bool:
    """Freeze what it can among the `filled` variables. `read` gives the values of those that may be frozen."""
    if net is not net.program.top:
        return False
    readers: Readers = cache(Net.readers)
    variables = {name: nodes for name, nodes in handles(net.program).items() if nodes[0][1].op in VARIABLES}
    walks = {name: _Walk(net.program, readers, nodes) for name, nodes in variables.items() if name in filled}
    values = read([name for name, walk in walks.items() if walk.is_only_read])
    for name, value in values.items():
        dtype = type_attr(variables[name][0][1], "dtype")
        for edit in walks[name].edits:
            edit(dtype)
        for holder, node in variables[name]:
            holder.constant(value, dtype, control_inputs(node), node.name)
    return bool(values)


class _Walk:
    """Follows one variable's handle to every node that takes it, and notes how each must change to take its value."""

    def __init__(self, program: Program, readers: Readers, nodes: Sequence[tuple[Net, protos.NodeDef]]) -> None:
        self.edits: list[Edit] = []
        self._program, self._is_ref = program, nodes[0][1].op != "VarHandleOp"
        self._edges = [(net, node.name) for net, node in nodes]
        self._must_carry: list[tuple[Net, str]] = []  # edges that meet the handle, and so must be the same handle
        self._returned: set[tuple[Net, int]] = set()  # the results that may be the handle
        self.is_only_read = self._walk(readers)

    def _walk(self, readers: Readers) -> bool:
        seen = set()
        for net, edge in self._edges:
            if (net, edge) not in seen:
                seen.add((net, edge))
                if not all(self._take(net, node, slot) for node, slot in readers(net).get(edge, ())):
                    return False
        returned = {(net, slot) for net, edge in seen for slot, each in enumerate(net.results) if each == edge}
        return seen.issuperset(self._must_carry) and (self._is_ref or returned <= self._returned)

    def _take(self, net: Net, node: protos.NodeDef, slot: int) -> bool:
        if self._is_ref:
            expected = self._program.input_types(node)[slot : slot + 1]
            if expected and expected[0] and not expected[0].is_ref:
                return True  # it takes the value already
        if node.op in _FORWARDING:
            ways = len(self._program.output_types(node)) if node.op in SWITCHES else 1
            self._edges += [(net, edge_from(node.name, index)) for index in range(ways)]
            self._must_carry += [(net, edge) for edge in data_inputs(node) if node.op in MERGES]
            self.edits.append(partial(_forward, node))
        elif node.op in _READING or node.op in _INIT_CHECKS:
            self.edits.append(partial(_read, net, node))
        elif node.op.removeprefix("Stateless") in ("While", "If", "Case", "PartitionedCall", "StatefulPartitionedCall"):
            self._pass_in(net, node, slot)
        else:
            return False
        return True

    def _pass_in(self, net: Net, node: protos.NodeDef, slot: int) -> None:
        is_loop = node.op.endswith("While")
        slot -= node.op.endswith(("If", "Case"))
        self.edits.append(partial(_retype, node, "T" if is_loop else "Tin", slot))
        for body in map(self._program.functions.__getitem__, self._program.callees(node)):
            self._edges.append((body, body.args[slot][0]))
            self.edits.append(partial(_retype_arg, body, slot))
        if is_loop:
            body = self._program.functions[node.attr["body"].func.name]
            self._must_carry.append((body, body.results[slot]))
            self._returned.add((body, slot))
            self._edges.append((net, edge_from(node.name, slot)))
            self.edits.append(partial(body.result_types.__setitem__, slot))


def _forward(node: protos.NodeDef, dtype: DType) -> None:
    node.op = node.op.removeprefix("Ref")
    node.attr["T"].type = data_type(dtype)


def _retype(node: protos.NodeDef, attr: str, slot: int, dtype: DType) -> None:
    node.attr[attr].list.type[slot] = data_type(dtype)
    if attr == "T" and "output_shapes" in node.attr and node.attr["output_shapes"].list.shape:
        set_shape(node.attr["output_shapes"].list.shape[slot], None)


def _retype_arg(body: Net, slot: int, dtype: DType) -> None:
    body.args[slot] = (body.args[slot][0], dtype)


def _read(net: Net, node: protos.NodeDef, dtype: DType) -> None:
    """Replace an op that reads a variable with the op that reads a value in the same way."""
    data, after, name = data_inputs(node), control_inputs(node), node.name
    if node.op == "ReadVariableOp":
        net.add("Identity", node.input, name=name, T=dtype)
    elif node.op == "VariableShape":
        out_type = dtypes.base_or_float(net.program.output_types(node)[0])
        net.add("Shape", node.input, name=name, T=dtype, out_type=out_type)
    elif node.op == "ResourceGatherNd":
        net.add("GatherNd", node.input, name=name, Tparams=dtype, Tindices=type_attr(node, "Tindices"))
    elif node.op == "ResourceGather":
        batch, indices = node.attr["batch_dims"].i, type_attr(node, "Tindices")
        here = net.add("Identity", data[:1], T=dtype)  # puts the constant into the same loop or branch
        axis = net.constant(np.array(batch), dtypes.INT32, [f"^{here}"], net.program.namer(f"{name}/axis"))
        attrs = {"Tparams": dtype, "Tindices": indices, "Taxis": dtypes.INT32, "batch_dims": batch}
        net.add("GatherV2", [*data, axis, *after], name=name, **attrs)
    else:
        here = net.add("Identity", node.input, T=dtype)
        net.constant(np.array(True), dtypes.named("bool"), [f"^{here}"], name)
