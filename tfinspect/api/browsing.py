"""The methods of `Model` that list its ops, shapes, scopes and weights."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from tfinspect import notes
from tfinspect.api.base import ModelBase, Name
from tfinspect.api.options import Selection
from tfinspect.api.records import OutputShape, ScopeSize
from tfinspect.arguments import PathLike, Texts, checked, completed, list_of, read_texts
from tfinspect.errors import UsageError
from tfinspect.model import Operation, OperationList, Output
from tfinspect.names import selection
from tfinspect.names.lookup import UnknownNameError
from tfinspect.notes import spelled
from tfinspect.run.options import GivenShapes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape
from tfinspect.tensors.stats import Stats, stats_of, stats_of_pieces
from tfinspect.text import count, printable
from tfinspect.variables.weights import Weight, weights_among

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.layers.layer import Layer
    from tfinspect.layers.sketch import Sketch


class Browsing(ModelBase):
    @checked
    def ls(
        self, patterns: Texts = (), *, regex: bool = False, long: bool = False, **which: "Unpack[Selection]"
    ) -> list[Operation]:
        """The ops that match any of the globs or substrings, in stored order. `long` infers their shapes at once."""
        ops = self._selected(which, patterns, regex)
        if long and ops:
            self._opened.shapes(ops[0].graph.root)
        return OperationList(ops)

    @checked
    def show(self, name: Name) -> "Operation | Layer":
        """One op or one layer, with its shapes inferred."""
        if (
            isinstance(name, str)
            and name not in self._named_tensors
            and (layer := self._layer_named(name, self._scope))
        ):
            self._opened.shapes()
            return layer
        op = self.op(name)
        self._opened.shapes(op.graph.root)
        return op

    @checked
    def shapes(
        self,
        patterns: Texts = (),
        shapes: GivenShapes | None = None,
        *,
        regex: bool = False,
        **which: "Unpack[Selection]",
    ) -> list[OutputShape]:
        """The dtype and shape of each output. With `shapes` for some inputs, they are inferred again from those."""
        ops = self._selected(which, patterns, regex)
        inferred = self._opened.shapes(ops[0].graph.root if ops else None, self._given_shapes(shapes))
        for op, complaint in list(inferred.failures.items())[:3]:
            notes.note(f"TensorFlow rejects {printable(op.name)}, so the shapes after it are unknown: {complaint}.")
        if inferred.stale:
            ignored = count(len(inferred.stale), "stored shape")
            notes.note(f"Ignored {ignored} that inference contradicts; check lists them.")
        return [OutputShape(each.name, each.dtype, inferred.of(each)) for op in ops for each in op.outputs]

    @checked
    def infer(self, shapes: GivenShapes) -> dict[Output, Shape]:
        """Every output's shape, inferred again from the shapes given."""
        found = self._opened.shapes(given=self._given_shapes(shapes))
        return {output: found.of(output) for op in self.operations for output in op.outputs}

    @checked
    def known_shape(self, name: Name) -> Shape:
        """An output's inferred shape if there is one yet, or else its stored one. It never waits for TensorFlow."""
        return self._opened.known_shape(self.output(name))

    @checked
    def tree(self, scope: str | None = None, depth: int | None = None, **which: "Unpack[Selection]") -> list[ScopeSize]:
        """The name scopes, top down. Without a depth, it goes down to the layers."""
        from tfinspect.layers.scopes import find_scope, scope_tree

        root = self._scope if scope is None else find_scope(scope, self._scope, self._opened.names)
        rows = scope_tree(self._selected(which, scope=root), root).walk(depth)
        return [ScopeSize(each.name, level, each.ops, each.parameters) for each, level in rows]

    @checked
    def draw(self, name: "Name | None" = None, depth: int | None = None, **which: "Unpack[Selection]") -> "Sketch":
        """The boxes and arrows of an op's neighbourhood, or of the graph or a scope with inner scopes closed."""
        from tfinspect.layers import scopes, sketch

        completed(Selection, which)
        scope = self._scope
        try:
            if name is not None:
                return sketch.neighbourhood(self.op(name), 2 if depth is None else depth)
        except UnknownNameError as unknown:
            try:
                scope = scopes.find_scope(str(name), self._scope, self._opened.names)
            except UsageError:
                raise unknown from None
        return sketch.by_scope(self._selected(which, scope=scope), scope, depth)

    @checked
    def weights(
        self,
        patterns: Texts | bool = (),
        *,
        everything: bool = False,
        regex: bool = False,
        structural: bool = True,
    ) -> list[Weight]:
        """The variables and constants that the signature needs, or with `everything` (or `weights(True)`) all.

        Without `structural`, the small constants that hold axes, shapes and names are left out. No value is read.
        """
        texts = () if isinstance(patterns, bool) else read_texts(patterns, "patterns")
        ops = self._selected({"everything": everything or patterns is True}, texts, regex, quiet=True)
        found = weights_among(ops)
        kept = [weight for weight in found if structural or not weight.is_structural]
        if not structural and (self.signature or len(kept) < len(found)):
            unneeded = f", and what '{self.signature}' does not need" if self.signature else ""
            notes.note(f"Left out small constants such as axes{unneeded}. {spelled().option('everything')} shows them.")
        return self._opened.indexed(kept)

    @checked
    def describe_weights(self, ops: Sequence[Operation]) -> list[Weight]:
        """The variables and constants among some ops, as the graph declares them. It reads no checkpoint."""
        return weights_among(list_of(Operation, ops, "ops"))

    @checked
    def weight_value(self, weight: "Weight | Name") -> Array:
        """The stored value of a variable or a constant."""
        op = self.op(weight.op if isinstance(weight, Weight) else weight)
        if not (found := weights_among([op])):
            raise UsageError(f"{printable(op.name)} is a {op.type}, not a variable or a constant. Use eval for it.")
        return self._opened.value_of(weight if isinstance(weight, Weight) else self._opened.indexed(found)[0])

    @checked
    def read_weights(
        self, weights: Sequence[Weight], *, stats: bool = True, save: PathLike | None = None
    ) -> dict[Weight, Stats]:
        """Read the values one at a time: for their statistics, and to write them to an .npz file."""
        listed, measured = list_of(Weight, weights, "weights"), {}

        def values() -> Iterator[tuple[str, Array]]:
            with notes.progress("Reading weights") as task:
                for number, weight in enumerate(listed):
                    task.fraction = number / len(listed)
                    if not save:
                        self.op(weight.op)  # refuses another model's
                        measured[weight] = stats_of_pieces(self._opened.pieces_of(weight))
                        continue
                    array = self.weight_value(weight)
                    if stats:
                        measured[weight] = stats_of(array)
                    yield weight.name, array

        if save:
            from tfinspect.run.saving import save_arrays

            save_arrays(self.writable(save, len(listed)), values())
        else:
            deque(values(), 0)
        return measured if stats else {}

    def _selected(
        self,
        which: Mapping[str, object],
        patterns: Texts = (),
        regex: bool = False,
        scope: str | None = None,
        quiet: bool = False,
    ) -> list[Operation]:
        """A scope that the signature does not reach is listed in full."""
        chosen, names = completed(Selection, which), self._opened.names
        scope = "" if chosen["function"] or chosen["wanted"] else self._scope if scope is None else scope
        is_unreached = bool(scope) and not any(op.name.startswith(f"{scope}/") for op in names.covered)
        ops = selection.covered(
            names,
            everything=chosen["everything"] or is_unreached,
            wanted=[self._find(name) for name in chosen["wanted"]],
            raw=chosen["raw"],
            function=chosen["function"],
            quiet=quiet or bool(scope),
        )
        return selection.narrowed(ops, tuple(patterns), regex, tuple(chosen["types"]), scope)
