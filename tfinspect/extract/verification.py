"""Running the model and what was written from it on the same inputs.

The written file goes to TensorFlow as it is, with none of the repairs and fills that a run of a model gets.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfinspect import notes
from tfinspect.engine.client import Engine, TensorFlowError
from tfinspect.engine.messages import FileSpan
from tfinspect.engine.sessions import SessionHandle, to_raw
from tfinspect.errors import RunError, UsageError
from tfinspect.extract.building import Built
from tfinspect.extract.order import Order
from tfinspect.feeds.slot import FeedText
from tfinspect.formats.opening import open_stored
from tfinspect.graph.control_flow import is_conditional
from tfinspect.graph.effects import is_chance
from tfinspect.graph.needs import Needs
from tfinspect.model import Output
from tfinspect.notes import spelled
from tfinspect.rewrite.demand import Demand
from tfinspect.rewrite.probes import Watch
from tfinspect.rewrite.whole_graph import whole_graph_def
from tfinspect.run import refusals
from tfinspect.run.failed import FailedRunError, Fault
from tfinspect.run.inputs import input_name, read_feeds
from tfinspect.run.opened import Opened
from tfinspect.run.request import Fed, Job
from tfinspect.run.tensorflow.placement import session_config
from tfinspect.run.tensorflow.session import Session
from tfinspect.run.tensorflow.sources import Sources
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.tolerance import Tolerance, drift
from tfinspect.text import brief, printable, some


class DiffersError(RunError):
    """What was written does not give the model's values."""

    def __init__(self, how: str) -> None:
        super().__init__(
            f"Nothing was written, as the extracted model differs from the original: {how}. "
            f"Try {spelled().off('fold')}; {spelled().off('verify')} writes it all the same."
        )


class _IncomparableError(Exception):
    """Why the two cannot be compared, in words that follow a colon."""


def verify(opened: Opened, order: Order, demand: Demand, built: Built, written: Path) -> bool:
    """False, with a note, if the two cannot be compared. Raises DiffersError if they can, and differ."""
    options = order.request.options
    late = f"The verification timed out. Raise {spelled().name('timeout')}, or add {spelled().off('verify')}."
    try:
        if unknown := sorted({op.type for op in demand.ops if not op.registered}):
            raise _IncomparableError(
                f"TensorFlow does not know {some(unknown)}. Load it with {spelled().option('op_libraries', 'FILE')}"
            )
        feeds, made_up = _feeds(opened, order, demand, built)
        with opened.engine.time_limit(options["timeout"], late), notes.progress("Verifying"):
            expected = _run_model(opened, order, feeds, made_up)
            given = {built.inputs[output]: fed for output, fed in feeds.items() if output in built.inputs}
            found = _run_written(opened.engine, order, built, written, given)
        _compare(order, built, feeds, expected, found)
    except _IncomparableError as why:
        notes.note(f"{order.path} is not verified: {why}.")
        return False
    return True


def _feeds(opened: Opened, order: Order, demand: Demand, built: Built) -> tuple[dict[Output, Fed], list[Output]]:
    """A value for each input and constant, and the inputs whose values are made up."""
    names, options, given = opened.names, order.request.options, order.request.feeds
    inputs = [output for output in (*demand.used_feeds, *built.inputs) if output not in order.constants]
    if unused := [input_name(names, o) for o, value in given.items() if o not in inputs and not isinstance(value, Fed)]:
        notes.note(f"The verification does not read {some(unused)}, which the extracted model does not take.")
    feeds = dict(order.constants) | read_feeds(names, {o: given[o] for o in inputs if o in given}, options)
    made_up = [output for output in demand.used_feeds if output not in feeds]
    try:
        fills = dict.fromkeys(made_up, FeedText(options["fill"] or "random"))
        return feeds | read_feeds(names, fills, options, feeds, running=()), made_up
    except UsageError as error:
        raise _IncomparableError(f"no input can be made up. {str(error).rstrip('.')}") from None


def _run_model(opened: Opened, order: Order, feeds: Mapping[Output, Fed], made_up: Sequence[Output]) -> list[Array]:
    """In a session of its own, so that it starts from the saved state."""
    options, targets = order.request.options, [each.output for each in order.outputs]
    demand = Demand(opened.stored, opened.state, targets, feeds.keys(), options["allow"])
    refusals.refuse(demand)
    job = Job(replace(order.request, fetches=targets), demand, {o: feeds[o] for o in demand.used_feeds})
    session = Session(opened.stored, opened.engine, options["device"])
    advice = f"Give a real one with {spelled().feed(input_name(opened.names, made_up[0]))}" if made_up else ""
    try:
        with Sources(opened.stored).unchanged(), closing(session), notes.silenced():
            readouts = session.run(session.add(job, Watch()), job.feeds, Watch()).readouts
    except FailedRunError as error:
        if error.failure.fault in (Fault.NO_KERNEL, Fault.LAYOUT):
            raise _IncomparableError(f"the model does not run on this device. {error.failure.cause[:-1]}") from None
        if not made_up:
            raise
        raise _IncomparableError(f"the model rejects the made-up input. {error.failure.cause} {advice}") from None
    if skipped := [output.name for output, readout in zip(targets, readouts, strict=True) if not readout.kept]:
        raise _IncomparableError(f"the input does not take the branch that holds {some(skipped)}. Feed one that does")
    return [readout.kept[0] for readout in readouts]


def _run_written(engine: Engine, order: Order, built: Built, written: Path, feeds: Mapping[str, Fed]) -> list[Array]:
    """As a loader would: the graph, then its restore op, then its initialiser."""
    with notes.silenced():
        [stored] = open_stored(written, infer=lambda *_: ())
    with closing(SessionHandle(engine, session_config(order.request.options["device"], None))) as session:
        try:
            is_plain = stored.kind == "graphdef" and stored.encoding == "binary"
            session.extend(FileSpan(str(written), 0, stored.file.size) if is_plain else whole_graph_def(stored))
            if (saver := stored.meta.saver) and stored.checkpoint:
                path = np.array(stored.checkpoint.pattern.encode(errors="surrogateescape"), object)
                session.run({saver.filename: to_raw(path, dtypes.STRING)}, [], [saver.restore])
            if stored.meta.init_ops:
                session.run({}, [], stored.meta.init_ops)
            raw = {name: to_raw(*fed) for name, fed in feeds.items()}
            return session.run(raw, [port.name for port in built.ports.outputs], [])[0]
        except TensorFlowError as error:
            raise DiffersError(f"it fails with '{brief(str(error).splitlines()[0], 300)}'") from None


def _compare(
    order: Order, built: Built, feeds: Mapping[Output, Fed], expected: Sequence[Array], found: Sequence[Array]
) -> None:
    unsure = []
    for wanted, port, before, after in zip(order.outputs, built.ports.outputs, expected, found, strict=True):
        how = drift(before, after, _tolerance(before))
        chances = list(filter(is_chance, Needs([wanted.output], feeds).ops)) if built.has_chance else []
        if chances and (how or not all(map(is_conditional, chances))):
            unsure += chances
        elif how:
            raise DiffersError(f"in {printable(port.key or '')}, {how}")
    if unsure:
        names = some(dict.fromkeys(op.name for op in unsure), 2)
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
