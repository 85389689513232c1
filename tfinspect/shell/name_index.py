"""The names that completion offers, arranged so that each key press is quick."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress

from tfinspect.api.model import Model
from tfinspect.base.errors import Error, LimitError
from tfinspect.model import Operation

MOST = 60  # words on offer


class NameIndex:
    """Op names, sorted for bisection and joined for a substring scan, and the layers' names.

    What only another signature or the saver calls is left out, unless `cd` has gone there.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._signature = model, model.signature
        try:
            preferred, everything = model.needed_operations, model.operations
        except LimitError:
            preferred = everything = tuple(model.ls(raw=True, everything=True))
        self.types = sorted({op.type for op in everything})
        self.layers: dict[str, str] = {}  # the kind of each, by the name that selects it
        with suppress(Error):
            for layer in model.layers():
                is_an_op = model.find(layer.name) or len(model.ending_in(layer.name)) == 1  # and ops come first
                self.layers[f"layer:{layer.name}" if is_an_op else layer.name] = layer.kind
        needed = set(preferred)
        self._unused_calls = {op.name for op in everything if op.calls and not op.graph.caller and op not in needed}
        self._entered = self._unused_call_around(model.scope)
        other_inputs = tuple(f"{key}_" for key in model.signatures if key != model.signature)
        self.ops = {
            op.name: op
            for op in everything
            if op.name.isprintable() and (op in needed or not self._is_hidden(op, other_inputs))
        }
        first = dict.fromkeys(op.name for op in preferred if op.name in self.ops)
        self._tiers = [sorted(first), sorted(self.ops)]
        self._text = "\n" + "\n".join(first | self.ops) + "\n"
        self._preferred_end = sum(len(name) + 1 for name in first)
        model.ending_in("")  # builds its index now, not at the first key press
        lowered = self._text.lower()
        self._lowered = lowered if len(lowered) == len(self._text) else self._text

    def fits(self, model: Model) -> bool:
        """Whether it still holds the names to offer."""
        now = (model, model.signature, self._unused_call_around(model.scope))
        return now == (self._model, self._signature, self._entered)

    def segments(self, prefix: str) -> list[str]:
        """The names with this prefix, each cut after its next segment. Only the signature's, if it has any."""
        for names in self._tiers:
            found: list[str] = []
            at = bisect_left(names, prefix)
            while at < len(names) and names[at].startswith(prefix) and len(found) < MOST:
                cut = names[at].find("/", len(prefix)) + 1
                found.append(names[at][:cut] if cut else names[at])
                at = bisect_left(names, found[-1][:-1] + "0", at) if cut else at + 1
            if found:
                return found
        return []

    def inside(self, typed: str) -> Iterator[tuple[str, Operation | None]]:
        """What follows a scope that is typed without the calls around it, as in `conv1/`: ops, and None for scopes.

        An op is named from that scope on, or in full where that ending would not mean it.
        """
        offered: set[str] = set()
        at = self._text.find(f"/{typed}", 0, self._preferred_end)
        while at >= 0 and len(offered) < MOST:
            end = self._text.find("\n", at)
            name, ending = self._text[self._text.rfind("\n", 0, at) + 1 : end], self._text[at + 1 : end]
            cut = ending.find("/", len(typed)) + 1
            if cut and self._unused_call_around(ending):  # as a whole name, it would lead into that call
                ending, cut = name, cut + len(name) - len(ending)
            text = ending[:cut] if cut else ending if self._means(ending, self.ops[name]) else name
            if text not in offered:
                offered.add(text)
                yield text, None if cut else self.ops[name]
            at = self._text.find(f"/{typed}", end, self._preferred_end)

    def containing(self, text: str) -> Iterator[str]:
        """The names that hold the text, in any case. Those that the signature needs, if there are any."""
        at = self._lowered.find(text.lower())
        stop = self._preferred_end if at < self._preferred_end else len(self._text)
        while at >= 0:
            end = self._text.find("\n", at + 1)
            yield self._text[self._text.rfind("\n", 0, at + 1) + 1 : end]
            at = self._lowered.find(text.lower(), end, stop) if end >= 0 else -1

    def _means(self, text: str, op: Operation) -> bool:
        try:
            return self._model.op(text) is op
        except Error:
            return False

    def _unused_call_around(self, scope: str) -> str | None:
        return next((call for call in self._unused_calls if f"{scope}/".startswith(f"{call}/")), None)

    def _is_hidden(self, op: Operation, other_inputs: tuple[str, ...]) -> bool:
        """For an op that the signature does not need. TensorFlow names a signature's placeholders KEY_INPUT."""
        while op.graph.caller:
            op = op.graph.caller
        if op.type == "Placeholder":
            return op.name.startswith(other_inputs)
        return op.name in self._unused_calls and op.name != self._entered
