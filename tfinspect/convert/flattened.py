"""What a converter is given: the part of a model that `extract` has cut, in a temporary folder."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tfinspect.backends.options import LoadOptions
from tfinspect.backends.request import Request
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.text import some
from tfinspect.convert.drafts import open_file
from tfinspect.data.stream import Data
from tfinspect.extract.plan import Plan, Written
from tfinspect.graph.calls import origin, without_calls
from tfinspect.model import Operation, Output
from tfinspect.run.opened import Opened


class Flattened:
    """`opened` is the extracted model, in which calls are inlined and weights are constants."""

    def __init__(self, model: Opened, opened: Opened, plan: Plan, written: Written, options: LoadOptions) -> None:
        self.model, self.opened, self.plan, self.options = model, opened, plan, options
        self.path, self.is_verified = Path(plan.path), written.facts.verified
        self._written = written
        self.inputs, self.outputs = (
            {key: output for key, port in zip(keys, side, strict=True) if (output := opened.stored.output(port.name))}
            for keys, side in zip(written.keys, written.facts.ports[1:], strict=True)
        )

    def original(self, op: Operation) -> Operation | None:
        """The model's op that one of ours was made from."""
        if op.graph.caller is None and (owner := self._written.owners.get(op.name)):
            return owner
        ending = op.name.removeprefix(op.graph.prefix)
        alike = (each for each in self.model.layers.ops if each.type == op.type)
        return next((each for each in alike if "/".join(["", *without_calls(each.name)]).endswith(f"/{ending}")), None)

    def names_in(self, ops: list[Operation]) -> set[str]:
        """The names by which a conversion may know some of the model's ops. An output is named after its port."""
        wanted = set(ops)
        own = [op for op in self.opened.stored.graph.expanded() if self.original(op) in wanted]
        ports = [name for key, end in self.outputs.items() if origin(end).op in own for name in (key, end.op.name)]
        return {*(op.name.removeprefix(op.graph.prefix) for op in own), *ports}

    @cached_property
    def request(self) -> Request:
        """The plan's feeds and options, for the extracted model. Its shapes and constants are built in already."""
        inputs = self._own_inputs
        feeds = {inputs[output]: value for output, value in self.plan.request.feeds.items() if output in inputs}
        return replace(self.plan.request, fetches=list(self.outputs.values()), feeds=feeds).with_options(shapes={})

    def data(self, given: Data) -> Data:
        """A data set that was given for the model's inputs, for ours."""
        ports = self._own_inputs | {
            wanted.output: output for wanted, output in zip(self.plan.outputs, self.outputs.values(), strict=True)
        }
        named = [*filter(None, given.sources), *given.carry, *given.carry.values()]
        if absent := [output.name for output in named if output not in ports]:
            raise UsageError(f"The converted model has no port for {some(absent)}. Name one of: {some(self.inputs)}")
        sources = {output and self._own_inputs[output]: source for output, source in given.sources.items()}
        carry = {ports[output]: self._own_inputs[target] for output, target in given.carry.items()}
        return Data(sources, given.options, carry, self.inputs.__getitem__)

    @cached_property
    def _own_inputs(self) -> dict[Output, Output]:
        found = {given: self.opened.stored.output(name) for given, name in self._written.inputs.items()}
        return {given: own for given, own in found.items() if own}


@contextmanager
def flattened(model: Opened, plan: Plan, options: LoadOptions, as_graph: bool) -> Iterator[Flattened]:
    """Notes call the result by the plan's path, to which nothing is written here."""
    from tfinspect.extract import extraction  # it needs TensorFlow, which asking about a TFLite file does not

    if others := [key for key in model.stored.signatures if key not in (model.signature, "serve") and not model.chosen]:
        notes.note(f"This covers one signature. {notes.spelled().name('signature')} chooses another: {some(others)}")
    with tempfile.TemporaryDirectory(prefix="tfinspect-") as folder:
        own = plan._replace(path=str(Path(folder, "model.pb" if as_graph else "model")), is_for_converter=True)
        with notes.without_asides(), notes.reworded(lambda text: text.replace(own.path, plan.path)):
            written = extraction.write(model, own)
        with open_file(own.path, options) as opened:
            yield Flattened(model, opened, own, written, options)
