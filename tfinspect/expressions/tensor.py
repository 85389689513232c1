"""Tensors that chain into expressions. Each step adds real ops, and fails at once if it is ill formed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from tfinspect.backends.base import Backend
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief
from tfinspect.feeds.convert import convert
from tfinspect.feeds.parse import array_for
from tfinspect.feeds.slot import Reading, Slot, UnfitError
from tfinspect.graph.resources import readable_type
from tfinspect.model import Output
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import FLOAT64, INT64, DType
from tfinspect.tensors.shapes import Shape, checked_shape, shape_text

Operand = object  # a Tensor, an Output, a scalar, nested lists or an array
Axes = int | Sequence[int] | None


class StepError(UsageError):
    """An ill-formed step. The message starts with the step's name."""


class Step:
    """The ops that one method or operator adds, in a scope of their own."""

    def __init__(self, backend: Backend, name: str) -> None:
        self.name, self._stored = name, backend.stored
        with self._named():
            self._builder = backend.op_builder(name)
        self.scope, self.constant = self._builder.scope, self._builder.constant

    def error(self, problem: str) -> StepError:
        return StepError(f"{self.name}: {problem}")

    def read(self, output: Output) -> str:
        if not self._stored.owns(output):
            raise self.error(f"{output.name} belongs to another model. Evaluate it there, and use the array.")
        return self._builder.read(output)

    def op(self, type: str, inputs: list[str], /, **attrs: object) -> str:
        with self._named():
            return self._builder.op(type, inputs, **attrs)

    def cast(self, edge: str, source: DType, target: DType) -> str:
        if source == target:
            return edge
        if source.kind == "q":
            plain = dtypes.named(source.removeprefix("q"))
            return self.cast(self.op("Bitcast", [edge], T=source, type=plain), plain, target)
        if source.kind in "Sh" or target.kind in "Shq":
            raise self.error(f"{source} cannot be cast to {target}. Cast between numbers and bool only.")
        return self.op("Cast", [edge], SrcT=source, DstT=target)

    def integers(self, value: object, rank: int | None = None) -> str:
        """A constant of axes, sizes or indices."""
        try:
            array = convert(value, dtypes.INT64)
        except UnfitError as error:
            raise self.error(f"{error}.") from None
        if array.ndim > 1 or rank not in (None, array.ndim) or (array.size and abs(array).max() >= 2**31):
            wanted = "one integer" if rank == 0 else "a list of integers"
            raise self.error(f"{brief(str(array.tolist()))} does not fit here. Give {wanted}.")
        return self.constant(array, dtypes.INT64)

    def finish(self) -> Output:
        with self._named():
            return self._builder.finish()

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            raise self.error(str(error)) from None


class Tensor:
    """An output, with methods that each give a new Tensor in a scope of its own."""

    __array_ufunc__ = None  # so that `array * tensor` comes to us

    def __init__(self, backend: Backend, output: Output, scope: str | None = None, literal: object = None) -> None:
        self.output = output
        self.scope = output.op.name.rpartition("/")[0] if scope is None else scope
        self._backend = backend
        self._literal = literal  # the exact values of a constant that was given no dtype

    @property
    def name(self) -> str:
        return self.output.name

    @property
    def dtype(self) -> DType:
        """For a variable's handle, the dtype of the variable."""
        return readable_type(self.output) or self.output.dtype or dtypes.FLOAT32

    @property
    def shape(self) -> Shape:
        return self.clone().shape if self.output.dtype == "resource" else self.output.shape

    @property
    def sample_shape(self) -> Shape:
        """The shape without the batch dimension."""
        return self.shape and self.shape[1:]

    def clone(self) -> Tensor:
        return self._unary("clone", "Identity")

    def cast(self, dtype: object) -> Tensor:
        step = Step(self._backend, "cast")
        step.op("Identity", [self._read(step, dtypes.named(dtype))], T=dtypes.named(dtype))
        return self._done(step)

    def square(self) -> Tensor:
        return self._unary("square", "Square")

    def sqrt(self) -> Tensor:
        return self._unary("sqrt", "Sqrt")

    def abs(self) -> Tensor:
        if self.dtype.kind == "c":
            return self._unary("abs", "ComplexAbs", Tout=dtypes.FLOAT32 if self.dtype.size == 8 else FLOAT64)
        return self._unary("abs", "Abs")

    def add(self, other: Operand) -> Tensor:
        return self._binary("add", "Add" if self.dtype.kind == "S" else "AddV2", self, other)

    def sub(self, other: Operand) -> Tensor:
        return self._binary("sub", "Sub", self, other)

    def mul(self, other: Operand) -> Tensor:
        return self._binary("mul", "Mul", self, other)

    def div(self, other: Operand) -> Tensor:
        """True division: integers give float64."""
        return self._binary("div", "RealDiv", self, other)

    def pow(self, other: Operand) -> Tensor:
        return self._binary("pow", "Pow", self, other)

    def matmul(self, other: Operand) -> Tensor:
        """As numpy's: leading dimensions are a batch, and a vector is a row on the left and a column on the right."""
        return self._matmul(self, other)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduce("Sum", axis, keepdims, self.dtype)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        """Integers give float64."""
        return self._reduce("Mean", axis, keepdims, FLOAT64 if self.dtype.kind in "iub" else self.dtype)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduce("Min", axis, keepdims, self.dtype)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduce("Max", axis, keepdims, self.dtype)

    def argmax(self, axis: int = -1) -> Tensor:
        step = Step(self._backend, "argmax")
        step.op("ArgMax", [self._read(step), step.integers(axis, 0)], T=self.dtype, Tidx=INT64, output_type=INT64)
        return self._done(step)

    def softmax(self, axis: int = -1) -> Tensor:
        if axis == -1:
            return self._unary("softmax", "Softmax")
        step = Step(self._backend, "softmax")
        value, axes, dtype = self._read(step), step.integers(axis, 0), self.dtype
        peak = step.op("Max", [value, axes], T=dtype, Tidx=INT64, keep_dims=True)
        powers = step.op("Exp", [step.op("Sub", [value, peak], T=dtype)], T=dtype)
        step.op("RealDiv", [powers, step.op("Sum", [powers, axes], T=dtype, Tidx=INT64, keep_dims=True)], T=dtype)
        return self._done(step)

    def reshape(self, *shape: int | Sequence[int]) -> Tensor:
        step = Step(self._backend, "reshape")
        step.op("Reshape", [self._read(step), step.integers(_unpacked(shape), 1)], T=self.dtype, Tshape=INT64)
        return self._done(step)

    def transpose(self, *order: int | Sequence[int]) -> Tensor:
        """With no order given, the dimensions are reversed."""
        step = Step(self._backend, "transpose")
        value = self._read(step)
        axes = step.integers(_unpacked(order), 1) if order else self._all_axes(step, value, self.dtype, reverse=True)
        listed = np.array(_unpacked(order), int)
        if len(set(listed % max(len(listed), 1))) < len(listed):
            raise step.error(f"{listed.tolist()} repeats an axis. Name each one once.")
        step.op("Transpose", [value, axes], T=self.dtype, Tperm=INT64)
        return self._done(step)

    def __getitem__(self, index: object) -> Tensor:
        step = Step(self._backend, "slice")
        masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
        bounds: list[list[object]] = []
        for position, part in enumerate(index if isinstance(index, tuple) else (index,)):
            if position > 30:
                raise step.error("it has too many indices. Give one for each dimension.")
            if isinstance(part, slice):
                bounds.append([part.start or 0, part.stop or 0, 1 if part.step is None else part.step])
                flags = ["begin_mask"] * (part.start is None) + ["end_mask"] * (part.stop is None)
            elif isinstance(part, int | np.integer):
                bounds.append([part, part + 1, 1])
                flags = ["shrink_axis_mask"]
            elif part is None or part is Ellipsis:
                bounds.append([0, 0, 1])
                flags = ["new_axis_mask" if part is None else "ellipsis_mask"]
            else:
                raise step.error(f"{brief(repr(part))} is not an index. Use integers, slices, None and ...")
            for flag in flags:
                masks[flag] |= 1 << position
        columns = [step.integers([row[column] for row in bounds], 1) for column in range(3)]
        step.op("StridedSlice", [self._read(step), *columns], T=self.dtype, Index=INT64, **masks)
        return self._done(step)

    def __iter__(self) -> Iterator[Tensor]:
        raise UsageError(f"{self.name} has no values to loop over until it is run. Pass it to eval.")

    __add__, __sub__, __mul__, __truediv__, __pow__, __matmul__, __abs__ = add, sub, mul, div, pow, matmul, abs

    def __neg__(self) -> Tensor:
        return self._unary("neg", "Neg")

    def __radd__(self, other: Operand) -> Tensor:
        return self._binary("add", "Add" if self.dtype.kind == "S" else "AddV2", other, self)

    def __rsub__(self, other: Operand) -> Tensor:
        return self._binary("sub", "Sub", other, self)

    def __rmul__(self, other: Operand) -> Tensor:
        return self._binary("mul", "Mul", other, self)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return self._binary("div", "RealDiv", other, self)

    def __rpow__(self, other: Operand) -> Tensor:
        return self._binary("pow", "Pow", other, self)

    def __rmatmul__(self, other: Operand) -> Tensor:
        return self._matmul(other, self)

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} {self.dtype} {shape_text(self.shape)}>"

    def _done(self, step: Step) -> Tensor:
        return Tensor(self._backend, step.finish(), step.scope)

    def _read(self, step: Step, dtype: DType | None = None) -> str:
        """This tensor as an input of a step, cast to `dtype`."""
        if self.dtype.is_handle:
            raise step.error(f"{self.name} is a {self.dtype} handle, which has no value. Use an op that reads it.")
        edge = step.read(self.output)
        if self.output.dtype == "resource":
            edge = step.op("ReadVariableOp", [edge], dtype=self.dtype)
        return step.cast(edge, self.dtype, dtype or self.dtype)

    def _unary(self, name: str, type: str, **attrs: object) -> Tensor:
        step = Step(self._backend, name)
        step.op(type, [self._read(step)], T=self.dtype, **attrs)
        return self._done(step)

    def _operands(self, step: Step, operands: Sequence[Operand]) -> tuple[list[str], DType]:
        """Operands in the dtype of the first tensor among them. A literal must keep its value in that dtype."""
        wrapped = [Tensor(self._backend, each) if isinstance(each, Output) else each for each in operands]
        tensors = [each for each in wrapped if isinstance(each, Tensor)]
        first = next((each for each in tensors if each._literal is None), tensors[0])
        edges = []
        for each in wrapped:
            if isinstance(each, Tensor) and (each._literal is None or each is first):
                edges.append(each._read(step, first.dtype))
                continue
            try:
                array = convert(each._literal if isinstance(each, Tensor) else each, first.dtype)
            except UnfitError as error:
                raise step.error(f"{error}, or cast the tensor, as in .cast(float32)") from None
            edges.append(step.constant(array, first.dtype))
        return edges, first.dtype

    def _binary(self, name: str, type: str, left: Operand, right: Operand) -> Tensor:
        step = Step(self._backend, name)
        edges, dtype = self._operands(step, (left, right))
        if type == "RealDiv" and dtype.kind in "iu":
            edges, dtype = [step.cast(edge, dtype, FLOAT64) for edge in edges], FLOAT64
        step.op(type, edges, T=dtype)
        return self._done(step)

    def _matmul(self, left: Operand, right: Operand) -> Tensor:
        step = Step(self._backend, "matmul")
        edges, dtype = self._operands(step, (left, right))
        shapes = [x.shape if isinstance(x, Tensor | Output) else np.shape(np.asarray(x)) for x in (left, right)]
        ranks = [None if shape is None else len(shape) for shape in shapes]
        vectors = [axis for axis, rank in zip((-2, -1), ranks, strict=True) if rank == 1]
        for axis in vectors:
            edges[axis] = step.op("ExpandDims", [edges[axis], step.integers(axis, 0)], T=dtype, Tdim=INT64)
        edge = step.op("MatMul" if set(ranks) <= {1, 2} else "BatchMatMulV2", edges, T=dtype)
        if vectors:
            step.op("Squeeze", [edge], T=dtype, squeeze_dims=tuple(vectors))
        return self._done(step)

    def _reduce(self, type: str, axis: Axes, keepdims: bool, dtype: DType) -> Tensor:
        step = Step(self._backend, type.lower())
        value = self._read(step, dtype)
        axes = self._all_axes(step, value, dtype) if axis is None else step.integers(axis)
        step.op(type, [value, axes], T=dtype, Tidx=INT64, keep_dims=bool(keepdims))
        return self._done(step)

    def _all_axes(self, step: Step, value: str, dtype: DType, reverse: bool = False) -> str:
        if (shape := self.shape) is not None:
            return step.integers(sorted(range(len(shape)), reverse=reverse))
        rank = step.cast(step.op("Rank", [value], T=dtype), dtypes.INT32, INT64)
        axes = step.op("Range", [step.integers(0), rank, step.integers(1)], Tidx=INT64)
        return step.op("ReverseV2", [axes, step.integers([0])], T=INT64, Tidx=INT64) if reverse else axes


def constant(backend: Backend, value: object, shape: Sequence[int] | None = None, dtype: object = None) -> Tensor:
    """Without a dtype it is int32, float32, bool or string, and as an operand it takes the other tensor's dtype."""
    step = Step(backend, "constant")
    exact = np.asarray(value, object)
    is_typed = isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OSU"
    own = dtypes.named((np.asarray(value).dtype if is_typed else _natural(exact)) if dtype is None else dtype)
    slot = Slot("the constant", own, None, None if shape is None else checked_shape(shape))
    array, literal = array_for(value, slot, Reading()), None
    step.constant(array, own)
    if dtype is None:
        literal = exact.reshape(array.shape) if exact.ndim else np.broadcast_to(exact, array.shape)
    return Tensor(backend, step.finish(), step.scope, literal)


def concat(tensors: Sequence[Operand], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have. The list needs at least one Tensor; the rest may be any operands."""
    first, step = _joining("concat", tensors)
    edges, dtype = first._operands(step, tensors)
    if len(edges) == 1:
        step.op("Identity", edges, T=dtype)
    else:
        step.op("ConcatV2", [*edges, step.integers(axis, 0)], T=dtype, N=len(edges), Tidx=INT64)
    return first._done(step)


def stack(tensors: Sequence[Operand], axis: int = 0) -> Tensor:
    """Join tensors along a new axis."""
    first, step = _joining("stack", tensors)
    edges, dtype = first._operands(step, tensors)
    if not isinstance(axis, int) or abs(axis) > 255:
        raise step.error(f"{brief(repr(axis))} is not an axis. Give an integer.")
    step.op("Pack", edges, T=dtype, N=len(edges), axis=axis)
    return first._done(step)


def _joining(name: str, tensors: Sequence[Operand]) -> tuple[Tensor, Step]:
    listed = tensors if isinstance(tensors, list | tuple) else ()
    first = next((each for each in listed if isinstance(each, Tensor)), None)
    if first is None:
        raise UsageError(f"{name}: it takes a list of tensors, as in {name}([a, b], 0) or {name}(split.outputs, 0).")
    return first, Step(first._backend, name)


def _natural(values: Array) -> str:
    """The dtype of a constant that was given none."""
    kinds = {type(item) for item in values.flat}
    if kinds & {str, bytes}:
        return "string"
    if complex in kinds:
        return "complex64"
    if kinds - {int, bool} or not kinds:
        return "float32"
    return "bool" if kinds == {bool} else "int32" if all(abs(item) < 2**31 for item in values.flat) else "int64"


def _unpacked(arguments: Sequence[object]) -> object:
    return arguments[0] if len(arguments) == 1 and isinstance(arguments[0], list | tuple) else list(arguments)
