"""Evaluating outputs and expressions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tfinspect import notes
from tfinspect.errors import UsageError
from tfinspect.graph import control_flow
from tfinspect.graph.calls import origin
from tfinspect.model import Output
from tfinspect.names.lookup import Names
from tfinspect.rewrite.probes import Readout, readable_type
from tfinspect.run.inputs import Inputs, gather
from tfinspect.run.options import RunOptions
from tfinspect.run.runner import Fed, Runner
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.stats import Stats, stats_of
from tfinspect.text import printable, some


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

    @cached_property
    def stats(self) -> Stats | None:
        return None if self.array is None else stats_of(self.array)


def evaluate(
    names: Names, runner: Runner, outputs: Sequence[Output], inputs: Inputs, options: RunOptions
) -> list[Value]:
    # An expression over an output inside a loop is run apart, once for each of that output's values.
    looped = {
        o: leaves for o in outputs if any(map(control_flow.is_gated, leaves := _leaves(o, names))) and leaves != [o]
    }
    targets = list(dict.fromkeys(each for output in outputs for each in looped.get(output, [output])))
    demand, feeds = gather(names, runner, targets, inputs, options.allow)
    found = dict(zip(targets, runner.run(demand, feeds, options).readouts, strict=True))
    for output, leaves in looped.items():
        found[output] = _per_iteration(runner, output, {leaf: found[leaf] for leaf in leaves}, options)
    values = [_value(output, found[output], feeds.get(output)) for output in outputs]
    if capped := [value.name for value in values if value.capped]:
        notes.note(
            f"{some(capped, 3)} ran more than {options.max_iterations:,} times. Kept that many "
            "iterations, and the last as the value; --max-iterations changes the cap."
        )
    return values


def _value(output: Output, readout: Readout, fed: Fed | None) -> Value:
    dtype = fed.dtype if fed else readable_type(output)
    handle = None
    if output.dtype and output.dtype.is_handle:
        source = origin(output).op
        noun = "variable" if dtype else "resource" if output.dtype == "resource" else "variant"
        handle = f"the {noun} {source.name}" + ("" if dtype else f", made by {source.type}")
    last = readout.last if readout.last is not None else readout.values[-1] if readout.values else None
    iterations = readout.values if readout.gated else None
    return Value(output.name, dtype or output.dtype, last, iterations, readout.last is not None, handle)


def _leaves(output: Output, names: Names) -> list[Output]:
    """The model's outputs that an expression reads."""
    leaves, seen, stack = [], {output}, [output]
    while stack:
        value = stack.pop()
        if value.op.graph.root is names.stored.graph:
            leaves.append(value)
        else:
            stack += [each for each in dict.fromkeys(value.op.inputs) if each not in seen]
            seen.update(value.op.inputs)
    return leaves


def _per_iteration(runner: Runner, output: Output, leaves: dict[Output, Readout], options: RunOptions) -> Readout:
    series = {leaf: r.values + ([] if r.last is None else [r.last]) for leaf, r in leaves.items()}
    lengths = {len(series[leaf]) for leaf, readout in leaves.items() if readout.gated}
    if len(lengths) > 1 or any(leaf.dtype == "resource" for leaf in leaves):
        raise UsageError(
            f"{printable(output.name)} combines outputs that did not run equally often: "
            f"{some(f'{leaf.name} ({len(values)})' for leaf, values in series.items())}. Evaluate them apart."
        )
    demand, values = runner.demand([output], leaves, (), detached=True), []
    for turn in range(lengths.pop()):
        feeds = {
            leaf: Fed(each[min(turn, len(each) - 1)], dtype)
            for leaf, each in series.items()
            if (dtype := readable_type(leaf))
        }
        values += runner.run(demand, feeds, options).readouts[0].values
    capped = any(readout.last is not None for readout in leaves.values())
    return Readout(values[:-1], True, values[-1]) if capped else Readout(values, True)
