"""The ops of expressions, for a runtime that cannot take new ops: NumPy computes them from a run's results."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfinspect.base.errors import UsageError
from tfinspect.model import (
    Attributes,
    Body,
    Call,
    Edge,
    Graph,
    Layout,
    Operation,
    Output,
    ShapeSource,
    StoredTensor,
    Wiring,
)
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape

_PLAIN: dict[str, Callable[..., Any]] = {
    "Identity": np.asarray,
    "Square": np.square,
    "Sqrt": np.sqrt,
    "Abs": np.abs,
    "ComplexAbs": np.abs,
    "Neg": np.negative,
    "Exp": np.exp,
    "Add": np.add,
    "AddV2": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "RealDiv": np.divide,
    "Pow": np.power,
    "MatMul": np.matmul,
    "BatchMatMulV2": np.matmul,
    "Reshape": np.reshape,
    "Transpose": np.transpose,
    "Range": np.arange,
    "Rank": lambda value: np.int32(value.ndim),
    "ArgMax": lambda value, axis: np.argmax(value, int(axis)),
    "ExpandDims": lambda value, axis: np.expand_dims(value, int(axis)),
    "ReverseV2": lambda value, axes: np.flip(value, tuple(axes)),
    "ConcatV2": lambda *parts: np.concatenate(parts[:-1], int(parts[-1])),
    "Softmax": lambda value: (powers := np.exp(value - value.max(-1, keepdims=True))) / powers.sum(-1, keepdims=True),
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {"Sum": np.sum, "Mean": np.mean, "Min": np.min, "Max": np.max}
_TRIED_SIZES = (1, 2, 60)  # for each unknown one. A size of the result is known if it is the same for all that fit


def compute(output: Output, known: Mapping[Output, Array], are_real: bool = False) -> Array:
    """An expression's value from those of the model's outputs. If quantized ones `are_real`, no cast undoes that."""
    values, waiting = dict(known), [output]
    stored = {each.dtype for each in known if each.quantization and are_real}
    while waiting:
        op = waiting[-1].op
        if missing := [each for each in op.inputs if each not in values]:
            waiting += missing
        elif (current := waiting.pop()) not in values:
            type = "Identity" if op.type == "Cast" and op.attrs["DstT"] in stored else op.type
            values[current] = _applied(type, [values[each] for each in op.inputs], op.attrs)
    return values[output]


def _applied(type: str, inputs: Sequence[Array], attrs: Attributes) -> Array:
    try:
        with np.errstate(all="ignore"):
            return np.asarray(_result(type, inputs, attrs))
    except (ValueError, TypeError, IndexError) as error:
        raise UsageError(f"{str(error).strip().rstrip('.')}. Check the shapes and dtypes of its operands.") from None


def _result(type: str, inputs: Sequence[Array], attrs: Attributes) -> object:
    if type in _REDUCTIONS:
        return _REDUCTIONS[type](inputs[0], tuple(inputs[1].ravel()), keepdims=attrs["keep_dims"])
    if type == "Const":
        return attrs["array"]
    if type == "Cast":
        return inputs[0].astype(attrs["DstT"].numpy)
    if type == "Squeeze":
        return inputs[0].squeeze(attrs["squeeze_dims"])
    if type == "Pack":
        return np.stack(inputs, attrs["axis"])
    if type != "StridedSlice":
        return _PLAIN[type](*inputs)
    index: list[Any] = []
    for at, (begin, end, step) in enumerate(zip(*inputs[1:], strict=True)):
        masks = {name.removesuffix("_mask") for name, bits in attrs.items() if "mask" in name and bits >> at & 1}
        part = slice(None if "begin" in masks else begin, None if "end" in masks else end, step)
        index.append(
            ... if "ellipsis" in masks else None if "new_axis" in masks else begin if "shrink_axis" in masks else part
        )
    return inputs[0][tuple(index)]


class _Node(NamedTuple):
    name: str
    type: str
    inputs: Sequence[str]
    attrs: Attributes
    samples: Sequence[Array | None]  # its value on stand-ins of each of `_TRIED_SIZES`, where they fit


class Builder:
    """See `OpBuilder`. Dtypes and shapes come from trying each op on stand-ins that take no memory."""

    def __init__(self, scope: str, shapes: ShapeSource, added: Callable[[Graph], None]) -> None:
        self.scope, self._shapes, self._added = scope, shapes, added
        self._nodes: dict[str, _Node] = {}
        self._outside: dict[str, Output] = {}

    def read(self, output: Output) -> str:
        self._outside[output.name] = output
        return output.name

    def constant(self, value: Array, dtype: DType) -> str:
        return self.op("Const", [], array=value.astype(dtype.numpy))

    def op(self, type: str, inputs: list[str], /, **attrs: object) -> str:
        samples: list[Array | None] = []
        failure = None
        for given in zip(*map(self._samples, inputs), strict=True) if inputs else [()] * len(_TRIED_SIZES):
            try:
                samples.append(None if any(each is None for each in given) else _applied(type, given, attrs))
            except UsageError as error:
                samples.append(None)
                failure = error
        is_fixed = all(each.shape is not None and None not in each.shape for each in self._outside.values())
        if failure and is_fixed:
            raise failure
        name = f"{self.scope}/{type}"
        name += f"_{len(self._nodes)}" * (name in self._nodes)
        self._nodes[name] = _Node(name, type, inputs, attrs, samples)
        return name

    def finish(self) -> Output:
        outside = {output.op.name: output.op for output in self._outside.values()}
        graph = Graph(_StepBody(list(self._nodes.values()), self._outside), self._shapes, outside=outside)
        self._added(graph)
        return graph.operations[-1].output(0)

    def _samples(self, name: str) -> Sequence[Array | None]:
        if name in self._nodes:
            return self._nodes[name].samples
        output = self._outside[name]
        one = np.array(b"" if output.dtype == "string" else 1, dtypes.base_or_float(output.dtype).numpy)
        if (shape := output.shape) is None:
            return [None] * len(_TRIED_SIZES)
        sizes = [[size if each is None else each for each in shape] for size in _TRIED_SIZES]
        return [
            np.broadcast_to(one, each) if np.prod(each, dtype=float) < 1e7 or None not in shape else None
            for each in sizes
        ]


class _StepBody(Body):
    function, num_args = None, 0
    calls: Mapping[int, tuple[Call, ...]] = {}
    effects: Sequence[int] = ()
    result_types: list[DType | None] = []  # noqa: RUF012

    def __init__(self, nodes: Sequence[_Node], outside: Mapping[str, Output]) -> None:
        self._nodes, self._outside = nodes, outside
        self.names, self.types = [node.name for node in nodes], [node.type for node in nodes]
        self.roles = [f"Computed{type}" for type in self.types]  # so that none counts as a weight of the model

    @property
    def wiring(self) -> Wiring:
        others = list(dict.fromkeys(output.op.name for output in self._outside.values()))

        def edge(name: str) -> Edge:
            output = self._outside.get(name)
            return (
                (len(self.names) + others.index(output.op.name), output.index)
                if output
                else (self.names.index(name), 0)
            )

        return Wiring([tuple(map(edge, node.inputs)) for node in self._nodes], {}, [], [], others)

    @property
    def layouts(self) -> Sequence[Layout]:
        return [
            Layout((), (_dtype(node),), {}, {}, True, (StoredTensor(None, node.name, _shape(node), None),))
            for node in self._nodes
        ]

    def expanded_size(self) -> int:
        return len(self._nodes)

    def whole_node(self, position: int) -> object:
        return self._nodes[position]

    def attrs(self, position: int) -> Attributes:
        return self._nodes[position].attrs


def _dtype(node: _Node) -> DType | None:
    sample = next((each for each in node.samples if each is not None), None)
    if sample is None:
        return next(filter(None, map(node.attrs.get, ("output_type", "DstT", "Tout", "T"))), dtypes.INT64)
    return dtypes.STRING if sample.dtype.kind in "OS" else dtypes.named(sample.dtype)


def _shape(node: _Node) -> Shape:
    """One fitting size proves nothing of the others."""
    shapes = [each.shape for each in node.samples if each is not None]
    if len(shapes) < 2:
        return (None,) * len(shapes[0]) if shapes else None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True))


def is_computed(op: Operation) -> bool:
    return isinstance(op.graph.body, _StepBody)
