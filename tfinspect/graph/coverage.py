"""Every stored op of a model, whether or not anything calls its function."""

from functools import cached_property

from tfinspect.graph.calls import Place, place
from tfinspect.graph.stored import StoredModel
from tfinspect.model import Graph, Operation


class Coverage:
    """The ops that `check` looks at. A function that nothing calls is opened as a root, under its own name."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self.roots: list[Graph] = [stored.graph]  # then the functions that no earlier root reaches
        self.instances: list[Operation] = list(stored.graph.expanded())  # an op in a function, once for each call
        reached = {op.graph.body.function for op in self.instances}
        bodies = list(filter(None, (stored.function_body(n) for n in stored.function_names if n not in reached)))
        called = {call.function for body in bodies for calls in body.calls.values() for call in calls}
        for body in sorted(bodies, key=lambda body: body.function in called):
            if body.function not in reached:
                root = Graph(body, stored.shapes, prefix=f"{body.function}/")
                self.roots.append(root)
                self.instances += (ops := root.expanded())
                reached |= {op.graph.body.function for op in ops}

    @cached_property
    def ops(self) -> list[Operation]:
        """Each stored op once, under the name of its first call."""
        first: dict[Place, Operation] = {}
        for op in self.instances:
            first.setdefault(place(op), op)
        return list(first.values())

    @cached_property
    def graphs(self) -> list[Graph]:
        """The graphs that hold `ops`: the top level, and each function once."""
        return list(dict.fromkeys(op.graph for op in self.ops))
