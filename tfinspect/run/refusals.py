"""The reasons not to start a run, each with its remedy."""

import os
from collections.abc import Iterable

from tfinspect.errors import RunError
from tfinspect.formats.checkpoint.checkpoint import Checkpoint
from tfinspect.formats.checkpoint.index import CheckpointError
from tfinspect.formats.definitions.providers import provider_of
from tfinspect.graph.modules import can_be_returned, in_module, module_around, region_around
from tfinspect.graph.traits import RESTORES
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.notes import spelled
from tfinspect.rewrite.demand import Demand
from tfinspect.run.stepping import with_step_past
from tfinspect.safety import hazards
from tfinspect.safety.own_files import OwnFiles
from tfinspect.tensors.shapes import compatible, shape_text
from tfinspect.text import count, printable, some
from tfinspect.variables.resources import variable_type
from tfinspect.variables.state import State


def refuse_unreachable(output: Output) -> None:
    """Raise for an output in a function that its op runs in a way of its own."""
    if holder := region_around(output.op):
        raise RunError(
            f"{printable(output.name)} cannot be reached: it is inside {printable(holder.name)} ({holder.type}), "
            "from which XLA gives only the results. Use an input or an output of that op."
        )
    if in_module(output.op) and not can_be_returned(output):
        raise RunError(
            f"{printable(output.name)} cannot be reached: a StableHLO module cannot hand TensorFlow a value of its "
            f"type ({output.dtype or 'none that TensorFlow has'}). Use an output downstream of it."
        )
    for graph in output.op.graph.lineage():
        if graph.kind == BodyKind.OTHER and graph.caller:
            how = (
                "which tf.data runs itself, element by element"
                if "Dataset" in graph.caller.type
                else "which runs it itself"
            )
            raise RunError(
                f"{printable(output.name)} cannot be reached: it is in a function of {printable(graph.caller.name)} "
                f"({graph.caller.type}), {how}. Use an output downstream of that op."
            )


def refuse_feed_in_module(output: Output) -> None:
    if in_module(output.op):
        raise RunError(
            f"{printable(output.name)} cannot be given a value: it is inside the StableHLO module of "
            f"{printable(module_around(output.op).name)}, which runs as a whole. Use an input or an output of that op."
        )


def refuse(demand: Demand, known: bool = True, safe: bool = True) -> None:
    """Raise unless every op that the run needs is whole, known, allowed, and has its weights.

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
    _refuse_restore_from_nowhere(demand)
    if safe:
        _refuse_unsafe(demand)
    refuse_without_weights(demand)
    for op, path in demand.paths.items():
        if op.type not in RESTORES and op.type not in demand.allow and not os.path.isfile(path):
            raise RunError(f"The asset {printable(path)} is missing, and {printable(op.name)} reads it. Copy it there.")


def _listed(ops: Iterable[Operation]) -> str:
    return some((f"{op.name} ({op.type})" for op in ops), 3)


def _checkpoint() -> str:
    return spelled().option("checkpoint", "PREFIX")


def _refuse_broken(demand: Demand) -> None:
    for op in demand.ops:
        for slot, value in enumerate(op.inputs):
            if not value.exists and value not in demand.fed:
                raise RunError(
                    f"{printable(op.name)} reads {printable(value.name)} at input {slot}, which the graph lacks. "
                    + with_step_past(op, "Export the model again")
                )
        for call in op.calls:
            if call.kind != BodyKind.OTHER and call.body() is None:
                raise RunError(
                    f"{printable(op.name)} calls the function {printable(call.function)}, which the file lacks. "
                    + with_step_past(op, "Export the model with its function library")
                )
            if call.body() and call not in [body.call for body in op.bodies]:
                raise RunError(
                    f"{printable(op.name)} calls {printable(call.function)} from inside itself, and recursive "
                    f"functions are not run. {with_step_past(op, 'Export it as a loop')}"
                )
        for body in op.bodies:
            unfit = body.kind == BodyKind.CALL and (
                len(body.args) > op.num_inputs or len(body.results) < op.num_outputs
            )
            if unfit or not all(result.exists for result in body.results):
                raise RunError(
                    f"{printable(op.name)} does not fit the arguments and results of its function "
                    f"{printable(body.body.function or '')}. Export the model again."
                )


def _refuse_restore_from_nowhere(demand: Demand) -> None:
    """The saver's own restore op is no hazard: it lacks a checkpoint, and allowing it would not give it one."""
    pathless = [op for op in demand.ops if op.type in RESTORES and op not in demand.paths]
    own = OwnFiles(demand.stored, State(demand.stored), demand.fed)
    if restores := [op for op in pathless if op.type not in demand.allow and own.reads_checkpoint(op)]:
        raise CheckpointError(
            f"This run needs the saved state that {_listed(restores)} reads, but the graph is not frozen. "
            f"Give the weights with {_checkpoint()}."
        )


def _refuse_unsafe(demand: Demand) -> None:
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


def refuse_without_weights(demand: Demand) -> None:
    checkpoint = demand.stored.checkpoint
    reads = demand.restored or any(op.type in RESTORES for op in demand.paths)
    wanted = sorted([*(op for op, _ in demand.restored.values()), *demand.unfilled], key=lambda op: op.position)
    names = f"{count(len(wanted), 'variable')} ({some((op.name for op in wanted), 3)})" if wanted else "saved state"
    if (reads or demand.unfilled) and not (checkpoint and checkpoint.exists):
        where = f"{checkpoint.prefix}.index is missing" if checkpoint else "the graph is not frozen"
        raise CheckpointError(f"This run needs {names}, but {where}. Give the weights with {_checkpoint()}.")
    if checkpoint and (reads or demand.unfilled):
        checkpoint.verify()
        _refuse_mismatch(demand, checkpoint)


def _refuse_mismatch(demand: Demand, checkpoint: Checkpoint) -> None:
    entries = checkpoint.entries
    absent = [op.name for op in demand.unfilled] + [s.key for _, s in demand.restored.values() if s.key not in entries]
    if absent:
        raise CheckpointError(
            f"The checkpoint {checkpoint.prefix} has no value for {some(absent, 4)}. "
            f"Give the one that belongs to this graph with {_checkpoint()}."
        )
    for op, saved in demand.restored.values():
        (dtype, shape), entry = variable_type(op), entries[saved.key]
        if dtype != entry.dtype or not (saved.part or compatible(shape, entry.shape)):
            raise CheckpointError(
                f"{printable(op.name)} is {dtype} {shape_text(shape)}, but {checkpoint.prefix} holds {entry.dtype} "
                f"{shape_text(entry.shape)} for it. Give the one that belongs to this graph with {_checkpoint()}."
            )
