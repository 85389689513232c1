"""What a run of a TFLite model cannot do, each refused by name before LiteRT starts."""

from collections.abc import Collection, Sequence

from tfinspect.errors import RunError, UsageError
from tfinspect.formats.tflite.bodies import VARIABLE, node_of
from tfinspect.formats.tflite.stored import STATEFUL
from tfinspect.model import BodyKind, Graph, Operation, Output
from tfinspect.notes import spelled
from tfinspect.run.options import RunOptions
from tfinspect.text import brief, printable, some

_UNREPEATABLE = STATEFUL | {VARIABLE, "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"}


def refuse_request(targets: Sequence[Output], fed: Collection[Output]) -> None:
    for output in fed:
        if output.op.type != "Placeholder":
            raise UsageError(
                f"Cannot feed {printable(output.name)}: a TFLite model takes feeds only at its inputs, which "
                f"{spelled().command('io')} lists. Feed an inner value in the model that it was converted from."
            )
    for graph, output in {output.op.graph: output for output in targets}.items():
        if why := _why_closed(graph):
            raise UsageError(f"Cannot evaluate {printable(output.name)}: {why}. Evaluate that op's outputs instead.")


def readable(outputs: Sequence[Output]) -> list[Output]:
    """Those that a run can give."""
    verdicts = {graph: _why_closed(graph) for graph in {output.op.graph for output in outputs}}
    return [output for output in outputs if not verdicts[output.op.graph]]


def _why_closed(inner_graph: Graph) -> str | None:
    """Values inside a loop or a branch come from taking it again, which must give the same and change nothing."""
    for graph in inner_graph.lineage():
        if (holder := graph.caller) is None:
            continue
        inside = f"it is inside {printable(holder.name)}"
        if graph.kind == BodyKind.OTHER:
            return f"{inside}, and LiteRT shows no values inside a {holder.type}"
        inner = [op for body in holder.bodies for op in body.expanded()]
        if any(op.type in _UNREPEATABLE for op in inner) or any(v.dtype and v.dtype.is_handle for v in holder.inputs):
            return f"{inside}, which has state or draws random numbers, so that its turns cannot be taken again"
    return None


def refuse_device(device: str) -> None:
    if device.lower() not in ("auto", "cpu", "cpu:0"):
        raise UsageError(f"A TFLite model runs only on the CPU here, not on '{brief(device)}'. Use cpu or auto.")


def refuse_options(options: RunOptions) -> None:
    refuse_device(options["device"])
    if options["target"]:
        raise UsageError(f"A TFLite model cannot run on a TensorFlow server. Leave out {spelled().name('target')}.")


def refuse_ops(ops: Collection[Operation]) -> None:
    if unwritten := [op.name for op in ops if not op.exists]:
        raise RunError(f"The model reads {some(unwritten)}, to which nothing gives a value. Convert it again.")
    if types := sorted({op.type for op in ops if not op.registered}):
        raise RunError(
            f"LiteRT has no kernel for {', '.join(map(printable, types))}, which this run needs. Evaluate a tensor "
            "before them, or convert the model with builtin ops only: Flex and custom ops run only in an app that "
            "links them."
        )


def refuse_other_schemes(outputs: Sequence[Output]) -> None:
    if odd := [each.name for each in outputs if node_of(each.op).tensors[each.index].has_other_scheme]:
        raise UsageError(
            f"{some(odd, 3)} is quantized by blocks or in a custom way, which {spelled().name('real')} cannot undo. "
            "Leave that out to get the stored values."
        )
