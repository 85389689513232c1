"""What the REPL shows when it opens a model: what the model is, and commands that work on it."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from tfinspect.api.model import Model
from tfinspect.base import notes
from tfinspect.base.errors import Error
from tfinspect.base.text import count, printable
from tfinspect.model import Operation
from tfinspect.render.screen import DTYPE, SHAPE, Line
from tfinspect.tensors.shapes import shape_text

_MOST_PORTS = 3
_MOST_TRIED = 4
_TYPABLE = re.compile(r"\w[\w./-]*", re.ASCII)
_WEIGHTS = ("Const", "ReadVariableOp")
_INTERESTING = ("Relu", "Relu6", "Tanh", "MatMul", "Conv2D")

# The banner appears before TensorFlow has loaded, so it cannot try a run. It suggests one only if that consists of
# these ops, which take any numbers on any device.
_HARMLESS = frozenset(
    """
    Placeholder Const Identity IdentityN NoOp _Arg PartitionedCall StatefulPartitionedCall
    VarHandleOp ReadVariableOp Variable VariableV2 Cast Shape Pack ExpandDims Squeeze Transpose Pad StopGradient
    Add AddV2 Sub Mul RealDiv Neg Maximum Minimum Square SquaredDifference Sqrt Rsqrt Exp Erf Erfc Mean Sum Prod
    Less Greater Equal NotEqual Select SelectV2 ConcatV2 StridedSlice Reshape GatherV2 ResourceGather
    MatMul BatchMatMulV2 Einsum BiasAdd Conv2D DepthwiseConv2dNative MaxPool AvgPool
    Relu Relu6 LeakyRelu Elu Selu Tanh Sigmoid Softmax Softplus
    """.split()  # noqa: SIM905 - easier to read
)


def banner(model: Model) -> list[Line]:
    ports, facts, commands = model.io(infer=False), model.title, ["info"]
    with suppress(Error), notes.silenced():
        ops = count(len(model.needed_operations), "op") + " in use" * bool(model.signature)
        facts += f", {ops}, {count(model.parameters, 'parameter')}"
        commands = suggestions(model)
    lines: list[Line] = [[(printable(model.file), "bold"), (f"  {facts}", "")]]
    for side, listed in (("input", ports.inputs), ("output", ports.outputs)):
        for port in listed[:_MOST_PORTS]:
            name, shape = printable(port.key or port.name), "" if port.shape is None else f" {shape_text(port.shape)}"
            lines.append([(f"  {side:<7}", "dim"), (name, ""), (f"  {port.dtype}", DTYPE), (shape, SHAPE)])
        if len(listed) > _MOST_PORTS:
            lines.append([(f"         and {len(listed) - _MOST_PORTS:,} more, which io lists", "dim")])
    lines.append([("Try these. Tab completes names, and help lists the commands.", "dim")])
    return lines + [[(f"  {text}", "bold")] for text in commands]


def suggestions(model: Model) -> list[str]:
    """Commands to start with. An `eval` is among them only where the file shows that it will run."""
    names = list(islice(filter(_TYPABLE.fullmatch, _names(model)), _MOST_TRIED))
    runnable = next((name for name in names if _takes_random(model, name)), None)
    shown = [f"show {runnable or names[0]}"] if names else []
    if runnable and not any(each.level == "error" for each in model.info().problems):
        return ["summary", *shown, f"eval {runnable} --fill random"]
    return ["summary", *shown, "io"]


def _names(model: Model) -> Iterator[str]:
    """The first layer with weights, then what else may be worth a look."""
    yield from islice((layer.name for layer in model.layers() if layer.parameters), 1)
    yield from islice((model.short_name(op) for op in model.needed_operations if op.type in _INTERESTING), 1)
    yield from (port.label for port in model.io(infer=False).outputs)


def _takes_random(model: Model, name: str) -> bool:
    """Whether all that a name needs is harmless, and its inputs are numbers with at most the batch size unknown."""
    try:
        ops = model.ls(wanted=[model.tensor(name).output.name])
    except Error:
        return False
    shapes = [model.known_shape(op) for op in ops if op.type == "Placeholder"]
    if not all(shape is not None and None not in shape[1:] for shape in shapes):
        return False
    sizes = [math.prod(size or 1 for size in shape or ()) for shape in shapes]
    return all(_is_harmless(op, sizes) for op in ops)


def _is_harmless(op: Operation, input_sizes: list[int]) -> bool:
    if op.type not in _HARMLESS or op.attrs.get("data_format", "NHWC") != "NHWC":
        return False
    if any(each.dtype is None or each.dtype.kind not in "fiubh" for each in op.outputs):
        return False
    reshapes_data = op.type == "Reshape" and op.num_inputs == 2 and op.input(0).op.type not in _WEIGHTS
    if reshapes_data and (target := op.input(1).op).type == "Const" and "value" in target.attrs:
        sizes = target.attrs["value"].numpy().reshape(-1).tolist()  # it may have a batch size built in
        return sizes == [-1] or (sizes[:1] == [-1] and input_sizes == [math.prod(sizes[1:])])
    return True
