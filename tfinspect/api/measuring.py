"""The methods of `Model` that watch every op of a run: `trace`, `first_bad` and `profile`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from tfinspect import notes
from tfinspect.api.diagnosing import diagnosing
from tfinspect.api.evaluating import Evaluating
from tfinspect.api.feeding import Feeds, Fetches
from tfinspect.api.options import Selection, TraceOptions
from tfinspect.arguments import PathLike, Texts, checked, completed
from tfinspect.errors import UsageError
from tfinspect.model import Output
from tfinspect.names import selection
from tfinspect.run.options import RunOptions
from tfinspect.signatures import guesses
from tfinspect.text import brief, printable

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.run.profiling import Profile
    from tfinspect.run.tracing import Trace


class _Wanted(NamedTuple):
    """What a trace lists, and what it keeps."""

    patterns: Texts
    regex: bool
    by: str
    save: PathLike | None
    values: bool
    first_bad: bool = False


class Measuring(Evaluating):
    @checked
    def trace(
        self,
        fetches: Fetches = None,
        feeds: Feeds = None,
        *,
        patterns: Texts = (),
        regex: bool = False,
        by: str = "op",
        save: PathLike | None = None,
        values: bool = False,
        **how: "Unpack[TraceOptions]",
    ) -> "list[Trace]":
        """Statistics for every output that the fetches need, or with `by="layer"` for what each layer hands on.

        `save` writes their values from the same run, and `values` keeps them in each trace's `arrays`.
        """
        return self._trace(fetches, feeds, _Wanted(patterns, regex, by, save, values), how)

    @checked
    def first_bad(
        self,
        fetches: Fetches = None,
        feeds: Feeds = None,
        *,
        patterns: Texts = (),
        regex: bool = False,
        by: str = "op",
        save: PathLike | None = None,
        values: bool = False,
        **how: "Unpack[TraceOptions]",
    ) -> "Trace | None":
        """The first output to hold NaN or Inf although its inputs are finite, with those inputs."""
        return next(iter(self._trace(fetches, feeds, _Wanted(patterns, regex, by, save, values, True), how)), None)

    @checked
    def profile(
        self,
        fetches: Fetches = None,
        feeds: Feeds = None,
        *,
        runs: int = 10,
        warmup: int = 2,
        optimize: bool = True,
        **how: "Unpack[RunOptions]",
    ) -> "Profile":
        """Time and output bytes per op. With `optimize`, TensorFlow fuses and folds ops as it does in serving."""
        request = self._request(fetches, feeds, how)
        from tfinspect.run.profiling import profile

        with diagnosing(self._opened):
            return profile(self._opened, replace(request, optimize=optimize), runs, warmup)

    def _trace(self, fetches: Fetches, feeds: Feeds, wanted: _Wanted, how: Mapping[str, object]) -> "list[Trace]":
        completed(TraceOptions, how)
        if wanted.by not in ("op", "layer"):
            raise UsageError(f"A trace cannot go by '{brief(wanted.by)}'. Use op or layer.")
        chosen = completed(Selection, {key: how[key] for key in how.keys() & Selection.__annotations__})
        options = {key: how[key] for key in how.keys() - chosen.keys()}
        request = self._request((list(chosen["wanted"]) or None) if fetches is None else fetches, feeds, options)
        from tfinspect.run import tracing
        from tfinspect.run.bad_weights import with_weight
        from tfinspect.run.first_bad import find_first_bad
        from tfinspect.run.inputs import gather

        opened, keeps_values = self._opened, bool(wanted.save) or wanted.values
        if wanted.save:
            self.writable(wanted.save, 1)
        if chosen["everything"]:
            further = [value for op in guesses.computing(opened.stored) for value in op.outputs]
            request = replace(request, fetches=[*request.fetches, *further])
        job = gather(opened, request)
        listed = self._listed(tracing.observable(job.demand), wanted, chosen)
        is_narrowed = bool(wanted.patterns or chosen["types"] or chosen["function"])
        if wanted.first_bad and is_narrowed and not listed:
            raise UsageError("No op of this run is among those to search. Widen the choice, or leave it out.")
        if wanted.save and not wanted.first_bad:
            self.writable(wanted.save, len(listed))
        if wanted.first_bad and not keeps_values:  # whole values are kept only up to the cap
            job = tracing.with_every_turn(job)

        def attempt(inside_compiled: bool) -> "list[Trace]":
            outputs = [o for o in tracing.observable(job.demand, inside_compiled) if wanted.first_bad or o in listed]
            return tracing.trace(opened, job, outputs, keeps_values)

        with diagnosing(opened):
            traces = tracing.watching([job.demand], attempt)
        if wanted.first_bad:
            bad = find_first_bad(traces, {output.op for output in listed})
            if is_narrowed and not bad and (other := find_first_bad(traces)):
                notes.note(f"{printable(other.name)} makes NaN or Inf, but is not among the ops that were searched.")
            traces = [with_weight(opened, bad)] if bad else []
        for each in traces if wanted.by == "layer" else ():
            each.layer = layer.name if (layer := opened.layers.of(each.output.op)) else ""
        tracing.note_cap(traces)
        tracing.note_unwatched(job.demand)
        if wanted.save:
            self._save_traces(wanted.save, [each for one in traces for each in (one, *one.inputs)])
        return tracing.TraceList(traces)

    def _listed(self, outputs: Sequence[Output], wanted: _Wanted, chosen: Selection) -> set[Output]:
        """The outputs of a run that a trace shows, or among which it seeks the first bad one."""
        is_closed = chosen["raw"] and not wanted.first_bad  # a call makes no value itself, so the search goes inside
        ops = [op for op in dict.fromkeys(output.op for output in outputs) if not (is_closed and op.graph.caller)]
        if chosen["function"]:
            self._opened.stored.function_graph(chosen["function"])  # refuses an unknown name
            ops = [op for op in ops if op.graph.body.function == chosen["function"]]
        scope, patterns = "" if wanted.first_bad else self._scope, tuple(wanted.patterns)
        if wanted.by == "layer" and (patterns or not wanted.first_bad):
            matches = selection.matcher(patterns, wanted.regex)
            layers = [layer for layer in self._opened.layers.all if matches(layer.name)]
            if not layers:
                notes.note(
                    f"No layer matches {brief(' or '.join(patterns))}." if patterns else "The model has no layers."
                )
            inside = (value for layer in layers for op in layer.ops for value in op.outputs)
            shown = set(inside if wanted.first_bad else (value for layer in layers for value in layer.outputs))
            outputs, patterns = [output for output in outputs if output in shown], ()
        narrowed = set(selection.narrowed(ops, patterns, wanted.regex, tuple(chosen["types"]), scope))
        return {output for output in outputs if output.op in narrowed}

    def _save_traces(self, path: PathLike, traces: "Sequence[Trace]") -> None:
        from tfinspect.run.evaluation import Value

        self.save_values(path, [Value(each.name, each.dtype, each.arrays[-1]) for each in traces if each.arrays])
