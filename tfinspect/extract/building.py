"""From a plan to a finished program: emitted, simplified, frozen as far as its format allows, and named."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from tfinspect.backends.base import Shapes
from tfinspect.backends.tensorflow.engine.client import Engine
from tfinspect.backends.tensorflow.engine.messages import RawTensor
from tfinspect.backends.tensorflow.engine.worker import Worker
from tfinspect.backends.tensorflow.inference.shapes import infer
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.backends.tensorflow.rewrite.nodes import SHARED
from tfinspect.backends.tensorflow.sessions.handle import SessionConfig, SessionHandle
from tfinspect.backends.tensorflow.standalone import encoding, naming, state
from tfinspect.backends.tensorflow.standalone.emitting import emit
from tfinspect.backends.tensorflow.standalone.encoding import as_model
from tfinspect.backends.tensorflow.standalone.net import Program, control_inputs
from tfinspect.backends.tensorflow.standalone.passes import folding, freezing
from tfinspect.backends.tensorflow.standalone.passes.simplify import Pass, simplify
from tfinspect.base import limits, notes
from tfinspect.base.errors import RunError
from tfinspect.base.notes import spelled
from tfinspect.base.text import size, some
from tfinspect.extract import boundary
from tfinspect.extract.plan import Plan, Source
from tfinspect.extract.port_names import name_ports
from tfinspect.extract.state import SavedState
from tfinspect.graph.calls import origin
from tfinspect.graph.control_flow import is_conditional
from tfinspect.graph.effects import is_unseeded, is_update
from tfinspect.graph.order import dependency_order
from tfinspect.graph.ports import Ports
from tfinspect.graph.resources import is_resource, resource_key
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Output
from tfinspect.process.client import WorkerError
from tfinspect.run.inputs import slot_for
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape

_AS_SAVEDMODEL = "Write a SavedModel instead: give a folder's name, without .pb."
_MOST_FROZEN_IN_SAVEDMODEL = 256 << 20  # bytes. More stay variables, which load faster and in less memory


class Built(NamedTuple):
    program: Program
    ports: Ports  # of the program, with the keys that a signature would have
    inputs: Mapping[Output, str]  # the edge of the program that each of the model's outputs is fed at
    state: SavedState
    variables: Mapping[str, str]  # the node of each variable that goes into a checkpoint, by the resource's name
    fillers: Sequence[str]  # the nodes that a loader must run once
    has_unseeded_ops: bool  # it has random ops without a seed
    always_draws: bool  # one of those is in no branch, though it may have been before a constant chose that branch


def build(opened: Source, plan: Plan, demand: TensorFlowDemand) -> Built:
    saved, scratch = SavedState(opened, plan, demand), _Scratch(opened.backend.child)
    sizes = boundary.input_shapes(opened, plan, [each for each in demand.main.fed if each not in plan.constants])
    program, inputs = _emitted(opened, plan, demand, {output: each.declared for output, each in sizes.items()})
    proven = {name: sizes[output].proven for output, name in inputs.items()}
    for net in program.nets:
        idle = [name for name in net.nodes if program.owners.get(name) in saved.file_readers]
        for name in idle + [node.name for node in net.of_type("Assert") if plan.drops_asserts]:
            net.add("NoOp", control_inputs(net.nodes[name]), name=name)
    simplify(program, _costly_passes(plan, saved, scratch, partial(scratch.shapes, program, proven)))
    _refuse_files(program, demand)
    model, shapes = scratch.inspect(program)
    _refuse_rejected(program, shapes)
    if plan.is_graph:
        _refuse_changed_state(model, program, saved)
    inputs = {output: name for output, name in inputs.items() if name in program.top.nodes}
    for node in program.top.of_type("PlaceholderWithDefault"):
        inputs[program.owners[node.name].output(0)] = node.name
    ports, inputs = name_ports(opened, plan, program, inputs, model, shapes)
    remaining = state.handles(program).keys()
    variables, fillers = _build_in_state(program, plan, saved)
    naming.name_functions(program)
    if saved.resources.keys() & remaining:
        _refuse_rejected(program, scratch.inspect(program)[1])
    if (length := encoding.size_of(program)) > limits.GRAPH_BYTES:
        raise _too_large(length, plan.is_graph)
    unseeded = list(filter(is_unseeded, model.graph.expanded()))
    return Built(
        program, ports, inputs, saved, variables, fillers, bool(unseeded), not all(map(is_conditional, unseeded))
    )


def _emitted(
    opened: Source, plan: Plan, demand: TensorFlowDemand, shapes: Mapping[Output, Shape]
) -> tuple[Program, dict[Output, str]]:
    """The program as the model has it, and the node of each input."""
    types = {output: slot_for(opened.names, output).dtype for output in demand.main.fed}
    constants = {output: fed.array for output, fed in plan.constants.items()}
    program, placeholders, remarks = emit(demand, types, shapes, constants)
    for text in remarks:
        notes.note(text)
    return program, {output: placeholders[output] for output in shapes if output in placeholders}


def _costly_passes(
    plan: Plan, saved: SavedState, scratch: _Scratch, infer: Callable[[], Callable[[str], Shape]]
) -> list[Pass]:
    def values(names: Sequence[str]) -> dict[str, Array]:
        length = saved.bytes_of(names)
        if not plan.is_graph and length > _MOST_FROZEN_IN_SAVEDMODEL:
            return {}
        if length > limits.GRAPH_BYTES:
            raise _too_large(length, plan.is_graph)
        return {name: value for name, [value] in saved.read(names).items()}

    # These follow the pass that resolves branches, so that an update in a dead branch keeps no variable from freezing.
    passes: list[Pass] = [partial(freezing.freeze, filled=saved.resources, read=values)]
    if plan.fold:
        passes.append(folding.Folder(scratch.infer, scratch.run, plan.request.options["allow"]))
        passes.append(partial(folding.fold_shapes, infer=infer))
    return passes


def _build_in_state(program: Program, plan: Plan, saved: SavedState) -> tuple[dict[str, str], list[str]]:
    """Fill the resources that remain. Returns the fields `variables` and `fillers` of `Built`."""
    handles, top = state.handles(program), program.top
    variables, fillers = {}, []
    for name, nodes in handles.items():
        net, node = nodes[0]
        if name not in saved.resources:
            state.share(nodes, name)
        elif node.op in VARIABLES and not plan.is_graph:
            variables[name] = node.name if net is top and not node.input else state.second_handle(top, node)
            state.share([*nodes, (top, top.nodes[variables[name]])], variables[name])
    for name, contents in saved.read([n for n in handles if n in saved.resources and n not in variables]).items():
        fillers.append(state.fill(top, handles[name], contents))
        if plan.is_graph:
            state.fill_on_each_run(top, handles[name], fillers[-1])
    return variables, [] if plan.is_graph else fillers


def _refuse_files(program: Program, demand: TensorFlowDemand) -> None:
    """Only a table's vocabulary, and a file that is read whole, can be built in."""
    for node in program.every_node():
        op = program.owners.get(node.name)
        if op and ((op in demand.paths and node.op == op.type) or Output(op, 0) in demand.stored.assets):
            raise RunError(
                f"The outputs need a file of the model through {op.name} ({op.type}), and that "
                f"cannot be built in. Cut after the ops that read it, with {spelled().name('inputs')}."
            )


def _refuse_rejected(program: Program, shapes: Shapes) -> None:
    """TensorFlow imports no graph that has an op whose inputs do not fit it."""
    for op, complaint in shapes.failures.items():
        if op.graph.caller is None:
            name = program.owners.get(op.name, op).name
            raise RunError(
                f"TensorFlow would not load the result, as it rejects {name} ({op.type}): {complaint}. "
                "Check the shapes and constants that you gave, or extract a part without that op."
            )


def _refuse_changed_state(model: TensorFlowModel, program: Program, saved: SavedState) -> None:
    """`model` is the program. A frozen graph would start from the saved state at each run, unlike the model."""
    remaining = [name for name in state.handles(program) if name in saved.resources]
    changed: list[str] = []
    for op in filter(is_update, model.graph.expanded()):
        target = origin(op.input(0)).op
        if not is_resource(target):  # it reaches the op through a Merge or a branch, so it may be any
            changed += remaining
        elif target.type.startswith("HashTable"):  # it cannot change, though a run may initialise it again
            continue
        elif (name := resource_key(target)[1].removeprefix(SHARED)) in remaining:
            changed.append(name)
    if changed:
        names = some((saved.resources[name].name for name in dict.fromkeys(changed)), 3)
        raise RunError(
            f"The outputs change {names}, and a frozen graph keeps no state. {_AS_SAVEDMODEL} "
            f"If only training changes it, turn that off with {spelled().const('NAME', 'False')}."
        )


def _too_large(length: int, is_graph: bool) -> RunError:
    advice = _AS_SAVEDMODEL if is_graph else f"Extract a smaller part, with {spelled().name('inputs')}."
    return RunError(f"The graph would hold {size(length)} of constants, and protobuf's limit is 2 GiB. {advice}")


class _Scratch:
    """Runs and infers the small graphs that the passes ask about. `infer` and `run` give None if TensorFlow fails."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def infer(self, graph_def: bytes, names: Sequence[str]) -> Sequence[Sequence[Shape]] | None:
        try:
            return self._engine.call(Worker.infer_whole, graph_def, names)
        except WorkerError:
            return None

    def run(self, graph_def: bytes, feeds: Mapping[str, RawTensor], fetches: Sequence[str]) -> list[Array] | None:
        with closing(SessionHandle(self._engine, SessionConfig(cpus=1))) as session:
            try:
                session.extend(graph_def)
                return session.run(feeds, fetches, [])[0]
            except WorkerError:
                return None

    def inspect(self, program: Program, inputs: Mapping[str, Shape] | None = None) -> tuple[TensorFlowModel, Shapes]:
        """A program as a model, with its shapes. After `inputs`, which are by node, no stored shape is used."""
        model = as_model(program, self._engine.op_lists())
        given = {output: shape for name, shape in (inputs or {}).items() if (output := model.output(name))}
        ops = dependency_order(model.graph.expanded())
        return model, infer(model, self._engine, model.graph, given, ops, is_scratch=True)

    def shapes(self, program: Program, inputs: Mapping[str, Shape]) -> Callable[[str], Shape]:
        """The shape of each edge at a program's top level."""
        model, shapes = self.inspect(program, inputs)
        return lambda edge: shapes.of(output) if (output := model.output(edge)) else None
