"""Where a model is cut: which of its outputs become inputs, and with what shapes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.backends.tensorflow.sessions.refusals import refuse_feed_in_module, refuse_unreachable
from tfinspect.base import notes
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, some
from tfinspect.extract.plan import Plan, Source
from tfinspect.graph import control_flow
from tfinspect.graph.modules import in_module
from tfinspect.graph.needs import Needs
from tfinspect.graph.ports import PIPELINES
from tfinspect.graph.resources import is_resource, readable_type, resource_key
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.run.evaluation import leaves_of
from tfinspect.run.inputs import input_name, slot_for
from tfinspect.tensors.shapes import Shape, checked_shape, compatible, merged, shape_text

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./-]*")
_OPEN = (BodyKind.ROOT, BodyKind.CALL)  # the bodies whose ops end up at the top level


def cut(opened: Source, plan: Plan, open_compiled: bool) -> TensorFlowDemand:
    """What the outputs need, with every input and constant as a feed."""
    targets, asked = [each.output for each in plan.outputs], [each.output for each in plan.cuts]
    _refuse_invalid(plan)
    fed, effects = {*asked, *plan.constants}, list[Operation]()

    def needs() -> TensorFlowDemand:
        allow = plan.request.options["allow"]
        return TensorFlowDemand(
            opened.stored, opened.backend.state, targets, frozenset(fed), allow, False, open_compiled, [*effects]
        )

    demand = needs()
    for output in plan.request.options["shapes"]:
        fed |= {output} if output.op.type == "PlaceholderWithDefault" else set()
    keyed = [port.output for port in opened.ports().inputs if port.key and port.output]
    piped = [value for op in demand.main.ops if op.type.startswith(PIPELINES) for value in op.outputs]
    given = {*fed, *filter(_is_placeholder, keyed)}
    fed |= {each for each in keyed if not _is_placeholder(each) and not _is_given_by(each, given, fed)}
    fed |= {each for each in piped if each.op.graph.caller is None}
    demand = demand if fed == demand.fed else needs()
    while more := [op for op in _updates_left_out(opened, demand) if op not in effects]:
        effects += more
        demand = needs()
    if others := [op.name for op in _updates_left_out(opened, demand, everywhere=True) if op not in effects]:
        notes.note(
            f"These outputs read state that only the signature's other outputs change ({some(others, 2)}), so it keeps "
            "its saved value. To keep those updates, extract those outputs too."
        )
    if placeholders := [output for output in demand.missing if output.op in demand.main.ops]:
        fed |= set(placeholders)
        demand = needs()
    if unused := [output.name for output in asked if output not in demand.main.fed and not _is_placeholder(output)]:
        raise UsageError(
            f"No output needs {some(unused)}, so there is nothing to cut there. Leave it out, or cut upstream of the "
            f"outputs: the {spelled().command('producers')} command lists those ops."
        )
    if unused := [input_name(opened.names, output) for output in plan.constants if output not in demand.used_feeds]:
        notes.note(f"No output needs {some(unused)}, so that constant changes nothing.")
    return demand


def _updates_left_out(opened: Source, demand: TensorFlowDemand, everywhere: bool = False) -> list[Operation]:
    """What must run for the state that the outputs read to move on, as it does when the model is called for them.

    A TF1 signature's outputs can be fetched apart, so only those that need a value count for it, unless `everywhere`.
    """

    def writers_for(needs: Needs) -> list[Operation]:
        read = {resource_key(op) for op in needs.ops if is_resource(op)}
        return [op for key in sorted(read) for op in opened.backend.state.all_writers.get(key, ())]

    calls = [graph.caller for output in demand.targets for graph in output.op.graph.lineage() if graph.caller]
    returned = [port.output.op for port in opened.ports().outputs if port.output and opened.signature]
    left_out = Needs([*calls, *returned], demand.fed).ops.keys() - demand.main.ops.keys()
    if left_out.isdisjoint(writers_for(demand.main)):
        return []
    found, needs_of = [], {op: Needs([op], demand.fed) for op in returned}
    leaves = [leaf for each in demand.targets for leaf in leaves_of(each, opened.stored.graph)]
    for target in list[Output | Operation]([*leaves, *demand.effects]):
        source = target.op if isinstance(target, Output) else target
        ends = [*calls, *(op for op in returned if everywhere or source in needs_of[op])]
        whole = Needs(ends, demand.fed)
        for op in (op for op in writers_for(Needs([target], demand.fed)) if op in whole.ops and op in left_out):
            holder = [op, *(each.caller for each in op.graph.lineage() if each.caller and each.kind not in _OPEN)][-1]
            is_steered = any(map(control_flow.surroundings, holder.inputs))  # nothing can wait for what may not run
            found += [each for each in ends if not control_flow.is_steered(each)] if is_steered else [holder]
    return list(dict.fromkeys(found))


def _is_placeholder(output: Output) -> bool:
    return output.op.type.startswith("Placeholder")


def _is_given_by(output: Output, inputs: set[Output], asked: set[Output]) -> bool:
    """Whether a value follows from the inputs that the user `asked` for, or is parsed from a serialized example."""
    needs = Needs([output], inputs)
    is_parsed = bool(needs.fed) and any(op.type.startswith("Parse") for op in needs.ops)
    return (is_parsed or not asked.isdisjoint(needs.fed)) and not any(
        op.type.startswith(("Placeholder", *PIPELINES)) for op in needs.ops if op.type != "PlaceholderWithDefault"
    )


def _refuse_invalid(plan: Plan) -> None:
    cuts = [each.output for each in plan.cuts]
    if twice := [output.name for output, times in Counter([*cuts, *plan.constants]).items() if times > 1]:
        raise UsageError(f"{some(twice)} is given twice as an input or a constant. Give it once.")
    named = Counter(each.new for each in (*plan.cuts, *plan.outputs) if each.new is not None)
    for name, times in named.items():
        if times > 1 or not _VALID_NAME.fullmatch(name):
            rule = "is given twice" if times > 1 else "is not a name that TensorFlow accepts"
            raise UsageError(f"'{brief(name)}' {rule}. Give each a name of its own, of letters, digits, _ and /.")
    outputs = [each.output for each in plan.outputs]
    for output in [*cuts, *plan.constants]:
        refuse_feed_in_module(output)
    for output in [*outputs, *cuts, *plan.constants]:
        if in_module(output.op):
            refuse_unreachable(output)
        holder = next((each.caller for each in output.op.graph.lineage() if each.kind not in _OPEN), None)
        in_frame = any(len(context) > 1 for context, _ in control_flow.surroundings(output))
        if holder or (in_frame and output in outputs):
            where = f"{holder.name} ({holder.type})" if holder else "a loop"
            raise RunError(
                f"{output.name} is inside {where}, so it has no single value that a graph could take or "
                "give. Choose an output before or after that."
            )
    for output in [*outputs, *cuts]:
        is_cut_handle = output in cuts and output.dtype and output.dtype.is_handle
        if is_cut_handle or not (readable_type(output) or output.dtype is None):
            raise UsageError(f"{output.name} is a {output.dtype}, not an array. Choose an op that reads it.")


class InputShapes(NamedTuple):
    declared: Shape
    proven: Shape  # without the shapes that the file stores for inner values, which no runtime enforces


def input_shapes(opened: Source, plan: Plan, inputs: Sequence[Output]) -> dict[Output, InputShapes]:
    """What the model says of each input, narrowed by the shapes that the user gave for it or upstream of it."""
    given = {output: checked_shape(shape) for output, shape in plan.request.options["shapes"].items()}
    for output, shape in given.items():
        if not compatible(fixed := slot_for(opened.names, output).shape, shape):
            raise UsageError(
                f"{input_name(opened.names, output)} has the shape {shape_text(fixed)}, which "
                f"{shape_text(shape)} does not fit. Fix only the sizes that are unknown."
            )
    specs = opened.names.signature.inputs.values() if opened.names.signature else ()
    stated = {opened.stored.output(spec.name): spec.shape for spec in specs}
    sources = [op.output(0) for op in Needs(inputs).ops if op.type.startswith("Placeholder")]
    own = {each: merged(given.get(each), merged(each.op.attrs.get("shape"), stated.get(each))) for each in sources}
    own |= {
        output: merged(given.get(output), stated.get(output))
        for output in inputs
        if output in stated and output not in own
    }
    is_stale = any(
        each.op.attrs.get("_output_shapes") not in (None, [], [None], [each.op.attrs.get("shape")]) for each in sources
    )
    inferred = own.get if own.keys() >= set(inputs) else opened.backend.shapes(given=own).of
    found = {}
    for output in inputs:
        proven = merged(given.get(output), own[output] if output in own else inferred(output))
        declared = proven if is_stale and proven is not None else merged(proven, slot_for(opened.names, output).shape)
        found[output] = InputShapes(declared, proven)
    return found
