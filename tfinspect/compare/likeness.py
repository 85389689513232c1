"""What an op can be recognised by in another model, when its name has other numbers or is another altogether."""

import zlib
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

from tfinspect.compare.matching import WEIGHTS, Side, stem
from tfinspect.formats.checkpoint.index import CheckpointError
from tfinspect.graph.calls import is_arg
from tfinspect.model import Operation
from tfinspect.run.opened import Opened
from tfinspect.variables import weights


class Likeness(NamedTuple):
    """An op's marks, from the surest to the weakest. Ops that share a mark may pair; None is shared with no op."""

    learned: Hashable  # the values of the parameters that its scope reads, and its place in that scope
    own_learned: Hashable  # those of the parameters that it reads itself
    same_scope: Hashable  # its stem, in a scope with the same ops and the same shapes of weights
    renamed_scope: Hashable  # the same, whatever the scope is called
    stem_and_shapes: Hashable
    stem: Hashable
    type: Hashable


class Checksums:
    """Tells weights apart by their values. A variable's checksum is in the checkpoint's index, so it is not read."""

    def __init__(self, opened: Opened) -> None:
        self._opened = opened
        self._known: dict[Operation, int | None] = {}

    def of(self, op: Operation) -> int | None:
        """None for what has no parameters, or no stored value."""
        if op not in self._known:
            found = [weight for weight in weights.weights_among([op]) if weight.parameters]
            self._known[op] = self._checksum(found[0]) if found else None
        return self._known[op]

    def _checksum(self, weight: weights.Weight) -> int | None:
        if weight.kind == "constant":
            return zlib.crc32(self._opened.value_of(weight).tobytes())
        checkpoint, saved = self._opened.stored.checkpoint, self._opened.state.saved(weight.op)
        with suppress(CheckpointError):  # comparing the values reports it
            if saved and checkpoint and checkpoint.exists and (entry := checkpoint.entries.get(saved.key)):
                return entry.checksum or None
        return None


def likenesses(side: Side, checksums: Checksums | None) -> dict[Operation, Likeness]:
    """The marks of each op. Without `checksums`, those that go by values are None."""
    plain = Side((), loose=True)
    shapes, values = {}, {}
    scopes: dict[str, list[tuple[str, Operation]]] = {}
    for name, op in side.ops.items():
        read = [source.op for value in op.inputs if (source := plain.source(value)).op.type in WEIGHTS]
        shapes[op] = tuple(weight.shape for weight in weights.weights_among(read))
        values[op] = tuple(filter(None, map(checksums.of, read))) if checksums else ()
        scope, _, leaf = name.rpartition("/")
        if op.type not in WEIGHTS:
            scopes.setdefault(scope, []).append((leaf, op))
    # A weight pairs with whichever is read in its place.
    found = {op: Likeness(None, None, *["weight"] * 5) for op in side.ops.values() if op.type in WEIGHTS}
    for scope, members in scopes.items():
        contents = hash(frozenset(Counter((side.type(op), shapes[op]) for _, op in members).items()))
        learned = tuple(sorted(value for _, op in members for value in values[op]))
        scope_values, scope_stem = hash(learned), stem(scope)
        for leaf, op in members:
            kind = (side.home(op)[1], op.position) if is_arg(op) else side.type(op)
            name = (scope_stem, stem(leaf), kind)
            found[op] = Likeness(
                learned=(leaf, kind, scope_values) if learned else None,
                own_learned=(kind, values[op]) if values[op] else None,
                same_scope=(name, contents),
                renamed_scope=(leaf, kind, contents),
                stem_and_shapes=(name, shapes[op]),
                stem=name,
                type=kind,
            )
    return found


def sure_names(side: Side) -> dict[str, Operation]:
    """The ops, by stem, whose names cannot have shifted: no other op or scope differs from them only in numbers."""
    paths = {name[:at] for name in side.ops for at, letter in enumerate(name) if letter == "/"} | set(side.ops)
    stems = {path: stem(path) for path in paths}
    uses = Counter(stems.values())
    return {
        stems[name]: op
        for name, op in side.ops.items()
        if op.type not in WEIGHTS
        if all(uses[stems[name[:at]]] == 1 for at, letter in enumerate(name + "/") if letter == "/")
    }
