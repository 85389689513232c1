"""Keras's names for the layers of an export, from the scopes that TensorFlow has numbered.

TensorFlow numbers a scope that is opened again. So in Keras 3 the second call of `dense` has the scope `dense_1`, and
the layer `dense_1` then has `dense_1_1`. Many releases of Keras 3 also open each scope twice and compute in the second,
so that `dense` and `dense_1` have their ops in `dense_1` and `dense_1_2`. Keras 2 keeps one scope for all calls.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tfinspect.graph.traits import VARIABLES
from tfinspect.layers.flow import Flow
from tfinspect.model import Operation

_NUMBERED = re.compile(r"(.+)_(\d{1,9})")

Weights = Mapping[str, frozenset[Operation]]  # those that each scope reads


class Renaming(NamedTuple):
    names: dict[str, str]  # the layer of each scope that has another name. Its second call is `name@1`, and so on
    doubtful: Collection[str] = ()  # the scopes that may be a later call of another layer


def stem(scope: str) -> str:
    """A scope without its last number."""
    return match[1] if (match := _NUMBERED.fullmatch(scope)) else scope


def may_be_opened_twice(scopes: Weights) -> bool:
    """Whether the numbers, and the names of the variables, fit a Keras that opens each scope twice."""
    numbers: dict[str, list[int]] = {}
    for scope, weights in scopes.items():
        if not (match := _NUMBERED.fullmatch(scope)) or _is_named(scope, weights, unless=match[1]):
            return False
        numbers.setdefault(match[1], []).append(int(match[2]))
    return all(
        (min(each) == 1 or stem(name) != name or f"{name}_1" in numbers)  # another layer may have taken `name_1`
        and all(later - earlier > 1 for earlier, later in pairwise(sorted(each)))
        for name, each in numbers.items()
    )


def shows_opening_twice(scopes: Weights) -> bool:
    """Whether more than the numbers say so. Alone, they also fit layers that have such names."""
    has_pair = any(scope.endswith("_1") and f"{scope}_2" in scopes and f"{scope}_1" not in scopes for scope in scopes)
    return has_pair or any(_is_named(stem(scope), weights, unless=scope) for scope, weights in scopes.items())


def opened_twice(scopes: Iterable[str]) -> Renaming:
    return Renaming(_with_calls({scope: stem(scope) for scope in scopes if stem(scope) != scope}))


def opened_once(scopes: Weights) -> Renaming:
    """Two scopes are calls of one layer if they read the same weights. A variable's name says whose it is."""
    sharing: dict[frozenset[Operation], list[str]] = {}
    for scope, weights in scopes.items():
        sharing.setdefault(weights, []).append(scope)
    layers: dict[str, str] = {}
    for group in (group for weights, group in sharing.items() if weights and len(group) > 1):
        first = min(group, key=len)
        for name in (name for name in (stem(first), first) if all(name in (each, stem(each)) for each in group)):
            layers |= dict.fromkeys(group, name)
    for scope, weights in scopes.items():
        if scope in layers:
            continue
        if _is_named(scope, weights):
            layers[scope] = scope
        elif _is_named(name := stem(scope), weights) and not _is_named(name, scopes.get(name, ())):
            layers[scope] = name
    doubtful = []
    for scope in sorted(scopes, key=len):
        followers = [each for each in scopes if each != scope == stem(each)] if stem(scope) != scope else []
        unknown = [each for each in followers if each not in layers]
        if scope not in layers and scope in map(layers.get, followers):
            layers[scope] = stem(scope)
        if layers.get(scope, scope) != scope and unknown == followers == [f"{scope}_1"]:
            layers[unknown[0]] = scope
        elif scope not in layers and unknown and not _has_variables(scopes[scope]):
            doubtful.append(scope)
    return Renaming(_with_calls({scope: layers.get(scope, scope) for scope in scopes}), doubtful)


def calls_in_one_scope(ops: Sequence[Operation], flow: Flow) -> list[Sequence[Operation]]:
    """A scope's ops, in dependency order, split into calls: equal runs of ops that read the same weights."""
    total = math.gcd(*Counter(op.type for op in ops).values())
    for number in (number for number in range(total, 1, -1) if total % number == 0):
        runs = [ops[start : start + len(ops) // number] for start in range(0, len(ops), len(ops) // number)]
        forms = {(tuple(sorted(op.type for op in run)), flow.weights_behind(run)) for run in runs}
        if len(forms) == 1 and forms.pop()[1]:
            return runs
    return [ops]


def _with_calls(layers: Mapping[str, str]) -> dict[str, str]:
    def number(scope: str) -> int:
        return int(scope.rpartition("_")[2]) if scope != layers[scope] else -1

    names, calls = {}, Counter[str]()
    for scope in sorted(layers, key=number):
        names[scope] = f"{name}@{calls[name]}" if calls[name := layers[scope]] else name
        calls[name] += 1
    return names


def _is_named(layer: str, weights: Iterable[Operation], unless: str = "") -> bool:
    """Whether the name of one of these variables has a layer's, and none has that of the layer `unless`."""
    scopes = {scope for op in weights if op.type in VARIABLES for scope in op.name.split("/")[:-1]}
    return layer in scopes and unless not in scopes


def _has_variables(weights: Iterable[Operation]) -> bool:
    """Frozen ones count. A second call would share them, while it makes other constants anew."""
    return any(op.type in VARIABLES or op.name.endswith("/resource") for op in weights)
