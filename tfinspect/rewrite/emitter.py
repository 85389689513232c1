"""The needed ops as nodes for TensorFlow: calls inlined, feeds cut in, damage repaired."""

import zlib
from dataclasses import dataclass, field
from typing import Any

from tfinspect.errors import ReadError
from tfinspect.formats.tensorflow.node_defs import node_of
from tfinspect.formats.tensorflow.tensor_protos import refuse_unstored, shape_from
from tfinspect.graph import control_flow
from tfinspect.graph.calls import inlined, is_arg, passed_to, returned_as
from tfinspect.graph.needs import Needs
from tfinspect.graph.pins import is_foreign_pin
from tfinspect.graph.traits import ENTERS, RESTORES
from tfinspect.model import BodyKind, Graph, Operation, Output
from tfinspect.rewrite.demand import Demand
from tfinspect.rewrite.draft import Program
from tfinspect.rewrite.nodes import Writer, finish_function, set_attrs
from tfinspect.rewrite.repairs import Repairer
from tfinspect.safety.hazards import PATH_INPUTS
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType, base_or_float
from tfinspect.tensors.shapes import elements
from tfinspect.variables.resources import is_resource
from tfinspect.variables.saver import saved_as


@dataclass
class Unit:
    """Where nodes go: the top level, or a function. A plain call's ops go to the unit of their caller."""

    writer: Writer
    graph: Graph | None = None
    function: Any = None
    kept: list[str] = field(default_factory=list)  # the nodes that must run although nothing reads them


class Emitter:
    def __init__(
        self, program: Program, demand: Demand, needs: Needs, types: dict[Output, DType], serial: bool = False
    ) -> None:
        """`types` has the dtype of each feed. With `serial`, loops run one iteration at a time."""
        self.top = Unit(program.top)
        self._program, self._demand, self._needs, self._types, self._serial = program, demand, needs, types, serial
        self._repair = Repairer(program.stored.registry, demand.fed)
        self._units: dict[Graph, Unit] = {}
        self._names: dict[Operation, str] = {}
        self._edges: dict[Output, str] = {}
        self._starts: dict[Graph, list[str]] = {}
        self._frames = program.top.namer("_frame")
        for op in needs.ops:
            if op.exists:
                self._emit(op)

    def unit(self, graph: Graph) -> Unit:
        if graph not in self._units:
            if graph.caller is None:
                self._units[graph] = self.top
            else:
                self._units[graph] = (
                    self.unit(graph.caller.graph) if graph.kind == BodyKind.CALL else self._new_unit(graph)
                )
        return self._units[graph]

    def name(self, op: Operation) -> str:
        if op not in self._names:
            if self._is_lasting(op):
                self._names[op] = self._program.handle(op, self._repair(op).node)
            else:
                self._names[op] = self._program.top.namer(op.name)
                self._program.owners[self._names[op]] = op
        return self._names[op]

    def edge(self, output: Output) -> str:
        """How a node spells an input that reads `output`."""
        op = output.op
        if self._types and output in self._types:
            make = self._fed
        elif inlined(op):
            make = self._returned
        elif self._is_split(op):
            make = self._restored
        else:
            return f"{self.name(op)}:{output.index}" if output.index else self.name(op)
        if output not in self._edges:
            self._edges[output] = make(output, (self.top if self._demand.detached else self.unit(op.graph)).writer)
        return self._edges[output]

    def keep(self, name: str, graph: Graph) -> None:
        """Make a node in `graph` run, and so the loops and branches around it."""
        unit = self.unit(graph)
        first = not unit.kept
        unit.kept.append(name)
        if first and unit.graph and (caller := unit.graph.caller):
            self.keep(self.unit(caller.graph).writer.add("NoOp", [f"^{self.name(caller)}"]), caller.graph)

    def finish(self) -> list[str]:
        """Close the functions. Returns the top-level nodes that a run must have as its targets."""
        for unit in [unit for graph, unit in self._units.items() if unit.graph is graph]:
            assert unit.graph
            results = [(self.edge(value), value.dtype) for value in unit.graph.results]
            if unit.kept:  # TensorFlow may drop a function's effects where nothing waits for them, but not its results
                after = [f"^{unit.writer.add('NoOp', [f'^{name}' for name in unit.kept])}"]
                results = [(unit.writer.add("Identity", [edge, *after], T=base_or_float(t)), t) for edge, t in results]
            effects = [self.name(op) for op in unit.graph.control_results if self._is_emitted(op) and not is_arg(op)]
            args = [(self.name(arg), arg.output_type(0)) for arg in unit.graph.args]
            finish_function(unit.function, args, results, effects + unit.kept, self._program.stored.library)
        return self.top.kept

    def _new_unit(self, graph: Graph) -> Unit:
        top, function = self._program.top, self._program.graph.library.function.add()
        function.signature.name = top.namer("function").replace("/", "_")
        is_opaque = any(each.kind == BodyKind.OTHER for each in graph.lineage())
        return Unit(Writer(function.node_def, top.namer, "" if is_opaque else top.device), graph, function)

    def _is_emitted(self, op: Operation) -> bool:
        return op in self._needs.ops and op.exists

    def _is_lasting(self, op: Operation) -> bool:
        return (
            not op.num_inputs
            and op.graph.caller is None
            and not op.control_inputs
            and is_resource(op)
            and self.unit(op.graph) is self.top
        )

    def _is_split(self, op: Operation) -> bool:
        """A restore op is split by output, so that only what is needed is read."""
        return op.type in RESTORES and op in self._demand.paths and saved_as(Output(op, 0)) is not None

    def _after(self, controls: tuple[Operation, ...]) -> list[str]:
        found = []
        for op in controls:
            if self._is_emitted(op):
                found.append(f"^{self.name(op)}")
            elif Output(op, 0) in self._needs.fed and control_flow.surroundings(Output(op, 0)):
                found.append(f"^{self.edge(Output(op, 0))}")
            elif not op.exists:
                self._program.repaired("dropped control edges from absent ops", op.name)
        return found

    def _start(self, graph: Graph) -> list[str]:
        """The control inputs that make the first ops of an inlined body start where and when its call would."""
        if graph.kind != BodyKind.CALL or graph.caller is None:
            return []
        if graph not in self._starts:
            caller, writer = graph.caller, self.unit(graph).writer
            after = self._after(caller.control_inputs) + self._start(caller.graph)
            if control_flow.is_steered(caller):
                after += [f"^{writer.add('Identity', [self.edge(v)], T=base_or_float(v.dtype))}" for v in caller.inputs]
            self._starts[graph] = [f"^{writer.add('NoOp', after)}"] if len(after) > 1 else after
        return self._starts[graph]

    def _emit(self, op: Operation) -> None:
        writer, name = self.unit(op.graph).writer, self.name(op)
        if self._is_lasting(op) or (is_arg(op) and op.graph.kind != BodyKind.CALL):
            return
        after = self._after(op.control_inputs) + ([] if op.num_inputs else self._start(op.graph))
        if body := inlined(op):
            writer.add("NoOp", self._after(body.control_results) + self._start(body), name=name)
        elif is_arg(op) and (passed := passed_to(op)):
            writer.add("Identity", [self.edge(passed), *after], name=name, T=base_or_float(op.output_type(0)))
        elif self._is_split(op):
            writer.add("NoOp", after, name=name)
        elif not op.num_inputs and (asset := self._program.stored.assets.get(Output(op, 0))):
            writer.constant(str(asset), dtypes.STRING, [each[1:] for each in after], name)
        elif not (op.type == "Const" and self._emit_large(op, writer, after)):
            self._emit_own(op, writer, after)

    def _emit_large(self, op: Operation, writer: Writer, after: list[str]) -> bool:
        if "value" not in node_of(op).attr:
            return False
        tensor, dtype = node_of(op).attr["value"].tensor, op.output_type(0)
        refuse_unstored(tensor, op.name)
        span = self._program.stored.file.blobs.span(tensor)
        if not span or not dtype or not dtype.size or self._program.optimize or not writer.device:
            return False
        if span[1] != (elements(shape_from(tensor.tensor_shape)) or 0) * dtype.size or tensor.dtype != dtype.number:
            raise ReadError(f"The constant {op.name} is corrupt: its content does not fit its shape. Export it again.")
        self._program.read(self._program.upload(op, tensor, dtype), dtype, writer, after, self.name(op))
        return True

    def _emit_own(self, op: Operation, writer: Writer, after: list[str]) -> None:
        program = self._program
        node, inputs, frozen, dropped = self._repair(op)
        path_slot = PATH_INPUTS[op.type] if op in self._demand.paths else None
        for slot, value in enumerate(inputs):
            if slot == path_slot:
                node.input.append(writer.constant(self._demand.paths[op], dtypes.STRING))
            else:
                node.input.append(self.edge(value))
        node.input.extend(after)
        node.name, node.device = self.name(op), writer.device
        if frozen:
            program.repaired("variable ops on frozen or fed values now compute without updating", op.name)
        for attr in dropped:
            program.repaired("dropped attributes that this TensorFlow does not know", f"{attr} on {op.name}")
        self._note_placement(op)
        blobs = program.stored.file.blobs
        if (value := node.attr.get("value")) and blobs.span(value.tensor):
            value.tensor.tensor_content = blobs.content(value.tensor)
        if op.calls:
            self._point_at_functions(op, node)
        elif op.type in ENTERS:
            set_attrs(node, frame_name=self._frame_name(op), **({"parallel_iterations": 1} if self._serial else {}))
        elif is_resource(op):
            program.share(op, node)
        if program.seeded and _is_unseeded(op, program):
            set_attrs(node, seed=1, seed2=zlib.crc32("/".join(op.name.split("/")[-3:]).encode()))
        writer.nodes.append(node)

    def _note_placement(self, op: Operation) -> None:
        program, stored = self._program, node_of(op)
        if stored.device and is_foreign_pin(stored.device):
            program.repaired("ignored device pins", stored.device)
        if not self.name(op).startswith(program.top.namer.prefix + op.name):
            program.repaired("renamed ops whose names TensorFlow rejects", op.name)
        if op.graph.caller is None and (colocation := stored.attr.get("_class")):
            for peer in (entry.decode(errors="replace").removeprefix("loc:@") for entry in colocation.list.s):
                if peer not in op.graph.by_name:
                    program.repaired("ignored colocation with absent ops", peer)

    def _point_at_functions(self, op: Operation, node: Any) -> None:
        for body in op.bodies:
            assert body.call
            value = node.attr[body.call.attr]
            place = [call for call in op.calls if call.attr == body.call.attr].index(body.call)
            target = value.list.func[place] if value.list.func else value.func
            target.Clear()
            target.name = self.unit(body).function.signature.name
        if op.calls[0].kind in (BodyKind.LOOP, BodyKind.BRANCH):
            node.op = op.type.removeprefix("Stateless")
            node.attr.pop("output_shapes", None)
            set_attrs(node, _lower_using_switch_merge=bool(node.device))
            if self._serial and node.op == "While":
                set_attrs(node, parallel_iterations=1)

    def _frame_name(self, enter: Operation) -> str:
        return f"{self._frames}/{enter.graph.prefix}{enter.attrs.get('frame_name')}"

    def _returned(self, output: Output, writer: Writer) -> str:
        inputs = [self.edge(returned_as(output)[0]), f"^{self.name(output.op)}"]
        return writer.add("Identity", inputs, T=base_or_float(output.dtype))

    def _restored(self, output: Output, writer: Writer) -> str:
        saved = saved_as(output)
        return writer.restore(self._demand.paths[output.op], [saved] if saved else [], [base_or_float(output.dtype)])

    def _fed(self, output: Output, writer: Writer) -> str:
        """A feed, led into the TF1 frames and behind the conditions in which the output stands."""
        program, dtype = self._program, self._types[output]
        if self._demand.detached:
            return program.placeholder(output, dtype)
        edge = (
            program.placeholder(output, dtype) if writer is program.top else program.feed_inside(output, dtype, writer)
        )
        for context, graph in control_flow.surroundings(output):
            for level in context:
                if level.enter is not None:
                    enter = graph.operations[level.enter]
                    once = enter is output.op and not enter.attrs.get("is_constant")
                    width = 1 if self._serial else enter.attrs.get("parallel_iterations", 10)
                    attrs = {
                        "frame_name": self._frame_name(enter),
                        "is_constant": not once,
                        "parallel_iterations": width,
                    }
                    edge = writer.add("Enter", [edge], name=None, T=dtype, **attrs)
                for position, index, taken in sorted(level.conditions):
                    predicate = Output(graph.at(position), index)
                    edge = f"{writer.add('Switch', [edge, self.edge(predicate)], T=dtype)}:{taken}"
        return writer.add("Identity", [edge], T=dtype) if ":" in edge else edge


def _is_unseeded(op: Operation, program: Program) -> bool:
    definition = program.stored.registry.runnable.get(op.type)
    has_seeds = definition is not None and any(attr.name == "seed2" for attr in definition.attr)
    return has_seeds and not (op.attrs.get("seed") or op.attrs.get("seed2"))
