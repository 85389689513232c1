"""From an order to a finished program: emitted, simplified, frozen as far as its form allows, and named."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from tfinspect import limits, notes
from tfinspect.extract import boundary, obstacles
from tfinspect.extract.order import Order
from tfinspect.extract.port_names import name_ports
from tfinspect.extract.scratch import Scratch
from tfinspect.extract.state import SavedState
from tfinspect.graph.effects import is_chance
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Output
from tfinspect.rewrite.demand import Demand
from tfinspect.rewrite.standalone import encoding, naming, state
from tfinspect.rewrite.standalone.emitting import emit
from tfinspect.rewrite.standalone.net import Program, control_inputs
from tfinspect.rewrite.standalone.passes import folding, freezing, sizes
from tfinspect.rewrite.standalone.passes.simplify import Pass, simplify
from tfinspect.run.inputs import slot_for
from tfinspect.run.opened import Opened
from tfinspect.signatures.ports import Ports
from tfinspect.tensors.arrays import Array

_MOST_FROZEN_IN_SAVEDMODEL = 256 << 20  # bytes. More stay variables, which load faster and in less memory


class Built(NamedTuple):
    program: Program
    ports: Ports  # of the program, with the keys that a signature would have
    inputs: Mapping[Output, str]  # the edge of the program that each of the model's outputs is fed at
    state: SavedState
    variables: Mapping[str, str]  # the node of each variable that goes into a checkpoint, by the resource's name
    fillers: Sequence[str]  # the nodes that a loader must run once
    has_chance: bool  # it has random ops without a seed


def build(opened: Opened, order: Order, demand: Demand) -> Built:
    saved, scratch = SavedState(opened, order, demand), Scratch(opened.engine)
    program, inputs = _emitted(opened, order, demand)
    for net in program.nets:
        for name in [name for name in net.nodes if program.owners.get(name) in saved.file_readers]:
            net.add("NoOp", control_inputs(net.nodes[name]), name=name)
    simplify(program, _costly_passes(program, order, saved, scratch))
    obstacles.refuse_files(program, demand)
    model, shapes = scratch.inspect(program)
    obstacles.refuse_rejected(program, shapes)
    if order.is_graph:
        obstacles.refuse_changed_state(model, program, saved)
    inputs = {output: name for output, name in inputs.items() if name in program.top.nodes}
    for node in program.top.of_type("PlaceholderWithDefault"):
        inputs[program.owners[node.name].output(0)] = node.name
    ports, inputs = name_ports(opened, order, program, inputs, model, shapes)
    remaining = state.handles(program).keys()
    variables, fillers = _build_in_state(program, order, saved)
    naming.name_functions(program)
    if saved.resources.keys() & remaining:
        obstacles.refuse_rejected(program, scratch.inspect(program)[1])
    if (length := encoding.size_of(program)) > limits.GRAPH_BYTES:
        raise obstacles.too_large(length, order.is_graph)
    has_chance = any(map(is_chance, model.graph.expanded()))
    return Built(program, ports, inputs, saved, variables, fillers, has_chance)


def _emitted(opened: Opened, order: Order, demand: Demand) -> tuple[Program, dict[Output, str]]:
    """The program as the model has it, and the node of each input."""
    inputs = [output for output in demand.main.fed if output not in order.constants]
    types = {output: slot_for(opened.names, output).dtype for output in demand.main.fed}
    constants = {output: fed.array for output, fed in order.constants.items()}
    program, placeholders, remarks = emit(demand, types, boundary.input_shapes(opened, order, inputs), constants)
    for text in remarks:
        notes.note(text)
    return program, {output: placeholders[output] for output in inputs if output in placeholders}


def _costly_passes(program: Program, order: Order, saved: SavedState, scratch: Scratch) -> list[Pass]:
    def values(names: Sequence[str]) -> dict[str, Array]:
        length = saved.bytes_of(names)
        if not order.is_graph and length > _MOST_FROZEN_IN_SAVEDMODEL:
            return {}
        if length > limits.GRAPH_BYTES:
            raise obstacles.too_large(length, order.is_graph)
        return {name: value for name, [value] in saved.read(names).items()}

    passes: list[Pass] = [partial(freezing.freeze, filled=saved.resources, read=values)]
    if order.fold:
        passes.append(folding.Folder(scratch.infer, scratch.run, order.request.options["allow"]))
        passes.append(partial(sizes.fix, infer=partial(scratch.shapes, program)))
    return passes


def _build_in_state(program: Program, order: Order, saved: SavedState) -> tuple[dict[str, str], list[str]]:
    """Fill the resources that remain. Returns the fields `variables` and `fillers` of `Built`."""
    handles, top = state.handles(program), program.top
    variables, fillers = {}, []
    for name, nodes in handles.items():
        net, node = nodes[0]
        if name not in saved.resources:
            state.share(nodes, name)
        elif node.op in VARIABLES and not order.is_graph:
            variables[name] = node.name if net is top and not node.input else state.second_handle(top, node)
            state.share([*nodes, (top, top.nodes[variables[name]])], variables[name])
    for name, contents in saved.read([n for n in handles if n in saved.resources and n not in variables]).items():
        fillers.append(state.fill(top, handles[name], contents))
        if order.is_graph:
            state.fill_on_each_run(top, handles[name], fillers[-1])
    return variables, [] if order.is_graph else fillers
