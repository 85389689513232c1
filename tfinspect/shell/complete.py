"""Completion in two steps: what kind of word belongs here, then which words of that kind fit."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from tfinspect.base.text import printable
from tfinspect.commands import declare
from tfinspect.commands.context import Context
from tfinspect.expressions.methods import METHODS
from tfinspect.model import Operation
from tfinspect.names.lookup import ELLIPSIS
from tfinspect.shell import catalogue, parser
from tfinspect.shell.name_index import MOST, NameIndex
from tfinspect.shell.words import ARROWS
from tfinspect.tensors.shapes import shape_text


class Candidate(NamedTuple):
    text: str
    about: str = ""
    start: int = 0  # where in the current word the text begins


class Expected(NamedTuple):
    kind: str  # as in `Option.complete`; empty if nothing can be offered
    words: Sequence[Candidate] = ()  # for flags and choices


def expected(command: declare.Command, before: Sequence[str], current: str, in_repl: bool) -> Expected:
    """What belongs after the words `before`, which follow the command's name."""
    if before and before[-1] in ARROWS:
        return Expected("file")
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
    return [Candidate(name, catalogue.find(name).summary if name in catalogue.HOMES else "") for name in names]


def starting(words: Iterable[Candidate], typed: str) -> list[Candidate]:
    return [word for word in words if word.text.lower().startswith(typed.lower())]


class Completer:
    """Offers the words of one context's model."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._index: NameIndex | None = None

    @property
    def index(self) -> NameIndex:
        model = self._context.model
        if self._index is None or not self._index.fits(model):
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
        inputs = [Candidate(f"{port.label}=", f"{port.dtype} {shape_text(port.shape)}") for port in ports]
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
        if typed or not here:
            named += [Candidate(name, f"layer, {printable(kind)}") for name, kind in index.layers.items()]
        found = {each.text: each for each in starting(named, typed)[: MOST // 2] if each.text.isprintable()}
        for text, op in index.inside(typed) if "/" in typed else ():
            found.setdefault(text, self._described(text, op))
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
        may_shorten = ending not in self.index.ops and not model.scope and len(name) - len(ending) > 15
        return ending if may_shorten and [op.name for op in model.ending_in(ending)] == [name] else name

    def _scopes(self, typed: str) -> list[Candidate]:
        found = [each for each in self._names(typed) if each.text.endswith("/")]
        layers = (name.removeprefix("layer:") for name in self.index.layers if typed and name.isprintable())
        found += starting((Candidate(f"{name}/", "layer") for name in layers), typed)
        found = list({each.text: each for each in found}.values())
        if typed and not found:
            names = islice(self.index.containing(typed), 2000)
            places = ((name, name.find("/", name.lower().find(typed.lower()) + len(typed) - 1)) for name in names)
            scopes = dict.fromkeys(name[: end + 1] for name, end in places if end > 0)
            found = [Candidate(scope, "scope") for scope in scopes]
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
    return [Candidate(os.path.join(folder, e.name) + "/" * os.path.isdir(e.path)) for e in shown[: MOST * 5]]
