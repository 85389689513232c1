"""`diff`: choosing the comparisons that suit two models, and grouping their rows by layer."""

from collections.abc import Sequence
from dataclasses import replace

from tfinspect.backends.request import Request
from tfinspect.base import notes
from tfinspect.base.errors import ReadError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.compare.causes import causes
from tfinspect.compare.results import Change, ChangeList
from tfinspect.compare.sampled import Labelled, SampledComparison
from tfinspect.compare.signatures import runs_of
from tfinspect.compare.structure.by_name import name_inside
from tfinspect.compare.structure.changes import interface_changes, structural_changes, weight_changes
from tfinspect.compare.verdict import Choices, add_values
from tfinspect.run.opened import Opened

_MOST_PARTS = 3


def diff(
    ours: Opened, theirs: Opened, request: Request | None, choices: Choices, data: Labelled | None = None
) -> ChangeList:
    """With a `request`, both models run on its feeds, and with `data` on each sample."""
    given = {"min_snr": choices.standard.min_snr is not None, "pair": choices.pairing.ports, "causes": choices.causes}
    for keyword in (k for k, is_given in (given | {"other_layout": choices.pairing.other_layout}).items() if is_given):
        if request is None:
            flag = spelled().name(keyword)
            raise UsageError(f"{flag} is for values. Add {spelled().option('values')}, or leave it out.")
    if "checkpoint" in (kinds := {ours.stored.kind, theirs.stored.kind}):
        if len(kinds) > 1 or request or choices.outputs_only:
            raise ReadError(
                "A file of bare weights has no graph, so it compares only with another such, and without values. "
                f"Give the model, with the weights as {spelled().name('checkpoint')}."
            )
        notes.note("These files have no graph, so only weights were compared.")
        return ChangeList(weight_changes(ours, theirs, choices.standard.for_stored()))
    every, found = ours.chosen is None and theirs.chosen is None, ChangeList()
    has_conversion = bool(request) and (ours.stored.is_conversion or theirs.stored.is_conversion)
    if not has_conversion and ours.backend.runtime != theirs.backend.runtime:
        raise UsageError(
            "Ops and weights are not compared across formats. "
            f"Add {spelled().option('values')} {spelled().option('fill', 'random')}, or a real feed."
        )
    if not has_conversion and choices.outputs_only:
        found += interface_changes(ours, theirs, every)
    elif not has_conversion:
        found += structural_changes(ours, theirs, choices.standard.for_stored(), every)
    harms: list[Change] = []
    if data:
        comparison = SampledComparison(ours, theirs, data, choices)
        comparison.add_rows(found)
        harms = causes(comparison.runs_on_worst(), comparison.requests()) if choices.causes else []
    elif request:
        add_values(found, shared := runs_of(ours, theirs, request, choices.pairing), choices)
        job = shared[0].jobs[0]
        harms = causes(shared[0], [replace(job.request, feeds=job.feeds)]) if choices.causes else []
    if has_conversion or choices.outputs_only:
        notes.aside(f"Ops and weights were not compared{'' if request else ', nor values'}.")
    if choices.by_layer:
        found[:] = _by_layer(found, ours)
    found[:0] = harms
    return found


def _by_layer(changes: Sequence[Change], ours: Opened) -> list[Change]:
    """One row for each layer and kind, in the order of their first change. A change in no layer keeps its own row."""
    groups: dict[object, list[Change]] = {}
    for at, change in enumerate(changes):
        is_whole = change.name == change.layer and change.change != "changed"
        groups.setdefault(at if change.layer is None or is_whole else (change.kind, change.layer), []).append(change)
    layer_outputs = {output.name for layer in ours.layers.all for output in layer.outputs} if changes else set()
    rows = []
    for key, group in groups.items():
        if isinstance(key, int):
            rows += group
        elif group[0].kind == "value":
            rows += _of_layer_values(group, layer_outputs)
        else:
            rows.append(_of_parts(group))
    return rows


def _of_layer_values(group: list[Change], layer_outputs: set[str]) -> list[Change]:
    """A layer's rows are its model outputs, or else its first output that differs, or else its first inner value."""
    first = group[0]
    inside = replace(first, detail=f"inside it, at {name_inside(first.layer, first.name)}, {first.detail}")
    chosen = [each for each in group if each.output] or [each for each in group if each.name in layer_outputs][:1]
    return [replace(each, name=first.layer or "") for each in chosen or [inside]]


def _of_parts(group: list[Change]) -> Change:
    parts = [f"{name_inside(each.layer, each.name)} {each.change}: {each.detail}" for each in group[:_MOST_PARTS]]
    if len(group) > _MOST_PARTS:
        parts.append(f"and {len(group) - _MOST_PARTS:,} more")
    return replace(group[0], change="changed", name=group[0].layer or "", detail="; ".join(parts))
