"""How much memory the activations take at once, if each is freed after its last reader."""

from collections.abc import Callable, Sequence

from tfinspect.graph.calls import inlined, origin
from tfinspect.graph.control_flow import is_gated
from tfinspect.graph.weights import bytes_of
from tfinspect.model import Operation, Output
from tfinspect.tensors.shapes import Shape


def live_bytes(
    ops: Sequence[Operation],
    ports: Sequence[Sequence[Output]],
    shape_of: Callable[[Output], Shape],
    in_stored_order: bool,
) -> dict[Operation, int | None]:
    """For each op that computes from the inputs: its inputs, its outputs, and the values that wait for a later op.

    `ops` are in dependency order, and `ports` are the inputs and the outputs. An op gets None if one of those sizes is
    unknown, or if it is a loop or a branch or inside one.
    """
    inputs, outputs = ([origin(value) for value in side] for side in ports)
    top = sorted((op for op in ops if op.graph.caller is None), key=lambda op: op.position) if in_stored_order else ops
    last: dict[Output, Operation | None] = dict.fromkeys(inputs)  # the last reader of each activation
    steps = []
    for op in top:
        made = [value for value in op.outputs if origin(value) == value]
        read = [value for value in map(origin, op.inputs) if value in last]
        if read and made and not inlined(op):
            steps.append(op)
            last |= dict.fromkeys([*read, *made], op)

    def size(value: Output) -> int | None:
        return bytes_of(value.dtype, shape_of(value))

    live = {value: size(value) for value in inputs if last[value]}
    found: dict[Operation, int | None] = {}
    for op in steps:
        live |= {value: size(value) for value in op.outputs if value in last and (value.consumers or value in outputs)}
        is_unknown = None in live.values() or bool(op.calls) or is_gated(op.output(0))
        found[op] = None if is_unknown else sum(filter(None, live.values()))
        live = {value: length for value, length in live.items() if last[value] is not op or value in outputs}
    return found
