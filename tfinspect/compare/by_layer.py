"""One change for each layer, in place of one for each of its ops, weights and values."""

from collections.abc import Sequence

from tfinspect.compare.layer_names import name_inside
from tfinspect.compare.record import Change
from tfinspect.run.opened import Opened

_MOST_PARTS = 3


def by_layer(changes: Sequence[Change], ours: Opened) -> list[Change]:
    """Layers keep the order of their first change, in each kind. What lies in no layer keeps its own row."""
    groups: dict[object, list[Change]] = {}
    for at, change in enumerate(changes):
        is_whole = change.name == change.layer and change.change != "changed"
        groups.setdefault(at if change.layer is None or is_whole else (change.kind, change.layer), []).append(change)
    handed_on = {output.name for layer in ours.layers.all for output in layer.outputs} if changes else set()
    rows = []
    for key, group in groups.items():
        if isinstance(key, int):
            rows += group
        elif group[0].kind == "value":
            rows += _of_values(group, handed_on)
        else:
            rows.append(_of_parts(group))
    return rows


def _of_values(group: list[Change], handed_on: set[str]) -> list[Change]:
    """A layer is judged by what the model returns of it, or else by what it hands on, or else by its first value."""
    first = group[0]
    inside = first.reworded(detail=f"inside it, at {name_inside(first.layer, first.name)}, {first.detail}")
    chosen = [each for each in group if each.output] or [each for each in group if each.name in handed_on][:1]
    return [each.reworded(name=first.layer or "") for each in chosen or [inside]]


def _of_parts(group: list[Change]) -> Change:
    parts = [f"{name_inside(each.layer, each.name)} {each.change}: {each.detail}" for each in group[:_MOST_PARTS]]
    if len(group) > _MOST_PARTS:
        parts.append(f"and {len(group) - _MOST_PARTS:,} more")
    return group[0].reworded(change="changed", name=group[0].layer or "", detail="; ".join(parts))
