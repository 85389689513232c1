"""Copying the needed ops of a model into a draft: inlining calls, linking functions and inserting feeds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type, refuse_unstored, shape_from
from tfinspect.backends.tensorflow.reader.bodies import GRADIENT_OF, LOWERED, node_of
from tfinspect.backends.tensorflow.reader.module_bodies import module_of, place_of
from tfinspect.backends.tensorflow.rewrite import repairs
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.backends.tensorflow.rewrite.draft import Draft, device_for
from tfinspect.backends.tensorflow.rewrite.functions import TypedEdges, Unit, finish_function, new_function, point_at
from tfinspect.backends.tensorflow.rewrite.nodes import Writer, boxed, is_foreign_pin, is_rare, set_attrs, unboxed
from tfinspect.backends.tensorflow.rewrite.repairs import Repaired, Repairer
from tfinspect.backends.tensorflow.safety.hazards import PATH_INPUTS
from tfinspect.backends.tensorflow.variables.saver import saved_as
from tfinspect.base.errors import ReadError
from tfinspect.graph import control_flow
from tfinspect.graph.calls import gives_results, is_arg, passed_to, returned_as
from tfinspect.graph.modules import MODULE, MUST_COMPILE, compiled_around, in_module, is_compiled, module_around
from tfinspect.graph.needs import Needs
from tfinspect.graph.resources import is_resource
from tfinspect.graph.traits import ENTERS, RESTORES
from tfinspect.model import BodyKind, Graph, Operation, Output
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType, base_or_float
from tfinspect.tensors.shapes import elements

_BOOL = dtypes.named("bool")


class Emitter:
    """The constructor writes the ops of `needs`. Afterwards `edge` reads any output, and `finish` ends the work."""

    def __init__(
        self, draft: Draft, demand: TensorFlowDemand, needs: Needs, types: Mapping[Output, DType], serial: bool = False
    ) -> None:
        """`types` has the dtype of each feed. With `serial`, loops run one iteration at a time."""
        self.draft, self.demand, self.needs = draft, demand, needs
        self._types, self._serial = types, serial
        self._top = Unit(draft.top)
        self._repair = Repairer(draft.stored.registry, demand.fed)
        self._inliner = _Inliner(self)
        self._modules = _ModuleOutputs()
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
        """The input string with which a node reads `output`."""
        op, is_fed = output.op, self._types and output in self._types
        if in_module(op) and not is_fed:
            added = self._modules.output_for(output)
            return f"{self.name(added.op)}:{added.index}"
        if not (is_fed or self.needs.inlined(op) or self._is_split(op)):
            return f"{self.name(op)}:{output.index}" if output.index else self.name(op)
        if output not in self._edges:
            if is_fed:
                edge = _fed_edge(self, output, self._types[output])
            elif saved := saved_as(output):
                [edge] = self.draft.saved_values([saved], [base_or_float(output.dtype)], self.writer(op.graph))
            else:
                edge = self._inliner.result(output)
            self._edges[output] = edge
        return self._edges[output]

    def after(self, controls: Iterable[Operation]) -> list[str]:
        """The input strings for control edges from these ops. Those that the run leaves out are dropped."""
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
        if graph.kind == BodyKind.LOOP and not gives_results(graph) and graph.caller:  # a loop's condition
            results = [_as_predicate(graph.caller, *result, unit.writer) for result in results]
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
                compiled = not all(map(self.needs.inlined, compiled_around(graph)))
                self._units[graph] = new_function(self.draft, graph, compiled)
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
        may_upload = draft.destination.upload_constants and writer.device
        if not (span and may_upload and dtype and dtype.size) or is_rare(dtype):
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
            _link(self, op, node, self._serial)
        elif op.type in ENTERS:
            set_attrs(node, **self.frame_attrs(op))
        elif is_resource(op):
            draft.share(op, node)
        if draft.destination.seeded:
            repairs.seed(op, node, writer, draft.stored.registry, draft.destination.seeded)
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


class _Inliner:
    """Inlines calls: a body's ops join the caller's graph, and the nodes written here replace the call itself."""

    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._starts: dict[Graph, list[str]] = {}

    def start(self, graph: Graph) -> list[str]:
        """The control inputs that make the first ops of an inlined body start where and when its call would."""
        emitter, caller = self._emitter, graph.caller
        if caller is None or not emitter.needs.is_inlined(graph):
            return []
        if graph not in self._starts:
            writer = emitter.writer(graph)
            after = emitter.after(caller.control_inputs) + self.start(caller.graph)
            if control_flow.is_steered(caller):  # its inputs say in which iteration it runs, and whether at all
                for value in caller.inputs:
                    after.append("^" + writer.add("Identity", [emitter.edge(value)], T=base_or_float(value.dtype)))
            self._starts[graph] = ["^" + writer.add("NoOp", after)] if len(after) > 1 else after
        return self._starts[graph]

    def write_argument(self, arg: Operation, passed: Output, after: list[str]) -> None:
        emitter = self._emitter
        dtype = base_or_float(arg.output_type(0))
        emitter.writer(arg.graph).add("Identity", [emitter.edge(passed), *after], name=emitter.name(arg), T=dtype)

    def write_end(self, call: Operation, body: Graph) -> None:
        """The node with the call's name. It is done when the body's effects are, so a control edge can wait for it."""
        emitter = self._emitter
        after = emitter.after(body.control_results) + self.start(body)
        emitter.writer(call.graph).add("NoOp", after, name=emitter.name(call))

    def result(self, output: Output) -> str:
        """One output of an inlined call."""
        emitter = self._emitter
        inputs = [emitter.edge(returned_as(output)[0]), f"^{emitter.name(output.op)}"]
        return emitter.writer(output.op.graph).add("Identity", inputs, T=base_or_float(output.dtype))


class _ModuleOutputs:
    """Gets values out of an `XlaCallModule`: its node gets a copy of the module that returns them too.

    A module from which no inner value is read stays as it is stored.
    """

    def __init__(self) -> None:
        self.nodes: dict[Operation, protos.NodeDef] = {}  # of the modules, as they are written
        self._added: dict[Operation, dict[Output, int]] = {}

    def output_for(self, value: Output) -> Output:
        """The output of the module's node that will give an inner value."""
        op = module_around(value.op)
        added = self._added.setdefault(op, {})
        return Output(op, added.setdefault(value, op.num_outputs + len(added)))

    def finish(self) -> None:
        for op, added in self._added.items():
            attrs = self.nodes[op].attr
            attrs["module"].s = module_of(op).returning(list(map(place_of, added)))
            for value in added:
                attrs["Tout"].list.type.append(data_type(value.dtype))
                attrs["Sout"].list.shape.append(node_of(value.op).attr["_output_shapes"].list.shape[value.index])


def _link(emitter: Emitter, op: Operation, node: protos.NodeDef, serial: bool) -> None:
    """Make a loop, a branch or a call use the functions written for it. With `serial`, iterations run one at a time."""
    for body in op.bodies:
        assert body.call
        if body.body.in_module:
            continue
        if body.call.attr.startswith(GRADIENT_OF):
            _declare_gradient(emitter, op, body.call.attr.removeprefix(GRADIENT_OF), body)
        else:
            point_at(node, body, emitter.function(body))
    if is_compiled(op):
        node.attr[MUST_COMPILE].b = emitter.function(op.bodies[0]).attr[MUST_COMPILE].b = True
    elif op.calls[0].kind in (BodyKind.LOOP, BodyKind.BRANCH) and node.device:
        node.op = op.type.removeprefix("Stateless")  # a tap or an uploaded constant makes any body stateful
        node.attr.pop("output_shapes", None)
        # Lowered to Switch and Merge, each op in it can go to a device that has a kernel for it.
        node.attr[LOWERED].b = not any(value.dtype and is_rare(value.dtype) for value in op.inputs)
        if node.op == "While" and serial:
            set_attrs(node, parallel_iterations=1)
        elif node.op == "If":
            node.input[0], dtype = _as_predicate(op, node.input[0], op.input_type(0), emitter.writer(op.graph))
            set_attrs(node, Tcond=dtype)


def _as_predicate(op: Operation, edge: str, dtype: DType | None, writer: Writer) -> tuple[str, DType]:
    """The predicate of an If or a While as one boolean, which lowering needs. The ops themselves take any tensor."""
    if not writer.device or (dtype == _BOOL and op.attrs.get(LOWERED)):
        return edge, base_or_float(dtype)
    return writer.add("ToBool", [edge], T=base_or_float(dtype)), _BOOL


def _declare_gradient(emitter: Emitter, op: Operation, function: str, gradient: Graph) -> None:
    """Give each copy of a function under a SymbolicGradient op the gradient that the model declares for it."""
    holders = [holder for body in op.bodies for holder in body.expanded() if holder in emitter.needs]
    for body in (body for holder in (op, *holders) for body in holder.bodies):
        if body.body.function == function:
            names = (emitter.function(each).signature.name for each in (body, gradient))
            emitter.draft.graph.library.gradient.add(function_name=next(names), gradient_func=next(names))


def _fed_edge(emitter: Emitter, output: Output, dtype: DType) -> str:
    """Route a feed into the output's function, TF1 frames and conditions, so that it arrives when the output would."""
    draft, placeholder = emitter.draft, emitter.draft.placeholder(output, dtype)
    if emitter.demand.detached or not control_flow.is_gated(output):
        return placeholder
    writer = emitter.writer(output.op.graph)
    edge, carried = boxed(draft.top, placeholder, dtype)
    if writer is not draft.top:
        edge = draft.feed_inside(output, edge, carried, writer)
    for context, graph in control_flow.surroundings(output):
        for level in context:
            if level.enter is not None:
                enter = graph.operations[level.enter]
                first_iteration_only = enter is output.op and not enter.attrs.get("is_constant")
                attrs = emitter.frame_attrs(enter)
                edge = writer.add("Enter", [edge], name=None, T=carried, is_constant=not first_iteration_only, **attrs)
            for condition in sorted(level.conditions):
                predicate = condition.predicate(graph)
                inputs = [edge, emitter.edge(predicate)]
                if predicate.dtype == "int32":
                    switch = writer.add("_SwitchN", inputs, T=carried, num_outs=condition.ways)
                else:
                    switch = writer.add("Switch", inputs, T=carried)
                edge = f"{switch}:{condition.taken}"
    return writer.add("Identity", [unboxed(writer, edge, dtype)], T=dtype)
