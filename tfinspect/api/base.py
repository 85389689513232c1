"""The part of `Model` that opens and closes it, and finds things by name."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from tfinspect import files
from tfinspect.arguments import PathLike, Paths, Texts, checked, wrong
from tfinspect.errors import UsageError
from tfinspect.formats.opening import open_stored
from tfinspect.formats.reader import KerasOptions
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.inference.known_shapes import KnownShapes
from tfinspect.model import Operation, Output
from tfinspect.run.opened import Opened
from tfinspect.run.options import GivenShapes, Named
from tfinspect.tensors.shapes import Dims, checked_shape, parse_shape
from tfinspect.text import brief

if TYPE_CHECKING:
    from tfinspect.engine.client import Engine
    from tfinspect.expressions.tensor import Tensor
    from tfinspect.layers.layer import Layer

Name: TypeAlias = "str | Operation | Output | Tensor"
Self = TypeVar("Self", bound="ModelBase")
Item = TypeVar("Item")


class ModelBase:
    @checked
    def __init__(
        self,
        path: PathLike,
        tags: Texts | None = None,
        signature: str | None = None,
        checkpoint: PathLike | None = None,
        op_libraries: Paths = (),
        verbose: bool = False,
        *,
        any_tags: bool = False,
        weights_only: bool = False,
        allow_lambda: bool = False,
        keras_code: Paths = (),
    ) -> None:
        """See `load`."""
        self.file = os.fspath(path)
        self.op_libraries, self.verbose = [os.fspath(each) for each in op_libraries], verbose
        self._keras = KerasOptions(allow_lambda, [os.fspath(each) for each in keras_code], verbose)
        self._named_signature = signature
        self._scope = ""
        self._named_tensors: dict[str, Tensor] = {}
        self._shapes = KnownShapes(lambda: self._engine, self.file)
        self._stored = open_stored(
            path,
            None if tags is None else ",".join(tags),
            checkpoint,
            self._engine.ready() if self.op_libraries else [],
            infer=self._shapes.of,
            keras=self._keras,
            any_tags=any_tags,
            weights_only=weights_only,
        )
        self._opened = self._open(self._stored[0], signature)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Model {self.file!r} {self.kind}>"

    def close(self) -> None:
        """End the model's TensorFlow process. A later run starts another, from the saved state."""
        if "_engine" in vars(self):
            self._opened.close()
            self._engine.stop()

    @checked
    def interrupt(self) -> None:
        """From another thread: end the run that is under way, which raises RunError. State is lost, as by `close`."""
        if "_engine" in vars(self):
            self._engine.interrupt()

    @property
    def kind(self) -> str:
        stored = self._opened.stored
        return stored.kind if stored.file.keras_classes is None else "keras"

    @property
    def tags(self) -> list[str]:
        return self._opened.stored.tags

    @property
    def signatures(self) -> list[str]:
        return list(self._opened.stored.signatures)

    @property
    def signature(self) -> str | None:
        """The key of the signature in use. Assign to it to use another."""
        chosen = self._opened.names.signature
        return chosen.key if chosen else None

    @signature.setter
    @checked
    def signature(self, key: str | None) -> None:
        self._opened.choose(key)
        self._named_signature = key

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
        """The scope that listings cover, and in which names are sought first. `cd` changes it."""
        return self._scope

    @checked
    def cd(self, scope: str = "/") -> str:
        """Go into a scope, a call or a function's body, and return its whole name."""
        from tfinspect.layers.scopes import find_scope

        self._scope = find_scope(scope, self._scope, self._opened.names)
        return self._scope

    @checked
    def op(self, name: Name) -> Operation:
        """An op by its name, a signature key or a unique ending."""
        is_plain = isinstance(name, str) and name not in self._named_tensors
        found = self._opened.names.op(str(name), self._scope) if is_plain else self._find(name)
        return found.op if isinstance(found, Output) else found

    @checked
    def output(self, name: Name) -> Output:
        """An output by the same names as `op`, or what a layer hands on. Without an index it is the first."""
        if isinstance(name, str) and name not in self._named_tensors:
            return self._named_output(name, self._scope)
        found = self._find(name)
        return found if isinstance(found, Output) else found.output(0)

    @checked
    def find(self, name: str) -> Operation | None:
        """The op with exactly this name, if there is one."""
        return self._opened.stored.graph.find(name)

    @checked
    def ending_in(self, ending: str, nearest: bool = False) -> list[Operation]:
        """The ops whose names end in these whole segments. With `nearest`, one that has fewer scopes stands alone."""
        return self._opened.names.ending(ending, nearest)

    @checked
    def short_name(self, name: Name) -> str:
        """A name for an op that is short enough to type."""
        return self._opened.names.handy(self.op(name))

    @checked
    def writable(self, path: PathLike, arrays: int | None = None) -> str:
        """The path, once it is known to be writable, no part of the model, and fit for so many `arrays`, if given."""
        files.refuse_overwrite(os.fspath(path), [*self._opened.stored.parts, *map(Path, self.op_libraries)])
        if arrays is not None:
            from tfinspect.run.saving import check_suffix

            check_suffix(os.fspath(path), arrays)
        files.check_writable(os.fspath(path))
        return os.fspath(path)

    @cached_property
    def _engine(self) -> "Engine":
        from tfinspect.engine.client import Engine

        if "_stored" in vars(self) and self._stored[0].kind == "tflite":
            from tfinspect.engine.litert.client import LiteEngine

            return LiteEngine(verbose=self.verbose)
        return Engine(self.op_libraries, self.verbose)

    def _open(self, stored: StoredModel, signature: str | None = None) -> Opened:
        return Opened(stored, lambda: self._engine, self._shapes, signature)

    def _find(self, name: object) -> Operation | Output:
        """The output if the name gives one, or else the op."""
        if isinstance(name, str):
            if name in self._named_tensors:
                return self._named_tensors[name].output
            if self._layer_named(name, self._scope):
                return self._named_output(name, self._scope)
            op, index = self._opened.names.find(name, self._scope)
            return op if index is None else op.output(index)
        found = name if isinstance(name, Operation) else getattr(name, "output", name)
        if not isinstance(found, Operation | Output):
            raise UsageError(f"{brief(repr(name))} is not a name, an Output or a Tensor. Give one of these.")
        if not self._opened.stored.owns(found if isinstance(found, Output) else Output(found, 0)):
            raise UsageError(f"{found.name} belongs to another model. Look it up in this one by its name.")
        return found

    def _input(self, name: Name) -> Output:
        """As `output`, but a signature's input keys come before its output keys."""
        return self._named_output(name, self._scope, feed=True) if isinstance(name, str) else self.output(name)

    def _named_output(self, text: str, scope: str, feed: bool = False) -> Output:
        names = self._opened.names
        if layer := self._layer_named(text, scope, feed):
            from tfinspect.layers.lookup import only_output

            return only_output(layer, names)
        output = names.output(text, scope, feed)
        if output.op.name.endswith(f"/{text}") and "/" not in text and names.may_be_scope(text):
            from tfinspect.layers.lookup import note_namesake

            note_namesake(text, output, lambda: self._opened.layers)
        return output

    def _layer_named(self, text: str, scope: str, feed: bool = False) -> "Layer | None":
        """The layer that a name means. Ops and keys come first, unless the name fits several ops or starts `layer:`."""
        names = self._opened.names
        try:
            names.find(text, scope, feed)
        except UsageError:
            name = text.strip("`").removeprefix("layer:")
            if not names.stored.graph.find(text) and names.may_be_scope(name):
                layers = self._opened.layers
                return (layers.find(f"{scope}/{name}") if scope else None) or layers.find(name)
        return None

    def _by_input(self, given: Mapping[Named, Item] | None, what: str) -> dict[Output, Item]:
        if not isinstance(given, Mapping | None):
            raise wrong(what, given, 'a mapping from names, such as {"x": [1, 2]}')
        found: dict[Output, Item] = {}
        for name, value in (given or {}).items():
            if (output := self._input(name)) in found:
                raise UsageError(f"The {what} name {output.name} twice. Give it once.")
            found[output] = value
        return found

    def _given_shapes(self, shapes: GivenShapes | None) -> dict[Output, Dims]:
        given = self._by_input(shapes, "shapes")
        return {o: parse_shape(shape) if isinstance(shape, str) else checked_shape(shape) for o, shape in given.items()}
