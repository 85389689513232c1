"""`Model`, whose methods are the commands, and the functions that need no model.

A method checks its arguments, has `Resolver` turn names into outputs, and calls the package that does the work. It
imports that package itself, so that a command loads only what it uses.
"""

import itertools
import keyword
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from tfinspect.api import overview
from tfinspect.api.records import Controls, Feed, Function, Info, Neighbour, OutputShape, ScopeSize, Summary, TypeCount
from tfinspect.api.resolver import Feeds, Fetches, Name, Renamed, Resolver, as_list, unwrapped_feeds
from tfinspect.backends import registry
from tfinspect.backends.options import (
    FeedOptions,
    GivenShapes,
    LoadOptions,
    Named,
    RunOptions,
    SampledOptions,
    Selection,
    TraceOptions,
)
from tfinspect.backends.request import Device, Fed
from tfinspect.base import files, notes
from tfinspect.base.arguments import PathLike, Paths, Texts, checked, completed, list_of, read_texts, wrong
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, count, did_you_mean, some
from tfinspect.base.viewable import viewable
from tfinspect.feeds.slot import FeedText
from tfinspect.graph import walks
from tfinspect.graph.effects import updated
from tfinspect.graph.needs import Needs
from tfinspect.graph.ports import Ports
from tfinspect.graph.weights import Weight, weights_among
from tfinspect.model import Operation, OperationList, Output
from tfinspect.names.lookup import UnknownNameError
from tfinspect.run.opened import Opened
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape, checked_shape, parse_shape
from tfinspect.tensors.stats import Stats, stats_of, stats_of_pieces

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.backends.findings import Finding
    from tfinspect.base.cache import CacheEntry
    from tfinspect.compare.expected import Mismatch
    from tfinspect.compare.results import ChangeList
    from tfinspect.data.score import Score
    from tfinspect.expressions.tensor import Tensor
    from tfinspect.extract.plan import Extracted
    from tfinspect.layers.layer import Layer
    from tfinspect.layers.sketch import Sketch
    from tfinspect.run.evaluation import Value
    from tfinspect.run.profiling import Profile
    from tfinspect.run.tracing import Trace

Evaluated = Any  # an array, or None for what never ran. A union would make each caller rule the None out


@viewable
class Model:
    """One open model, as `load` gives it. Close it, or use it in a `with` block, to end its child process."""

    def __init__(
        self, path: PathLike, options: LoadOptions, signature: str | None = None, is_second: bool = False
    ) -> None:
        self.file, self._options = os.fspath(path), options
        self._backends = registry.open_model(path, options, is_second)
        self._opened = Opened(self._backends[0], signature)
        self._names = Resolver(self._opened)

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Model {self.file!r} {self.kind}>"

    def close(self) -> None:
        """End the child process. A later run starts another, from the saved state."""
        for backend in self._backends:
            backend.close()

    @checked
    def reset(self) -> None:
        """Return to the saved state: forget what earlier runs did to variables, tables and the state of RNNs."""
        self._opened.backend.reset()

    @checked
    def interrupt(self) -> None:
        """From another thread: end the run that is under way, which raises RunError. State is lost, as by `close`."""
        self._opened.backend.interrupt()

    # What it is

    @property
    def kind(self) -> str:
        return overview.kind_of(self._opened)

    @property
    def title(self) -> str:
        """Its kind, as it is displayed."""
        return self._opened.stored.title

    @property
    def tags(self) -> list[str]:
        return list(self._opened.stored.tags)

    @property
    def signatures(self) -> list[str]:
        return list(self._opened.stored.signatures)

    @property
    def signature(self) -> str | None:
        """The key of the signature in use. Assign to it to use another."""
        return self._opened.signature

    @signature.setter
    @checked
    def signature(self, key: str | None) -> None:
        self._opened.choose(key)

    @property
    def parameters(self) -> int:
        """The elements of the variables and weight constants that the outputs need."""
        return overview.parameters_of(self._opened)

    @property
    def has_weights(self) -> bool:
        """False if the values of its variables are missing or damaged."""
        return all(finding.rule != "missing-weights" for finding in self._opened.backend.file_findings())

    @property
    def function_names(self) -> list[str]:
        return self._opened.stored.function_names

    @checked
    def info(self) -> Info:
        """What the file is. It does not start TensorFlow, so shapes and problems are those that the file reveals."""
        return overview.info(self._opened)

    @checked
    def io(self, infer: bool = True) -> Ports:
        """The inputs and outputs: the signature's, or guesses. Without `infer`, guesses have only stored shapes."""
        return self._opened.io() if infer else self._opened.ports()

    @checked
    def types(self, wanted: Texts = ()) -> list[TypeCount]:
        """How many stored ops have each type, the commonest first. A named signature or `wanted` narrows the ops."""
        return overview.types(self._opened, list(map(self._names.find, wanted)))

    @checked
    def functions(self, patterns: Texts = (), *, regex: bool = False) -> list[Function]:
        """The function library."""
        return overview.functions(self._opened, patterns, regex)

    # Names

    @property
    def operations(self) -> tuple[Operation, ...]:
        """Every op in stored order, with each function's body after its call."""
        return tuple(self._opened.stored.graph.expanded())

    @property
    def needed_operations(self) -> tuple[Operation, ...]:
        """Those that the signature needs, or all of them if there is none."""
        return tuple(self._opened.names.covered)

    @property
    def scope(self) -> str:
        """The scope that listings cover, and in which names are looked up first. `cd` changes it."""
        return self._names.scope

    @checked
    def cd(self, scope: str = "/") -> str:
        """Go into a scope, a call or a function's body, and return its whole name."""
        from tfinspect.layers.scopes import find_scope

        self._names.scope = find_scope(scope, self._names.scope, self._opened.names)
        return self._names.scope

    @checked
    def op(self, name: Name) -> Operation:
        """An op by its name, a signature key or a unique ending."""
        return self._names.op(name)

    @checked
    def output(self, name: Name) -> Output:
        """An output by the same names as `op`, or a layer's output. Without an index it is the first."""
        return self._names.output(name)

    @checked
    def find(self, name: str) -> Operation | None:
        """The op with exactly this name, if there is one."""
        return self._opened.stored.graph.find(name)

    @checked
    def ending_in(self, ending: str, nearest: bool = False) -> list[Operation]:
        """The ops whose names end in these whole segments. With `nearest`, the one with the fewest scopes wins."""
        return self._opened.names.ending(ending, nearest)

    @checked
    def short_name(self, name: Name) -> str:
        """A name for an op that is short enough to type."""
        return self._opened.names.short_name(self.op(name))

    # Listings

    @checked
    def ls(
        self, patterns: Texts = (), *, regex: bool = False, long: bool = False, **which: "Unpack[Selection]"
    ) -> list[Operation]:
        """The ops that match any of the globs or substrings, in stored order. `long` infers their shapes at once."""
        ops = self._names.selected(which, patterns, regex)
        if long and ops:
            self._opened.backend.shapes(ops[0].graph.root)
        return OperationList(ops)

    @checked
    def show(self, name: Name) -> "Operation | Layer":
        """One op or one layer, with its shapes inferred."""
        is_plain = isinstance(name, str) and name not in self._names.named_tensors
        if is_plain and (layer := self._names.layer_named(str(name), self._names.scope)):
            self._opened.backend.shapes()
            return layer
        op = self.op(name)
        self._opened.backend.shapes(op.graph.root)
        return op

    @checked
    def shapes(
        self,
        patterns: Texts = (),
        shapes: GivenShapes | None = None,
        *,
        regex: bool = False,
        **which: "Unpack[Selection]",
    ) -> list[OutputShape]:
        """The dtype and shape of each output. With `shapes` for some inputs, they are inferred again from those."""
        ops = self._names.selected(which, patterns, regex)
        inferred = self._opened.backend.shapes(ops[0].graph.root if ops else None, self._names.given_shapes(shapes))
        overview.note_rejected(self._opened, inferred.failures, 3)
        if inferred.stale:
            ignored = count(len(inferred.stale), "stored shape")
            notes.note(f"Ignored {ignored} that inference contradicts; check lists them.")
        return [OutputShape(each.name, each.dtype, inferred.of(each)) for op in ops for each in op.outputs]

    @checked
    def infer(self, shapes: GivenShapes) -> dict[Output, Shape]:
        """Every output's shape, inferred again from the shapes given."""
        found = self._opened.backend.shapes(given=self._names.given_shapes(shapes))
        return {output: found.of(output) for op in self.operations for output in op.outputs}

    @checked
    def known_shape(self, name: Name) -> Shape:
        """An output's inferred shape if there is one yet, or else its stored one. It never waits for TensorFlow."""
        return self._opened.backend.known_shape(self.output(name))

    @checked
    def tree(self, scope: str | None = None, depth: int | None = None, **which: "Unpack[Selection]") -> list[ScopeSize]:
        """The name scopes, top down. Without a depth, it goes down to the layers."""
        from tfinspect.layers.scopes import find_scope, scope_tree

        root = self._names.scope if scope is None else find_scope(scope, self._names.scope, self._opened.names)
        rows = scope_tree(self._names.selected(which, scope=root), root).walk(depth)
        return [ScopeSize(each.name, level, each.ops, each.parameters) for each, level in rows]

    @checked
    def draw(self, name: "Name | None" = None, depth: int | None = None, **which: "Unpack[Selection]") -> "Sketch":
        """The boxes and arrows of an op's neighbourhood, or of the graph or a scope with inner scopes closed."""
        from tfinspect.layers import scopes, sketch

        completed(Selection, which)
        scope = self._names.scope
        try:
            if name is not None:
                return sketch.neighbourhood(self.op(name), 2 if depth is None else depth)
        except UnknownNameError as unknown:
            try:
                scope = scopes.find_scope(str(name), self._names.scope, self._opened.names)
            except UsageError:
                raise unknown from None
        return sketch.by_scope(self._names.selected(which, scope=scope), scope, depth)

    # Weights

    @checked
    def weights(
        self, patterns: Texts | bool = (), *, everything: bool = False, regex: bool = False, structural: bool = True
    ) -> list[Weight]:
        """The variables and constants that the signature needs, or with `everything` (or `weights(True)`) all.

        Without `structural`, the small constants that hold axes, shapes and names are left out. No value is read.
        """
        texts = () if isinstance(patterns, bool) else read_texts(patterns, "patterns")
        ops = self._names.selected({"everything": everything or patterns is True}, texts, regex, quiet=True)
        found = weights_among(ops)
        kept = [weight for weight in found if structural or not weight.is_structural]
        if not structural and (self.signature or len(kept) < len(found)):
            unneeded = f", and what '{self.signature}' does not need" if self.signature else ""
            notes.note(f"Left out small constants such as axes{unneeded}. {spelled().option('everything')} shows them.")
        return list(map(self._opened.backend.located, kept))

    @checked
    def describe_weights(self, ops: Sequence[Operation]) -> list[Weight]:
        """The variables and constants among some ops, as the graph declares them. It reads no checkpoint."""
        return weights_among(list_of(Operation, ops, "ops"))

    @checked
    def weight_value(self, weight: "Weight | Name") -> Array:
        """The stored value of a variable or a constant."""
        op = self.op(weight.op if isinstance(weight, Weight) else weight)
        if not (found := weights_among([op])):
            raise UsageError(f"{op.name} is a {op.type}, not a variable or a constant. Use eval for it.")
        backend = self._opened.backend
        return backend.value_of(weight if isinstance(weight, Weight) else backend.located(found[0]))

    @checked
    def read_weights(
        self, weights: Sequence[Weight], *, stats: bool = True, save: PathLike | None = None
    ) -> dict[Weight, Stats]:
        """Read the values one at a time: for their statistics, and to write them to an .npz file."""
        listed, measured = list_of(Weight, weights, "weights"), {}

        def values() -> Iterator[tuple[str, Array]]:
            with notes.progress("Reading weights") as task:
                for number, weight in enumerate(listed):
                    task.fraction = number / len(listed)
                    if not save:
                        self.op(weight.op)  # refuses another model's
                        measured[weight] = stats_of_pieces(self._opened.backend.pieces_of(weight))
                        continue
                    array = self.weight_value(weight)
                    if stats:
                        measured[weight] = stats_of(array)
                    yield weight.name, array

        if save:
            from tfinspect.run.saving import save_arrays

            save_arrays(self.writable(save, len(listed)), values())
        else:
            deque(values(), 0)
        return measured if stats else {}

    # Edges

    @checked
    def consumers(self, name: Name, depth: int | None = None) -> list[Neighbour]:
        """Who reads an output, or any output of an op. With a depth, the walk crosses call boundaries too."""
        return self._neighbours(name, depth, upstream=False)

    @checked
    def producers(self, name: Name, depth: int | None = None) -> list[Neighbour]:
        """What an op reads. With a depth, the walk crosses call boundaries too."""
        return self._neighbours(name, depth, upstream=True)

    @checked
    def controls(self, name: Name) -> Controls:
        """An op's control inputs and control outputs."""
        op = self.op(name)
        if not op.control_inputs and not op.control_outputs:
            notes.note(f"{op.name} has no control edges.")
        return Controls(op.control_inputs, op.control_outputs)

    @checked
    def path(self, first: Name, last: Name) -> list[Neighbour]:
        """A shortest chain between two ops, in whichever direction it runs, across call boundaries."""
        start, end = (self.op(self._names.find(name)) for name in (first, last))
        links = walks.shortest_path(start, end)
        if not links and (links := walks.shortest_path(end, start)):
            notes.note(f"The chain runs the other way, from {end.name}.")
        if not links:
            notes.note(f"Neither {start.name} nor {end.name} depends on the other.")
        return [Neighbour(link.op, link.index, link.value, number) for number, link in enumerate(links)]

    # Layers

    @checked
    def layers(self) -> "list[Layer]":
        """The layers between the inputs and the outputs, in dependency order. It does not start TensorFlow."""
        from tfinspect.layers.layer import LayerList

        return LayerList(self._opened.layers.all)

    @checked
    def layer(self, name: str) -> "Layer":
        """A layer, or a scope inside one, by its name or a unique ending."""
        if found := self._opened.layers.find(name.removeprefix("layer:")):
            return found
        raise self._no_layer(name)

    @checked
    def layer_of(self, name: Name) -> "Layer | None":
        """The layer that an op is in. A weight is in the first layer that reads it."""
        return self._opened.layers.of(self.op(name))

    @checked
    def summary(
        self,
        scope: str | None = None,
        depth: int = 1,
        *,
        time: bool = False,
        memory: bool = False,
        feeds: Feeds = None,
        runs: int = 10,
        warmup: int = 2,
        optimize: bool = True,
        **how: "Unpack[RunOptions]",
    ) -> Summary:
        """A row for each layer, or for each part of one. `time` profiles the model, with the arguments from `feeds` on.

        `memory` adds the most that activations take at once while a layer runs.
        """
        if depth < 1:
            raise UsageError(f"A depth of {depth} shows nothing. Use 1 for the layers, and more for their parts.")
        given = self._names.given_shapes(completed(RunOptions, how)["shapes"])
        layers = self._opened.layers.under(scope := (self.scope if scope is None else scope).strip("/"), depth)
        if layers is None:
            raise self._no_layer(scope)
        spent = self.profile(None, feeds, runs=runs, warmup=warmup, optimize=optimize, **how).spent() if time else None
        return overview.summary(self._opened, layers, given, spent, memory)

    # State for later runs

    @checked
    def tensor(self, what: Name, scope: str = "", variables: "Mapping[str, Tensor] | None" = None) -> "Tensor":
        """A name or an expression as a Tensor. Names are looked up in `variables`, `let`'s names, then `scope`."""
        return self._names.tensor(what, scope, variables)

    @checked
    def constant(self, value: object, shape: Sequence[int] | None = None, dtype: object = None) -> "Tensor":
        """A Tensor of a fixed value. Without a dtype, as an operand it takes that of the other tensor."""
        from tfinspect.expressions.tensor import constant

        return constant(self._opened.backend, value, shape, dtype)

    @checked
    def let(self, name: str, expression: Name) -> "Tensor":
        """Name an expression, for use wherever a name is taken."""
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"let takes a plain name, such as h, not '{brief(name)}'.")
        tensor = self._names.named_tensors[name] = self.tensor(expression)
        return tensor

    @property
    def named_tensors(self) -> "Mapping[str, Tensor]":
        """What `let` has named."""
        return dict(self._names.named_tensors)

    @checked
    def feed(self, feeds: Feeds, **how: "Unpack[FeedOptions]") -> list[Feed]:
        """Give outputs values for all later runs. A run's own feeds take their place."""
        made = self.read_feeds(feeds, **how)
        self._names.real = how.get("real") or self._names.real
        self._names.feeds.update((each.output, each) for each in made)
        return made

    @checked
    def read_feeds(self, feeds: Feeds, **how: "Unpack[FeedOptions]") -> list[Feed]:
        """Read and convert values as a run would, without running or keeping them."""
        from tfinspect.run.inputs import input_name, read_feeds

        names, options = self._opened.names, completed(FeedOptions, {"real": self.real, **how})
        options["shapes"] = self._names.given_shapes(options["shapes"])
        given = self._names.by_input(feeds, "feeds")
        lasting = {each.output: Fed(each.array, each.dtype) for each in self.feeds()}
        return [
            Feed(output, input_name(names, output), fed.array, fed.dtype, _source(given[output]), dict(how))
            for output, fed in read_feeds(self._opened, unwrapped_feeds(given), options, lasting).items()
        ]

    @checked
    def samples(self, feeds: Feeds = None, **how: "Unpack[SampledOptions]") -> list[str]:
        """The names of the samples in `data`."""
        return self._names.stream(None, feeds, how).names()

    @checked
    def read_sample(self, number: int, feeds: Feeds = None, **how: "Unpack[SampledOptions]") -> list[Feed]:
        """One sample of `data`, by its place from 0, as feeds for a run."""
        from tfinspect.data.runner import Runner
        from tfinspect.run.inputs import input_name

        stream = self._names.stream(None, feeds, how)
        runner = Runner.of(stream)
        [([sample], rows)] = stream.results(runner.rows, 1, lambda each: each == number)
        source = f"@{path}" if (path := stream.path_of(sample.name)) else f"sample {sample.name}"
        made = next(runner.requests(rows))[0].feeds
        return [
            Feed(output, input_name(self._opened.names, output), *fed, source)
            for output in sample.feeds
            if isinstance(fed := made[output], Fed)
        ]

    @checked
    def changed_by(self, fetches: Fetches = None, feeds: Feeds = None) -> list[Operation]:
        """The variables and tables that a run would change."""
        request = self._names.request(fetches, feeds, {})
        wanted: list[Output | Operation] = [*request.fetches, *self._opened.stored.run_with(list(request.fetches))]
        return list(dict.fromkeys(updated(Needs(wanted, request.feeds.keys()).ops)))

    @checked
    def unfeed(self, names: Fetches = None) -> list[Feed]:
        """Forget some of the feeds that `feed` set, or all of them. Returns those."""
        outputs = dict.fromkeys(self._names.feeds if names is None else map(self._names.input, as_list(names)))
        if absent := [output.name for output in outputs if output not in self._names.feeds]:
            raise UsageError(f"{some(absent)} is not fed. {spelled().command('feeds')} lists what is.")
        return [self._names.feeds.pop(output) for output in outputs]

    @checked
    def feeds(self) -> list[Feed]:
        """The feeds that `feed` has set."""
        return list(self._names.feeds.values())

    @property
    def real(self) -> bool:
        """Whether runs and feeds take quantized values as real numbers, unless they say otherwise. It can be set."""
        return self._names.real

    @real.setter
    @checked
    def real(self, is_on: bool) -> None:
        self._names.real = is_on

    @property
    def device(self) -> str:
        """Where runs go unless they say otherwise. `use_device` changes it."""
        return self._names.device

    @checked
    def use_device(self, name: str) -> Device:
        """Send later runs to auto, cpu, gpu or gpu:N. Returns the device that this stands for."""
        chosen = self._opened.backend.choose_device(name)
        self._names.device = name
        return chosen

    @checked
    def warm_up(self) -> None:
        """Load TensorFlow and infer the shapes now. It may be called from another thread."""
        self._opened.backend.start()
        from tfinspect.run import evaluation  # noqa: F401 - preloads what a run imports

        self._opened.backend.shapes()

    # Runs

    @overload
    def eval(self, fetches: Name, feeds: Feeds = None, **how: "Unpack[SampledOptions]") -> Evaluated: ...

    @overload
    def eval(
        self,
        fetches: list[Named] | tuple[Named, ...] | None = None,
        feeds: Feeds = None,
        **how: "Unpack[SampledOptions]",
    ) -> list[Evaluated]: ...

    @checked
    def eval(self, fetches: Fetches = None, feeds: Feeds = None, **how: "Unpack[SampledOptions]") -> Evaluated:
        """An array for one output. A list for a list, or for a name that gives several. What never ran gives None.

        With `data`, each array has a first axis of samples.
        """
        arrays = [value.array for value in _results(self.run(fetches, feeds, **how))]
        is_one = not (fetches is None or isinstance(fetches, list | tuple)) and len(arrays) == 1
        return arrays[0] if is_one else arrays

    @checked
    def run(self, fetches: Fetches = None, feeds: Feeds = None, **how: "Unpack[SampledOptions]") -> "list[Value]":
        """As `eval`, with each value's name, statistics and iterations. With `data`, each sample has its own values."""
        self._opened.backend.start()
        named = [] if fetches is None or isinstance(fetches, Mapping) else as_list(fetches)
        pairs = [(name, output) for name in named for output in self._names.fetched(name)]
        labels = [name for name, _ in pairs]
        request, stream = self._names.sampled([output for _, output in pairs] or fetches, feeds, how)
        from tfinspect.run.evaluation import ValueList, evaluate

        values = ValueList()

        def with_names() -> ValueList:
            has_keys = self.signature or self._opened.stored.tensor_names
            keys = {port.name: port.key for port in reversed(self._opened.ports().outputs)} if has_keys else {}
            layers = {n: self._names.layer_named(n, self._names.scope) for n in labels if isinstance(n, str)}
            for value, asked in zip(values, itertools.cycle(labels or [None])):
                value.key = keys.get(value.name)
                if isinstance(asked, str) and self._opened.is_added(value.name):
                    value.name = asked
                elif isinstance(asked, str) and (layer := layers[asked]):
                    value.layer = layer.name if len(layer.outputs) == 1 else None
            return values

        if stream:
            from tfinspect.data.values import add_values

            with stream.keeping(with_names):
                add_values(values, stream)
        elif request.fetches:
            values += evaluate(self._opened, request)
        return with_names()

    @checked
    def score(
        self,
        output: "Name | None" = None,
        feeds: Feeds = None,
        *,
        truth: object = None,
        labels: "PathLike | Sequence[str] | None" = None,
        **how: "Unpack[SampledOptions]",
    ) -> "Score":
        """How well an output meets the truth, over `data`: the accuracy for classes, or the errors for real values.

        `truth` is a source as `data` is. Without it, a sample's class is its folder, or the second item of a pair.
        """
        from tfinspect.data.score import score

        stream = self._names.stream(output, feeds, how)
        request = stream.request
        if len(request.fetches) != 1:
            keys = [port.label for port in self._opened.ports().outputs if port.output in request.fetches]
            raise UsageError(f"score takes one output. Name it: {some(keys or [o.name for o in request.fetches], 12)}")
        stream.request = replace(request, optimize=True)
        return score(stream, truth, self._names.class_names(labels, request.fetches))

    @checked
    def save_values(self, path: PathLike, values: "Sequence[Value]", *, every_iteration: bool = False) -> None:
        """Write the results of `run` to an .npy or .npz file, under their keys or else their names.

        With `every_iteration`, an .npz file adds KEY#0, KEY#1 and so on for a result in a loop. An .npy stacks them.
        """
        from tfinspect.run import saving

        values = _results(values)
        saving.save_values(self.writable(path, len(values)), values, every_iteration)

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
        from tfinspect.compare.measures import Tolerance

        return expected.mismatches(_results(values), expected.load(os.fspath(path)), Tolerance(rtol, atol), complete)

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
        """Statistics for every output that the fetches need, or with `by="layer"` for each layer's outputs.

        `save` writes their values from the same run, and `values` keeps them in each trace's `arrays`.
        """
        from tfinspect.api.tracing import Wanted, trace

        wanted = Wanted(patterns, regex, by, self.writable(save, 1) if save else None, values)
        return trace(self._names, fetches, feeds, wanted, how)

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
        from tfinspect.api.tracing import Wanted, trace

        wanted = Wanted(patterns, regex, by, self.writable(save, 1) if save else None, values, first_bad=True)
        return next(iter(trace(self._names, fetches, feeds, wanted, how)), None)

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
        request = self._names.request(fetches, feeds, how)
        from tfinspect.run.profiling import profile

        return profile(self._opened, replace(request, optimize=optimize), runs, warmup)

    # Checks, comparisons and files

    @checked
    def check(
        self,
        *,
        ignore: Texts = (),
        allow: Texts = (),
        io: PathLike | None = None,
        deny_ops: Texts = (),
        only_ops: Texts | os.PathLike[str] | None = None,
        max_params: int | None = None,
        runtimes: Texts = (),
        ram: int | str | None = None,
        feeds: Feeds = None,
        shapes: GivenShapes | None = None,
    ) -> "list[Finding]":
        """The findings in every MetaGraph, or in the one that `tags` chose. `only_ops` may be the Path of a list.

        Each of `runtimes`, such as "micro", is asked to load and run the model, on `feeds` or on random input.
        `shapes` fixes the sizes of inputs for that, and `ram` is the size of TFLite Micro's arena.
        """
        from tfinspect.check import checker, io_changed

        if isinstance(only_ops, os.PathLike):
            only_ops = checker.read_op_types(only_ops)
        elif only_ops is not None:
            only_ops = read_texts(only_ops, "only_ops")
        saved = None if io is None else io_changed.read_contract(os.fspath(io))
        policy = checker.Policy(ignore, allow, saved, deny_ops, only_ops, max_params, self._opened.chosen is not None)
        found = checker.check([self._opened, *map(Opened, self._backends[1:])], self.file, policy)
        if self._names.by_input(feeds, "feeds") and not runtimes:
            raise UsageError(f"Feeds are for a runtime to run. Add {spelled().option('runtimes', 'NAME')}.")
        if not runtimes and ram is None:
            return found
        from tfinspect.runtimes.asking import ask

        if broken := [each.rule for each in found if each.level == "error" and each.rule in checker.NOT_RUNNABLE]:
            notes.note(f"No runtime was asked, as the model cannot be run: {some(dict.fromkeys(broken))}.")
            return found
        request = self._names.request([], feeds, {"shapes": shapes or {}, "allow": allow, "device": "cpu"})
        asked = (
            each for each in ask(self._opened, request, list(runtimes), ram, self._options) if each.rule not in ignore
        )
        return sorted(
            [*found, *(each._replace(model=self.file, tags=tuple(self.tags)) for each in asked)],
            key=lambda each: each.level,
        )

    @checked
    def diff(
        self,
        other: "Model | PathLike",
        feeds: Feeds = None,
        *,
        values: bool = False,
        rtol: float | None = None,
        atol: float | None = None,
        save: PathLike | None = None,
        outputs_only: bool = False,
        by: str = "op",
        min_snr: float | None = None,
        arrays: bool = True,
        pair: Mapping[str, str] | None = None,
        other_layout: str | None = None,
        causes: bool = False,
        truth: object = None,
        labels: "PathLike | Sequence[str] | None" = None,
        max_accuracy_drop: float | None = None,
        min_agreement: float | None = None,
        **how: "Unpack[SampledOptions]",
    ) -> "ChangeList":
        """What changed from this model to `other`, which is a Model or a path.

        A signature that was chosen for this model is used for `other` too, unless `other` lacks it or has its own.

        With `values`, both run on the same feeds, and `save` writes both sides of each output that differs.
        `outputs_only` compares only the interface, and with `values` the results. `by` is "op" or "layer".
        Without `arrays`, a change need not keep its two values, which for a large batch is most of the memory.

        A value agrees at `min_snr` decibels, or within `rtol` and `atol`. With a conversion, the default is 80 dB.
        Where the files leave doubt, `pair` maps our ports' names to theirs, and `other_layout` is "nchw" or "nhwc".

        With `data`, errors are pooled over its samples, and `truth` and `labels` are as for `score`. The two gates are
        shares from 0 to 1. `causes` adds a row for each layer that the conversion rounds. `differs` is the verdict.
        """
        completed(SampledOptions, how)
        if by not in ("op", "layer"):
            raise wrong("by", by, "one of op layer")
        pair = {} if pair is None else pair
        if not isinstance(pair, Mapping) or not all(isinstance(name, str) for name in (*pair, *pair.values())):
            raise wrong("pair", pair, "a mapping from our ports' names to the other model's")
        if other_layout not in (None, "nchw", "nhwc"):
            raise wrong("other_layout", other_layout, "one of nchw nhwc")
        if outputs_only and by == "layer":
            only, grouped = spelled().name("outputs_only"), spelled().option("by", "layer")
            raise UsageError(f"{only} looks at no layer, so {grouped} has nothing to group. Leave one of them out.")
        if not isinstance(other, Model | str | os.PathLike):
            raise wrong("other", other, "a Model or a path")
        request, stream = self._names.sampled([], feeds, how) if values else (None, None)
        from tfinspect.compare.sampled import Gates, Labelled

        gates, data = Gates(max_accuracy_drop, min_agreement), None
        if stream:
            data = Labelled(stream, truth, self._names.class_names(labels, stream.request.fetches), gates)
        elif gates != Gates() or truth is not None or labels is not None or how.get("data") is not None:
            both = f"{spelled().option('values')} and {spelled().name('data')}"
            raise UsageError(f"Samples, their truth and the gates on them are compared with {both}. Give both.")
        from tfinspect.compare.diff import diff
        from tfinspect.compare.measures import Standard, Tolerance
        from tfinspect.compare.runs import Pairing
        from tfinspect.compare.verdict import Choices
        from tfinspect.run.saving import save_arrays

        standard, pairing = Standard(Tolerance(rtol, atol), min_snr), Pairing(pair, other_layout)
        choices = Choices(standard, outputs_only, by == "layer", arrays or bool(save), pairing, causes)
        with ExitStack() as stack:
            second = other if isinstance(other, Model) else stack.enter_context(self.load_second(other))
            if values:
                second._opened.backend.start()  # it loads while ops and weights are compared
            if second._opened.chosen is None and self._opened.chosen in second.signatures:
                second.signature = self._opened.chosen
                stack.callback(second._opened.choose, None)
            path = save and self.writable(second.writable(save), 2)
            found = diff(self._opened, second._opened, request, choices, data)
        sides = [(f"{side}/{c.name}", a) for c in found for side, a in zip(("model", "other"), c.arrays, strict=False)]
        if path and sides:
            save_arrays(os.fspath(path), sides)
        return found

    @checked
    def load_second(
        self, path: PathLike, tags: str | None = None, signature: str | None = None, checkpoint: PathLike | None = None
    ) -> "Model":
        """Open a model to compare with, under this one's options. It gets this one's tags too, if it has them."""
        options = self._options._replace(tags=tags, checkpoint=checkpoint, any_tags=False)
        if tags is None and self._options.tags is not None:
            with suppress(UsageError):
                return Model(path, options._replace(tags=self._options.tags), signature, is_second=True)
        return Model(path, options, signature, is_second=True)

    @checked
    def extract(
        self,
        path: PathLike,
        outputs: Renamed = None,
        *,
        inputs: Renamed = None,
        const: Feeds = None,
        feeds: Feeds = None,
        fold: bool = True,
        verify: bool = True,
        drop_asserts: bool = False,
        quantize: str | None = None,
        keep_float: Texts = (),
        integer_ports: bool = False,
        opset: int | None = None,
        min_snr: float | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        truth: object = None,
        labels: "PathLike | Sequence[str] | None" = None,
        max_accuracy_drop: float | None = None,
        min_agreement: float | None = None,
        **how: "Unpack[SampledOptions]",
    ) -> "Extracted":
        """Write what computes `outputs` from `inputs`: a .pb, .pbtxt, .tflite or .onnx file, or else a SavedModel.

        A name may be written NEW=NAME. `const` builds values in, and `shapes` fixes those of inputs.
        `feeds` and `fill` give the input on which the result is verified against this model before it is written.

        For a .tflite file, `quantize` is "float16", "weights" or "int8", which calibrates on `data` and leaves the
        layers of `keep_float` alone. A conversion is verified as by `diff`, whose gates it takes.
        """
        request, data = self._names.with_data(None if outputs is None else [], feeds, how)
        from tfinspect.api.cutting import wanted_inputs, wanted_outputs, write
        from tfinspect.compare.measures import Standard, Tolerance
        from tfinspect.compare.sampled import Gates
        from tfinspect.convert.conversion import Proof, Target
        from tfinspect.extract.plan import Plan, Wanted
        from tfinspect.run.inputs import read_feeds

        wanted = wanted_outputs(self._names, outputs) or list(map(Wanted, request.fetches))
        if not wanted:
            raise UsageError("There are no outputs to extract. Name one, or give None for those that io shows.")
        cuts = wanted_inputs(self._names, inputs)
        constants = read_feeds(self._opened, self._names.by_input(const, "constants"), request.options)
        plan = Plan(os.fspath(path), wanted, cuts, constants, request, fold, verify, drop_asserts)
        target = Target(quantize, tuple(map(self.layer, keep_float)), integer_ports, opset)
        classes = () if labels is None else self._names.class_names(labels, request.fetches)
        proof = Proof(
            Standard(Tolerance(rtol, atol), min_snr), data, truth, classes, Gates(max_accuracy_drop, min_agreement)
        )
        return write(self._opened, plan, target, proof, self._options)

    freeze = extract

    @checked
    def writable(self, path: PathLike, arrays: int | None = None) -> str:
        """The path, once it is known to be writable, no part of the model, and able to hold that many `arrays`."""
        files.refuse_overwrite(os.fspath(path), [*self._opened.stored.parts, *map(Path, self._options.op_libraries)])
        if arrays is not None:
            from tfinspect.run.saving import check_suffix

            check_suffix(os.fspath(path), arrays)
        files.check_writable(os.fspath(path))
        return os.fspath(path)

    def _neighbours(self, name: Name, depth: int | None, upstream: bool) -> list[Neighbour]:
        start, step = self._names.find(name), walks.sources if upstream else walks.readers
        visits = walks.tree(start, step, 1 if depth is None else depth, cross=depth is not None)
        if not visits:
            goes_on = depth is None and any(step(start, True))
            beyond = f" {spelled().option('depth', '1')} looks beyond its function." if goes_on else ""
            notes.note(f"{start.name} has no {'inputs' if upstream else 'consumers'}.{beyond}")
        return [Neighbour(link.op, link.index, link.value, level, repeated) for link, level, repeated in visits]

    def _no_layer(self, name: str) -> UsageError:
        near = did_you_mean(name, [layer.name for layer in self._opened.layers.all[:5000]])
        advice = near or f" The {spelled().command('summary')} command lists them."
        return UsageError(f"The model has no layer '{brief(name)}'.{advice}")


@checked
def load(
    path: PathLike,
    *,
    tags: Texts | None = None,
    signature: str | None = None,
    checkpoint: PathLike | None = None,
    op_libraries: Paths = (),
    verbose: bool = False,
    any_tags: bool = False,
    weights_only: bool = False,
    allow_lambda: bool = False,
    keras_code: Paths = (),
    shapes: GivenShapes | None = None,
    raw_weights: bool = False,
) -> Model:
    """Open a TensorFlow, Keras, TFLite, TF.js or ONNX model. A runtime starts only for shapes or values.

    With `any_tags`, a file may have several MetaGraphs and no default, which suits `info` and `check`.
    With `weights_only`, a checkpoint needs no graph, which suits `info` and `weights`.
    A Keras file may run its Lambda layers with `allow_lambda`, and use what the Python files `keras_code` define.
    `shapes` gives the inputs of a subclassed Keras model. With `raw_weights`, a Keras file opens as its arrays alone.
    """
    if not isinstance(shapes, Mapping | None):
        raise wrong("shapes", shapes, 'a mapping from names, such as {"x": [1, 3]}')
    sizes = {str(k): parse_shape(v) if isinstance(v, str) else checked_shape(v) for k, v in (shapes or {}).items()}
    libraries = [os.path.abspath(os.path.expanduser(each)) for each in op_libraries]  # the caller may change folder
    code = [os.fspath(each) for each in keras_code]
    joined = None if tags is None else ",".join(tags)
    options = LoadOptions(
        joined, checkpoint, libraries, verbose, any_tags, weights_only, allow_lambda, code, sizes, raw_weights
    )
    return Model(path, options, signature)


@checked
def devices(target: str | None = None, *, verbose: bool = False) -> list[Device]:
    """The devices that TensorFlow offers here, or on the server at `target`."""
    return registry.list_devices(target, verbose)


def cache_entries() -> "list[CacheEntry]":
    """What the cache holds, the least recently used entry first."""
    from tfinspect.base import cache

    return cache.entries()


def clear_cache() -> "list[CacheEntry]":
    """Remove every entry that no running process uses, and return those."""
    from tfinspect.base import cache

    return cache.trim(0)


def _results(values: object) -> "list[Value]":
    """Those of a data set are stacked."""
    from tfinspect.run.evaluation import Value

    listed = list_of(Value, values, "values")
    if not any(value.sample for value in listed):
        return listed
    from tfinspect.data.values import stacked

    return stacked(listed)


def _source(value: object) -> str:
    return value.text if isinstance(value, FeedText) else brief(" ".join(str(value).split()))
