"""The layers of a Keras file, from the calls that Keras made as it exported the file."""

from collections.abc import Sequence

from tfinspect.graph.calls import without_calls
from tfinspect.graph.stored import KerasCall
from tfinspect.layers.flow import Flow
from tfinspect.model import Graph, Operation, Output, split_name


class Recorded:
    def __init__(self, calls: Sequence[KerasCall], graph: Graph) -> None:
        """`graph` is the function that Keras traced."""
        self._graph, self._ops = graph, {op.name.removeprefix(graph.prefix): op for op in graph.operations}
        self._callers = {self._ops[name]: call for call in calls for name in call.ops}
        self.calls = {"/".join(call.path): call for call in calls if call.path}

    def path_of(self, op: Operation) -> list[str]:
        """The model, the layers that hold an op, and then the rest of its name. Empty if Keras did not make the op."""
        holders = (op, *(graph.caller for graph in op.graph.lineage()))
        if not (call := next((self._callers[each] for each in holders if each in self._callers), None)):
            return []
        scopes = op.name.removeprefix(self._graph.prefix).split("/")
        rest = "/".join(scopes[min(call.depth, len(scopes) - 1) :])
        return ["model", *call.path, *(without_calls(rest) or [rest])]

    def outputs_of(self, call: KerasCall) -> list[Output]:
        found = []
        for name in call.outputs:
            if isinstance(name, int):
                found.append(self._graph.args[name].output(0))
            elif op := self._ops.get(split_name(name)[0]):
                found.append(op.output(split_name(name)[1] or 0))
        return list(dict.fromkeys(found))


def recorded(traces: Sequence[Sequence[KerasCall]], flow: Flow) -> Recorded | None:
    """Saving may trace a model again, so this finds the trace that was saved. None if the outputs need none."""
    for calls in traces:
        names = {name for call in calls for name in call.ops}
        for graph in dict.fromkeys(op.graph for op in flow.ops) if names else ():
            if names.issubset(graph.body.names):
                return Recorded(calls, graph)
    return None
