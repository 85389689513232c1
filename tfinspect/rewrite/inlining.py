"""Inlining a call: its body's ops join the caller's graph, and these nodes take the place of the call itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfinspect.graph import control_flow
from tfinspect.graph.calls import returned_as
from tfinspect.model import Graph, Operation, Output
from tfinspect.tensors.dtypes import base_or_float

if TYPE_CHECKING:
    from tfinspect.rewrite.emitter import Emitter


class Inliner:
    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._starts: dict[Graph, list[str]] = {}

    def start(self, graph: Graph) -> list[str]:
        """The control inputs that make the first ops of an inlined body start where and when its call would."""
        emitter, caller = self._emitter, graph.caller
        if caller is None or not emitter.needs.is_inlined(graph):
            return []
        if graph not in self._starts:
            writer = emitter.writer(graph)
            after = emitter.after(caller.control_inputs) + self.start(caller.graph)
            if control_flow.is_steered(caller):  # its inputs say in which turn it runs, and whether at all
                for value in caller.inputs:
                    after.append("^" + writer.add("Identity", [emitter.edge(value)], T=base_or_float(value.dtype)))
            self._starts[graph] = ["^" + writer.add("NoOp", after)] if len(after) > 1 else after
        return self._starts[graph]

    def write_argument(self, arg: Operation, passed: Output, after: list[str]) -> None:
        emitter = self._emitter
        dtype = base_or_float(arg.output_type(0))
        emitter.writer(arg.graph).add("Identity", [emitter.edge(passed), *after], name=emitter.name(arg), T=dtype)

    def write_end(self, call: Operation, body: Graph) -> None:
        """The node with the call's name. It is done when the body's effects are, so a control edge can wait for it."""
        emitter = self._emitter
        after = emitter.after(body.control_results) + self.start(body)
        emitter.writer(call.graph).add("NoOp", after, name=emitter.name(call))

    def result(self, output: Output) -> str:
        """One output of an inlined call."""
        emitter = self._emitter
        inputs = [emitter.edge(returned_as(output)[0]), f"^{emitter.name(output.op)}"]
        return emitter.writer(output.op.graph).add("Identity", inputs, T=base_or_float(output.dtype))
