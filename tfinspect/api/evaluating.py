"""The methods of `Model` that evaluate outputs, and that save their values or hold them to saved ones."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from tfinspect.api.base import Name
from tfinspect.api.diagnosing import diagnosing
from tfinspect.api.feeding import Feeding, Feeds, Fetches, as_list
from tfinspect.arguments import PathLike, checked, list_of
from tfinspect.run.options import Named, RunOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.compare.expected import Mismatch
    from tfinspect.run.evaluation import Value

Evaluated = Any  # an array, or None for what never ran. A union would make each caller rule the None out


class Evaluating(Feeding):
    @overload
    def eval(self, fetches: Name, feeds: Feeds = None, **how: "Unpack[RunOptions]") -> Evaluated: ...

    @overload
    def eval(
        self, fetches: list[Named] | tuple[Named, ...] | None = None, feeds: Feeds = None, **how: "Unpack[RunOptions]"
    ) -> list[Evaluated]: ...

    @checked
    def eval(self, fetches: Fetches = None, feeds: Feeds = None, **how: "Unpack[RunOptions]") -> Evaluated:
        """An array for one output. A list for a list, or for a name that gives several. What never ran gives None."""
        arrays = [value.array for value in self.run(fetches, feeds, **how)]
        is_one = not (fetches is None or isinstance(fetches, list | tuple)) and len(arrays) == 1
        return arrays[0] if is_one else arrays

    @checked
    def run(self, fetches: Fetches = None, feeds: Feeds = None, **how: "Unpack[RunOptions]") -> "list[Value]":
        """As `eval`, with each value's name, statistics and iterations."""
        self._engine.start()
        named = [] if fetches is None or isinstance(fetches, Mapping) else as_list(fetches)
        pairs = [(name, output) for name in named for output in self._fetched(name)]
        labels = [name for name, _ in pairs]
        request = self._request([output for _, output in pairs] or fetches, feeds, how)
        from tfinspect.run.evaluation import ValueList, evaluate

        with diagnosing(self._opened):
            values = evaluate(self._opened, request) if request.fetches else []
        keys = {port.name: port.key for port in reversed(self._opened.ports().outputs)} if self.signature else {}
        for value in values:
            value.key = keys.get(value.name)
        for value, asked in zip(values, labels, strict=False):
            if isinstance(asked, str) and self._opened.is_added(value.name):
                value.name = asked
            elif isinstance(asked, str) and (layer := self._layer_named(asked, self._scope)):
                value.layer = layer.name if len(layer.outputs) == 1 else None
        return ValueList(values)

    @checked
    def save_values(self, path: PathLike, values: "Sequence[Value]", *, every_iteration: bool = False) -> None:
        """Write the results of `run` to an .npy or .npz file, under their keys or else their names.

        With `every_iteration`, an .npz file adds KEY#0, KEY#1 and so on for a result in a loop. An .npy stacks them.
        """
        from tfinspect.run import saving

        values = _results(values)
        saving.save_values(self.writable(path, len(values)), values, every_iteration)

    @checked
    def expect(
        self,
        path: PathLike,
        values: "Sequence[Value]",
        *,
        rtol: float | None = None,
        atol: float | None = None,
        complete: bool = False,
    ) -> "list[Mismatch]":
        """How the results of `run` differ from those in an .npy or .npz file. With `complete`, none may be missing."""
        from tfinspect.compare import expected
        from tfinspect.tensors.tolerance import Tolerance

        return expected.mismatches(_results(values), expected.load(os.fspath(path)), Tolerance(rtol, atol), complete)


def _results(values: object) -> "list[Value]":
    from tfinspect.run.evaluation import Value

    return list_of(Value, values, "values")
