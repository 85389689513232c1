"""Which scopes people would call layers, and which only wrap those."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property

from tfinspect.graph.calls import without_calls
from tfinspect.graph.modules import is_compiled
from tfinspect.graph.traits import IDENTITIES, PRODUCTS
from tfinspect.layers import numbering
from tfinspect.layers.flow import Flow
from tfinspect.model import Operation

# The scopes that TensorFlow's own functions open. They are part of whatever layer calls them.
_INTERNAL = re.compile(
    r"(Tensordot|einsum|moments|batchnorm|dropout|while|cond|map|conv[123]d|depthwise|Conv1D)(_\d+)?"
)
_MOST = 0.9  # the share of the ops that makes a scope the model's own


@dataclass(eq=False)
class Nest:
    """A scope with the ops that compute in it, or a single op directly in a wrapper scope."""

    name: str  # its path, without calls and without the model's own scope
    own: list[Operation] = field(default_factory=list)  # directly in it
    inner: dict[str, "Nest"] = field(default_factory=dict)
    has_own_weights: bool = False
    is_single: bool = False  # it is one op, not a scope
    scopes: tuple[str, ...] = ()  # its path in the names of its ops
    alias: str = ""  # what Keras may call it
    may_be_later_call: bool = False  # of another layer than the one whose name it has

    @cached_property
    def ops(self) -> list[Operation]:
        return [op for nest in self.walk() for op in nest.own]

    @cached_property
    def has_weights(self) -> bool:
        return any(nest.has_own_weights for nest in self.walk())

    @property
    def is_control_flow(self) -> bool:
        """Whether it is one loop or branch, which is split only if the user asks."""
        return any(op.type in ("LoopCond", "Merge") or (op.calls and not is_compiled(op)) for op in self.own)

    def walk(self) -> Iterator["Nest"]:
        stack = [self]
        while stack:
            yield (nest := stack.pop())
            stack += reversed(nest.inner.values())


class Origin(Enum):
    """What made a model's scopes."""

    KERAS_FILE = auto()  # Keras has said which layer each op is in
    TRACED = auto()  # TensorFlow 2, so they follow Python objects
    CONVERSION = auto()
    OTHER = auto()


class Nesting:
    def __init__(self, flow: Flow, origin: Origin, paths: Mapping[Operation, Sequence[str]]) -> None:
        """Keras opens one scope for the model and one for each layer, so a layer that holds others is still one.

        `paths` stand in for the names of some ops.
        """
        is_keras, are_exact = origin in (Origin.KERAS_FILE, Origin.TRACED), origin == Origin.KERAS_FILE
        self._flow = flow
        self.root = _tree(flow, paths, are_exact)
        self.model = model = self.root.inner.get("model") if are_exact else _models_own(self.root, origin)
        if model:
            _rename(model, flow, is_keras, are_exact)
        if model and is_keras and not are_exact:
            _split_calls(model, flow)
        found = self._look_through(self.root, model, is_keras)
        self.layers = [nest for nest in found if is_keras or not _only_renames(nest)]

    def parts(self, nest: Nest) -> list[Nest]:
        """The scopes in a nest, and each op beside them that computes on the input."""
        loose = [op for op in nest.own if op in self._flow.live and op.type not in IDENTITIES]
        singles = [Nest(f"{nest.name}/{op.name.rpartition('/')[2]}".lstrip("/"), [op], is_single=True) for op in loose]
        return [*nest.inner.values(), *singles]

    def _look_through(self, nest: Nest, model: Nest | None, is_keras: bool) -> Iterator[Nest]:
        for part in self.parts(nest):
            may_wrap = not is_keras or (nest is self.root and any(op.role in PRODUCTS for op in part.ops))
            if part is model or (may_wrap and _only_wraps(part, self._flow)):
                yield from self._look_through(part, model, is_keras)
            else:
                yield part


def _tree(flow: Flow, paths: Mapping[Operation, Sequence[str]], are_exact: bool) -> Nest:
    root, placed = Nest(""), []
    for op in filter(flow.computes, flow.ops):
        reads_weight = flow.reads_weight(op)
        if op in flow.live or reads_weight:
            *scopes, last = paths.get(op) or without_calls(op.name) or [op.name]
            if (
                op not in paths and op.name.rpartition("/")[2] != last
            ):  # a compiled call, which stands for the scope that holds it
                scopes, last = [*scopes, last], ""
            nest = root
            for scope in scopes:
                if scope not in nest.inner:
                    nest.inner[scope] = Nest(f"{nest.name}/{scope}".lstrip("/"), scopes=(*nest.scopes, scope))
                nest = nest.inner[scope]
            placed.append((op, nest, "" if are_exact and len(scopes) == 1 else last, reads_weight))
    for op, nest, last, reads_weight in placed:
        home = nest.inner.get(last, nest)  # a function gives its last op the name of its scope
        home.own.append(op)
        home.has_own_weights |= reads_weight
    return root


def _named_inner(nest: Nest) -> list[Nest]:
    """The inner scopes that an author opened. One that reads weights beside another such is not TensorFlow's own."""
    several = sum(inner.has_weights for inner in nest.inner.values()) > 1 and not nest.has_own_weights
    return [
        inner
        for scope, inner in nest.inner.items()
        if not inner.is_control_flow and (not _INTERNAL.fullmatch(scope) or (several and inner.has_weights))
    ]


def _models_own(root: Nest, origin: Origin) -> Nest | None:
    """The scope that holds nearly all of the model, if it holds further scopes."""
    # TFLite's converter takes the loops of Keras 2 out of their scopes.
    outer = [nest for nest in root.inner.values() if not (origin == Origin.CONVERSION and nest.is_control_flow)]
    weighted = [nest for nest in outer if nest.has_weights]
    for scope, nest in root.inner.items():
        holds_most = outer == [nest] or len(nest.ops) > _MOST * len(root.ops) or weighted == [nest]
        is_plain_wrapper = nest.inner and not nest.own and len(root.inner) == 1
        is_internal = nest.is_control_flow or _INTERNAL.fullmatch(scope)
        if holds_most and (_named_inner(nest) or is_plain_wrapper) and not is_internal:
            is_one_layer = nest.has_own_weights and not any(inner.has_weights for inner in _named_inner(nest))
            return None if is_one_layer else nest
    return None


def _only_wraps(nest: Nest, flow: Flow) -> bool:
    """Whether a scope does no more by itself than to join the layers in it, as a sum or a concatenation does."""
    named = _named_inner(nest)
    if not named or nest.is_control_flow or _INTERNAL.fullmatch(nest.name.rpartition("/")[2]):
        return False
    rest = [inner for inner in nest.inner.values() if inner not in named]
    own = [op for op in (*nest.own, *(op for inner in rest for op in inner.ops)) if op.type not in IDENTITIES]
    if nest.has_own_weights or any(each.has_weights for each in rest) or any(op.role in PRODUCTS for op in own):
        return False
    return flow.live.isdisjoint(own) or sum(inner.has_weights for inner in named) > 1


def _only_renames(nest: Nest) -> bool:
    """Whether a scope holds nothing but Identity ops. A dropout that is switched off is a layer all the same."""
    return all(op.type in IDENTITIES for op in nest.ops) and "dropout" not in nest.name.lower()


def _rename(model: Nest, flow: Flow, is_keras: bool, are_exact: bool) -> None:
    """Take the model's own scope out of the names, and give layers the names that Keras knows."""

    def weights_in(outer: Nest) -> numbering.Weights:
        inner = outer.inner.items()
        layers = {s: nest for s, nest in inner if outer is model or nest.has_weights or not _INTERNAL.fullmatch(s)}
        is_numbered = not (are_exact or (outer.is_control_flow and outer is not model))
        if not (is_numbered and any(numbering.stem(scope) != scope for scope in layers)):
            return {}
        return {scope: flow.weights_behind(nest.ops) if is_keras else frozenset() for scope, nest in layers.items()}

    top = weights_in(model)
    may_be_twice = model.name.endswith("_1") and bool(top) and numbering.may_be_opened_twice(top)
    is_twice = may_be_twice and numbering.shows_opening_twice(top)
    model.name = ""
    for outer in model.walk():
        scopes = top if outer is model else weights_in(outer)
        names, doubtful = numbering.opened_twice(scopes) if is_twice else numbering.opened_once(scopes)
        aliases = numbering.opened_twice(scopes).names if may_be_twice and outer is model else {}
        for scope, inner in outer.inner.items():
            inner.name = f"{outer.name}/{names.get(scope, scope)}".lstrip("/")
            inner.alias, inner.may_be_later_call = aliases.get(scope, ""), scope in doubtful


def _split_calls(model: Nest, flow: Flow) -> None:
    """Give each later call of a Keras 2 layer a nest of its own."""
    ranks = {op: rank for rank, op in enumerate(flow.ops)}
    for scope, nest in list(model.inner.items()):
        live = sorted((op for op in nest.ops if op in flow.live), key=ranks.__getitem__)
        calls = numbering.calls_in_one_scope(live, flow) if nest.has_weights and "@" not in nest.name else []
        for number, ops in enumerate(calls if len(calls) > 1 else ()):
            suffix = f"@{number}" if number else ""
            model.inner[scope + suffix] = _part_of(nest, nest.name + suffix, set(ops))


def _part_of(nest: Nest, name: str, ops: Collection[Operation]) -> Nest:
    inner = {scope: _part_of(each, f"{name}/{scope}", ops) for scope, each in nest.inner.items()}
    own = [op for op in nest.own if op in ops]
    return replace(nest, name=name, own=own, inner={scope: each for scope, each in inner.items() if each.ops})
