"""Cutting a graph at a feed: the fed value must arrive exactly when the output that it replaces would have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfinspect.graph import control_flow
from tfinspect.model import Output
from tfinspect.rewrite.boxes import boxed, unboxed
from tfinspect.tensors.dtypes import DType

if TYPE_CHECKING:
    from tfinspect.rewrite.emitter import Emitter


def fed_edge(emitter: Emitter, output: Output, dtype: DType) -> str:
    """A feed, led into the function, the TF1 frames and the conditions in which the output stands."""
    draft, placeholder = emitter.draft, emitter.draft.placeholder(output, dtype)
    if emitter.demand.detached or not control_flow.is_gated(output):
        return placeholder
    writer = emitter.writer(output.op.graph)
    edge, carried = boxed(draft.top, placeholder, dtype)
    if writer is not draft.top:
        edge = draft.feed_inside(output, edge, carried, writer)
    for context, graph in control_flow.surroundings(output):
        for level in context:
            if level.enter is not None:
                enter = graph.operations[level.enter]
                first_turn_only = enter is output.op and not enter.attrs.get("is_constant")
                attrs = emitter.frame_attrs(enter)
                edge = writer.add("Enter", [edge], name=None, T=carried, is_constant=not first_turn_only, **attrs)
            for condition in sorted(level.conditions):
                predicate = condition.predicate(graph)
                inputs = [edge, emitter.edge(predicate)]
                if predicate.dtype == "int32":
                    switch = writer.add("_SwitchN", inputs, T=carried, num_outs=condition.ways)
                else:
                    switch = writer.add("Switch", inputs, T=carried)
                edge = f"{switch}:{condition.taken}"
    return writer.add("Identity", [unboxed(writer, edge, dtype)], T=dtype)
