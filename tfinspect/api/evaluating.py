"""The methods of `Model` that run it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

from tfinspect.api.base import Name
from tfinspect.api.diagnosing import diagnosing
from tfinspect.api.feeding import Feeding, Feeds, Fetches, as_list
from tfinspect.api.options import Selection, TraceOptions
from tfinspect.arguments import PathLike, Texts, checked, completed, list_of
from tfinspect.names import selection
from tfinspect.run.options import Named, RunOptions
from tfinspect.signatures import guesses

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.compare.expected import Mismatch
    from tfinspect.run.evaluation import Value
    from tfinspect.run.profiling import Profile
    from tfinspect.run.tracing import Trace

Evaluated = Any  # an array, or None for what never ran. A union would make each caller rule the None out


class Evaluating(Feeding):
    @overload
    def eval(self, fetches: Name, feeds: Feeds = None, **how: "Unpack[RunOptions]") -> Evaluated: ...

    @overload
    def eval(
        self, fetches: list[Named] | tuple[Named, ...] | None = None, feeds: Feeds = None, **how: "Unpack[RunOptions]"
    ) -> list[Evaluated]: ...

    @checked
    def eval(self, fetches: Fetches = None, feeds: Feeds = None, **how: "Unpack[RunOptions]") -> Evaluated:
        """An array for one fetch, or a list for a list. What never ran, and a handle, give None."""
        arrays = [value.array for value in self.run(fetches, feeds, **how)]
        return arrays if fetches is None or isinstance(fetches, list | tuple) else arrays[0]

    @checked
    def run(self, fetches: Fetches = None, feeds: Feeds = None, **how: "Unpack[RunOptions]") -> "list[Value]":
        """As `eval`, with each value's name, statistics and iterations."""
        request = self._request(fetches, feeds, how)
        from tfinspect.run.evaluation import evaluate

        with diagnosing(self._opened):
            values = evaluate(self._opened, request) if request.fetches else []
        keys = {port.name: port.key for port in reversed(self._opened.ports().outputs)} if self.signature else {}
        for value in values:
            value.key = keys.get(value.name)
        for value, asked in zip(values, [] if fetches is None else as_list(fetches), strict=False):
            if isinstance(asked, str) and self._opened.is_added(value.name):
                value.name = asked
        return values

    @checked
    def save_values(self, path: PathLike, values: "Sequence[Value]") -> None:
        """Write the results of `run` to an .npy or .npz file, under their keys or else their names."""
        from tfinspect.run.saving import save_arrays

        values = _results(values)
        arrays = [(value.key or value.name, value.array) for value in values if value.array is not None]
        save_arrays(self.writable(path, len(values)), arrays)

    @checked
    def expect(
        self,
        path: PathLike,
        values: "Sequence[Value]",
        *,
        rtol: float | None = None,
        atol: float | None = None,
        complete: bool = False,
    ) -> "list[Mismatch]":
        """How the results of `run` differ from those in an .npy or .npz file. With `complete`, none may be missing."""
        from tfinspect.compare import expected
        from tfinspect.tensors.tolerance import Tolerance

        return expected.mismatches(_results(values), expected.load(os.fspath(path)), Tolerance(rtol, atol), complete)

    @checked
    def trace(
        self,
        fetches: Fetches = None,
        feeds: Feeds = None,
        *,
        patterns: Texts = (),
        regex: bool = False,
        save: PathLike | None = None,
        values: bool = False,
        **how: "Unpack[TraceOptions]",
    ) -> "list[Trace]":
        """Statistics for every output that the fetches need, in dependency order.

        `save` writes their values from the same run, and `values` keeps them in each trace's `arrays`.
        """
        return self._trace(fetches, feeds, patterns, regex, save, how, False, values)

    @checked
    def first_bad(
        self,
        fetches: Fetches = None,
        feeds: Feeds = None,
        *,
        patterns: Texts = (),
        regex: bool = False,
        save: PathLike | None = None,
        values: bool = False,
        **how: "Unpack[TraceOptions]",
    ) -> "Trace | None":
        """The first output to hold NaN or Inf although its inputs are finite, with those inputs."""
        return next(iter(self._trace(fetches, feeds, patterns, regex, save, how, True, values)), None)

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

    def _trace(
        self,
        fetches: Fetches,
        feeds: Feeds,
        patterns: Texts,
        regex: bool,
        save: PathLike | None,
        how: Mapping[str, object],
        first_bad: bool,
        values: bool,
    ) -> "list[Trace]":
        completed(TraceOptions, how)
        chosen = completed(Selection, {key: how[key] for key in how.keys() & Selection.__annotations__})
        options = {key: how[key] for key in how.keys() - chosen.keys()}
        request = self._request((list(chosen["wanted"]) or None) if fetches is None else fetches, feeds, options)
        from tfinspect.run import tracing
        from tfinspect.run.first_bad import find_first_bad
        from tfinspect.run.inputs import gather

        opened = self._opened
        if save:
            self.writable(save, 1)
        if chosen["everything"]:
            further = [value for op in guesses.computing(opened.stored) for value in op.outputs]
            request = replace(request, fetches=[*request.fetches, *further])
        job = gather(opened, request)
        ops = list(dict.fromkeys(output.op for output in tracing.observable(job.demand)))
        ops = [op for op in ops if not (chosen["raw"] and op.graph.caller)]
        if chosen["function"]:
            opened.stored.function_graph(chosen["function"])  # refuses an unknown name
            ops = [op for op in ops if op.graph.body.function == chosen["function"]]
        scope = "" if first_bad else self._scope
        listed = set(selection.narrowed(ops, tuple(patterns), regex, tuple(chosen["types"]), scope))
        if save and not first_bad:
            self.writable(save, sum(output.op in listed for output in tracing.observable(job.demand)))
        if first_bad and not (save or values):  # whole values are kept only up to the cap
            job = tracing.with_every_turn(job)

        def attempt(inside_compiled: bool) -> "list[Trace]":
            outputs = [o for o in tracing.observable(job.demand, inside_compiled) if first_bad or o.op in listed]
            return tracing.trace(opened, job, outputs, with_values=bool(save) or values)

        with diagnosing(opened):
            traces = tracing.watching([job.demand], attempt)
        shown = list(filter(None, [find_first_bad(traces, listed)])) if first_bad else traces
        tracing.note_cap(shown)
        if save:
            self._save_traces(save, [each for one in shown for each in (one, *one.inputs)])
        return shown

    def _save_traces(self, path: PathLike, traces: "Sequence[Trace]") -> None:
        from tfinspect.run.evaluation import Value

        self.save_values(path, [Value(each.name, each.dtype, each.arrays[-1]) for each in traces if each.arrays])


def _results(values: object) -> "list[Value]":
    from tfinspect.run.evaluation import Value

    return list_of(Value, values, "values")
