"""The reasons not to start a run, each with its remedy."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tfinspect.backends.tensorflow.checkpoint.checkpoint import Checkpoint, checkpoint_option
from tfinspect.backends.tensorflow.definitions.providers import provider_of
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.backends.tensorflow.safety import hazards
from tfinspect.backends.tensorflow.safety.own_files import OwnFiles
from tfinspect.backends.tensorflow.variables.state import State
from tfinspect.base.errors import MissingWeightsError, RunError
from tfinspect.base.notes import spelled
from tfinspect.base.text import count, printable, some
from tfinspect.graph.modules import can_be_returned, in_module, module_around, region_around
from tfinspect.graph.resources import variable_type
from tfinspect.graph.traits import RESTORES
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.tensors.shapes import compatible, shape_text

_MOST_FEEDS = 4
_is_cutting = ContextVar("is_cutting", default=False)


def refuse_unreachable(output: Output) -> None:
    """Raise for an output in a function that its op runs internally."""
    if holder := region_around(output.op):
        raise RunError(
            f"{output.name} cannot be reached: it is inside {holder.name} ({holder.type}), "
            "from which XLA gives only the results. Use an input or an output of that op."
        )
    if in_module(output.op) and not can_be_returned(output):
        raise RunError(
            f"{output.name} cannot be reached: a StableHLO module cannot return to TensorFlow a value of its "
            f"type ({output.dtype or 'none that TensorFlow has'}). Use an output downstream of it."
        )
    for graph in output.op.graph.lineage():
        if graph.kind == BodyKind.OTHER and graph.caller:
            is_dataset = "Dataset" in graph.caller.type
            how = "which tf.data runs itself, element by element" if is_dataset else "which runs it internally"
            raise RunError(
                f"{output.name} cannot be reached: it is in a function of {graph.caller.name} "
                f"({graph.caller.type}), {how}. Use an output downstream of that op."
            )


def refuse_feed_in_module(output: Output) -> None:
    if in_module(output.op):
        raise RunError(
            f"{output.name} cannot be given a value: it is inside the StableHLO module of "
            f"{module_around(output.op).name}, which runs as a whole. Use an input or an output of that op."
        )


def refuse(demand: TensorFlowDemand, known: bool = True, safe: bool = True) -> None:
    """Raise unless every op that the run needs is intact, known, allowed, and has its weights.

    For ops that are only to be written, and not run, `known` and `safe` can be waived.
    """
    ops = demand.ops
    _refuse_broken(demand)
    if unknown := [op for op in ops if known and op.exists and not op.registered]:
        types = {op.type: op for op in reversed(unknown)}
        raise RunError(
            f"This run needs {count(len(types), 'op type')} that TensorFlow does not know:",
            *(f"  {type} (at {op.name}): {provider_of(type)}" for type, op in sorted(types.items())),
            with_step_past(unknown[0], f"Load the library with {spelled().option('op_libraries', 'FILE')}"),
        )
    if python := [op for op in ops if op.type in hazards.PYTHON_OPS]:
        raise RunError(
            f"This run needs {_listed(python)}, which calls Python code that was not saved with the model, "
            f"so not even {spelled().name('allow')} can run it. "
            + with_step_past(python[0], "Export the model without it")
        )
    _refuse_restore_without_checkpoint(demand)
    if safe:
        _refuse_unsafe(demand)
    refuse_without_weights(demand)
    for op, path in demand.paths.items():
        if op.type not in RESTORES and op.type not in demand.allow and not os.path.isfile(path):
            raise RunError(f"The asset {path} is missing, and {op.name} reads it. Copy it there.")


def _listed(ops: Iterable[Operation]) -> str:
    return some((f"{op.name} ({op.type})" for op in ops), 3)


def _refuse_broken(demand: TensorFlowDemand) -> None:
    for op in demand.ops:
        for slot, value in enumerate(op.inputs):
            if not value.exists and value not in demand.fed:
                raise RunError(
                    f"{op.name} reads {value.name} at input {slot}, which the graph lacks. "
                    + with_step_past(op, "Export the model again")
                )
        for call in op.calls:
            if call.kind != BodyKind.OTHER and call.body() is None:
                raise RunError(
                    f"{op.name} calls the function {call.function}, which the file lacks. "
                    + with_step_past(op, "Export the model with its function library")
                )
            if call.body() and call not in [body.call for body in op.bodies]:  # it can overflow TensorFlow's stack
                raise RunError(
                    f"{op.name} calls {call.function} from inside itself, and recursive "
                    f"functions are not run. {with_step_past(op, 'Export it as a loop')}"
                )
        for body in op.bodies:
            counts_differ = len(body.args) > op.num_inputs or len(body.results) < op.num_outputs
            if (body.kind == BodyKind.CALL and counts_differ) or not all(result.exists for result in body.results):
                raise RunError(
                    f"{op.name} does not fit the arguments and results of its function "
                    f"{body.body.function or ''}. Export the model again."
                )


def _refuse_restore_without_checkpoint(demand: TensorFlowDemand) -> None:
    """The saver's own restore op is not unsafe: it lacks a checkpoint, and allowing it would not give it one."""
    pathless = [op for op in demand.ops if op.type in RESTORES and op not in demand.paths]
    own = OwnFiles(demand.stored, State(demand.stored), demand.fed)
    if restores := [op for op in pathless if op.type not in demand.allow and own.reads_checkpoint(op)]:
        raise MissingWeightsError(
            f"This run needs the saved state that {_listed(restores)} reads, but the graph is not frozen. "
            f"Give the weights with {checkpoint_option()}."
        )


def _refuse_unsafe(demand: TensorFlowDemand) -> None:
    found: dict[str, tuple[Operation, str]] = {}
    for op in demand.ops:
        if op.type not in demand.allow and op not in demand.paths and (effect := hazards.effect(op)):
            found.setdefault(op.type, (op, effect))
    if found:
        raise RunError(
            "Refused: this run needs ops that reach outside the model.",
            *(f"  {op.name} ({type}) {effect}" for type, (op, effect) in found.items()),
            f"If you trust the model, add {spelled().option('allow', *found)}",
        )


def refuse_without_weights(demand: TensorFlowDemand) -> None:
    checkpoint = demand.stored.checkpoint
    reads = demand.restored or any(op.type in RESTORES for op in demand.paths)
    wanted = sorted([*(op for op, _ in demand.restored.values()), *demand.unfilled], key=lambda op: op.position)
    names = f"{count(len(wanted), 'variable')} ({some((op.name for op in wanted), 3)})" if wanted else "saved state"
    if (reads or demand.unfilled) and not demand.stored.existing_checkpoint:
        where = f"{checkpoint.prefix}.index is missing" if checkpoint else "the graph is not frozen"
        raise MissingWeightsError(f"This run needs {names}, but {where}. Give the weights with {checkpoint_option()}.")
    if checkpoint and (reads or demand.unfilled):
        checkpoint.verify()
        _refuse_mismatch(demand, checkpoint)


def _refuse_mismatch(demand: TensorFlowDemand, checkpoint: Checkpoint) -> None:
    entries = checkpoint.entries
    absent = [op.name for op in demand.unfilled] + [s.key for _, s in demand.restored.values() if s.key not in entries]
    if absent:
        raise MissingWeightsError(
            f"The checkpoint {checkpoint.prefix} has no value for {some(absent, 4)}. "
            f"Give the one that belongs to this graph with {checkpoint_option()}."
        )
    for op, saved in demand.restored.values():
        (dtype, shape), entry = variable_type(op), entries[saved.key]
        if dtype != entry.dtype or not (saved.part or compatible(shape, entry.shape)):
            raise MissingWeightsError(
                f"{op.name} is {dtype} {shape_text(shape)}, but {checkpoint.prefix} holds {entry.dtype} "
                f"{shape_text(entry.shape)} for it. Give the one that belongs to this graph with {checkpoint_option()}."
            )


@contextmanager
def by_cutting() -> Iterator[None]:
    """In this block, advice to skip an op names the `inputs` option of `extract` instead of a feed."""
    token = _is_cutting.set(True)
    try:
        yield
    finally:
        _is_cutting.reset(token)


def _feeds_past(op: Operation) -> str | None:
    """The feeds that skip an op. None if it gives no value, gives a handle, or is where nothing can be fed."""
    read = [value for value in op.outputs if value.consumers or value in op.graph.results] or op.outputs[:1]
    if in_module(op) or any(graph.kind == BodyKind.OTHER for graph in op.graph.lineage()):
        return None
    if (op.registered and not read) or any(value.dtype and value.dtype.is_handle for value in read):
        return None
    names = [value.name if op.num_outputs > 1 else op.name for value in read] or [op.name]
    shown = [printable(name) for name in names[:_MOST_FEEDS]]
    feeds = spelled().option("inputs", *shown) if _is_cutting.get() else " ".join(map(spelled().feed, shown))
    return feeds + " and so on" * (len(names) > _MOST_FEEDS)


def with_step_past(op: Operation, remedy: str = "") -> str:
    """A sentence with a remedy, the feeds that skip an op, or both. It is empty if there is neither."""
    feeds = _feeds_past(op)
    if not feeds:
        return remedy and f"{remedy}."
    return f"{remedy}, or step past it: {feeds}" if remedy else f"Step past it: {feeds}"
