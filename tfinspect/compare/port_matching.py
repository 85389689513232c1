"""Matching the inputs or the outputs of two models: by name, then by layer, then by each model's own order."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tfinspect.base.text import some
from tfinspect.compare import layout
from tfinspect.graph.calls import inlined, origin, receivers, returned_as
from tfinspect.graph.ports import Port
from tfinspect.graph.traits import IDENTITIES
from tfinspect.model import Output
from tfinspect.run.opened import Opened

_SERIAL = re.compile(r"(_\d+)+(?=[/#]|$)")
# The names that TensorFlow, Keras and the converters give by position.
_POSITIONAL = re.compile(
    r"(?:serving_default_)?(?:outputs?|inputs?|args|Identity|\w*PartitionedCall\w*?)(?:[_:](\d+))?"
)
_WRAPPERS = 2  # a signature calls a wrapper, which sorts its keywords, and that calls the model's function


class Matched(NamedTuple):
    pairs: list[tuple[Port, Port]]
    doubtful: list[tuple[Port, list[Port]]]  # our ports that have no match, each with those that would fit
    by_order: str = ""  # the pairs that only their order has matched, in words


def stem(name: str) -> str:
    """A name without the numbers that make it unique: `dense_2/add_1` is `dense/add`."""
    return _SERIAL.sub("", name)


def numbers(name: str) -> list[list[int]]:
    """A sort key that puts the names of one stem in the order of their creation."""
    return [[int(digits) for digits in re.findall(r"_(\d{1,18})", part)] for part in name.split("/")]


def names_of(port: Port) -> set[str]:
    return {name.removesuffix(":0").removeprefix("serving_default_") for name in (port.name, port.key) if name}


def match_ports(
    ours: Sequence[Port],
    theirs: Sequence[Port],
    models: tuple[Opened, Opened],
    are_inputs: bool,
    given: Mapping[str, str] | None = None,
) -> Matched:
    """`given` has the user's own pairs, by name. Those that name other ports are ignored."""
    found: dict[int, int] = {}
    stored = models[0].stored, models[1].stored

    def rest() -> tuple[list[int], list[int]]:
        return [n for n in range(len(ours)) if n not in found], [
            n for n in range(len(theirs)) if n not in found.values()
        ]

    def join(test: Callable[[Port, Port], bool]) -> None:
        for at in rest()[0]:
            if free := [n for n in rest()[1] if test(ours[at], theirs[n])]:
                found[at] = free[0]

    def fits(at: int, other: int) -> bool:
        a, b = ours[at], theirs[other]
        is_same_kind = not (a.dtype and b.dtype) or (a.dtype.kind == "S") == (b.dtype.kind == "S")
        return is_same_kind and bool(layout.fitting_orders(a.shape, b.shape, stored))

    for one, other in (given or {}).items():
        join(lambda a, b, one=one, other=other: is_named(a, one) and is_named(b, other))  # type: ignore[misc]
    found |= _by_stem(ours, theirs, *rest())
    join(lambda a, b: a.label == b.label)
    are_signatures = all(each.signatures for each in stored)  # then tensor names are arbitrary, and only keys count
    join(lambda a, b: not (a.key and b.key and are_signatures) and _share_a_name(a, b))
    join(lambda a, b: len(ours) == len(theirs) == len(found) + 1)
    left, right = rest()
    by_order, may_differ = "", any(each.is_conversion for each in stored)
    if not (left and right and (may_differ or len(left) == len(right))):
        return Matched([(ours[at], theirs[found[at]]) for at in sorted(found)], [])
    own, others = [ours[n] for n in left], [theirs[n] for n in right]
    hints = [
        [_hints(port, model, are_inputs) for port in side] for side, model in zip((own, others), models, strict=True)
    ]
    by_layer = {
        a: [b for b, y in zip(right, hints[1], strict=True) if x & y] for a, x in zip(left, hints[0], strict=True)
    }
    orders = _own_order(own, models[0], are_inputs), _own_order(others, models[1], are_inputs)
    in_order = {left[a]: right[b] for a, b in zip(*orders, strict=False)}
    if len(unique := _one_to_one(by_layer)) == min(len(left), len(right)) and all(map(fits, unique, unique.values())):
        found |= unique
    elif len(in_order) == len(left) == len(right) and all(map(fits, in_order, in_order.values())):
        found |= in_order
        by_order = some(f"{ours[a].label} with {theirs[b].label}" for a, b in in_order.items())
    else:
        found |= _one_to_one({a: [b for b in right if fits(a, b)] for a in left})
    left, right = rest()
    doubtful = [(ours[a], fitting) for a in left if (fitting := [theirs[b] for b in right if fits(a, b)])]
    return Matched([(ours[at], theirs[found[at]]) for at in sorted(found)], doubtful, by_order)


def is_named(port: Port, name: str) -> bool:
    return name in (port.name, port.label) or name in names_of(port)


def _share_a_name(a: Port, b: Port) -> bool:
    """A call's results are numbered in the order of their keys, which another export need not keep."""
    return any("PartitionedCall" not in name for name in names_of(a) & names_of(b))


def _by_stem(ours: Sequence[Port], theirs: Sequence[Port], left: list[int], right: list[int]) -> dict[int, int]:
    """A second export renumbers its layers in the same order: `dense` and `dense_1` are `dense_2` and `dense_3`."""
    families: dict[str, tuple[list[int], list[int]]] = {}
    for side, (ports, among) in enumerate(((ours, left), (theirs, right))):
        for _, at in sorted((numbers(ports[at].label), at) for at in among):
            families.setdefault(stem(ports[at].label), ([], []))[side].append(at)
    return {a: b for own, other in families.values() if len(own) == len(other) for a, b in zip(own, other, strict=True)}


def _one_to_one(candidates: Mapping[int, Sequence[int]]) -> dict[int, int]:
    every = [each for found in candidates.values() for each in found]
    return {at: found[0] for at, found in candidates.items() if len(found) == 1 and every.count(found[0]) == 1}


def _hints(port: Port, model: Opened, is_input: bool) -> set[str]:
    """Its own name, and that of the layer which gives it or the layers which take it."""
    if not port.output:
        return set()
    if is_input:
        layers = [each for each in model.layers.all if port.output in map(origin, each.inputs)]
    else:
        layers = list(filter(None, [model.layers.of(origin(port.output).op)]))
    names = [layer.name for layer in layers if any("/" in op.name for op in layer.ops)]
    return {name for name in (port.label, "+".join(sorted(names))) if name and not _POSITIONAL.fullmatch(name)}


def _own_order(ports: Sequence[Port], model: Opened, are_inputs: bool) -> list[int]:
    """The ports' indices, in the order of the function that the model was made from. Empty if that is not known."""
    places: Sequence[int] | None = None
    names = [port.label for port in ports]
    if model.stored.is_conversion and not are_inputs and not all(map(_POSITIONAL.fullmatch, names)):
        names = [port.output.stored_name if port.output else "" for port in ports]  # TFLite keeps the call's results
    if all(matches := list(map(_POSITIONAL.fullmatch, names))):
        places = [int(match[1] or 0) for match in matches if match]
    elif not model.stored.signatures and (model.stored.is_conversion or are_inputs):
        places = range(len(ports))
    elif all(port.output for port in ports):
        places = _places_in_call([port.output for port in ports if port.output], are_inputs)
    is_known = places and len(set(places)) == len(ports)
    return sorted(range(len(ports)), key=places.__getitem__) if places and is_known else []


def _places_in_call(values: list[Output], are_inputs: bool) -> list[int] | None:
    """Where some ports are among the arguments or the results of the model's function."""
    places = None
    for _ in range(_WRAPPERS):
        if are_inputs:
            uses = [use for value in values for use in value.consumers[:1]]
            calls, indices = {use.op for use in uses}, [use.index for use in uses]
            inner = [arg.output(0) for use in uses for arg in receivers(use)]
        else:
            values = [value.op.input(value.index) if value.op.type in IDENTITIES else value for value in values]
            calls, indices = {value.op for value in values}, [value.index for value in values]
            inner = [result for value in values for result in returned_as(value)]
        if len(calls) != 1 or not inlined(calls.pop()) or len(inner) != len(values):
            break
        places, values = indices, inner
    return places
