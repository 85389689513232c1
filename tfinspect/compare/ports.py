"""Matching the inputs and outputs of two models, and listing the changes in them."""

import re
from collections.abc import Callable, Iterator, Sequence

from tfinspect.base import notes
from tfinspect.base.text import some
from tfinspect.compare.results import Change
from tfinspect.graph.ports import Port, Ports
from tfinspect.graph.stored import StoredModel
from tfinspect.run.opened import Opened
from tfinspect.tensors.shapes import Shape, compatible, shape_text

Keys = tuple[str | None, str | None]  # a signature of each model
_SERIAL = re.compile(r"(_\d+)+(?=[/#]|$)")


def stem(name: str) -> str:
    """A name without the numbers that make it unique: `dense_2/add_1` is `dense/add`."""
    return _SERIAL.sub("", name)


def numbers(name: str) -> list[list[int]]:
    """A sort key that puts the names of one stem in the order of their creation."""
    return [[int(digits) for digits in re.findall(r"_(\d{1,18})", part)] for part in name.split("/")]


def chosen_keys(ours: Opened, theirs: Opened) -> Keys:
    """The signature in use in each model. If theirs has none in use but has our key, it uses that."""
    a, b = ours.signature, theirs.signature
    return (a, a if a in theirs.stored.signatures and b is None else b)


def axis_orders(source: StoredModel, target: StoredModel, rank: int) -> list[tuple[int, ...]]:
    """The transpositions that a tensor of one model may need for another, the identity first."""
    same = tuple(range(rank))
    if rank <= 2:
        return [same]
    to_first, to_last = (0, rank - 1, *same[1:-1]), (0, *same[2:], 1)
    return [same, *[to_first] * target.may_be_channels_first, *[to_last] * source.may_be_channels_first]


def layouts(shape: Shape, source: StoredModel, target: StoredModel) -> list[Shape]:
    """A shape in each of its `axis_orders`."""
    return [shape and tuple(shape[axis] for axis in order) for order in axis_orders(source, target, len(shape or ()))]


def match_ports(
    ours: Sequence[Port], theirs: Sequence[Port], models: tuple[StoredModel, StoredModel]
) -> list[tuple[Port, Port]]:
    """Match by key or name, ignoring serial numbers. If one port is left on each side, those two match.

    Converters rename ports, so with a conversion the rest then match in order, among those whose shapes fit.
    """
    found = _by_stem(ours, theirs)
    are_signatures = all(each.signatures for each in models)  # then tensor names are arbitrary, and only keys count

    def fits(a: Port, b: Port) -> bool:
        return any(compatible(shape, b.shape) for shape in layouts(a.shape, *models))

    tests: list[Callable[[Port, Port], bool]] = [
        lambda a, b: a.label == b.label,
        lambda a, b: not (a.key and b.key and are_signatures) and not _names(a).isdisjoint(_names(b)),
        *([fits] if any(each.is_conversion for each in models) else []),
        lambda a, b: len(ours) == len(theirs) == len(found) + 1,
    ]
    for test in tests:
        guessed: list[str] = []
        for at, a in enumerate(ours):
            free = [] if at in found else [n for n, b in enumerate(theirs) if test(a, b) and n not in found.values()]
            if free:
                found[at] = free[0]
                guessed += [f"{a.label} with {theirs[free[0]].label}"] * (len(free) > 1 or bool(guessed))
        if guessed and test is fits:
            notes.note(f"Paired by their order, as their names differ and their shapes do not: {some(guessed)}.")
    return [(ours[at], theirs[found[at]]) for at in sorted(found)]


def signature_changes(old: Ports, new: Ports) -> Iterator[Change]:
    """The inputs and outputs that were added, removed or changed, going by their keys or names."""
    for noun, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        was, now = ({port.label: _described(port) for port in side} for side in (before, after))
        for key in was | now:
            if was.get(key) != now.get(key):
                change = "added" if key not in was else "removed" if key not in now else "changed"
                detail = " became ".join(filter(None, (was.get(key), now.get(key))))
                yield Change("signature", change, port_name(old, key), f"{noun} {detail}")


def matched_changes(old: Ports, new: Ports, models: tuple[StoredModel, StoredModel]) -> Iterator[Change]:
    """As `signature_changes`, when only one model has a signature: names may differ, and a shape may be less known."""
    for noun, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        pairs = match_ports(before, after, models)
        for a, b in pairs:
            if a.dtype != b.dtype or not compatible(a.shape, b.shape):
                detail = f"{noun} {_described(a)} became {_described(b)}"
                yield Change("signature", "changed", port_name(old, a.label), detail)
        for side, (change, listed) in enumerate((("removed", before), ("added", after))):
            for port in (port for port in listed if port not in (pair[side] for pair in pairs)):
                yield Change("signature", change, port_name(old, port.label), f"{noun} {_described(port)}")


def port_name(among: Ports, key: str) -> str:
    return f"{among.signature}/{key}" if among.signature else key


def _by_stem(ours: Sequence[Port], theirs: Sequence[Port]) -> dict[int, int]:
    """A second export renumbers its layers in the same order: `dense` and `dense_1` are `dense_2` and `dense_3`."""
    families: dict[str, tuple[list[int], list[int]]] = {}
    for side, ports in enumerate((ours, theirs)):
        for at, port in sorted(enumerate(ports), key=lambda each: numbers(each[1].label)):
            families.setdefault(stem(port.label), ([], []))[side].append(at)
    return {a: b for own, other in families.values() if len(own) == len(other) for a, b in zip(own, other, strict=True)}


def _names(port: Port) -> set[str]:
    return {name.removesuffix(":0").removeprefix("serving_default_") for name in (port.name, port.key) if name}


def _described(port: Port) -> str:
    return f"{port.dtype} {shape_text(port.shape)}"
