"""The methods of `Model` that speak of its layers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tfinspect import notes
from tfinspect.api.base import Name
from tfinspect.api.feeding import Feeds
from tfinspect.api.measuring import Measuring
from tfinspect.api.records import LayerRow, OutputShape, Summary
from tfinspect.arguments import checked, completed
from tfinspect.errors import UsageError
from tfinspect.model import Output
from tfinspect.notes import spelled
from tfinspect.run.options import RunOptions
from tfinspect.tensors.shapes import Shape
from tfinspect.text import brief, did_you_mean, printable

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.layers.layer import Layer


class Layering(Measuring):
    @checked
    def layers(self) -> "list[Layer]":
        """The layers between the inputs and the outputs, in the order of the data. It does not start TensorFlow."""
        from tfinspect.layers.layer import LayerList

        return LayerList(self._opened.layers.all)

    @checked
    def layer(self, name: str) -> "Layer":
        """A layer, or a scope inside one, by its name or a unique ending."""
        if found := self._opened.layers.find(name.removeprefix("layer:")):
            return found
        raise self._no_layer(name)

    @checked
    def layer_of(self, name: Name) -> "Layer | None":
        """The layer that an op is in. A weight is in the first layer that reads it."""
        return self._opened.layers.of(self.op(name))

    @checked
    def summary(
        self,
        scope: str | None = None,
        depth: int = 1,
        *,
        time: bool = False,
        feeds: Feeds = None,
        runs: int = 10,
        warmup: int = 2,
        optimize: bool = True,
        **how: "Unpack[RunOptions]",
    ) -> Summary:
        """A row for each layer, or for each part of one. `time` profiles the model, with the arguments after it."""
        from tfinspect.inference.infer_shapes import infer
        from tfinspect.layers.macs import macs_of

        if depth < 1:
            raise UsageError(f"A depth of {depth} shows nothing. Use 1 for the layers, and more for their parts.")
        opened, given = self._opened, self._given_shapes(completed(RunOptions, how)["shapes"])
        layers = opened.layers.under(scope := (self._scope if scope is None else scope).strip("/"), depth)
        if layers is None:
            raise self._no_layer(scope)
        shapes = opened.shapes(given=given)
        for op, complaint in list(shapes.failures.items())[:1]:
            notes.note(f"TensorFlow rejects {printable(op.name)}, so the shapes after it are unknown: {complaint}.")
        single = shapes
        if (batched := self._with_batch_of_one(given)) != given:
            inputs = [output.op for output in (*batched, *(port.output for port in opened.ports().inputs)) if output]
            ops = list(dict.fromkeys([*(op for op in inputs if op not in opened.layers), *opened.layers.ops]))
            single = infer(opened.stored, opened.engine, opened.stored.graph, batched, ops)
        spent = self.profile(None, feeds, runs=runs, warmup=warmup, optimize=optimize, **how).spent() if time else {}
        return Summary(
            LayerRow(
                layer.name,
                layer.kind,
                [OutputShape(each.name, each.dtype and each.dtype.base, shapes.of(each)) for each in layer.outputs],
                layer.parameters,
                macs_of(layer.ops, single.of),
                sum(spent.get(op.name, 0) for op in layer.ops) if time else None,
            )
            for layer in layers
        )

    def _with_batch_of_one(self, given: Mapping[Output, Shape]) -> dict[Output, Shape]:
        stated = {port.output: port.shape for port in self._opened.ports().inputs if port.output} | dict(given)
        return {**given, **{output: (1, *shape[1:]) for output, shape in stated.items() if shape and shape[0] is None}}

    def _no_layer(self, name: str) -> UsageError:
        near = did_you_mean(name, [layer.name for layer in self._opened.layers.all[:5000]])
        advice = near or f" The {spelled().command('summary')} command lists them."
        return UsageError(f"The model has no layer '{brief(name)}'.{advice}")
