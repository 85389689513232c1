"""Completion in two steps: what kind of word belongs here, then which words of that kind fit."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tfinspect.api import ELLIPSIS, METHODS, Model
from tfinspect.commands import declare
from tfinspect.commands.context import Context
from tfinspect.errors import LimitError
from tfinspect.model import Operation
from tfinspect.shell import parser
from tfinspect.tensors.shapes import shape_text
from tfinspect.text import printable

MOST = 60


class Candidate(NamedTuple):
    text: str
    about: str = ""
    start: int = 0  # where in the current word the text begins


class Expected(NamedTuple):
    kind: str  # as in `Option.complete`; empty if nothing can be offered
    words: Sequence[Candidate] = ()  # for flags and choices


def expected(command: declare.Command, before: Sequence[str], current: str, in_repl: bool) -> Expected:
    """What belongs after the words `before`, which follow the command's name."""
    params = parser.parameters(command, in_repl)
    options = {flag: each for each in params for flag in each.option.flags}
    positional, waiting = [each for each in params if not each.option.flags], None
    for word in before:
        if waiting:
            waiting = None
        elif word.startswith("-"):
            waiting = options[word] if word in options and options[word].type is not bool else None
        elif positional and not positional[0].many and command.name != "let":
            positional.pop(0)
    if current.startswith("-") and not waiting:
        flags = [Candidate(flag, each.option.help) for flag, each in options.items() if flag.startswith("--")]
        return Expected("words", [*flags, Candidate("--help", "Show the help.")])
    param = waiting.option if waiting else positional[0].option if positional else None
    if param and param.choices:
        return Expected("words", [Candidate(choice) for choice in param.choices])
    return Expected(param.complete if param else "")


def commands(names: Iterable[str]) -> list[Candidate]:
    return [Candidate(name, declare.find(name).summary if name in declare.HOMES else "") for name in names]


def starting(words: Iterable[Candidate], typed: str) -> list[Candidate]:
    return [word for word in words if word.text.lower().startswith(typed.lower())]


class NameIndex:
    """Op names, sorted for bisection and joined for a substring scan."""

    def __init__(self, model: Model) -> None:
        self.model, self.signature = model, model.signature
        try:
            preferred, everything = model.needed_operations, model.operations
        except LimitError:
            preferred = everything = tuple(model.ls(raw=True, everything=True))
        self.ops = {op.name: op for op in everything if op.name.isprintable()}
        self.types = sorted({op.type for op in everything})
        first = dict.fromkeys(op.name for op in preferred if op.name in self.ops)
        self._tiers = [sorted(first), sorted(self.ops)]
        self._text = "\n" + "\n".join(first | self.ops) + "\n"
        self._preferred_end = sum(len(name) + 1 for name in first)
        model.ending_in("")  # builds its index now, not at the first key press
        lowered = self._text.lower()
        self._lowered = lowered if len(lowered) == len(self._text) else self._text

    def segments(self, prefix: str) -> list[str]:
        """The names that start so, each cut after its next segment. The signature's, if it has any."""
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

    def containing(self, text: str) -> Iterator[str]:
        """The names that hold the text, in any case. Those that the signature needs, if there are any."""
        at = self._lowered.find(text.lower())
        stop = self._preferred_end if at < self._preferred_end else len(self._text)
        while at >= 0:
            end = self._text.find("\n", at + 1)
            yield self._text[self._text.rfind("\n", 0, at + 1) + 1 : end]
            at = self._lowered.find(text.lower(), end, stop) if end >= 0 else -1


class Completer:
    """Offers the words of one context's model."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._index: NameIndex | None = None

    @property
    def index(self) -> NameIndex:
        model = self._context.model
        if self._index is None or (self._index.model, self._index.signature) != (model, model.signature):
            self._index = NameIndex(model)
        return self._index

    def offer(self, wanted: Expected, typed: str) -> list[Candidate]:
        kind, context = wanted.kind, self._context
        if kind == "file":
            return files(typed)
        if kind == "feed":
            return self._feed(typed)
        if kind == "name":
            return self._in_expression(typed)
        if kind == "scope":
            return self._scopes(typed)
        words: Iterable[str] = ()
        if kind == "type":
            words = self.index.types
        elif kind == "signature":
            words = context.model.signatures
        elif kind == "function":
            words = context.model.function_names
        elif kind == "fed":
            words = [feed.output.name.removesuffix(":0") for feed in context.model.feeds()]
        elif kind == "device":
            words = ("auto", "cpu", "gpu")
        return starting([*wanted.words, *(Candidate(word) for word in words if word.isprintable())], typed)[:MOST]

    def _feed(self, typed: str) -> list[Candidate]:
        name, equals, value = typed.partition("=")
        if value.startswith("@"):
            return [each._replace(start=len(name) + 2) for each in files(value[1:])]
        if equals:
            return starting([Candidate(word, start=len(name) + 1) for word in ("zeros", "ones", "random", "@")], value)
        ports = self._context.model.io(infer=False).inputs
        inputs = [
            Candidate(f"{p.key or p.name.removesuffix(':0')}=", f"{p.dtype} {shape_text(p.shape)}") for p in ports
        ]
        return starting([each for each in inputs if each.text.isprintable()], typed) or self._names(typed)

    def _in_expression(self, typed: str) -> list[Candidate]:
        if typed.count("`") % 2:
            start = typed.rindex("`") + 1
            found = self._names(typed[start:])
            return [Candidate(each.text + "`" * (each.text[-1] != "/"), each.about, start) for each in found]
        method = re.search(r"(?:[`)\]]|^\w+|[^\w/.]\w+)\.(\w*)$", typed)
        if method and (fitting := [name for name in METHODS if name.startswith(method[1])]):
            return [Candidate(f"{name}(", "method", method.start(1)) for name in fitting]
        start = max(map(typed.rfind, "([, +*@=")) + 1
        return [each._replace(start=start) for each in self._names(typed[start:])]

    def _names(self, typed: str) -> list[Candidate]:
        model, index = self._context.model, self.index
        here = f"{model.scope}/" if model.scope else ""
        named = [Candidate(name, "let") for name in model.named_tensors]
        if model.signature:
            ports = model.io(infer=False)
            named += [Candidate(port.key or "", "signature key") for port in (*ports.outputs, *ports.inputs)]
        found = {each.text: each for each in starting(named, typed) if each.text.isprintable()}
        for prefix in dict.fromkeys([here, ""] if typed else [here]):
            for name in index.segments(prefix + typed):
                found.setdefault(name[len(prefix) :], self._described(name[len(prefix) :], index.ops.get(name)))
        text = typed.removeprefix(ELLIPSIS)
        if text and not any(name == text or (name.startswith(text) and "/" in text) for name in found):
            for name in islice(index.containing(text), MOST):
                if not name.startswith((typed, here + typed)):
                    found.setdefault(short := self._shortest(name, text), self._described(short, index.ops.get(name)))
        return list(found.values())[:MOST]

    def _shortest(self, name: str, typed: str) -> str:
        """The name from the segment that holds the typed text, if that ending means the same op."""
        at = name.lower().rfind(typed.lower())
        ending, model = name[name.rfind("/", 0, at + 1) + 1 :], self._context.model
        is_sure = ending not in self.index.ops and not model.scope and len(name) - len(ending) > 15
        return ending if is_sure and [op.name for op in model.ending_in(ending)] == [name] else name

    def _scopes(self, typed: str) -> list[Candidate]:
        found = [each for each in self._names(typed) if each.text.endswith("/")]
        if typed and not found:
            places = (
                (name, name.find("/", name.lower().find(typed.lower()) + len(typed) - 1))
                for name in islice(self.index.containing(typed), 2000)
            )
            found = [
                Candidate(scope, "scope") for scope in dict.fromkeys(name[: end + 1] for name, end in places if end > 0)
            ]
        return found[:MOST]

    def _described(self, text: str, op: Operation | None) -> Candidate:
        if op is None:
            return Candidate(text, "scope")
        shape = self._context.model.known_shape(op) if op.num_outputs else None
        return Candidate(text, printable(op.type) + ("" if shape is None else f" {shape_text(shape)}"))


def files(typed: str) -> list[Candidate]:
    folder, start = os.path.split(typed)
    try:
        entries = sorted(os.scandir(os.path.expanduser(folder) or "."), key=lambda entry: entry.name)
    except (OSError, ValueError):
        return []
    shown = [e for e in entries if e.name.startswith(start) and e.name.isprintable() and (start or e.name[0] != ".")]
    return [
        Candidate(os.path.join(folder, entry.name) + "/" * os.path.isdir(entry.path)) for entry in shown[: MOST * 5]
    ]
