"""Copying the needed ops of a model into a draft."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from tfinspect.errors import ReadError
from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.node_defs import node_of
from tfinspect.formats.tensorflow.tensor_protos import refuse_unstored, shape_from
from tfinspect.graph import control_flow
from tfinspect.graph.calls import is_arg, passed_to
from tfinspect.graph.compiled import compiled_around
from tfinspect.graph.modules import MODULE, in_module
from tfinspect.graph.needs import Needs
from tfinspect.graph.pins import is_foreign_pin
from tfinspect.graph.traits import ENTERS, RESTORES
from tfinspect.model import Graph, Operation, Output
from tfinspect.rewrite import callers, cuts, seeding
from tfinspect.rewrite.boxes import is_rare
from tfinspect.rewrite.demand import Demand
from tfinspect.rewrite.draft import Draft
from tfinspect.rewrite.functions import TypedEdges, Unit, finish_function, new_function
from tfinspect.rewrite.inlining import Inliner
from tfinspect.rewrite.modules import ModuleOutputs
from tfinspect.rewrite.nodes import Writer, set_attrs
from tfinspect.rewrite.pinning import device_for
from tfinspect.rewrite.repairs import Repaired, Repairer
from tfinspect.safety.hazards import PATH_INPUTS
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType, base_or_float
from tfinspect.tensors.shapes import elements
from tfinspect.variables.resources import is_resource
from tfinspect.variables.saver import saved_as


class Emitter:
    """Writes one set of `Needs` as it is made. Afterwards `edge` reads any output, and `finish` ends the work."""

    def __init__(
        self, draft: Draft, demand: Demand, needs: Needs, types: Mapping[Output, DType], serial: bool = False
    ) -> None:
        """`types` has the dtype of each feed. With `serial`, loops run one iteration at a time."""
        self.draft, self.demand, self.needs = draft, demand, needs
        self._types, self._serial = types, serial
        self._top = Unit(draft.top)
        self._repair = Repairer(draft.stored.registry, demand.fed)
        self._inliner = Inliner(self)
        self._modules = ModuleOutputs()
        self._units: dict[Graph, Unit] = {}
        self._names: dict[Operation, str] = {}
        self._edges: dict[Output, str] = {}
        self._frames = draft.top.namer.added("frame")
        for op in needs.ops:
            if op.exists and not in_module(op):
                self._emit(op)

    def writer(self, graph: Graph) -> Writer:
        """Where the nodes for a graph's ops go."""
        return self._unit(graph).writer

    def function(self, body: Graph) -> protos.FunctionDef:
        """The function that is written for the body of a loop, a branch or a closed call."""
        function = self._unit(body).function
        assert function
        return function

    def name(self, op: Operation) -> str:
        """The name of an op's node."""
        if op not in self._names:
            if self._is_held(op):
                self._names[op] = self.draft.handle(op, self._repair(op).node)
            else:
                self._names[op] = self.draft.top.namer(op.name)
                self.draft.owners[self._names[op]] = op
        return self._names[op]

    def edge(self, output: Output) -> str:
        """How a node spells an input that reads `output`."""
        op, is_fed = output.op, self._types and output in self._types
        if in_module(op) and not is_fed:
            added = self._modules.output_for(output)
            return f"{self.name(added.op)}:{added.index}"
        if not (is_fed or self.needs.inlined(op) or self._is_split(op)):
            return f"{self.name(op)}:{output.index}" if output.index else self.name(op)
        if output not in self._edges:
            if is_fed:
                edge = cuts.fed_edge(self, output, self._types[output])
            elif saved := saved_as(output):
                [edge] = self.draft.saved_values([saved], [base_or_float(output.dtype)], self.writer(op.graph))
            else:
                edge = self._inliner.result(output)
            self._edges[output] = edge
        return self._edges[output]

    def after(self, controls: Iterable[Operation]) -> list[str]:
        """How a node spells control inputs from these ops. Those that the run leaves out are dropped."""
        found = []
        for op in controls:
            if self._is_emitted(op):
                found.append(f"^{self.name(op)}")
            elif fed := [o for o in op.outputs if o in self.needs.fed and control_flow.surroundings(o)]:
                found.append(f"^{self.edge(fed[0])}")
            elif not op.exists:
                self.draft.repaired("dropped control edges from absent ops", op.name)
        return found

    def frame_attrs(self, enter: Operation) -> dict[str, object]:
        """The attributes that every Enter node of one TF1 loop must share."""
        return {
            "frame_name": f"{self._frames}/{enter.graph.prefix}{enter.attrs.get('frame_name')}",
            "parallel_iterations": 1 if self._serial else enter.attrs.get("parallel_iterations", 10),
        }

    def keep(self, name: str, graph: Graph) -> None:
        """Make a node in `graph` run, and so the loops and branches around it."""
        unit = self._unit(graph)
        first = not unit.kept
        unit.kept.append(name)
        if first and unit.graph and (caller := unit.graph.caller):
            self.keep(self.writer(caller.graph).add("NoOp", [f"^{self.name(caller)}"]), caller.graph)

    def finish(self, close: Callable[[Graph, TypedEdges, TypedEdges, Sequence[str]], None] | None = None) -> list[str]:
        """Close the functions. Returns the top-level nodes that a run must have as its targets.

        A caller that closes them itself gets each body's arguments, results and effects in `close`.
        """
        self._modules.finish()
        for graph, unit in list(self._units.items()):
            if unit.graph is graph and unit.function:
                ends = self._ends_of(graph, unit)
                if close:
                    close(graph, *ends)
                else:
                    finish_function(unit.function, *ends, self.draft.stored.library)
        return self._top.kept

    def _ends_of(self, graph: Graph, unit: Unit) -> tuple[TypedEdges, TypedEdges, Sequence[str]]:
        results = [(self.edge(value), value.dtype) for value in graph.results]
        if callers.is_loop_condition(graph) and graph.caller:
            results = [callers.as_predicate(graph.caller, *result, unit.writer) for result in results]
        if unit.kept:  # TensorFlow may drop a function's effects where nothing waits for them, but not its results
            done = "^" + unit.writer.add("NoOp", [f"^{name}" for name in unit.kept])
            results = [(unit.writer.add("Identity", [edge, done], T=base_or_float(t)), t) for edge, t in results]
        effects = [self.name(op) for op in graph.control_results if self._is_emitted(op) and not is_arg(op)]
        args = [(self.name(arg), arg.output_type(0)) for arg in graph.args]
        return args, results, effects + unit.kept

    def _unit(self, graph: Graph) -> Unit:
        if graph not in self._units:
            if graph.caller is None:
                self._units[graph] = self._top
            elif self.needs.is_inlined(graph) or graph.body.in_module:
                self._units[graph] = self._unit(graph.caller.graph)
            else:
                self._units[graph] = new_function(
                    self.draft, graph, not all(map(self.needs.inlined, compiled_around(graph)))
                )
        return self._units[graph]

    def _is_emitted(self, op: Operation) -> bool:
        return op in self.needs.ops and op.exists

    def _is_held(self, op: Operation) -> bool:
        """Whether an op is a resource whose one node serves every later run of the session too."""
        return not op.num_inputs and op.graph.caller is None and not op.control_inputs and is_resource(op)

    def _is_split(self, op: Operation) -> bool:
        """A restore op is split by output, so that only what is needed is read."""
        return op.type in RESTORES and op in self.demand.paths and saved_as(Output(op, 0)) is not None

    def _emit(self, op: Operation) -> None:
        writer, name = self.writer(op.graph), self.name(op)
        if self._is_held(op) or (is_arg(op) and not self.needs.is_inlined(op.graph)):
            return
        after = self.after(op.control_inputs) + ([] if op.num_inputs else self._inliner.start(op.graph))
        if body := self.needs.inlined(op):
            self._inliner.write_end(op, body)
        elif is_arg(op) and (passed := passed_to(op)):
            self._inliner.write_argument(op, passed, after)
        elif self._is_split(op):
            writer.add("NoOp", after, name=name)
        elif not op.num_inputs and (asset := self.draft.stored.assets.get(Output(op, 0))):
            writer.constant(str(asset), dtypes.STRING, after, name)
        elif not (op.type == "Const" and self._upload(op, writer, after)):
            self._copy(op, writer, after)

    def _upload(self, op: Operation, writer: Writer, after: list[str]) -> bool:
        """Write a large constant as the read of a variable. False if it is to be copied like any other op."""
        if "value" not in node_of(op).attr or device_for(op, writer.device) != writer.device:
            return False
        draft, tensor, dtype = self.draft, node_of(op).attr["value"].tensor, op.output_type(0)
        refuse_unstored(tensor, op.name)
        span = draft.stored.blobs.span(tensor)
        if not (span and draft.destination.upload_constants and writer.device and dtype and dtype.size) or is_rare(
            dtype
        ):
            return False
        if span[1] != (elements(shape_from(tensor.tensor_shape)) or 0) * dtype.size or tensor.dtype != dtype.number:
            raise ReadError(f"The constant {op.name} is corrupt: its content does not fit its shape. Export it again.")
        draft.read(draft.upload(op, tensor, dtype, span[1]), dtype, writer, after, self.name(op))
        return True

    def _copy(self, op: Operation, writer: Writer, after: list[str]) -> None:
        draft, repaired = self.draft, self._repair(op)
        node, path = repaired.node, self.demand.paths.get(op)
        for slot, value in enumerate(repaired.inputs):
            is_path = path is not None and slot == PATH_INPUTS[op.type]
            node.input.append(writer.constant(path, dtypes.STRING) if is_path else self.edge(value))
        node.input.extend(after)
        node.name, node.device = self.name(op), device_for(op, writer.device)
        self._note_repairs(op, repaired)
        draft.stored.blobs.put_back(node)
        if op.calls:
            callers.link(self, op, node, self._serial)
        elif op.type in ENTERS:
            set_attrs(node, **self.frame_attrs(op))
        elif is_resource(op):
            draft.share(op, node)
        if draft.destination.seeded:
            seeding.seed(op, node, writer, draft.stored.registry, draft.destination.seeded)
        writer.nodes.append(node)
        if op.type == MODULE:
            self._modules.nodes[op] = writer.nodes[-1]

    def _note_repairs(self, op: Operation, repaired: Repaired) -> None:
        draft, stored = self.draft, node_of(op)
        if repaired.frozen:
            draft.repaired("variable ops on frozen or fed values now compute without updating", op.name)
        for attr in repaired.dropped:
            draft.repaired("dropped attributes that this TensorFlow does not know", f"{attr} on {op.name}")
        if stored.device and is_foreign_pin(stored.device):
            draft.repaired("ignored device pins", stored.device)
        if not self.name(op).startswith(draft.destination.prefix + op.name):
            draft.repaired("renamed ops whose names TensorFlow rejects", op.name)
        if op.graph.caller is None and (colocation := stored.attr.get("_class")):
            for peer in (entry.decode(errors="replace").removeprefix("loc:@") for entry in colocation.list.s):
                if peer not in op.graph.by_name:
                    draft.repaired("ignored colocation with absent ops", peer)
