"""Which scopes people would call layers, which only wrap those, and what Keras calls the layers.

Many releases of Keras 3 open a layer's scope twice for each call, and compute in the second. TensorFlow numbers a scope
that is opened again, so the layers `dense` and `dense_1` have their ops in `dense_1` and `dense_1_2`.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from tfinspect.graph.calls import origin, without_calls
from tfinspect.graph.modules import is_compiled
from tfinspect.graph.traits import IDENTITIES, PRODUCTS, VARIABLES
from tfinspect.layers.flow import Flow
from tfinspect.model import Operation

_NUMBERED = re.compile(r"(.+)_(\d{1,9})")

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


class Nesting:
    def __init__(self, flow: Flow, is_keras: bool) -> None:
        """Keras opens one scope for the model and one for each layer, so a layer that holds others is still one."""
        self._flow = flow
        self.root = _tree(flow)
        model = _models_own(self.root)
        if model:
            _rename(model, (is_keras or _are_of_keras(model.inner)) and _is_numbered(model, flow))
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


def _tree(flow: Flow) -> Nest:
    root, placed = Nest(""), []
    for op in filter(flow.computes, flow.ops):
        reads_weight = flow.reads_weight(op)
        if op in flow.live or reads_weight:
            *scopes, last = without_calls(op.name) or [op.name]
            if op.name.rpartition("/")[2] != last:  # a compiled call, which stands for the scope that holds it
                scopes, last = [*scopes, last], ""
            nest = root
            for scope in scopes:
                if scope not in nest.inner:
                    nest.inner[scope] = Nest(f"{nest.name}/{scope}".lstrip("/"))
                nest = nest.inner[scope]
            placed.append((op, nest, last, reads_weight))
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


def _models_own(root: Nest) -> Nest | None:
    """The scope that holds nearly all of the model, if it holds further scopes."""
    weighted = [nest for nest in root.inner.values() if nest.has_weights]
    for scope, nest in root.inner.items():
        holds_most = len(root.inner) == 1 or len(nest.ops) > _MOST * len(root.ops) or weighted == [nest]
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


def _is_numbered(model: Nest, flow: Flow) -> bool:
    def of_variables(nest: Nest) -> set[str]:
        read = (origin(op.input(0)).op for op in readers.get(nest, ()))
        return {scope for op in read if op.type in VARIABLES for scope in op.name.split("/")[:-1]}

    if not model.name.endswith("_1"):
        return False
    readers: dict[Nest, list[Operation]] = {}
    for op in flow.ops:
        path = without_calls(op.name) if op.type == "ReadVariableOp" and op.num_inputs else []
        if len(path) > 2 and path[0] == model.name and path[1] in model.inner:
            readers.setdefault(model.inner[path[1]], []).append(op)
    return _are_numbered({scope: of_variables(nest) for scope, nest in model.inner.items()})


def _rename(model: Nest, is_numbered: bool) -> None:
    """Take the model's own scope out of the names. With `is_numbered`, layers get the names that Keras knows."""
    model.name, stack = "", [(model, is_numbered)]
    while stack:
        outer, is_numbered = stack.pop()
        is_model = outer is model
        layers = [s for s, inner in outer.inner.items() if is_model or inner.has_weights or not _INTERNAL.fullmatch(s)]
        names = _layer_names(layers) if is_numbered else {}
        for scope, inner in outer.inner.items():
            inner.name = f"{outer.name}/{names.get(scope, scope)}".lstrip("/")
            stack.append((inner, scope in names and not inner.is_control_flow))


def _are_numbered(scopes: Mapping[str, Collection[str]]) -> bool:
    """Whether Keras 3 opened these scopes twice. Each maps to the scopes of the variables that it reads.

    Names such as `dense_2` and `dense_3` may also be the layers' own, so the numbers must fit.
    """
    numbers: dict[str, list[int]] = {}
    for scope, of_variables in scopes.items():
        if not (match := _NUMBERED.fullmatch(scope)) or (scope in of_variables and match[1] not in of_variables):
            return False
        numbers.setdefault(match[1], []).append(int(match[2]))
    return all(
        (min(each) == 1 or _NUMBERED.fullmatch(name) or f"{name}_1" in numbers)  # another layer may have taken `name_1`
        and all(later - earlier > 1 for earlier, later in pairwise(sorted(each)))
        for name, each in numbers.items()
    )


def _are_of_keras(scopes: Collection[str]) -> bool:
    """Whether a graph that has lost Keras's other marks, by a conversion, has both `dense_1` and `dense_1_2`."""
    return any(scope.endswith("_1") and f"{scope}_2" in scopes for scope in scopes)


def _layer_names(scopes: Sequence[str]) -> dict[str, str]:
    """The layer behind each of these numbered scopes. Its second call is `name@1`, and so on."""
    matches = sorted(filter(None, map(_NUMBERED.fullmatch, scopes)), key=lambda match: int(match[2]))
    names: dict[str, str] = {}
    calls: dict[str, int] = {}
    for match in matches:
        call = calls[match[1]] = calls.get(match[1], -1) + 1
        names[match[0]] = f"{match[1]}@{call}" if call else match[1]
    return names
