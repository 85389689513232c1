"""How values pass into and out of function bodies."""

import re
from collections.abc import Container, Iterator

from tfinspect.graph.traits import SAME_VALUE
from tfinspect.model import Body, BodyKind, Consumer, Graph, Operation, Output

_CALL = re.compile(r"((Stateful)?PartitionedCall|XlaCallModule|jax_main)(_\d+)?")

Place = tuple[Body, int]


def place(op: Operation) -> Place:
    """Where an op is stored, whichever call it is seen through."""
    return op.graph.body, op.position


def inlined(op: Operation) -> Graph | None:
    """The body of `op` if it is a plain function call, as opposed to a loop or a branch. Otherwise None."""
    calls = op.graph.calls.get(op.position)
    return next(iter(op.bodies), None) if calls and calls[0].kind == BodyKind.CALL else None


def is_arg(op: Operation) -> bool:
    """Whether the op stands for an argument of the function that holds it."""
    return 0 <= op.position < op.graph.body.num_args


def _first_passed(graph: Graph) -> int | None:
    """The index of the caller's input that the body's first argument receives."""
    return {BodyKind.CALL: 0, BodyKind.LOOP: 0, BodyKind.BRANCH: 1}.get(graph.kind)


def passed_to(arg: Operation) -> Output | None:
    """The caller's input that an argument receives. For a loop variable, that is its initial value."""
    caller, first = arg.graph.caller, _first_passed(arg.graph)
    if caller is None or first is None or not is_arg(arg) or first + arg.position >= caller.num_inputs:
        return None
    return caller.input(first + arg.position)


def receivers(consumer: Consumer) -> Iterator[Operation]:
    """The arguments that receive one input of a caller."""
    for body in consumer.op.bodies:
        first = _first_passed(body)
        if first is not None and 0 <= consumer.index - first < body.body.num_args:
            yield body.operations[consumer.index - first]


def gives_results(graph: Graph) -> bool:
    """Whether a body's results are its caller's outputs."""
    return graph.kind in (BodyKind.CALL, BodyKind.BRANCH) or (
        graph.call is not None and graph.call[:2] == (BodyKind.LOOP, "body")
    )


def returned_as(output: Output) -> list[Output]:
    """The results in the op's bodies that become this output."""
    bodies = filter(gives_results, output.op.bodies)
    return [body.results[output.index] for body in bodies if output.index < len(body.results)]


def loop_body(loop: Operation) -> Graph | None:
    """The body of a While op, as opposed to its condition. None for any other op."""
    return next((body for body in loop.bodies if body.kind == BodyKind.LOOP and gives_results(body)), None)


def next_value(arg: Operation) -> Output | None:
    """What a loop variable is set to for the next iteration."""
    body = loop_body(arg.graph.caller) if arg.graph.caller else None
    return body.results[arg.position] if body and 0 <= arg.position < len(body.results) else None


def is_invariant(arg: Operation) -> bool:
    """Whether a loop leaves this variable unchanged."""
    value = next_value(arg)
    for _ in range(8):
        if value is None or value.op.type != "Identity" or not value.op.num_inputs:
            break
        value = value.op.input(0)
    return value is not None and is_arg(value.op) and value.op.position == arg.position


def origin(output: Output, stop: Container[Output] = ()) -> Output:
    """Where a value comes from, past calls and the ops that only forward it. The search ends at any of `stop`."""
    seen = set()
    while output not in seen and output not in stop:
        seen.add(output)
        op, earlier = output.op, None
        if op.type in SAME_VALUE:
            slot = output.index if op.type == "IdentityN" else 0
            earlier = op.input(slot) if slot < op.num_inputs else None
        elif is_arg(op) and (op.graph.kind != BodyKind.LOOP or is_invariant(op)):
            earlier = passed_to(op)
        elif inlined(op):
            earlier = next(iter(returned_as(output)), None)
        elif (body := loop_body(op)) and output.index < body.body.num_args and is_invariant(body.args[output.index]):
            earlier = passed_to(body.args[output.index])
        output = earlier or output
    return output


def constant_strings(output: Output) -> list[bytes] | None:
    """The strings that an output holds, if it comes from a constant."""
    op = origin(output).op
    value = op.attrs.get("value") if op.type == "Const" else None
    return value.strings() if value is not None and getattr(value, "dtype", None) == "string" else None


def without_calls(name: str) -> list[str]:
    """The segments of a name, without those that function calls add."""
    return [segment for segment in name.split("/") if not _CALL.fullmatch(segment)]
