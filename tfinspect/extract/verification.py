"""Running the model and what was written from it on the same inputs.

The written file goes to TensorFlow as it is, with none of the repairs and fills that a run of a model gets.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfinspect.backends.request import Fed, Job
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.engine.client import Engine
from tfinspect.backends.tensorflow.engine.messages import FileSpan
from tfinspect.backends.tensorflow.loading import read_plain
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.backends.tensorflow.rewrite.probes import Watch
from tfinspect.backends.tensorflow.sessions import refusals
from tfinspect.backends.tensorflow.sessions.failures import FailedRunError, Fault
from tfinspect.backends.tensorflow.sessions.handle import SessionHandle, to_raw
from tfinspect.backends.tensorflow.sessions.placement import session_config
from tfinspect.backends.tensorflow.sessions.session import Session
from tfinspect.backends.tensorflow.sessions.sources import Sources
from tfinspect.base import notes
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, some
from tfinspect.compare.elementwise import measure
from tfinspect.compare.measures import Tolerance
from tfinspect.compare.wording import by_element
from tfinspect.extract.building import Built
from tfinspect.extract.plan import Plan, Source
from tfinspect.feeds.slot import FeedText
from tfinspect.graph.control_flow import is_conditional
from tfinspect.graph.effects import is_unseeded, is_update
from tfinspect.graph.needs import Needs
from tfinspect.model import Operation, Output
from tfinspect.process.client import WorkerError
from tfinspect.run.inputs import input_name, read_feeds
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array

_CALLS_WITH_STATE = 3


class MismatchError(RunError):
    """What was written does not give the model's values."""

    def __init__(self, how: str) -> None:
        super().__init__(
            f"Nothing was written, as the extracted model differs from the original: {how}. "
            f"Try {spelled().off('fold')}; {spelled().off('verify')} writes it anyway."
        )


class _IncomparableError(Exception):
    """Why the two cannot be compared, in words that follow a colon."""


def verify(opened: Source, plan: Plan, demand: TensorFlowDemand, built: Built, written: Path) -> bool:
    """False, with a note, if the two cannot be compared. Raises MismatchError if they can, and differ."""
    options = plan.request.options
    late = f"The verification timed out. Raise {spelled().name('timeout')}, or add {spelled().off('verify')}."
    try:
        if unknown := sorted({op.type for op in demand.ops if not op.registered}):
            raise _IncomparableError(
                f"TensorFlow does not know {some(unknown)}. Load it with {spelled().option('op_libraries', 'FILE')}"
            )
        feeds, made_up = _feeds(opened, plan, demand, built)
        with opened.backend.child.time_limit(options["timeout"], late), notes.progress("Verifying"):
            calls = _CALLS_WITH_STATE if any(map(is_update, demand.main.ops)) else 1
            expected = _run_model(opened, plan, demand.effects, feeds, made_up, calls)
            given = {built.inputs[output]: fed for output, fed in feeds.items() if output in built.inputs}
            found = _run_written(opened.backend.child, plan, built, written, given, calls)
        for before, after in zip(expected, found, strict=True):
            _compare(plan, built, feeds, before, after)
    except _IncomparableError as why:
        notes.note(f"{plan.path} is not verified: {why}.")
        return False
    return True


def _feeds(
    opened: Source, plan: Plan, demand: TensorFlowDemand, built: Built
) -> tuple[dict[Output, Fed], list[Output]]:
    """A value for each input and constant, and the inputs whose values are made up."""
    names, options, given = opened.names, plan.request.options, plan.request.feeds
    inputs = [output for output in (*demand.used_feeds, *built.inputs) if output not in plan.constants]
    if unused := [input_name(names, o) for o, value in given.items() if o not in inputs and not isinstance(value, Fed)]:
        notes.note(f"The verification does not read {some(unused)}, which the extracted model does not take.")
    feeds = dict(plan.constants) | read_feeds(opened, {o: given[o] for o in inputs if o in given}, options)
    made_up = [output for output in demand.used_feeds if output not in feeds]
    try:
        fills = dict.fromkeys(made_up, FeedText(options["fill"] or "random"))
        return feeds | read_feeds(opened, fills, options, feeds, running=()), made_up
    except UsageError as error:
        raise _IncomparableError(f"no input can be made up. {str(error).rstrip('.')}") from None


def _run_model(
    opened: Source,
    plan: Plan,
    effects: Sequence[Operation],
    feeds: Mapping[Output, Fed],
    made_up: Sequence[Output],
    calls: int,
) -> list[list[Array]]:
    """The outputs of each call. It runs in a session of its own, so that it starts from the saved state."""
    options, targets = plan.request.options, [each.output for each in plan.outputs]
    demand = TensorFlowDemand(
        opened.stored, opened.backend.state, targets, feeds.keys(), options["allow"], effects=effects
    )
    refusals.refuse(demand)
    job = Job(replace(plan.request, fetches=targets), demand, {o: feeds[o] for o in demand.used_feeds})
    session = Session(opened.stored, opened.backend.child, options["device"])
    advice = f"Give a real one with {spelled().feed(input_name(opened.names, made_up[0]))}" if made_up else ""
    try:
        with Sources(opened.stored).unchanged(), closing(session), notes.silenced():
            added = session.add(job, Watch())
            results = [session.run(added, job.feeds, Watch()).readouts for _ in range(calls)]
    except FailedRunError as error:
        if error.failure.fault in (Fault.NO_KERNEL, Fault.LAYOUT):
            raise _IncomparableError(f"the model does not run on this device. {error.failure.cause[:-1]}") from None
        if not made_up:
            raise
        raise _IncomparableError(f"the model rejects the made-up input. {error.failure.cause} {advice}") from None
    if skipped := {
        output.name: None for each in results for output, readout in zip(targets, each, strict=True) if not readout.kept
    }:
        raise _IncomparableError(f"the input does not take the branch that holds {some(skipped)}. Feed one that does")
    return [[readout.kept[0] for readout in each] for each in results]


def _run_written(
    engine: Engine, plan: Plan, built: Built, written: Path, feeds: Mapping[str, Fed], calls: int
) -> list[list[Array]]:
    """As a loader would: the graph, then its restore op, then its initialiser."""
    stored = read_plain(written)
    with closing(SessionHandle(engine, session_config(plan.request.options["device"], None))) as session:
        try:
            is_plain = stored.kind == "graphdef" and stored.encoding == "binary"
            session.extend(FileSpan(str(written), 0, stored.file.size) if is_plain else whole_graph_def(stored))
            if (saver := stored.meta.saver) and stored.checkpoint:
                path = np.array(stored.checkpoint.pattern.encode(errors="surrogateescape"), object)
                session.run({saver.filename: to_raw(path, dtypes.STRING)}, [], [saver.restore])
            if stored.meta.init_ops:
                session.run({}, [], stored.meta.init_ops)
            raw = {name: to_raw(*fed) for name, fed in feeds.items()}
            return [session.run(raw, [port.name for port in built.ports.outputs], [])[0] for _ in range(calls)]
        except WorkerError as error:
            raise MismatchError(f"it fails with '{brief(error.report.splitlines()[0], 300)}'") from None


def whole_graph_def(stored: TensorFlowModel) -> bytes:
    """The GraphDef of a file that has been read, with nothing left out and nothing repaired."""
    graph = protos.GraphDef()
    graph.CopyFrom(stored.graph_def)
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            stored.blobs.put_back(node)
    return graph.SerializeToString()


def _compare(
    plan: Plan, built: Built, feeds: Mapping[Output, Fed], expected: Sequence[Array], found: Sequence[Array]
) -> None:
    random_ops = []
    for wanted, port, before, after in zip(plan.outputs, built.ports.outputs, expected, found, strict=True):
        how = by_element(measure(before, after, _tolerance(before)))
        unseeded = list(filter(is_unseeded, Needs([wanted.output], feeds).ops)) if built.has_unseeded_ops else []
        if unseeded and (how or built.always_draws or not all(map(is_conditional, unseeded))):
            random_ops += unseeded
        elif how:
            raise MismatchError(f"in {port.key or ''}, {how}")
    if random_ops:
        names = some(dict.fromkeys(op.name for op in random_ops), 2)
        raise _IncomparableError(f"its values depend on random ops without a seed ({names}), so no two runs agree")
    if all(array.size and array.dtype != object and (array != array).all() for array in expected):
        raise _IncomparableError("the model gives only NaN for this input. Feed a real one")


def _tolerance(expected: Array) -> Tolerance:
    """Rounding may differ a little, as folded or inlined ops may use other kernels."""
    dtype = dtypes.named(expected.dtype) if expected.dtype != object else dtypes.STRING
    if dtype.kind not in "fc":
        return Tolerance()
    magnitudes = np.abs(expected.astype(np.complex128 if dtype.kind == "c" else np.float64))
    relative = 1e-4 if dtype.size >= 4 else 1e-2
    return Tolerance(relative, relative / 10 * float(magnitudes[np.isfinite(magnitudes)].max(initial=0)))
