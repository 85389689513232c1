"""Evaluating outputs and expressions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

from tfinspect.backends.base import Readout
from tfinspect.backends.computed import compute, is_computed
from tfinspect.backends.request import Fed, Job, Request
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.base.viewable import Records, headlined
from tfinspect.graph import control_flow
from tfinspect.graph.calls import origin
from tfinspect.graph.iterations import Choice, Loop, place_of
from tfinspect.graph.resources import readable_type
from tfinspect.model import Graph, Output
from tfinspect.run.inputs import gather
from tfinspect.run.opened import Opened
from tfinspect.run.real_numbers import as_asked, in_effect
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import FLOAT32, STRING, DType, named
from tfinspect.tensors.stats import Stats, stats_of


@headlined
@dataclass
class Value:
    """What a run gave for one output."""

    name: str
    dtype: DType | None
    array: Array | None  # the last value; None if it never ran, or is a handle
    iterations: list[Array] | None = None  # inside a loop or a branch: every value that was kept, in order
    capped: bool = False  # it ran more often than `iterations` shows
    handle: str | None = None  # what a resource or variant is
    key: str | None = None  # in the signature
    layer: str | None = None  # if it was fetched by a layer's name
    sample: str | None = None  # in a data set
    labels: Sequence[str] = field(default=(), repr=False)  # of its classes, if the file has them

    @cached_property
    def stats(self) -> Stats | None:
        return None if self.array is None else stats_of(self.array)


class ValueList(Records[Value]):
    """What a run gave for each fetch."""


def evaluate(opened: Opened, request: Request) -> list[Value]:
    """A value for each fetch, all from one run of the model."""
    # An expression over an output inside a loop is run separately, once for each of that output's values.
    leaves = {output: leaves_of(output, opened.stored.graph) for output in request.fetches}
    is_apart = not opened.backend.runs_expressions
    looped = {
        o: read for o, read in leaves.items() if read != [o] and (is_apart or any(map(control_flow.is_gated, read)))
    }
    targets = list(dict.fromkeys(each for output in request.fetches for each in looped.get(output, [output])))
    job = gather(opened, replace(request, fetches=targets))
    readouts = zip(targets, opened.backend.values(job), strict=True)
    found = {output: as_asked(output, readout, request.options) for output, readout in readouts}
    for output, read in looped.items():
        found[output] = _per_iteration(opened, request, output, {leaf: found[leaf] for leaf in read})
    values = [_value(output, found[output], job.feeds.get(output)) for output in request.fetches]
    for output, value in zip(request.fetches, values, strict=True):
        value.dtype = FLOAT32 if in_effect(output, request.options) else value.dtype
        value.labels = metadata.labels if (metadata := opened.stored.metadata_of(output)) else ()
    if capped := [value.name for value in values if value.capped]:
        notes.note(
            f"{some(capped, 3)} ran more than {request.options['max_iterations']:,} times. Kept that many "
            f"iterations, and the last as the value; {spelled().name('max_iterations')} changes the cap."
        )
    return values


def _value(output: Output, readout: Readout[Array], fed: Fed | None) -> Value:
    dtype = fed.dtype if fed else readable_type(output)
    handle = None
    if output.dtype and output.dtype.is_handle:
        source = origin(output).op
        noun = "variable" if dtype else "resource" if output.dtype == "resource" else "variant"
        handle = f"the {noun} {source.name}" + ("" if dtype else f", made by {source.type}")
    last = readout.readings[-1] if readout.kept else None
    if (output.dtype is None or is_computed(output.op)) and last is not None and not fed:  # only the run tells
        dtype = STRING if last.dtype.kind in "OS" else named(last.dtype)
    iterations = list(readout.kept) if readout.gated else None
    return Value(output.name, dtype or output.dtype, last, iterations, readout.last is not None, handle)


def leaves_of(output: Output, model: Graph) -> list[Output]:
    """The model's outputs that an expression reads."""
    leaves, seen, stack = [], {output}, [output]
    while stack:
        value = stack.pop()
        if value.op.graph.root is model:
            leaves.append(value)
        else:
            stack += [each for each in dict.fromkeys(value.op.inputs) if each not in seen]
            seen.update(value.op.inputs)
    return leaves


def _refuse_different_iterations(output: Output, leaves: dict[Output, Readout[Array]]) -> None:
    """Values are matched by their order, which is right only if they come from the same iterations.

    Equal counts prove that if one output runs only when the other does. Past the cap, the counts are not known.
    """
    places = {leaf: place_of(leaf) for leaf, readout in leaves.items() if readout.gated and readout.kept}
    capped = any(readout.last is not None for readout in leaves.values())
    for (one, ours), (other, theirs) in combinations(places.items(), 2):
        apart = [[step for step in a if step not in b] for a, b in ((ours, theirs), (theirs, ours))]
        in_branch = [any(isinstance(step, Choice) and not step.ends_loop for step in steps) for steps in apart]
        in_loop = [any(isinstance(step, Loop) for step in steps) for steps in apart]
        share_a_loop = any(isinstance(step, Loop) and step in theirs for step in ours)
        drifts = all(in_branch) or any(in_loop) if share_a_loop else any(in_branch) and all(in_loop)
        if drifts or (capped and any(apart)):
            raise UsageError(
                f"{output.name} combines {one.name} and {other.name}, which are in different branches or loops, "
                "so their values are from different iterations. Evaluate them apart."
            )


def _per_iteration(
    opened: Opened, request: Request, output: Output, leaves: dict[Output, Readout[Array]]
) -> Readout[Array]:
    """An expression's values, from those that its leaves had in each iteration."""
    series = {leaf: readout.readings for leaf, readout in leaves.items()}
    lengths = {len(series[leaf]) for leaf, readout in leaves.items() if readout.gated}
    if len(lengths) > 1 or any(leaf.dtype == "resource" for leaf in leaves):
        raise UsageError(
            f"{output.name} combines outputs that did not run equally often: "
            f"{some(f'{leaf.name} ({len(values)})' for leaf, values in series.items())}. Evaluate them apart."
        )
    _refuse_different_iterations(output, leaves)
    values: list[Array] = []
    for iteration in range(min(lengths, default=1)):
        current = {leaf: each[min(iteration, len(each) - 1)] for leaf, each in series.items()}
        if not opened.backend.runs_expressions:
            values.append(compute(output, current, request.options["real"]))
            continue
        demand = opened.backend.demand([output], leaves, (), detached=True)
        feeds = {leaf: Fed(array, dtype) for leaf, array in current.items() if (dtype := readable_type(leaf))}
        values += opened.backend.values(Job(request, demand, feeds))[0].kept
    capped = any(readout.last is not None for readout in leaves.values())
    return Readout(values[:-1], True, values[-1]) if capped else Readout(values, bool(lengths))
