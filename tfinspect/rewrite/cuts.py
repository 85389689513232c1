"""Cutting a graph at a feed: the fed value must arrive exactly when the output that it replaces would have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfinspect.graph import control_flow
from tfinspect.model import Output
from tfinspect.tensors.dtypes import DType

if TYPE_CHECKING:
    from tfinspect.rewrite.emitter import Emitter


def fed_edge(emitter: Emitter, output: Output, dtype: DType) -> str:
    """A feed, led into the TF1 frames and behind the conditions in which the output stands."""
    draft = emitter.draft
    if emitter.demand.detached:
        return draft.placeholder(output, dtype)
    writer = emitter.writer(output.op.graph)
    edge = draft.placeholder(output, dtype) if writer is draft.top else draft.feed_inside(output, dtype, writer)
    for context, graph in control_flow.surroundings(output):
        for level in context:
            if level.enter is not None:
                enter = graph.operations[level.enter]
                first_turn_only = enter is output.op and not enter.attrs.get("is_constant")
                attrs = emitter.frame_attrs(enter)
                edge = writer.add("Enter", [edge], name=None, T=dtype, is_constant=not first_turn_only, **attrs)
            for position, index, taken in sorted(level.conditions):
                predicate = emitter.edge(Output(graph.at(position), index))
                edge = f"{writer.add('Switch', [edge, predicate], T=dtype)}:{taken}"
    return writer.add("Identity", [edge], T=dtype) if ":" in edge else edge
