"""Layers that only one of two models has. Each is one change, with its ops, its weights and the edges around it."""

from collections.abc import Iterator
from typing import NamedTuple

from tfinspect.base.text import count, some
from tfinspect.compare.results import Change
from tfinspect.compare.structure.by_name import Side, without_calls
from tfinspect.compare.structure.matching import OpMatching
from tfinspect.graph import weights
from tfinspect.model import Operation, Output


class _Unmatched(NamedTuple):
    name: str
    ops: list[Operation]
    which: int  # 0 for our model, 1 for theirs


class WholeLayers:
    def __init__(self, matching: OpMatching) -> None:
        self._matching, self._names = matching, matching.layers
        self._layers = [*self._find(0), *self._find(1)]
        self._ops = {op for layer in self._layers for op in layer.ops}

    def holds(self, op: Operation) -> bool:
        return op in self._ops

    def is_rewired(self, old: Output, new: Output) -> bool:
        """Whether reading their `new` in place of our `old` is a change, other than an added or removed layer."""
        pairs, (ours, theirs) = self._matching.pairs, self._matching.sides
        if old.op in pairs and pairs[old.op] is new.op:
            return old.index != new.index
        if not (self.holds(old.op) or self.holds(new.op)):
            return old.op in pairs or new.op in self._matching.reverse_pairs or old.name != new.name
        before = {Output(pairs.get(value.op, value.op), value.index) for value in self._entries([old], ours)}
        after = set(self._entries([new], theirs))
        return not (before and after and (before <= after or after <= before))

    def changes(self) -> Iterator[tuple[Change, list[Operation]]]:
        """A change for each layer, with the ops that it stands for. Its neighbours have our model's names."""
        for name, ops, which in self._layers:
            side, own = self._matching.sides[which], set(ops)
            layer = self._names[which].layer(ops[0])
            sources = [value.op for op in ops for value in side.inputs(op) if value.op not in own]
            readers = [op for op in side.ops.values() if op not in own and any(v.op in own for v in side.inputs(op))]
            parts = [f"a layer ({layer.kind})" if layer and layer.kind else "a layer"]
            if parameters := weights.parameters(ops):
                parts.append(count(parameters, "parameter"))
            for word, near in (("after", sources), ("before", readers)):
                if near:
                    parts.append(f"{word} {some(dict.fromkeys(self._called(op, which) for op in near), 3)}")
            yield Change("op", "added" if which else "removed", name, "; ".join(parts), name), ops

    def _called(self, op: Operation, which: int) -> str:
        if op in self._matching.reverse_pairs:
            op, which = self._matching.reverse_pairs[op], 0
        return self._names[which].of(op) or without_calls(op.name)

    def _find(self, which: int) -> Iterator[_Unmatched]:
        ops = self._matching.sides[which].ops.values()
        paired = self._matching.reverse_pairs if which else self._matching.pairs
        if len(ops) == len(paired):
            return
        members: dict[str | None, list[Operation]] = {}
        for op in ops:
            members.setdefault(self._names[which].of(op), []).append(op)
        for name, own in members.items():
            is_scope = any("/" in without_calls(op.name) for op in own)  # a bare op keeps its own row
            if name and is_scope and not any(op in paired for op in own):
                yield _Unmatched(name, own, which)

    def _entries(self, waiting: list[Output], side: Side) -> Iterator[Output]:
        """The tensors outside the added and removed layers from which these are computed."""
        seen = set()
        while waiting:
            value = waiting.pop()
            if not self.holds(value.op):
                yield value
            elif value.op not in seen:
                seen.add(value.op)
                waiting += side.inputs(value.op)
