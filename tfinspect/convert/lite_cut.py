"""`extract` from a TFLite file, which is cut and not converted."""

from collections.abc import Sequence
from dataclasses import replace

from tfinspect.backends.options import LoadOptions
from tfinspect.backends.request import Fed
from tfinspect.backends.tflite.backend import LiteBackend
from tfinspect.backends.tflite.bodies import node_of
from tfinspect.backends.tflite.parts import part_between
from tfinspect.backends.tflite.stored import STATEFUL
from tfinspect.base import notes
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.compare.elementwise import measure
from tfinspect.compare.measures import Tolerance
from tfinspect.compare.wording import by_element
from tfinspect.convert.drafts import write_verified
from tfinspect.extract.plan import Extracted, Plan, Wanted
from tfinspect.extract.port_names import keys_of
from tfinspect.graph.needs import Needs
from tfinspect.model import Output
from tfinspect.run.evaluation import evaluate
from tfinspect.run.opened import Opened
from tfinspect.tensors.dtypes import base_or_float


def cut(model: Opened, plan: Plan, options: LoadOptions) -> Extracted:
    backend = model.backend
    assert isinstance(backend, LiteBackend)
    wanted, ports = _inputs(model, plan), model.ports()
    inputs = dict(zip(keys_of(wanted, ports.inputs), (each.output for each in wanted), strict=True))
    outputs = dict(zip(keys_of(plan.outputs, ports.outputs), (each.output for each in plan.outputs), strict=True))
    [content] = backend.write_parts([part_between(backend.stored, inputs, outputs)])
    if any(port.metadata for side in ports[1:] for port in side):
        notes.note("The metadata describes the old ports, so it is left out.")
    return write_verified(content, plan, options, lambda result: (_verify(model, result, plan, inputs, outputs), ""))


def _inputs(model: Opened, plan: Plan) -> list[Wanted]:
    """The cuts, and the model's inputs that are still needed."""
    cuts = {each.output: each for each in plan.cuts}
    values: Sequence[Output] = [*cuts, *(each.output for each in plan.outputs)]
    if plan.constants or plan.request.options["shapes"]:
        raise UsageError("A TFLite file is only cut. Fix constants and shapes in the model that it was converted from.")
    if odd := [v.name for v in values if v.op.graph is not model.stored.graph or v.op.type == "Const"]:
        raise UsageError(
            f"{some(odd)} is a constant, an expression, or inside a loop or a branch. Cut at another tensor."
        )
    if len({node_of(value.op).subgraph for value in values}) > 1:
        raise UsageError(
            f"These tensors are in several signatures. Choose one with {spelled().option('signature', 'KEY')}."
        )
    needs = Needs([each.output for each in plan.outputs], cuts)
    if unused := [output.name for output in cuts if output not in needs.fed]:
        raise UsageError(f"No output needs {some(unused)}, so there is nothing to cut there. Leave it out.")
    if stateful := [op.name for op in needs.ops if op.type in STATEFUL]:
        raise RunError(
            f"The outputs need a variable or a table, through {stateful[0]}. Cut the original model instead."
        )
    left = sorted((op for op in needs.ops if op.type == "Placeholder"), key=lambda op: op.position)
    return [*(Wanted(op.output(0)) for op in left), *cuts.values()]


def _verify(model: Opened, result: Opened, plan: Plan, inputs: dict[str, Output], outputs: dict[str, Output]) -> bool:
    """The part gets the values that the whole has at its inputs."""
    request = plan.request.with_options(fill=plan.request.options["fill"] or "random", real=False)
    model.backend.reset()
    try:
        with notes.silenced():
            values = evaluate(model, replace(request, fetches=[*inputs.values(), *outputs.values()]))
    except (RunError, UsageError) as error:
        notes.note(f"{plan.path} is not verified, as the whole model does not run: {error}")
        return False
    model.backend.reset()
    arrays = [value.array for value in values if value.array is not None]
    own = [{port.key: port.output for port in side if port.output} for side in result.ports()[1:]]
    feeds = {
        own[0][key]: Fed(array, base_or_float(own[0][key].dtype)) for key, array in zip(inputs, arrays, strict=False)
    }
    found = evaluate(result, replace(request, fetches=[own[1][key] for key in outputs], feeds=feeds))
    for key, before, after in zip(outputs, arrays[len(inputs) :], found, strict=True):
        if after.array is not None and (how := by_element(measure(before, after.array, Tolerance()))):
            raise RunError(
                f"Nothing was written, as the part differs from the whole: in {key}, {how}. {spelled().off('verify')} "
                "writes it anyway."
            )
    return True
