"""The converted side of a comparison, in one form for TFLite and for ONNX."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from tfinspect.formats.onnx import client
from tfinspect.graph.needs import Needs
from tfinspect.graph.order import dependency_order
from tfinspect.model import Output
from tfinspect.run.evaluation import evaluate
from tfinspect.run.opened import Opened
from tfinspect.run.request import Fed, Request
from tfinspect.signatures.ports import Port, Ports
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.quantization import Quantization


class Grid(NamedTuple):
    """The numbers that a quantized value can take."""

    quantization: Quantization
    dtype: DType


class Step(NamedTuple):
    """One value of the conversion that depends on its inputs."""

    name: str
    traces: list[str]  # the names that the converter left on it, its own first
    reads: list[str]  # other steps, or inputs
    grid: Grid | None = None
    is_cast: bool = False  # it only changes how the value that it reads is stored


class Converted(Protocol):
    ports: Ports
    steps: list[Step]  # in the order of the data
    grids: dict[str, Grid]  # of the quantized inputs
    stored_types: set[str]  # the dtypes of its weights and values
    may_be_channels_first: bool

    def run(self, feeds: Mapping[str, Array], fetches: Sequence[str], request: Request) -> list[Array | None]:
        """Feeds are as the conversion stores them, and results are real numbers."""


def grid_of(output: Output) -> Grid | None:
    is_integer = output.dtype is not None and output.dtype.kind in "iu"
    return Grid(output.quantization, output.dtype) if output.quantization and output.dtype and is_integer else None


def as_real(output: Output, stored: Array | None) -> Array | None:
    grid = grid_of(output)
    return grid.quantization.to_real(stored) if grid and stored is not None else stored


def stored_types(opened: Opened) -> set[str]:
    """The dtypes of what a TFLite model has quantized or narrowed. TensorFlow's models count as exact."""
    outputs = [value for op in opened.stored.graph.expanded() for value in op.outputs if value.tensor is not None]
    return {str(value.dtype) for value in outputs if value.quantization or value.dtype == "float16"}


class ConvertedLite:
    may_be_channels_first = False

    def __init__(self, opened: Opened) -> None:
        self._opened, self.ports, self.stored_types = opened, opened.ports(), stored_types(opened)
        inputs, outputs = ([port.output for port in side if port.output] for side in self.ports[1:])
        self.grids = {each.name: grid for each in inputs if (grid := grid_of(each))}
        self._outputs = {each.name: each for each in inputs}
        self.steps = []
        for op in dependency_order(op for op in Needs(outputs).ops if op.graph.caller is None):
            reads = [value.name for value in op.inputs if value.name in self._outputs]
            for value in op.outputs if reads or set(op.outputs) & (set(outputs) - set(inputs)) else ():
                self._outputs[value.name] = value
                grid = grid_of(op.input(0) if op.type == "DEQUANTIZE" else value)
                is_cast = op.type in ("QUANTIZE", "DEQUANTIZE")
                self.steps.append(Step(value.name, value.stored_name.split(";"), reads, grid, is_cast))

    def run(self, feeds: Mapping[str, Array], fetches: Sequence[str], request: Request) -> list[Array | None]:
        outputs = [self._outputs[name] for name in fetches]
        given = {(o := self._outputs[name]): Fed(a, dtypes.base_or_float(o.dtype)) for name, a in feeds.items()}
        options = request.options.copy()
        options.update({"shapes": {}, "device": "cpu", "target": None, "real": False})
        values = evaluate(self._opened, replace(request, fetches=outputs, feeds=given, options=options))
        return [as_real(output, value.array) for output, value in zip(outputs, values, strict=True)]


class ConvertedOnnx:
    may_be_channels_first = True

    def __init__(self, path: str) -> None:
        self._path, graph = path, client.describe(path)
        inputs, outputs = (
            [Port(None, each.name, dtypes.named(each.dtype), each.shape, None) for each in side]
            for side in (graph.inputs, graph.outputs)
        )
        self.ports, self.stored_types = Ports(None, inputs, outputs), graph.weight_types & {"int8", "uint8", "float16"}
        self.grids: dict[str, Grid] = {}
        self.steps = []
        live, returned = {port.name for port in inputs}, {port.name for port in outputs}
        for node in graph.nodes:
            reads = [name for name in node.inputs if name in live]
            for name in node.outputs if reads or not returned.isdisjoint(node.outputs) else ():
                live.add(name)
                grid = None
                if name in graph.scales:
                    scale, zero_point, dtype = graph.scales[name]
                    grid = Grid(Quantization((scale,), (zero_point,)), dtypes.named(dtype))
                self.steps.append(Step(name, [name, node.name], reads, grid))

    def run(self, feeds: Mapping[str, Array], fetches: Sequence[str], request: Request) -> list[Array | None]:
        return client.run(self._path, feeds, fetches, request.options["timeout"])
