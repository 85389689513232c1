"""Pruning: the ops that some outputs need, across call boundaries and cut at the feeds."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from tfinspect.graph import control_flow
from tfinspect.graph.calls import inlined, is_arg, passed_to, returned_as
from tfinspect.graph.effects import after_updates, is_update
from tfinspect.model import Graph, Operation, Output


class Needs:
    """What must run to give `targets`.

    A control edge makes an op needed, unless that op is upstream of a feed and does not depend on a state update: the
    point of a feed is to bypass such ops. With `earlier_updates` off the updates are bypassed too, and with `effects`
    off only the control edges that put an op into a TF1 loop or branch count.
    `replaced(op)` may name an input index that the caller supplies by other means.
    """

    def __init__(
        self,
        targets: Iterable[Output | Operation],
        fed: Collection[Output] = (),
        *,
        effects: bool = True,
        earlier_updates: bool = True,
        replaced: Callable[[Operation], int | None] | None = None,
        detached: bool = False,
        closed: Callable[[Operation], bool] | None = None,
    ) -> None:
        """With `detached`, feeds count as outside the loops and branches of the outputs that they replace.

        A call is inlined, so that only the results that are read are needed. One that `closed` accepts is needed whole.
        """
        self._closed = closed
        self.ops: dict[Operation, None] = {}
        self.entered: set[Operation] = set()  # calls with a needed op inside
        self.results: set[Output] = set()  # the outputs of plain calls that are read
        self.fed: dict[Output, None] = {}  # the feeds that are read
        self._feeds, self._effects, self._replaced, self._detached = fed, effects, replaced, detached
        self._earlier_updates = earlier_updates
        self._graphs: set[Graph] = set()
        self._stack: list[Output | Operation] = list(targets)[::-1]
        while self._stack:
            item = self._stack.pop()
            if isinstance(item, Output):
                self._read(item)
            else:
                self._run(item)

    def __contains__(self, op: object) -> bool:
        return op in self.ops or op in self.entered

    def inlined(self, op: Operation) -> Graph | None:
        """The body of a call that is inlined."""
        body = inlined(op)
        return None if body is None or (self._closed and self._closed(op)) else body

    def is_inlined(self, graph: Graph) -> bool:
        """Whether a graph is the body of a call that is inlined."""
        return graph.caller is not None and self.inlined(graph.caller) is graph

    def in_stored_order(self, graph: Graph, expand: bool = True) -> list[Operation]:
        """The needed ops under a graph, each body after its call."""
        found = []
        for op in filter(self.__contains__, graph.operations):
            found.append(op)
            for body in op.bodies if expand else ():
                found += self.in_stored_order(body)
        return found

    @cached_property
    def _bypassed(self) -> set[Operation]:
        """Only a control edge asks, so most walks never pay for this second one."""
        inner = [output for output in self._feeds if output.op.type != "Placeholder"]
        found = {*(Needs(inner).ops if inner else ()), *(output.op for output in self._feeds)}
        return found - after_updates(found) if inner and self._earlier_updates else found

    def _read(self, output: Output) -> None:
        op = output.op
        if self._feeds and output in self._feeds:
            if output not in self.fed and not self._detached:
                self._enter(op.graph)
                for context, graph in control_flow.surroundings(output):
                    self._stack += control_flow.predicates(context, graph)
            self.fed[output] = None
            return
        if self.inlined(op) and output not in self.results:
            self.results.add(output)
            self._stack += returned_as(output)
        self._run(op)

    def _run(self, op: Operation) -> None:
        if op in self.ops:
            return
        self.ops[op] = None
        self._enter(op.graph)
        self._follow(op.control_inputs)
        if body := self.inlined(op):
            self._enter(body)
            self._follow(body.control_results)
            self._run_whole(op.bodies[1:])  # the functions that a StableHLO module calls back
        elif is_arg(op):
            self._stack += filter(None, [passed_to(op)] if self.is_inlined(op.graph) else [])
        else:
            skipped = self._replaced(op) if self._replaced else None
            self._stack += op.inputs if skipped is None else [v for i, v in enumerate(op.inputs) if i != skipped]
            self._run_whole(op.bodies)

    def _run_whole(self, bodies: Iterable[Graph]) -> None:
        for body in bodies:
            self._stack += [*body.args, *body.results, *body.control_results]

    def _follow(self, controls: tuple[Operation, ...]) -> None:
        for op in controls:
            if control_flow.passes_context(op):
                fed = [] if is_update(op) else [output for output in op.outputs if output in self._feeds]
                self._stack.append(fed[0] if fed else op)
            elif self._effects and op not in self._bypassed:
                self._stack.append(op)

    def _enter(self, graph: Graph) -> None:
        """An op inside a body needs what its caller needs in order to start."""
        if graph.caller is None or graph in self._graphs:
            return
        self._graphs.add(graph)
        caller = graph.caller
        self.entered.add(caller)
        if not self.is_inlined(graph):
            self._stack.append(caller)
            return
        self._enter(caller.graph)
        self._follow(caller.control_inputs)
        if control_flow.is_steered(caller):
            self._stack += caller.inputs
