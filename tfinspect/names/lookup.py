"""From a name that a user typed to an op or an output."""

import difflib
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import cached_property

from tfinspect.base import notes
from tfinspect.base.errors import LimitError, UsageError
from tfinspect.base.text import brief, count, did_you_mean, escaped, printable, some
from tfinspect.graph.needs import Needs
from tfinspect.graph.ports import Signature, TensorSpec
from tfinspect.graph.stored import StoredModel
from tfinspect.model import Operation, Output, split_name

ELLIPSIS = "…/"  # stands for the start of a name that the terminal shows once

_LONG_NAME = 30  # characters


class UnknownNameError(UsageError):
    """A name matches nothing, as opposed to being ambiguous. It may still be an expression."""


def without_ellipsis(name: str) -> str:
    """A name as pasted from a terminal, or typed with three dots, without the ellipsis that replaces its start."""
    return re.sub(r"^(…|\.\.\.)/", "", name)


def choose_signature(stored: StoredModel, key: str | None) -> Signature | None:
    """The signature `key`. Without a key: `serving_default`, or the only one, or else None."""
    known = stored.signatures
    if key is None:
        return known.get("serving_default") or (next(iter(known.values())) if len(known) == 1 else None)
    if key not in known:
        choices = f"Choose from: {some(known, 20)}" if known else "It has none, so leave the option out."
        raise UsageError(f"The model has no signature '{brief(key)}'.{did_you_mean(key, known)} {choices}")
    return known[key]


class _Endings:
    """Ops by the last segments of their names."""

    def __init__(self, ops: Iterable[Operation]) -> None:
        self._ops = {op.name[::-1]: op for op in ops}
        self._keys = sorted(self._ops)

    def __call__(self, ending: str) -> list[Operation]:
        start = bisect_left(self._keys, ending[::-1] + "/")
        return [self._ops[key] for key in self._keys[start : bisect_left(self._keys, ending[::-1] + "0", start)]]


class Names:
    """Finds the ops and outputs of one model by name. The signature adds its keys, and breaks ties between names."""

    def __init__(self, stored: StoredModel, signature: Signature | None, added: dict[str, Operation]) -> None:
        """`added` holds the ops that expressions have added, by name. It may grow later."""
        self.stored, self.signature, self._added = stored, signature, added

    @cached_property
    def needs(self) -> Needs | None:
        """The ops behind the signature's outputs, and its inputs even if unread. None without a signature."""
        if not self.signature:
            return None
        specs = [*self.signature.outputs.values(), *self.signature.inputs.values()]
        return Needs(filter(None, (self.stored.output(spec.name) for spec in specs)))

    @cached_property
    def covered(self) -> list[Operation]:
        """The ops that a listing covers by default."""
        return self.needs.in_stored_order(self.stored.graph) if self.needs else self.stored.graph.expanded()

    def op(self, text: str, scope: str = "") -> Operation:
        return self.find(text, scope)[0]

    def output(self, text: str, scope: str = "", feed: bool = False) -> Output:
        """The output that `text` names, as for `find`. An op's name means its first output."""
        op, index = self.find(text, scope, feed)
        if not op.num_outputs and not op.registered:
            return Output(op, index or 0)  # nothing tells how many outputs it has
        return op.output(index or 0)

    def find(self, text: str, scope: str = "", feed: bool = False) -> tuple[Operation, int | None]:
        """The op that `text` names, and the output index if it gives one.

        It tries a name within `scope`, a signature key or a full name, and then a unique ending of whole segments.
        With `feed`, the signature's input keys come before its output keys.
        """
        if len(text) > 2 and text[0] == text[-1] == "`":
            text = text[1:-1]
        if (
            text in self.stored.aliases
            and not self._exact(text)
            and (feed or text not in self._signature_keys(False)[0])
        ):
            text = f"key:{self.stored.aliases[text]}"
        name, index = (text, None) if self._exact(text) else split_name(text)
        if scope and not name.startswith("/") and (op := self._exact(f"{scope}/{name}")):
            return op, index
        first, second = self._signature_keys(feed)
        exact = self._exact(name) or self._exact(name.removeprefix("/"))
        if text.startswith("key:") and not exact:
            return self._by_key(text[4:], {**second, **first})
        if text in first and (index is None or self.stored.tensor_names):
            keyed = self._by_key(text, first)
            if exact and keyed != (exact, index or 0):
                what = "the file's name" if self.stored.tensor_names else "the signature's key"
                raise UsageError(
                    f"'{text}' is both {what} for {Output(*keyed).name} and a different op. "
                    f"Write key:{text} for the first, or {f'{text}:0' if index is None else f'/{text}'} for the second."
                )
            return keyed
        if exact:
            return exact, index
        if index is None and text in second:
            return self._by_key(text, second)
        ending = without_ellipsis(name)
        matches = self.ending(ending, shortest=ending != name)
        matches = [op for op in matches if op.name.startswith(f"{scope}/")] or matches
        if len(matches) > 1:
            listed = [f"  {self.short_name(op)}  ({op.type})" for op in matches[:12]]
            more = [f"  and {len(matches) - 12:,} more"] if len(matches) > 12 else []
            problem = f"'{brief(text)}' is ambiguous: {count(len(matches), 'op')} have that ending."
            raise UsageError(f"{problem} Use one of:", *listed, *more)
        if matches:
            return matches[0], index
        if text in first or text in second:
            return self._by_key(text, {**second, **first})
        return self._by_escaped_name(name, text), index

    def ending(self, ending: str, shortest: bool = False) -> list[Operation]:
        """The ops whose names end in these whole segments: those that the signature needs, if there are any.

        With `shortest`, a match with fewer segments than all others is the only one.
        """
        matches = self._covered_endings(ending) or (self._all_endings(ending) if self.needs else [])
        matches.sort(key=lambda op: (len(op.name), op.name))
        if shortest and len(matches) > 1 and matches[0].name.count("/") < matches[1].name.count("/"):
            return matches[:1]
        return matches

    def may_be_scope(self, text: str) -> bool:
        """A quick test that rules out most names that are not scopes, without working out the layers."""
        if self.stored.keras_calls or self.stored.is_conversion:  # some of their layers are in no op's name
            return bool(text)
        last = re.sub(r"@\d+$", "", text.rstrip("/").rpartition("/")[2])
        pattern = re.compile(rf"{re.escape(last)}(_\d+)?/")
        return bool(last) and any(last in op.name and pattern.search(op.name) for op in self._listed())

    def short_name(self, op: Operation) -> str:
        """A name to suggest: for a long one, its shortest ending of two or more segments that means the same op."""
        segments = op.name.split("/") if len(op.name) > _LONG_NAME else []
        endings = ("/".join(segments[-length:]) for length in range(2, len(segments)))
        return next((each for each in endings if not self._exact(each) and self.ending(each) == [op]), op.name)

    @cached_property
    def _covered_endings(self) -> _Endings:
        return _Endings(self._listed())

    @cached_property
    def _all_endings(self) -> _Endings:
        return _Endings(self._listed(everything=True))

    def _listed(self, everything: bool = False) -> list[Operation]:
        """The covered ops or all ops, but only the top-level ones if the calls expand to too many."""
        try:
            return self.stored.graph.expanded() if everything else self.covered
        except LimitError:
            return self.stored.graph.operations

    def _exact(self, name: str) -> Operation | None:
        return self.stored.graph.find(name) or self._added.get(name)

    def _signature_keys(self, feed: bool) -> tuple[Mapping[str, TensorSpec], Mapping[str, TensorSpec]]:
        """The signature's inputs and outputs by key, with the side to search first in front."""
        if names := self.stored.tensor_names:
            return names, names
        inputs, outputs = (self.signature.inputs, self.signature.outputs) if self.signature else ({}, {})
        return (inputs, outputs) if feed else (outputs, inputs)

    def _by_key(self, key: str, specs: Mapping[str, TensorSpec]) -> tuple[Operation, int]:
        if key not in specs:
            option = notes.spelled().name("signature")
            choices = f"Its keys: {some(specs, 20)}" if specs else f"Choose a signature with {option}."
            raise UnknownNameError(f"The signature has no key '{brief(key)}'. {choices}")
        output = self.stored.output(specs[key].name)
        if output is None:
            raise UsageError(f"The key '{brief(key)}' names {specs[key].name}, which the graph lacks.")
        return output.op, output.index

    def _by_escaped_name(self, name: str, text: str) -> Operation:
        """The op whose name was shown with escapes. Failing that, the name is unknown."""
        ops = self._listed(everything=True)
        if "\\" in name and (op := next((o for o in ops if name in (printable(o.name), escaped(o.name))), None)):
            return op
        raise UnknownNameError(f"The model has no op or key named '{brief(text, 200)}'. {self._advice(name, ops)}")

    def _advice(self, name: str, ops: list[Operation]) -> str:
        """A sentence on what an unknown name may have meant."""
        first, second = self._signature_keys(False)
        if parts := [key for key in {**first, **second} if key.startswith(f"{name}.")]:
            return f"It is sparse or ragged, so name its components: {some(parts)}"
        for op in ops:
            if f"{op.name.rpartition('/')[2]}/" in name and (why := self.stored.why_closed(op)):
                return why
        if owners := [key for key, s in self.stored.signatures.items() if name in s.inputs or name in s.outputs]:
            option = notes.spelled().option("signature", printable(owners[0]))
            more = f" and {len(owners) - 1:,} more" if len(owners) > 1 else ""
            return f"It is a key of another signature: add {option}{more}"
        segments = name.count("/") + 1
        endings = {key.lower(): key for key in {**first, **second}}
        ops = self._listed()  # another signature may hold a copy of each op
        for op in ops:
            endings.setdefault("/".join(op.name.rsplit("/", segments)[-segments:]).lower(), op.name)
        for scope in dict.fromkeys(each for op in ops[:20_000] if segments == 1 for each in op.name.split("/")[-2:-1]):
            endings.setdefault(scope.lower(), scope)
        pool = sorted(endings, key=lambda ending: abs(len(ending) - len(name)))[:5000]
        near = difflib.get_close_matches(name.lower()[:200], pool, 3, 0.7)
        inside = [op.name for op in ops if f"/{name}/" in f"/{op.name}"]
        if inside and not any(op.name.lower().endswith(f"/{name.lower()}") for op in ops):
            return f"It is a scope, which holds {some(inside[::-1], 3)}."
        similar = [endings[ending] for ending in near]
        if not similar and len(name) > 2:
            similar = [op.name for op in ops if name.lower() in op.name.lower()]
        if similar := [self.short_name(found) if (found := self._exact(each)) else each for each in similar[:3]]:
            return f"Did you mean {some(similar)}?"
        return f"The {notes.spelled().command('ls')} command lists the names."
