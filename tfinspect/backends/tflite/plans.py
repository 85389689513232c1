"""What LiteRT is to run and read, for some outputs of a TFLite model."""

from collections.abc import Collection, Mapping

from tfinspect.backends.tflite import schema
from tfinspect.backends.tflite.bodies import VARIABLE, node_of
from tfinspect.backends.tflite.messages import Cut, Flow, KeptOperator, Plan, Watch
from tfinspect.backends.tflite.stored import LiteModel
from tfinspect.model import BodyKind, Graph, Operation, Output
from tfinspect.tensors.arrays import Array


def plan_for(
    stored: LiteModel,
    subgraph: int,
    ops: Collection[Operation],
    places: Mapping[Output, int],
    feeds: Mapping[Output, Array],
) -> Plan:
    """A run of those of `ops` that are in one top-level subgraph. `places` numbers the outputs to read."""
    stored.snapshot.verify()
    whole = stored.subgraphs.stored[subgraph]
    own = [op for op in stored.graph.operations if op in ops and node_of(op).subgraph == subgraph]
    steps = tuple(_step(op) for op in own if node_of(op).operator)
    fed = {_index(output): array for output, array in feeds.items() if node_of(output.op).subgraph == subgraph}
    is_whole = stored.has_state or (len(steps) == len(whole.operators) and fed.keys() == set(whole.inputs))
    watch = _watch(stored, stored.graph, subgraph, places)
    is_delegated = any(op.type in schema.DELEGATED_OPS for op in own)
    return Plan(str(stored.subgraphs.path), watch, fed, Cut(whole.places, tuple(fed), steps), is_whole, is_delegated)


def _index(output: Output) -> int:
    assert output.tensor is not None
    return output.tensor


def _holder(output: Output) -> int:
    """The tensor that has an output's value. LiteRT drops a WHILE's result that its body only forwards."""
    while output.op.type == "WHILE" and output.index < len(output.op.inputs):
        results = output.op.bodies[1].body.wiring.results
        if results[output.index : output.index + 1] != [(output.index, 0)]:  # a body's arguments are its first ops
            break
        output = output.op.inputs[output.index]
    return _index(output)


def _step(op: Operation) -> KeptOperator:
    computed = dict.fromkeys(_index(value) for value in op.inputs if value.op.type not in ("Const", VARIABLE))
    own = [_index(output) for output in op.outputs if output.consumers or _holder(output) == _index(output)]
    return KeptOperator(node_of(op).number, tuple(computed), tuple(own))


def _watch(stored: LiteModel, graph: Graph, subgraph: int, places: Mapping[Output, int]) -> Watch:
    own = [output for output in places if output.op.graph is graph and node_of(output.op).subgraph == subgraph]
    holders = dict.fromkeys(each.caller for output in places for each in output.op.graph.lineage())
    flows = [
        Flow(
            op.name,
            op.calls[0].kind == BodyKind.LOOP,
            list(map(_index, op.inputs)),
            list(map(_holder, op.outputs)),
            [_watch(stored, body, stored.subgraphs.functions[str(body.body.function)], places) for body in op.bodies],
        )
        for op in holders
        if op and op.graph is graph and node_of(op).subgraph == subgraph
    ]
    whole = stored.subgraphs.stored[subgraph]
    variables = [_index(output) for output in own if output.op.type == VARIABLE]
    return Watch(subgraph, whole.inputs, whole.outputs, {places[each]: _holder(each) for each in own}, variables, flows)
