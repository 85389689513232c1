"""What a command works on: the model, and in the REPL the scope, the feeds and the named expressions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfinspect import files
from tfinspect.commands.options import Covering, Feeding, Loading
from tfinspect.errors import UsageError
from tfinspect.model import Operation, Output
from tfinspect.names import selection
from tfinspect.names.lookup import Names
from tfinspect.tensors.shapes import Dims, parse_shape
from tfinspect.text import brief
from tfinspect.workspace import Model, Running

if TYPE_CHECKING:
    from tfinspect.expressions.tensor import Tensor
    from tfinspect.run.runner import Fed


class Context:
    def __init__(self, paths: Sequence[str] = (), loading: Loading | None = None, in_repl: bool = False) -> None:
        self.paths, self.loading, self.in_repl = list(paths), loading or Loading(), in_repl
        self.format: str | None = None  # of the command that is running
        self.scope = ""
        self.device = "auto"
        self.feeds: dict[Output, tuple[str, Fed]] = {}  # what was typed, and its value
        self.variables: dict[str, Tensor] = {}
        self.loaded: Model | None = None

    def load(self, path: str, loading: Loading | None = None, **how: bool) -> Model:
        o = loading or self.loading
        return Model(path, o.tags, o.signature, o.checkpoint, o.op_library, o.verbose, **how)

    def open(self, **how: bool) -> Model:
        """The model, which is read on first use."""
        if self.loaded is None:
            self.loaded = self.load(self.paths[0], None, **how)
        return self.loaded

    def close(self) -> None:
        if self.loaded:
            self.loaded.close()

    @property
    def model(self) -> Model:
        return self.open()

    @property
    def names(self) -> Names:
        return self.model.opened.names

    def op(self, name: str) -> Operation:
        return self.variables[name].output.op if name in self.variables else self.names.op(name, self.scope)

    def start(self, name: str) -> Output | Operation:
        """The output if the name gives one, or else the op."""
        if name in self.variables:
            return self.variables[name].output
        op, index = self.names.find(name, self.scope)
        return op if index is None else op.output(index)

    def tensor(self, text: str) -> Tensor:
        return self.model.tensor(text, self.scope, self.variables)

    def covered(
        self,
        covering: Covering,
        patterns: Sequence[str] = (),
        regex: bool = False,
        scope: str | None = None,
        quiet: bool = False,
    ) -> list[Operation]:
        scope = "" if covering.function or covering.wanted else self.scope if scope is None else scope
        inside = bool(scope) and any(op.name.startswith(f"{scope}/") for op in self.names.covered)
        wanted = [self.start(name) for name in covering.wanted]
        everything = covering.everything or (bool(scope) and not inside)
        ops = selection.covered(
            self.names,
            everything=everything,
            wanted=wanted,
            raw=covering.raw,
            function=covering.function,
            quiet=quiet or bool(scope),
        )
        return selection.narrowed(ops, patterns, regex, covering.types, scope)

    def assignments(self, items: Sequence[str], flag: str, example: str) -> dict[Output, str]:
        """NAME=TEXT pairs, by the output that each names."""
        found: dict[Output, str] = {}
        for item in items:
            name, equals, text = item.partition("=")
            if not equals or not name.strip():
                raise UsageError(f"{flag} takes a name and a value, as in {example}, not '{brief(item)}'.")
            output = self.names.output(name.strip(), self.scope, feed=True)
            if output in found:
                raise UsageError(f"{flag} names {output.name} twice. Give it once.")
            found[output] = text
        return found

    def shapes(self, items: Sequence[str]) -> dict[Output, Dims]:
        return {
            output: parse_shape(text) for output, text in self.assignments(items, "--shape", "x=1,224,224,3").items()
        }

    def request(self, feeding: Feeding) -> tuple[dict[Output, object], Running]:
        """The feeds and the keywords for a method that runs the model."""
        self.model.engine.start()
        from tfinspect.feeds.slot import Text

        feeds: dict[Output, object] = {output: fed for output, (_, fed) in self.feeds.items()}
        feeds |= {output: Text(text) for output, text in self.assignments(feeding.feeds, "--feed", "x=[1,2]").items()}
        return feeds, Running(
            shapes=self.shapes(feeding.shapes),
            fill=feeding.fill,
            seed=feeding.seed,
            pixel_range=pixel_range(feeding.pixel_range),
            decimal=feeding.decimal,
            device=feeding.device or self.device,
            target=feeding.target,
            timeout=feeding.timeout,
            allow=feeding.allow,
            max_iterations=feeding.max_iterations,
        )

    def writable(self, path: str) -> str:
        files.refuse_overwrite(path, self.model.opened.stored.parts)
        return path


def pixel_range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        low = high = math.nan
    if not math.isfinite(high - low) or low >= high:
        raise UsageError(f"'{brief(text)}' is not a pixel range. Write a low and a high number: --pixel-range=-1,1")
    return low, high
