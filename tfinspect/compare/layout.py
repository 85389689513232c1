"""Whether two models keep an image's channels in different places: last, as TensorFlow does, or first, as ONNX does."""

from typing import NamedTuple

from tfinspect.graph import walks
from tfinspect.graph.calls import is_arg, origin
from tfinspect.graph.ports import Port
from tfinspect.graph.stored import StoredModel
from tfinspect.model import Operation, Output
from tfinspect.tensors.shapes import Shape, compatible

Axes = tuple[int, ...]
Models = tuple[StoredModel, StoredModel]

_KEEP_LAYOUT = (
    *("Identity", "Cast", "Quantize", "Dequantize", "Add", "AddV2", "Sub"),
    *("Mul", "Div", "RealDiv", "Maximum", "Minimum", "ClipByValue", "Pad", "Relu"),
)


class Transposition(NamedTuple):
    axes: Axes  # that turn our input into the other model's
    is_guess: bool = False


def fitting_orders(ours: Shape, theirs: Shape, models: Models) -> list[Axes]:
    """The transpositions after which our shape fits theirs, the identity first."""
    rank = len(theirs or () if ours is None else ours)
    orders = [tuple(range(rank))]
    if rank > 2:
        orders += [_to_first(rank)] * models[1].may_be_channels_first + [_to_last(rank)] * models[
            0
        ].may_be_channels_first
    return [axes for axes in orders if compatible(transposed(ours, axes), theirs)]


def transposed(shape: Shape, axes: Axes) -> Shape:
    return shape and tuple(shape[axis] for axis in axes)


def transposition(ours: Port, theirs: Port, models: Models, their_layout: str | None) -> Transposition:
    """By the user's word, then by the sizes that the files fix, then by the ops that read the two inputs."""
    rank = len(theirs.shape or () if ours.shape is None else ours.shape)
    same, fitting = tuple(range(rank)), fitting_orders(ours.shape, theirs.shape, models)
    if rank <= 2 or (len(fitting) <= 1 and not their_layout):
        return Transposition(fitting[0] if fitting else same)
    known = [
        port.output and _is_channels_first(port.output, model)
        for port, model in zip((ours, theirs), models, strict=True)
    ]
    if their_layout:
        known[1] = their_layout == "nchw"
    first = [model.may_be_channels_first if each is None else each for each, model in zip(known, models, strict=True)]
    by_ops = same if first[0] == first[1] else _to_first(rank) if first[1] else _to_last(rank)
    is_shown = all(
        each is not None or not model.may_be_channels_first for each, model in zip(known, models, strict=True)
    )
    if (their_layout or is_shown) and compatible(transposed(ours.shape, by_ops), theirs.shape):
        return Transposition(by_ops)

    def lined_up(axes: Axes) -> int:
        return sum(
            a is not None and a == b
            for a, b in zip(transposed(ours.shape, axes) or (), theirs.shape or (), strict=False)
        )

    best = [axes for axes in fitting if lined_up(axes) == max(map(lined_up, fitting))] or [same]
    return Transposition(best[0], len(best) > 1 and rank > 3 and not all(m.may_be_channels_first for m in models))


def _to_first(rank: int) -> Axes:
    return (0, rank - 1, *range(1, rank - 1))


def _to_last(rank: int) -> Axes:
    return (0, *range(2, rank), 1)


def _is_channels_first(value: Output, model: StoredModel) -> bool | None:
    """As the first convolution, pooling or transposition after an input shows. None if there is none."""
    waiting: list[Output | Operation] = [value]
    seen = set(waiting)
    while waiting:
        for link in walks.readers(waiting.pop(), True):
            op = link.op
            if op.role == "Transpose":
                axes = _permutation(op)
                if len(axes) > 2 and axes in (_to_first(len(axes)), _to_last(len(axes))):
                    return None if len(axes) == 3 else axes == _to_last(len(axes))
            elif op.role.startswith(("Conv", "Depthwise")) or "Pool" in op.role:
                return model.may_be_channels_first or str(op.attrs.get("data_format")).startswith("NC")
            elif (op.role in _KEEP_LAYOUT or op.bodies or is_arg(op)) and link.onward not in seen:
                seen.add(link.onward)
                waiting.append(link.onward)
    return None


def _permutation(op: Operation) -> Axes:
    constant = origin(op.input(1)).op.attrs.get("value") if op.num_inputs > 1 else None
    return tuple(constant.numpy().ravel().tolist() if constant else op.attrs.get("perm", ()))
