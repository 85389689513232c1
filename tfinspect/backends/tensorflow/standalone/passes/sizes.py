"""Putting constants in the place of the ops that ask for a shape which never varies."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.standalone.net import Net, control_inputs, data_inputs, edge_from, type_attr
from tfinspect.tensors.dtypes import base_or_float
from tfinspect.tensors.shapes import Shape, elements


def fix(net: Net, infer: Callable[[], Callable[[str], Shape]]) -> bool:
    """`infer` gives the shape of each edge at the top level."""
    asking = net.of_type("Shape", "ShapeN", "Size", "Rank") if net is net.program.top else []
    if not asking:
        return False
    shape_of, changed = infer(), False
    moves: dict[str, str] = {}
    for node in asking:
        answers = [_answer(node, shape_of(edge)) for edge in data_inputs(node)]
        if None in answers:
            continue
        dtype, changed = base_or_float(net.program.output_types(node)[0]), True
        # The constants stay in the loop or branch of what they describe.
        waits = [f"^{net.add('Identity', [edge], T=type_attr(node, 'T'))}" for edge in data_inputs(node)]
        after = waits + control_inputs(node)
        for index, answer in enumerate(answers):
            made = net.constant(np.array(answer, dtype.numpy), dtype, after, None if index else node.name)
            moves[edge_from(node.name, index)] = made
    net.reroute(moves)
    return changed


def _answer(node: protos.NodeDef, shape: Shape) -> object:
    if shape is None or node.op == "Rank":
        return None if shape is None else len(shape)
    count = elements(shape)
    if count is None or None in shape or count >= 2**31:
        return None
    return count if node.op == "Size" else shape
