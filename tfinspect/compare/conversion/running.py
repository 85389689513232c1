"""Running a model and its conversion on the same real numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tfinspect import notes
from tfinspect.compare.conversion import ports
from tfinspect.compare.conversion.converted import Converted, as_real, grid_of
from tfinspect.compare.interface import label
from tfinspect.errors import UsageError
from tfinspect.feeds.generate import is_generated
from tfinspect.feeds.slot import FeedText
from tfinspect.graph.control_flow import is_gated
from tfinspect.graph.effects import is_chance
from tfinspect.graph.order import dependency_order, prerequisites
from tfinspect.model import Output
from tfinspect.run.evaluation import evaluate
from tfinspect.run.inputs import gather, input_name
from tfinspect.run.opened import Opened
from tfinspect.run.request import Request
from tfinspect.run.tracing import observable, watching
from tfinspect.signatures.ports import Port
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import base_or_float
from tfinspect.tensors.shapes import compatible, merged
from tfinspect.text import some


class Runs:
    def __init__(self, ours: Opened, converted: Converted, request: Request) -> None:
        self._ours, self._converted = ours, converted
        self.inputs = ports.paired(ours.ports().inputs, converted.ports.inputs, converted.may_be_channels_first)
        if alone := [label(port) for port in converted.ports.inputs if port not in (b for _, b in self.inputs)]:
            raise UsageError(
                f"The conversion's input {some(alone)} is none of the model's: "
                f"{some(map(label, ours.ports().inputs))}. Give the model that it was converted from."
            )
        self._request = self._with_their_shapes(request)
        self._job = gather(ours, self._request)
        taken = {port.output for port, _ in self.inputs}
        if inner := [o.name for o in self._job.feeds if o not in taken and not o.op.type.startswith("Placeholder")]:
            raise UsageError(f"{some(inner)} is fed, but is no input of the conversion. Feed only the inputs.")
        if own := [input_name(ours.names, output) for output in self._job.feeds if output not in taken]:
            notes.note(f"The conversion does not take {some(own)}. Feed the value that was built into it.")
        if random := [op.name for op in self._job.demand.ops if is_chance(op)]:
            notes.note(f"The model has random ops ({some(random, 2)}), and the two runtimes draw different numbers.")

    def live_values(self) -> list[Output]:
        """The model's values that depend on its inputs, and that a run gives once."""
        live = {output.op for output in self._job.feeds}
        for op in dependency_order(self._job.demand.ops):
            if not live.isdisjoint(prerequisites(op)):
                live.add(op)
        return [output for output in observable(self._job.demand) if output.op in live and not is_gated(output)]

    def ours(self, outputs: Sequence[Output], inner: Sequence[Output]) -> dict[Output, Array]:
        def attempt(inside_compiled: bool) -> dict[Output, Array]:
            visible = set(observable(self._job.demand, inside_compiled))
            fetches = list(dict.fromkeys([*outputs, *filter(visible.__contains__, inner)]))
            options = self._request.options.copy()
            options.update({"real": False, "shapes": {}})
            values = evaluate(
                self._ours, replace(self._request, fetches=fetches, feeds=self._job.feeds, options=options)
            )
            reals = (as_real(output, value.array) for output, value in zip(fetches, values, strict=True))
            return {output: real for output, real in zip(fetches, reals, strict=True) if real is not None}

        return watching([self._job.demand], attempt)

    def theirs(self, names: Sequence[str]) -> dict[str, Array]:
        feeds = {b.name: ports.handed_across(self._real_feed(a), b, self._converted) for a, b in self.inputs}
        values = self._converted.run(feeds, names, self._request)
        return {name: value for name, value in zip(names, values, strict=True) if value is not None}

    def _real_feed(self, port: Port) -> Array:
        """An input that the model does not read, or for which it has a default, must still be given to the other."""
        assert port.output
        if fed := self._job.feeds.get(port.output):
            real = as_real(port.output, fed.array)
        else:
            real = evaluate(self._ours, replace(self._request, fetches=[port.output]))[0].array
        assert real is not None
        return real

    def _with_their_shapes(self, request: Request) -> Request:
        """A made-up input takes the sizes that only the conversion fixes."""
        options = request.options.copy()
        shapes = dict(options["shapes"])
        for a, b in self.inputs:
            given = request.feeds.get(a.output) if a.output else None
            text = given.text if isinstance(given, FeedText) else given
            is_made_up = (
                options["fill"]
                if given is None
                else isinstance(text, str) and is_generated(text, base_or_float(a.dtype))
            )
            theirs = b.shape if compatible(a.shape, b.shape) else ports.channels_last(b.shape)
            if is_made_up and compatible(a.shape, theirs) and (both := merged(a.shape, theirs)) not in (None, a.shape):
                shapes.setdefault(a.output, both or ())
        is_quantized = any(port.output and grid_of(port.output) for port, _ in self.inputs)
        options.update({"shapes": shapes, "real": options["real"] or is_quantized})
        return replace(request, options=options)
