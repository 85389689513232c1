"""Constant folding: of ops that read only constants, and of ops that give a shape which never varies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import set_shape, shape_from
from tfinspect.backends.tensorflow.engine.messages import RawTensor
from tfinspect.backends.tensorflow.rewrite.nodes import Namer, Writer
from tfinspect.backends.tensorflow.safety import hazards
from tfinspect.backends.tensorflow.sessions.handle import to_raw
from tfinspect.backends.tensorflow.standalone.net import Net, control_inputs, data_inputs, edge_from, source, type_attr
from tfinspect.graph.traits import STEERING
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import base_or_float
from tfinspect.tensors.shapes import Shape, elements

_GROWTH = 64 << 10  # bytes by which folding one op may make the file larger
# Folding these would lose what a converter reads from them.
_KEPT = ("Const", "Identity", "Placeholder", "NoOp", "FakeQuant", "QuantizeAndDequantize", "Xla")

Infer = Callable[[bytes, Sequence[str]], Sequence[Sequence[Shape]] | None]
Run = Callable[[bytes, Mapping[str, RawTensor], Sequence[str]], Sequence[Array] | None]


class Folder:
    """`infer` gives the shapes of some nodes of a GraphDef, and `run` their values. Each gives None if it fails."""

    def __init__(self, infer: Infer, run: Run, allow: Collection[str]) -> None:
        self._infer, self._run, self._allow = infer, run, allow
        self._declined: set[str] = set()

    def __call__(self, net: Net) -> bool:
        """Fold in waves. Each wave tries the readers of the constants that the previous one made."""
        readers: dict[str, list[protos.NodeDef]] = {}
        for node in net.nodes.values():
            for edge in node.input:
                readers.setdefault(source(edge), []).append(node)
        uses = Counter({name: len(nodes) for name, nodes in readers.items()})
        wave, changed = list(net.nodes.values()), False
        while wave := [node for node in {node.name: node for node in wave}.values() if self._may_fold(net, node)]:
            self._declined.update(node.name for node in wave)  # until it is a Const, which is never tried
            folded = self._fold(net, wave, uses)
            wave = [net.nodes[reader.name] for name in folded for reader in readers.get(name, ())]
            changed |= bool(folded)
        return changed

    def _may_fold(self, net: Net, node: protos.NodeDef) -> bool:
        registry = net.program.library.registry
        if not node.input or node.name in self._declined or node.op.startswith(_KEPT) or node.op in STEERING:
            return False
        if any(edge[0] == "^" or net.type_of(edge) != "Const" or net.nodes[edge].input for edge in node.input):
            return False
        if node.op not in registry.runnable or net.program.library.may_call(node.op):
            return False
        is_allowed_read = node.op == "ReadFile" and node.op in self._allow
        if not is_allowed_read and (node.op in hazards.EFFECTS or registry.is_stateful(node.op)):
            return False
        types = [*net.program.input_types(node), *net.program.output_types(node)]
        return len(types) > len(node.input) and all(each and not each.is_handle and not each.is_ref for each in types)

    def _fold(self, net: Net, nodes: Sequence[protos.NodeDef], uses: Counter[str]) -> list[str]:
        """Returns the names of the nodes that are now constants. An op that fails is left to fail in the file."""
        graph_def, _ = _graph_of(net, nodes, with_feeds=False)
        shapes = self._infer(graph_def, [node.name for node in nodes])
        fitting = [node for node, each in zip(nodes, shapes or (), strict=False) if _fits(net, node, each, uses)]
        types = [net.program.output_types(node) for node in fitting]
        fetches = [edge_from(node.name, i) for node, each in zip(fitting, types, strict=True) for i in range(len(each))]
        values = self._run(*_graph_of(net, fitting, with_feeds=True), fetches) if fetches else []
        if shapes is None or values is None:
            half = len(nodes) // 2
            return self._fold(net, nodes[:half], uses) + self._fold(net, nodes[half:], uses) if half else []
        rest, folded, moves = iter(values), [], {}
        for node, kinds in zip(fitting, types, strict=True):
            arrays = [next(rest) for _ in kinds]
            if _fits(net, node, [array.shape for array in arrays], uses):
                folded.append(node.name)
                uses.subtract(node.input)
                net.constant(arrays[0], base_or_float(kinds[0]), name=node.name)
                for index in range(1, len(kinds)):
                    moves[edge_from(node.name, index)] = net.constant(arrays[index], base_or_float(kinds[index]))
        net.reroute(moves)
        return folded


def _bytes_of(net: Net, node: protos.NodeDef, shapes: Sequence[Shape]) -> int:
    """What is known of the size of a node's outputs."""
    types = map(base_or_float, net.program.output_types(node))
    return sum((elements(shape) or 0) * (dtype.size or 8) for shape, dtype in zip(shapes, types, strict=False))


def _fits(net: Net, node: protos.NodeDef, shapes: Sequence[Shape], uses: Counter[str]) -> bool:
    """Whether its outputs take little more room than the constants that folding would remove."""
    going = [net.nodes[name] for name, times in Counter(node.input).items() if uses[name] <= times]
    freed = sum(_bytes_of(net, each, [shape_from(each.attr["value"].tensor.tensor_shape)]) for each in going)
    return _bytes_of(net, node, shapes) <= freed + _GROWTH


def _graph_of(net: Net, nodes: Sequence[protos.NodeDef], with_feeds: bool) -> tuple[bytes, dict[str, RawTensor]]:
    """A GraphDef of some nodes and their constants. The large ones are placeholders, with feeds if asked."""
    graph, feeds = protos.GraphDef(), {}
    graph.versions.producer = net.program.producer
    writer = Writer(graph.node, Namer(""))
    for name in dict.fromkeys(edge for node in nodes for edge in node.input):
        if (value := net.program.large.get(name)) is None:
            graph.node.append(net.nodes[name])
            continue
        dtype = type_attr(net.nodes[name], "dtype")
        writer.add("Placeholder", name=name, dtype=dtype)
        set_shape(graph.node[-1].attr["shape"].shape, value.shape)
        if with_feeds:
            feeds[name] = to_raw(value, dtype)
    graph.node.extend(nodes)
    return graph.SerializeToString(), feeds


def fold_shapes(net: Net, infer: Callable[[], Callable[[str], Shape]]) -> bool:
    """Fold the Shape, Size and Rank ops whose result is known. `infer` gives the shape of each top-level edge."""
    queries = net.of_type("Shape", "ShapeN", "Size", "Rank") if net is net.program.top else []
    if not queries:
        return False
    shape_of, changed = infer(), False
    moves: dict[str, str] = {}
    for node in queries:
        results = [_shape_result(node, shape_of(edge)) for edge in data_inputs(node)]
        if None in results:
            continue
        dtype, changed = base_or_float(net.program.output_types(node)[0]), True
        # The constants stay in the loop or branch of what they describe.
        waits = [f"^{net.add('Identity', [edge], T=type_attr(node, 'T'))}" for edge in data_inputs(node)]
        after = waits + control_inputs(node)
        for index, result in enumerate(results):
            made = net.constant(np.array(result, dtype.numpy), dtype, after, None if index else node.name)
            moves[edge_from(node.name, index)] = made
    net.reroute(moves)
    return changed


def _shape_result(node: protos.NodeDef, shape: Shape) -> object:
    if shape is None or node.op == "Rank":
        return None if shape is None else len(shape)
    count = elements(shape)
    if count is None or None in shape or count >= 2**31:
        return None
    return count if node.op == "Size" else shape
