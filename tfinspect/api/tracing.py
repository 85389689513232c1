"""Choosing the outputs that `trace` and `first_bad` look at, and running the trace."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from tfinspect.api.resolver import Feeds, Fetches, Resolver
from tfinspect.backends.options import Selection, TraceOptions
from tfinspect.backends.request import Request
from tfinspect.base import notes
from tfinspect.base.arguments import Texts, completed
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief
from tfinspect.model import Output
from tfinspect.names import selection
from tfinspect.run import tracing
from tfinspect.run.evaluation import Value
from tfinspect.run.first_bad import find_first_bad, with_weight
from tfinspect.run.inputs import gather
from tfinspect.run.saving import check_suffix, save_values
from tfinspect.run.tracing import Trace


class Wanted(NamedTuple):
    """What a trace lists, and what it keeps."""

    patterns: Texts
    regex: bool
    by: str
    save: str | None  # a path that is known to be writable
    values: bool
    first_bad: bool = False


def trace(names: Resolver, fetches: Fetches, feeds: Feeds, wanted: Wanted, how: Mapping[str, object]) -> list[Trace]:
    completed(TraceOptions, how)
    if wanted.by not in ("op", "layer"):
        raise UsageError(f"A trace cannot go by '{brief(wanted.by)}'. Use op or layer.")
    chosen = completed(Selection, {key: how[key] for key in how.keys() & Selection.__annotations__})
    options = {key: how[key] for key in how.keys() - chosen.keys()}
    request, stream = names.sampled((list(chosen["wanted"]) or None) if fetches is None else fetches, feeds, options)
    if chosen["everything"]:
        further = [value for op in names.opened.stored.computing_ops() for value in op.outputs]
        request = replace(request, fetches=[*request.fetches, *further])
    if stream is None:
        return _one_run(names, wanted, chosen, request)
    if wanted.save or wanted.values:
        raise UsageError("A trace over a data set keeps no values. Save those of eval, or trace one sample.")
    from tfinspect.data import traces

    def once(each: Request) -> list[Trace]:
        with notes.silenced() if stream.done else nullcontext():
            fetched = replace(each, fetches=request.fetches)
            return _one_run(names, wanted._replace(values=not wanted.first_bad), chosen, fetched)

    return tracing.TraceList((traces.first_bad if wanted.first_bad else traces.pooled)(stream, once))


def _one_run(names: Resolver, wanted: Wanted, chosen: Selection, request: Request) -> list[Trace]:
    opened, keeps_values = names.opened, bool(wanted.save) or wanted.values
    job = gather(opened, request)
    listed = _listed(names, tracing.observable(opened.backend, job.demand), wanted, chosen)
    is_narrowed = bool(wanted.patterns or chosen["types"] or chosen["function"])
    if wanted.first_bad and is_narrowed and not listed:
        raise UsageError("No op of this run is among those to search. Widen the choice, or leave it out.")
    if wanted.save and not wanted.first_bad:
        check_suffix(wanted.save, len(listed))
    if wanted.first_bad and not keeps_values:  # whole values are kept only up to the cap
        job = tracing.with_every_iteration(opened.backend, job)

    def attempt(inside_compiled: bool) -> list[Trace]:
        outputs = tracing.observable(opened.backend, job.demand, inside_compiled)
        return tracing.trace(opened, job, [o for o in outputs if wanted.first_bad or o in listed], keeps_values)

    traces = tracing.watching([job.demand], attempt)
    if wanted.first_bad:
        bad = find_first_bad(traces, {output.op for output in listed})
        if is_narrowed and not bad and (other := find_first_bad(traces)):
            notes.note(f"{other.name} makes NaN or Inf, but is not among the ops that were searched.")
        traces = [with_weight(opened, bad)] if bad else []
    for each in traces if wanted.by == "layer" else ():
        each.layer = "+".join([layer.name, *layer.fused]) if (layer := opened.layers.of(each.output.op)) else ""
    tracing.note_cap(traces)
    tracing.note_unwatched(opened.backend, job.demand)
    if wanted.save:
        saved = [Value(t.name, t.dtype, t.arrays[-1]) for one in traces for t in (one, *one.inputs) if t.arrays]
        check_suffix(wanted.save, len(saved))
        save_values(wanted.save, saved, every_iteration=False)
    return tracing.TraceList(traces)


def _listed(names: Resolver, outputs: Sequence[Output], wanted: Wanted, chosen: Selection) -> set[Output]:
    """The outputs of a run that a trace shows, or among which it looks for the first bad one."""
    is_closed = chosen["raw"] and not wanted.first_bad  # a call makes no value itself, so the search goes inside
    ops = [op for op in dict.fromkeys(output.op for output in outputs) if not (is_closed and op.graph.caller)]
    if chosen["function"]:
        names.opened.stored.function_graph(chosen["function"])  # refuses an unknown name
        ops = [op for op in ops if op.graph.body.function == chosen["function"]]
    scope, patterns = "" if wanted.first_bad else names.scope, tuple(wanted.patterns)
    if wanted.by == "layer" and (patterns or not wanted.first_bad):
        matches = selection.matcher(patterns, wanted.regex)
        layers = [layer for layer in names.opened.layers.all if matches(layer.name)]
        if not layers:
            notes.note(f"No layer matches {brief(' or '.join(patterns))}." if patterns else "The model has no layers.")
        inside = (value for layer in layers for op in layer.ops for value in op.outputs)
        shown = set(inside if wanted.first_bad else (value for layer in layers for value in layer.outputs))
        outputs, patterns = [output for output in outputs if output in shown], ()
    narrowed = set(selection.narrowed(ops, patterns, wanted.regex, tuple(chosen["types"]), scope))
    return {output for output in outputs if output.op in narrowed}
