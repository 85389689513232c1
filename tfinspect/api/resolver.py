"""Turning a caller's names and options into outputs and requests, relative to the current scope."""

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

from tfinspect.api.records import Feed
from tfinspect.backends.options import DataOptions, GivenShapes, Named, RunOptions, Selection
from tfinspect.backends.request import Fed, Request
from tfinspect.base import notes
from tfinspect.base.arguments import Texts, completed, read_texts, wrong
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, printable, some
from tfinspect.model import Operation, Output
from tfinspect.names import selection
from tfinspect.names.lookup import UnknownNameError
from tfinspect.run.opened import Opened
from tfinspect.tensors.shapes import Dims, checked_shape, parse_shape

if TYPE_CHECKING:
    from tfinspect.data.stream import Data, Stream
    from tfinspect.expressions.tensor import Tensor
    from tfinspect.layers.layer import Layer

Name: TypeAlias = "str | Operation | Output | Tensor"
Fetches: TypeAlias = "Name | Sequence[Name] | None"
Renamed: TypeAlias = "Name | Sequence[Name] | Mapping[str, Named] | None"  # a mapping's keys are the new names
Feeds = Mapping[Named, object] | None
Item = TypeVar("Item")
_MOST_PARSED = 256
_GLOB = re.compile(r"[\w./:…\[\]!-]*[*?][\w./:\[\]!*?-]*")


class Resolver:
    """Also holds a `Model`'s state between calls: the scope, the names from `let`, the feeds and the device."""

    def __init__(self, opened: Opened) -> None:
        self.opened, self.scope, self.device, self.real = opened, "", "auto", False
        self.named_tensors: dict[str, Tensor] = {}
        self.feeds: dict[Output, Feed] = {}
        # Each expression with its notes, and with the Tensors whose ids are in its key.
        self._parsed: dict[Hashable, tuple[Tensor, list[str], object]] = {}

    def op(self, name: Name) -> Operation:
        """An op by its name, a signature key or a unique ending."""
        is_plain = isinstance(name, str) and name not in self.named_tensors
        found = self.opened.names.op(str(name), self.scope) if is_plain else self.find(name)
        return found.op if isinstance(found, Output) else found

    def output(self, name: Name) -> Output:
        """An output by the same names as `op`, or a layer's output. Without an index it is the first."""
        if isinstance(name, str) and name not in self.named_tensors:
            return self.named_output(name, self.scope)
        found = self.find(name)
        return found if isinstance(found, Output) else found.output(0)

    def find(self, name: object) -> Operation | Output:
        """The output if the name gives one, or else the op."""
        if isinstance(name, str):
            if name in self.named_tensors:
                return self.named_tensors[name].output
            if self.layer_named(name, self.scope):
                return self.named_output(name, self.scope)
            op, index = self.opened.names.find(name, self.scope)
            return op if index is None else op.output(index)
        found = name if isinstance(name, Operation) else getattr(name, "output", name)
        if not isinstance(found, Operation | Output):
            raise UsageError(f"{brief(repr(name))} is not a name, an Output or a Tensor. Give one of these.")
        if not self.opened.stored.owns(found if isinstance(found, Output) else Output(found, 0)):
            raise UsageError(f"{found.name} belongs to another model. Look it up in this one by its name.")
        return found

    def input(self, name: Name) -> Output:
        """As `output`, but a signature's input keys come before its output keys."""
        try:
            return self.named_output(name, self.scope, feed=True) if isinstance(name, str) else self.output(name)
        except UnknownNameError as error:
            if inputs := [port.label for port in self.opened.ports().inputs]:
                error.args = (*error.args, printable(f"The model's inputs: {some(inputs)}"))
            raise

    def named_output(self, text: str, scope: str, feed: bool = False) -> Output:
        names = self.opened.names
        if layer := self.layer_named(text, scope, feed):
            from tfinspect.layers.lookup import only_output

            return only_output(layer, text, names, self.opened.layers, feed)
        output = names.output(text, scope, feed)
        if output.op.name.endswith(f"/{text}") and "/" not in text and names.may_be_scope(text):
            from tfinspect.layers.lookup import note_namesake

            note_namesake(text, output, lambda: self.opened.layers)
        return output

    def layer_named(self, text: str, scope: str, feed: bool = False) -> "Layer | None":
        """The layer that a name means. Ops and keys come first, unless the name fits several ops or starts `layer:`."""
        names = self.opened.names
        try:
            names.find(text, scope, feed)
        except UsageError:
            name = text.strip("`").removeprefix("layer:")
            if not names.stored.graph.find(text) and names.may_be_scope(name):
                layers, exactly = self.opened.layers, text.strip("`").startswith("layer:")
                return (layers.find(f"{scope}/{name}") if scope else None) or layers.find(name, exactly)
        return None

    def by_input(self, given: Mapping[Named, Item] | None, what: str) -> dict[Output, Item]:
        if not isinstance(given, Mapping | None):
            raise wrong(what, given, 'a mapping from names, such as {"x": [1, 2]}')
        found: dict[Output, Item] = {}
        for name, value in (given or {}).items():
            if (output := self.input(name)) in found:
                raise UsageError(f"The {what} name {output.name} twice. Give it once.")
            found[output] = value
        return found

    def given_shapes(self, shapes: GivenShapes | None) -> dict[Output, Dims]:
        given = self.by_input(shapes, "shapes")
        return {o: parse_shape(shape) if isinstance(shape, str) else checked_shape(shape) for o, shape in given.items()}

    def tensor(self, what: Name, scope: str = "", variables: "Mapping[str, Tensor] | None" = None) -> "Tensor":
        """A name or an expression as a Tensor. Names are looked up in `variables`, `let`'s names, then `scope`."""
        from tfinspect.expressions.parser import tensor_for
        from tfinspect.expressions.tensor import Tensor, constant

        given = {} if variables is None else variables
        if not isinstance(given, Mapping) or not all(isinstance(each, Tensor) for each in given.values()):
            raise wrong("variables", variables, "a mapping from names to Tensors")
        known, backend, scope = {**self.named_tensors, **given}, self.opened.backend, scope or self.scope

        def named(name: str) -> Tensor:
            return known.get(name) or Tensor(backend, self.named_output(name, scope))

        if isinstance(what, str):  # the same text gives the same ops, so that a session need not grow for it
            key = (what, scope, self.opened.signature, *((name, id(each)) for name, each in known.items()))
            if key not in self._parsed:
                if len(self._parsed) >= _MOST_PARSED:
                    del self._parsed[next(iter(self._parsed))]
                with notes.recorded() as remarks:
                    self._parsed[key] = tensor_for(what, named, partial(constant, backend)), remarks, known
            else:
                for remark in self._parsed[key][1]:
                    notes.note(remark)
            return self._parsed[key][0]
        output = self.output(what)
        return what if isinstance(what, Tensor) else Tensor(backend, output)

    def request(self, fetches: Fetches, feeds: Feeds, how: Mapping[str, object]) -> Request:
        """Without fetches, it is for the outputs that `io` shows."""
        self.opened.backend.start()
        options = completed(RunOptions, {"device": self.device, "real": self.real, **how})
        options["shapes"] = self.given_shapes(options["shapes"])
        if isinstance(fetches, Mapping):
            raise UsageError("Feeds are the second argument. For the default outputs, give None as the first.")
        given = unwrapped_feeds({**self.feeds, **self.by_input(feeds, "feeds")})
        if fetches is None:
            return Request(self.opened.default_outputs(), given, options)
        return Request([output for each in as_list(fetches) for output in self.fetched(each)], given, options)

    def sampled(self, fetches: Fetches, feeds: Feeds, how: Mapping[str, object]) -> "tuple[Request, Stream | None]":
        """As `request`, for keywords that may give a data set too."""
        request, data = self.with_data(fetches, feeds, how)
        if data is None:
            return request, None
        from tfinspect.data.stream import Stream

        return request, Stream(self.opened, request, data)

    def stream(self, fetches: Fetches, feeds: Feeds, how: Mapping[str, object]) -> "Stream":
        """As `sampled`, where a data set is required."""
        if stream := self.sampled(fetches, feeds, how)[1]:
            return stream
        raise UsageError(
            f"This needs samples. Give {spelled().name('data')}, such as a folder with one for each class."
        )

    def with_data(self, fetches: Fetches, feeds: Feeds, how: Mapping[str, object]) -> "tuple[Request, Data | None]":
        """As `sampled`, and no source is opened."""
        own = {key: how[key] for key in how.keys() & DataOptions.__annotations__.keys() if how[key] is not None}
        request = self.request(
            fetches, feeds, {key: how[key] for key in how.keys() - DataOptions.__annotations__.keys()}
        )
        options = completed(DataOptions, own)
        if options["data"] is None:
            if idle := [key for key, value in own.items() if value]:
                raise UsageError(
                    f"{spelled().name(idle[0])} is for a data set. Add {spelled().name('data')}, or leave it out."
                )
            return request, None
        from tfinspect.data.stream import Data

        given = options["data"] if isinstance(options["data"], Mapping) else {"": options["data"]}
        if not given or not isinstance(options["carry"], Mapping):
            raise wrong("carry" if given else "data", options["carry"] if given else given, "a mapping with names")
        sources = {None if name == "" else self.input(name): source for name, source in given.items()}
        carry = {self.output(output): self.input(target) for output, target in options["carry"].items()}
        lasting = self.feeds.keys() - self.by_input(feeds, "feeds").keys()
        inputs = [port.output for port in self.opened.ports().inputs]
        replaced = {*sources, *(inputs if len(inputs) == 1 else ())} & lasting  # a feed of the REPL gives way
        kept = {output: value for output, value in request.feeds.items() if output not in replaced}
        if twice := [output.name for output in kept if output in sources]:
            raise UsageError(f"{twice[0]} has both a feed and a data set. Give it one.")
        request = replace(request, feeds=kept, fetches=request.fetches or self.opened.default_outputs())
        return request, Data(sources, options, carry, self.input)

    def class_names(self, given: object, outputs: Sequence[Output]) -> Sequence[str]:
        """From a file, from a list, or else from the model's own metadata."""
        from tfinspect.feeds.labels import read_labels

        if given is None:
            return next((own.labels for own in map(self.opened.stored.metadata_of, outputs) if own and own.labels), ())
        return read_labels(os.fspath(given)) if isinstance(given, str | os.PathLike) else read_texts(given, "labels")

    def fetched(self, name: Name) -> list[Output]:
        """One output, or all of a layer's outputs, or all that a glob matches."""
        if not isinstance(name, str) or name in self.named_tensors:
            return [self.tensor(name).output]
        if (layer := self.layer_named(name, self.scope)) and layer.outputs:
            from tfinspect.layers.lookup import outputs_of

            return outputs_of(layer, name, self.opened.names, self.opened.layers)
        try:
            return [self.tensor(name).output]
        except UsageError:
            if not _GLOB.fullmatch(name):
                raise
            from tfinspect.layers.lookup import matching

            if found := matching(name, self.opened.names, self.opened.layers):
                return found
            if re.search(r"\w\*\w", name):  # it is more likely a product with a misspelt name
                raise
        raise UsageError(f"No layer or op matches {brief(name)}. The {spelled().command('ls')} command lists the ops.")

    def selected(
        self,
        which: Mapping[str, object],
        patterns: Texts = (),
        regex: bool = False,
        scope: str | None = None,
        quiet: bool = False,
    ) -> list[Operation]:
        """A scope that the signature does not reach is listed in full."""
        chosen, names = completed(Selection, which), self.opened.names
        scope = "" if chosen["function"] or chosen["wanted"] else self.scope if scope is None else scope
        is_unreached = bool(scope) and not any(op.name.startswith(f"{scope}/") for op in names.covered)
        ops = selection.covered(
            names,
            everything=chosen["everything"] or is_unreached,
            wanted=[self.find(name) for name in chosen["wanted"]],
            raw=chosen["raw"],
            function=chosen["function"],
            quiet=quiet or bool(scope),
        )
        return selection.narrowed(ops, tuple(patterns), regex, tuple(chosen["types"]), scope)


def as_list(names: "Name | Sequence[Name]") -> list[Name]:
    return list(names) if isinstance(names, list | tuple) else [cast(Name, names)]


def unwrapped_feeds(feeds: Mapping[Output, object]) -> dict[Output, object]:
    """A `Feed` has been read and converted already, if it is for the output that it is given for."""

    def unwrapped(output: Output, feed: Feed) -> object:
        return Fed(feed.array, feed.dtype) if feed.output == output else feed.array

    return {output: unwrapped(output, each) if isinstance(each, Feed) else each for output, each in feeds.items()}
