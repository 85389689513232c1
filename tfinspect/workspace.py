"""An open model with its engine: what `tfinspect.load` returns. The commands are thin over this."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, overload

from tfinspect.errors import UsageError
from tfinspect.formats.opening import PathLike, Tags, open_stored
from tfinspect.inference.known_shapes import KnownShapes
from tfinspect.model import Operation, Output
from tfinspect.names import selection
from tfinspect.run.opened import Opened
from tfinspect.run.options import RunOptions
from tfinspect.tensors.shapes import Shape, checked_shape
from tfinspect.text import brief, did_you_mean
from tfinspect.variables.weights import Weight, weights_among

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.check.findings import Finding
    from tfinspect.compare.changes import Change
    from tfinspect.compare.saved import Mismatch
    from tfinspect.engine.client import Engine
    from tfinspect.engine.messages import Device
    from tfinspect.expressions.tensor import Tensor
    from tfinspect.run.evaluation import Value
    from tfinspect.run.inputs import Inputs
    from tfinspect.run.profiling import Profile
    from tfinspect.run.tracing import Trace
    from tfinspect.signatures.ports import Ports
    from tfinspect.tensors.arrays import Array

    Fetch = str | Output | Operation | Tensor
    Feeds = Mapping[Any, object] | None


class Running(TypedDict, total=False):
    """The keywords of every method that runs the model. They mirror the command line's options."""

    shapes: Mapping[Any, Sequence[int | None]]
    fill: str | None
    seed: int
    pixel_range: tuple[float, float] | None
    decimal: str | None
    device: str
    target: str | None
    timeout: float | None
    allow: Collection[str]
    max_iterations: int


def load(
    path: PathLike,
    *,
    tags: Tags = None,
    signature: str | None = None,
    checkpoint: PathLike | None = None,
    op_libraries: Iterable[PathLike] = (),
    verbose: bool = False,
) -> Model:
    """Open a GraphDef, a SavedModel or a checkpoint. TensorFlow starts only when a shape or a value is asked for."""
    return Model(path, tags, signature, checkpoint, op_libraries, verbose)


def devices(target: str | None = None, *, verbose: bool = False) -> list[Device]:
    """The devices that TensorFlow offers here, or on the server at `target`."""
    from tfinspect.engine.client import Engine
    from tfinspect.run.placement import list_devices

    engine = Engine(verbose=verbose)
    try:
        return list_devices(engine, target)
    finally:
        engine.stop()


class Model:
    """One model. Close it, or use it in a `with` block, to end its TensorFlow process."""

    def __init__(
        self,
        path: PathLike,
        tags: Tags = None,
        signature: str | None = None,
        checkpoint: PathLike | None = None,
        op_libraries: Iterable[PathLike] = (),
        verbose: bool = False,
        *,
        any_tags: bool = False,
        weights_only: bool = False,
    ) -> None:
        """With `any_tags`, several MetaGraphs are no error. With `weights_only`, a checkpoint needs no graph."""
        self.path = os.fspath(path)
        self.op_libraries, self.verbose = [os.fspath(each) for each in op_libraries], verbose
        self._named_signature = signature
        ops = self.engine.ready() if self.op_libraries else []
        self._shapes = KnownShapes(lambda: self.engine)
        self._stored = open_stored(
            path, tags, checkpoint, ops, infer=self._shapes.of, any_tags=any_tags, weights_only=weights_only
        )
        self.opened = Opened(self._stored[0], lambda: self.engine, self._shapes, signature)

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Model {self.path!r} {self.kind}>"

    def close(self) -> None:
        if "engine" in vars(self):
            self.opened.close()
            self.engine.stop()

    @cached_property
    def engine(self) -> Engine:
        from tfinspect.engine.client import Engine

        return Engine(self.op_libraries, self.verbose)

    @property
    def kind(self) -> str:
        return self.opened.stored.file.kind

    @property
    def tags(self) -> list[str]:
        return self.opened.stored.tags

    @property
    def signatures(self) -> list[str]:
        return list(self.opened.stored.signatures)

    @property
    def signature(self) -> str | None:
        """The key of the signature in use. Assign to it to use another."""
        chosen = self.opened.names.signature
        return chosen.key if chosen else None

    @signature.setter
    def signature(self, key: str | None) -> None:
        self.opened.choose(key)

    @property
    def operations(self) -> tuple[Operation, ...]:
        """Every op in stored order, with each function's body after its call."""
        return tuple(self.opened.stored.graph.expanded())

    def op(self, name: str) -> Operation:
        return self.opened.names.op(name)

    def output(self, name: str) -> Output:
        return self.opened.names.output(name)

    def io(self) -> Ports:
        """The inputs and outputs: the signature's, or guesses."""
        return self.opened.io()

    def infer(self, shapes: Mapping[Any, Sequence[int | None]]) -> dict[Output, Shape]:
        """Every output's shape, inferred again from the shapes given."""
        found = self.opened.shapes(given={self._fed(name): checked_shape(shape) for name, shape in shapes.items()})
        return {output: found.of(output) for op in self.operations for output in op.outputs}

    def weights(self, everything: bool = False) -> list[Weight]:
        """The variables and constants that the signature needs, described from the graph and the checkpoint's index."""
        ops = selection.covered(self.opened.names, everything=everything, quiet=True)
        return self.opened.indexed(weights_among(ops))

    def weight_value(self, weight: Weight) -> Array:
        return self.opened.value_of(weight)

    def tensor(self, what: Fetch, scope: str = "", variables: Mapping[str, Tensor] | None = None) -> Tensor:
        """A name or an expression as a Tensor. Names are sought in `variables`, and then from `scope`."""
        from tfinspect.expressions.parser import tensor_for
        from tfinspect.expressions.tensor import Tensor

        def named(name: str) -> Tensor:
            known = variables.get(name) if variables else None
            return known or Tensor(self.opened.additions, self.opened.names.output(name, scope))

        if isinstance(what, str):
            return tensor_for(what, named, self.constant)
        return what if isinstance(what, Tensor) else Tensor(self.opened.additions, self._own(what))

    def constant(self, value: object, shape: Sequence[int] | None = None, dtype: object = None) -> Tensor:
        from tfinspect.expressions.tensor import constant

        return constant(self.opened.additions, value, shape, dtype)

    @overload
    def eval(self, fetches: Fetch, feeds: Feeds = None, **how: Unpack[Running]) -> Any: ...
    @overload
    def eval(
        self, fetches: list[Any] | tuple[Any, ...] | None = None, feeds: Feeds = None, **how: Unpack[Running]
    ) -> list[Any]: ...
    def eval(self, fetches: Any = None, feeds: Feeds = None, **how: Unpack[Running]) -> Any:
        """An array for one fetch, or a list for a list. What never ran, and a handle, give None."""
        arrays = [value.array for value in self.run(fetches, feeds, **how)]
        return arrays if fetches is None or isinstance(fetches, list | tuple) else arrays[0]

    def run(self, fetches: Any = None, feeds: Feeds = None, **how: Unpack[Running]) -> list[Value]:
        """As `eval`, with each value's name, statistics and iterations."""
        from tfinspect.run.evaluation import evaluate

        outputs = self._fetched(fetches)
        request = self._request(feeds, how)
        values = evaluate(self.opened.names, self.opened.runner, outputs, *request) if outputs else []
        keys = {port.name: port.key for port in reversed(self.opened.ports().outputs)} if self.signature else {}
        for value, asked in zip(values, _listed(fetches) or [None] * len(values), strict=True):
            value.key = keys.get(value.name)
            if isinstance(asked, str) and self.opened.is_added(value.name) and asked != value.name:
                value.name = asked
        return values

    def expect(
        self, path: PathLike, values: Sequence[Value], *, rtol: float | None = None, atol: float | None = None
    ) -> list[Mismatch]:
        """How the results of `run` differ from those in an .npy or .npz file."""
        from tfinspect.compare import saved
        from tfinspect.tensors import tolerance

        return saved.mismatches(values, saved.load(os.fspath(path)), tolerance.Tolerance(rtol, atol))

    def trace(self, fetches: Any = None, feeds: Feeds = None, **how: Unpack[Running]) -> list[Trace]:
        """Statistics for every output that the fetches need, in dependency order."""
        from tfinspect.run.tracing import trace

        return trace(self.opened.names, self.opened.runner, self._fetched(fetches), *self._request(feeds, how))

    def first_bad(self, fetches: Any = None, feeds: Feeds = None, **how: Unpack[Running]) -> Trace | None:
        """The first output to hold NaN or Inf although its inputs are finite, with those inputs."""
        from tfinspect.run.tracing import first_bad

        return first_bad(self.trace(fetches, feeds, **how))

    def profile(
        self,
        fetches: Any = None,
        feeds: Feeds = None,
        *,
        runs: int = 10,
        warmup: int = 2,
        optimize: bool = True,
        **how: Unpack[Running],
    ) -> Profile:
        from tfinspect.run.profiling import profile

        inputs, options = self._request(feeds, how)
        options = options._replace(optimize=optimize)
        return profile(self.opened.names, self.opened.runner, self._fetched(fetches), inputs, options, runs, warmup)

    def check(
        self,
        *,
        ignore: Collection[str] = (),
        allow: Collection[str] = (),
        io: PathLike | None = None,
        deny_ops: Collection[str] = (),
        only_ops: Collection[str] | None = None,
        max_params: int | None = None,
    ) -> list[Finding]:
        """The findings in every MetaGraph, or in the one that `tags` chose."""
        from tfinspect.check import checker, contract

        saved = None if io is None else contract.read(os.fspath(io))
        policy = checker.Policy(ignore, allow, saved, deny_ops, only_ops, max_params, self._named_signature is not None)
        others = [Opened(stored, lambda: self.engine, self._shapes) for stored in self._stored[1:]]
        return checker.check([self.opened, *others], self.path, policy)

    def diff(
        self,
        other: Model,
        feeds: Feeds = None,
        *,
        values: bool = False,
        rtol: float | None = None,
        atol: float | None = None,
        **how: Unpack[Running],
    ) -> list[Change]:
        """What changed from this model to `other`. With `values`, both run on the same feeds."""
        from tfinspect.compare import changes, parting
        from tfinspect.tensors.tolerance import Tolerance

        tolerance, every = Tolerance(rtol, atol), self._named_signature is None and other._named_signature is None
        found = changes.structural_changes(self.opened, other.opened, tolerance, every)
        if values:
            found += parting.value_changes(self.opened, other.opened, *self._request(feeds, how), tolerance)
        return found

    def _own(self, what: object) -> Output:
        output = what.output(0) if isinstance(what, Operation) else getattr(what, "output", what)
        if not isinstance(output, Output):
            raise UsageError(f"{brief(repr(what))} is not a name, an Output or a Tensor. Give one of these.")
        if not self.opened.stored.owns(output):
            raise UsageError(f"{output.name} belongs to another model. Look it up in this one by its name.")
        return output

    def _fed(self, what: object) -> Output:
        return self.opened.names.output(what, feed=True) if isinstance(what, str) else self._own(what)

    def _fetched(self, fetches: Any) -> list[Output]:
        if fetches is None:
            return self.opened.default_outputs()
        return [self.tensor(each).output if isinstance(each, str) else self._own(each) for each in _listed(fetches)]

    def _request(self, feeds: Feeds, how: Running) -> tuple[Inputs, RunOptions]:
        from tfinspect.feeds.slot import Reading
        from tfinspect.run.inputs import Inputs

        for keyword in how.keys() - Running.__optional_keys__:
            raise UsageError(f"There is no option '{keyword}'.{did_you_mean(keyword, Running.__optional_keys__)}")
        options = RunOptions(**{name: how[name] for name in RunOptions._fields if name in how})  # type: ignore[literal-required]
        reading = Reading(**{name: how[name] for name in Reading._fields if name in how})  # type: ignore[literal-required]
        if not isinstance(feeds, Mapping | None):
            raise UsageError('Feeds are a mapping from names to values, as in {"x": [1, 2]}.')
        given = {self._fed(name): value for name, value in (feeds or {}).items()}
        if len(given) < len(feeds or {}):
            raise UsageError("Two feeds name the same output. Give each output one value.")
        shapes = {self._fed(name): checked_shape(shape) for name, shape in how.get("shapes", {}).items()}
        return Inputs(given, shapes, how.get("fill"), reading), options.validated()


def _listed(fetches: Any) -> list[Any]:
    return [] if fetches is None else list(fetches) if isinstance(fetches, list | tuple) else [fetches]
