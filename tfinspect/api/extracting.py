"""The method of `Model` that writes a part of it as a new model."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from tfinspect.api.base import Name
from tfinspect.api.diagnosing import diagnosing
from tfinspect.api.feeding import Feeding, Feeds, as_list
from tfinspect.arguments import PathLike, checked
from tfinspect.errors import UsageError
from tfinspect.run.options import Named, RunOptions
from tfinspect.text import brief

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.extract.order import Extracted, Wanted

Renamed: TypeAlias = "Name | Sequence[Name] | Mapping[str, Named] | None"  # a mapping's keys are the new names


class Extracting(Feeding):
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
        **how: "Unpack[RunOptions]",
    ) -> "Extracted":
        """Write what computes `outputs` from `inputs`: to a .pb or .pbtxt as a frozen graph, and else as a SavedModel.

        A name may be written NEW=NAME. `const` builds values in, and `shapes` fixes those of inputs.
        `feeds` and `fill` give the input on which the result is held to this model before it appears.
        """
        if self.kind == "tflite":
            raise UsageError("Cannot extract from a TFLite model. Extract from the model that it was converted from.")
        request = self._request(None if outputs is None else [], feeds, how)
        from tfinspect.extract.extraction import extract
        from tfinspect.extract.order import Order, Wanted
        from tfinspect.run.inputs import read_feeds
        from tfinspect.run.stepping import by_cutting

        wanted = [each for pair in _pairs(outputs) for each in self._wanted(*pair)] or map(Wanted, request.fetches)
        cuts = [Wanted(self._input(name), new, self._alias(name)) for new, name in _pairs(inputs)]
        constants = read_feeds(self._opened.names, self._by_input(const, "constants"), request.options)
        order = Order(
            os.fspath(path),
            list(dict.fromkeys(wanted)) if outputs else list(wanted),
            cuts,
            constants,
            request,
            fold,
            verify,
        )
        if not order.outputs:
            raise UsageError("There are no outputs to extract. Name one, or give None for those that io shows.")
        with diagnosing(self._opened), by_cutting():
            return extract(self._opened, order)

    freeze = extract

    def _wanted(self, new: str | None, name: Name) -> "list[Wanted]":
        from tfinspect.extract.order import Wanted

        outputs = self._fetched(name)
        if len(outputs) > 1 and new:
            raise UsageError(f"{brief(str(name))} gives {len(outputs)} outputs, and {new} can name one. Name each.")
        alias = self._alias(name) if len(outputs) == 1 else None
        if not (new or alias) and self._opened.is_added(outputs[0].name):
            raise UsageError(f"The result of an expression needs a name. Write NEW={brief(str(name))}")
        return [Wanted(output, new, alias) for output in outputs]

    def _alias(self, name: Name) -> str | None:
        """The name itself, if it is one from `let`."""
        return name if isinstance(name, str) and name in self._named_tensors else None


def _pairs(given: Renamed) -> list[tuple[str | None, Name]]:
    """Each name with its new one. An = after a bracket, or in a comparison, belongs to an expression."""
    if isinstance(given, Mapping):
        return [(str(new), name) for new, name in given.items()]
    found: list[tuple[str | None, Name]] = []
    for name in [] if given is None else as_list(given):
        match = re.fullmatch(r"([^=()\[\]<>!]*)=([^=].*)", name, re.S) if isinstance(name, str) else None
        found.append((match[1].strip(), match[2].strip()) if match else (None, name))
    return found
