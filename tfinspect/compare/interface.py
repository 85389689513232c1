"""Pairing and comparing what two models take and return."""

from collections.abc import Iterator

from tfinspect.compare.matching import numbers, stem
from tfinspect.compare.record import Change
from tfinspect.run.opened import Opened
from tfinspect.signatures import ports
from tfinspect.signatures.ports import Port, Ports
from tfinspect.tensors.shapes import compatible, shape_text

Keys = tuple[str | None, str | None]  # a signature of each model


def chosen_keys(ours: Opened, theirs: Opened) -> Keys:
    """The signature in use in each model. If theirs has none in use, but has ours, that one."""
    a, b = (each.names.signature.key if each.names.signature else None for each in (ours, theirs))
    return (a, a if a in theirs.stored.signatures and b is None else b)


def ports_of(opened: Opened, key: str | None) -> Ports:
    return opened.ports() if key is None else ports.of_signature(opened.stored, opened.stored.signatures[key])


def label(port: Port) -> str:
    """What a caller knows a port by."""
    return port.key or port.name.removesuffix(":0")


def paired_ports(ours: list[Port], theirs: list[Port]) -> list[tuple[Port, Port]]:
    """Ports pair by key or by name, or in order where only their numbers differ. A last one on each side pairs too."""
    found: dict[int, Port] = {}
    families: dict[str, tuple[list[int], list[Port]]] = {}
    for at in sorted(range(len(ours)), key=lambda at: numbers(label(ours[at]))):
        families.setdefault(stem(label(ours[at])), ([], []))[0].append(at)
    for port in sorted(theirs, key=lambda port: numbers(label(port))):
        families.setdefault(stem(label(port)), ([], []))[1].append(port)
    for places, others in families.values():
        if len(places) == len(others):
            found.update(zip(places, others, strict=True))
    unused = {id(port): port for port in theirs}
    for port in found.values():
        del unused[id(port)]
    named = {name: port for port in unused.values() for name in (port.name.removesuffix(":0"), port.key) if name}
    for at, port in enumerate(ours):
        other = named.get(port.key or "") or named.get(port.name.removesuffix(":0"))
        if at not in found and other and unused.pop(id(other), None):
            found[at] = other
    if len(ours) - len(found) == len(unused) == 1:
        found[next(at for at in range(len(ours)) if at not in found)] = unused.popitem()[1]
    return [(ours[at], found[at]) for at in sorted(found)]


def signature_changes(old: Ports, new: Ports) -> Iterator[Change]:
    """The inputs and outputs that came, went or changed, as a caller who knows them by name sees it."""
    for noun, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        was, now = ({label(port): _described(port) for port in side} for side in (before, after))
        for key in was | now:
            if was.get(key) != now.get(key):
                change = "added" if key not in was else "removed" if key not in now else "changed"
                detail = " became ".join(filter(None, (was.get(key), now.get(key))))
                yield Change("signature", change, port_name(old, key), f"{noun} {detail}")


def converted_changes(old: Ports, new: Ports) -> Iterator[Change]:
    """The same where only one model has a signature, so that names may differ and a shape may be known better."""
    for noun, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        pairs = paired_ports(before, after)
        for a, b in pairs:
            if a.dtype != b.dtype or not compatible(a.shape, b.shape):
                detail = f"{noun} {_described(a)} became {_described(b)}"
                yield Change("signature", "changed", port_name(old, label(a)), detail)
        for change, side, paired in (
            ("removed", before, [a for a, _ in pairs]),
            ("added", after, [b for _, b in pairs]),
        ):
            for port in (port for port in side if port not in paired):
                yield Change("signature", change, port_name(old, label(port)), f"{noun} {_described(port)}")


def port_name(among: Ports, key: str) -> str:
    return f"{among.signature}/{key}" if among.signature else key


def _described(port: Port) -> str:
    return f"{port.dtype} {shape_text(port.shape)}"
