"""The changes in the inputs and outputs of two models."""

from collections.abc import Iterator

from tfinspect.compare.port_matching import match_ports
from tfinspect.compare.results import Change
from tfinspect.graph.ports import Port, Ports
from tfinspect.run.opened import Opened
from tfinspect.tensors.shapes import compatible, shape_text

Keys = tuple[str | None, str | None]  # a signature of each model


def chosen_keys(ours: Opened, theirs: Opened) -> Keys:
    """The signature in use in each model. If theirs has none in use but has our key, it uses that."""
    a, b = ours.signature, theirs.signature
    return (a, a if a in theirs.stored.signatures and b is None else b)


def signature_changes(old: Ports, new: Ports) -> Iterator[Change]:
    """The inputs and outputs that were added, removed or changed, going by their keys or names."""
    for noun, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        was, now = ({port.label: _described(port) for port in side} for side in (before, after))
        for key in was | now:
            if was.get(key) != now.get(key):
                change = "added" if key not in was else "removed" if key not in now else "changed"
                detail = " became ".join(filter(None, (was.get(key), now.get(key))))
                yield Change("signature", change, port_name(old, key), f"{noun} {detail}")


def matched_changes(old: Ports, new: Ports, models: tuple[Opened, Opened]) -> Iterator[Change]:
    """As `signature_changes`, when only one model has a signature: names may differ, and a shape may be less known."""
    for noun, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        pairs = match_ports(before, after, models, noun == "input").pairs
        for a, b in pairs:
            if a.dtype != b.dtype or not compatible(a.shape, b.shape):
                detail = f"{noun} {_described(a)} became {_described(b)}"
                yield Change("signature", "changed", port_name(old, a.label), detail)
        for side, (change, listed) in enumerate((("removed", before), ("added", after))):
            for port in (port for port in listed if port not in (pair[side] for pair in pairs)):
                yield Change("signature", change, port_name(old, port.label), f"{noun} {_described(port)}")


def port_name(among: Ports, key: str) -> str:
    return f"{among.signature}/{key}" if among.signature else key


def _described(port: Port) -> str:
    return f"{port.dtype} {shape_text(port.shape)}"
