"""Keras's own names for layers whose scopes have all been numbered.

Many releases of Keras 3 open a layer's scope twice for each call, and compute in the second. TensorFlow numbers a scope
that is opened again, so the layers `dense` and `dense_1` have their ops in `dense_1` and `dense_1_2`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

_NUMBERED = re.compile(r"(.+)_(\d{1,9})")


def are_numbered(scopes: Mapping[str, Collection[str]]) -> bool:
    """Whether the scopes in a model's own are numbered so. Each comes with the scopes of the variables that it reads.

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


def are_of_keras(scopes: Collection[str]) -> bool:
    """Whether a graph that has lost Keras's other marks, by a conversion, has both `dense_1` and `dense_1_2`."""
    return any(scope.endswith("_1") and f"{scope}_2" in scopes for scope in scopes)


def layer_names(scopes: Sequence[str]) -> dict[str, str]:
    """The layer behind each of these numbered scopes. Its second call is `name@1`, and so on."""
    matches = sorted(filter(None, map(_NUMBERED.fullmatch, scopes)), key=lambda match: int(match[2]))
    names: dict[str, str] = {}
    calls: dict[str, int] = {}
    for match in matches:
        call = calls[match[1]] = calls.get(match[1], -1) + 1
        names[match[0]] = f"{match[1]}@{call}" if call else match[1]
    return names
