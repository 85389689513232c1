"""The methods of `Model` that prepare runs: expressions, lasting feeds and the device."""

import keyword
import re
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias, cast

from tfinspect import notes
from tfinspect.api.base import ModelBase, Name
from tfinspect.api.records import Feed
from tfinspect.arguments import checked, completed, wrong
from tfinspect.errors import UsageError
from tfinspect.model import Operation, Output
from tfinspect.notes import spelled
from tfinspect.run.options import FeedOptions, Named, RunOptions
from tfinspect.text import brief, some

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.engine.messages import Device
    from tfinspect.expressions.tensor import Tensor
    from tfinspect.run.request import Request

_MOST_PARSED = 256
_GLOB = re.compile(r"[\w./:…\[\]!-]*[*?][\w./:\[\]!*?-]*")
Feeds = Mapping[Named, object] | None
Fetches: TypeAlias = "Name | Sequence[Name] | None"


class Feeding(ModelBase):
    _device = "auto"

    @checked
    def tensor(self, what: Name, scope: str = "", variables: "Mapping[str, Tensor] | None" = None) -> "Tensor":
        """A name or an expression as a Tensor. Names are sought in `variables`, among `let`'s, then from `scope`."""
        from tfinspect.expressions.parser import tensor_for
        from tfinspect.expressions.tensor import Tensor

        if not isinstance(variables, Mapping | None) or not all(
            isinstance(v, Tensor) for v in (variables or {}).values()
        ):
            raise wrong("variables", variables, "a mapping from names to Tensors")
        known, additions = {**self._named_tensors, **(variables or {})}, self._opened.additions

        def named(name: str) -> Tensor:
            return known.get(name) or Tensor(additions, self._named_output(name, scope or self._scope))

        if isinstance(what, str):  # the same text gives the same ops, so that a session need not grow for it
            key = (what, scope or self._scope, self.signature, *((name, id(each)) for name, each in known.items()))
            if key not in self._parsed:
                if len(self._parsed) >= _MOST_PARSED:
                    del self._parsed[next(iter(self._parsed))]
                with notes.recorded() as remarks:
                    self._parsed[key] = tensor_for(what, named, self.constant), remarks, known
            else:
                for remark in self._parsed[key][1]:
                    notes.note(remark)
            return self._parsed[key][0]
        output = self.output(what)
        return what if isinstance(what, Tensor) else Tensor(additions, output)

    @checked
    def constant(self, value: object, shape: Sequence[int] | None = None, dtype: object = None) -> "Tensor":
        """A Tensor of a fixed value. Without a dtype, as an operand it takes that of the other tensor."""
        from tfinspect.expressions.tensor import constant

        return constant(self._opened.additions, value, shape, dtype)

    @checked
    def let(self, name: str, expression: Name) -> "Tensor":
        """Name an expression, for use wherever a name is taken."""
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"let takes a plain name, such as h, not '{brief(name)}'.")
        tensor = self._named_tensors[name] = self.tensor(expression)
        return tensor

    @property
    def named_tensors(self) -> "Mapping[str, Tensor]":
        """What `let` has named."""
        return dict(self._named_tensors)

    @checked
    def feed(self, feeds: Feeds, **how: "Unpack[FeedOptions]") -> list[Feed]:
        """Give outputs values for all later runs. A run's own feeds take their place."""
        made = self.read_feeds(feeds, **how)
        self._feeds.update((each.output, each) for each in made)
        return made

    @checked
    def read_feeds(self, feeds: Feeds, **how: "Unpack[FeedOptions]") -> list[Feed]:
        """Read and fit values as a run would, without running or keeping them."""
        from tfinspect.run.inputs import input_name, read_feeds
        from tfinspect.run.request import Fed

        names, options = self._opened.names, completed(FeedOptions, how)
        options["shapes"] = self._given_shapes(options["shapes"])
        given = self._by_input(feeds, "feeds")
        lasting = {each.output: Fed(each.array, each.dtype) for each in self.feeds()}
        return [
            Feed(output, input_name(names, output), fed.array, fed.dtype, _source(given[output]), dict(how))
            for output, fed in read_feeds(names, _unwrapped(given), options, lasting).items()
        ]

    @checked
    def changed_by(self, fetches: Fetches = None, feeds: Feeds = None) -> list[Operation]:
        """The variables and tables that a run would change."""
        from tfinspect.graph.effects import updated
        from tfinspect.graph.needs import Needs

        request = self._request(fetches, feeds, {})
        wanted: list[Output | Operation] = [*request.fetches, *self._opened.stored.run_with(list(request.fetches))]
        return list(dict.fromkeys(updated(Needs(wanted, request.feeds.keys()).ops)))

    @checked
    def unfeed(self, names: Fetches = None) -> list[Feed]:
        """Forget some of the lasting feeds, or all of them. Returns those."""
        outputs = dict.fromkeys(self._feeds if names is None else map(self._input, as_list(names)))
        if absent := [output.name for output in outputs if output not in self._feeds]:
            raise UsageError(f"{some(absent)} is not fed. {spelled().command('feeds')} lists what is.")
        return [self._feeds.pop(output) for output in outputs]

    @checked
    def feeds(self) -> list[Feed]:
        """The lasting feeds."""
        return list(self._feeds.values())

    @property
    def device(self) -> str:
        """Where runs go unless they say otherwise. `use_device` changes it."""
        return self._device

    @checked
    def use_device(self, name: str) -> "Device":
        """Send later runs to auto, cpu, gpu or gpu:N. Returns the device that this stands for."""
        from tfinspect.run.tensorflow.placement import choose_device

        if self.kind == "tflite":
            from tfinspect.engine.messages import LOCAL, Device
            from tfinspect.run.litert.refusals import refuse_device

            refuse_device(name)
            return Device(f"{LOCAL}CPU:0", "CPU", 0)
        chosen = choose_device(self._engine, name, None)
        self._device = name
        return chosen

    @checked
    def warm_up(self) -> None:
        """Load TensorFlow and infer the shapes now. It may be called from another thread."""
        self._opened.backend  # noqa: B018 - imports what a run needs
        self._opened.shapes()

    @cached_property
    def _parsed(self) -> "dict[Hashable, tuple[Tensor, list[str], object]]":
        """Each expression with its notes, and with the Tensors whose ids are in its key."""
        return {}

    @cached_property
    def _feeds(self) -> dict[Output, Feed]:
        return {}

    def _request(self, fetches: Fetches, feeds: Feeds, how: Mapping[str, object]) -> "Request":
        """Without fetches, it is for the outputs that `io` shows."""
        self._engine.start()
        from tfinspect.run.request import Request

        options = completed(RunOptions, {"device": self._device, **how})
        options["shapes"] = self._given_shapes(options["shapes"])
        if isinstance(fetches, Mapping):
            raise UsageError("Feeds are the second argument. For the default outputs, give None as the first.")
        given = _unwrapped({**self._feeds, **self._by_input(feeds, "feeds")})
        if fetches is None:
            return Request(self._opened.default_outputs(), given, options)
        return Request([output for each in as_list(fetches) for output in self._fetched(each)], given, options)

    def _fetched(self, name: Name) -> list[Output]:
        """One output, or all that a layer hands on, or all that a glob matches."""
        if not isinstance(name, str) or name in self._named_tensors:
            return [self.tensor(name).output]
        if (layer := self._layer_named(name, self._scope)) and layer.outputs:
            return layer.outputs
        try:
            return [self.tensor(name).output]
        except UsageError:
            if not _GLOB.fullmatch(name):
                raise
            from tfinspect.layers.lookup import matching

            if found := matching(name, self._opened.names, self._opened.layers):
                return found
            if re.search(r"\w\*\w", name):  # it is more likely a product with a misspelt name
                raise
        raise UsageError(f"No layer or op matches {brief(name)}. The {spelled().command('ls')} command lists the ops.")


def as_list(names: "Name | Sequence[Name]") -> list[Name]:
    return list(names) if isinstance(names, list | tuple) else [cast(Name, names)]


def _unwrapped(feeds: Mapping[Output, object]) -> dict[Output, object]:
    """A `Feed` has been read and fitted already, if it is for the output that it is given for."""
    from tfinspect.run.request import Fed

    def unwrapped(output: Output, feed: Feed) -> object:
        return Fed(feed.array, feed.dtype) if feed.output == output else feed.array

    return {output: unwrapped(output, each) if isinstance(each, Feed) else each for output, each in feeds.items()}


def _source(value: object) -> str:
    from tfinspect.feeds.slot import FeedText

    return value.text if isinstance(value, FeedText) else brief(" ".join(str(value).split()))
