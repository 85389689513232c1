"""`diff`: choosing the comparisons that suit two models, making rows of their results, and grouping rows by layer."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from tfinspect.backends.request import Request
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import count, some
from tfinspect.compare import wording
from tfinspect.compare.measures import Standard
from tfinspect.compare.results import Change, ChangeList, Pair
from tfinspect.compare.runs import Runs
from tfinspect.compare.structure.by_name import name_inside
from tfinspect.compare.structure.changes import interface_changes, structural_changes
from tfinspect.compare.values import Comparator
from tfinspect.run.opened import Opened

_MOST_PARTS = 3


class Choices(NamedTuple):
    standard: Standard
    outputs_only: bool
    by_layer: bool
    keeps_arrays: bool


def diff(ours: Opened, theirs: Opened, request: Request | None, choices: Choices) -> ChangeList:
    """With a `request`, both models run on its feeds."""
    if request is None and choices.standard.min_snr is not None:
        flag = spelled().name("min_snr")
        raise UsageError(f"{flag} is for values. Add {spelled().option('values')}, or leave it out.")
    if request and (ours.stored.is_conversion or theirs.stored.is_conversion):
        found = _of_conversion(Runs(ours, theirs, request), choices)
    elif ours.backend.runtime != theirs.backend.runtime:
        raise UsageError(
            "Ops and weights are not compared across formats. "
            f"Add {spelled().option('values')} {spelled().option('fill', 'random')}, or a real feed."
        )
    else:
        every = ours.chosen is None and theirs.chosen is None
        if choices.outputs_only:
            found = ChangeList(interface_changes(ours, theirs, every))
        else:
            found = ChangeList(structural_changes(ours, theirs, choices.standard.tolerance, every))
        found += _of_values(Runs(ours, theirs, request), choices) if request else []
    if choices.by_layer:
        found[:] = _by_layer(found, ours)
    return found


def _of_values(runs: Runs, choices: Choices) -> list[Change]:
    """Every value that differs is a row."""
    comparator = Comparator(runs, choices.standard, choices.keeps_arrays)
    pairs = comparator.outputs() if choices.outputs_only else comparator.op_by_op()
    differing = [
        pair
        for _, run in groupby((pair for pair in pairs if not pair.agrees), lambda pair: pair.iteration is None)
        for pair in sorted(run, key=lambda pair: pair.iteration or 0)  # in a loop, the earliest iteration comes first
    ]
    verdict = "All agree."
    if differing and choices.outputs_only:
        verdict = f"They differ in {some(pair.output for pair in differing)}."
    elif differing:
        verdict = f"The first difference is at {(choices.by_layer and differing[0].layer) or differing[0].name}."
    classes = [f" In {p.output}, {wording.top_class(p.errors)}." for p in pairs if p.agrees and p.errors.rows]
    verdict += "".join(classes[:3]) if choices.outputs_only else ""
    notes.note(f"Compared the values of {count(len(pairs), 'output')}. {verdict}")
    return _rows(differing, choices.standard)


def _of_conversion(runs: Runs, choices: Choices) -> ChangeList:
    """The outputs decide: if they all agree, no inner value is a row."""
    standard = choices.standard.for_conversion()
    found = Comparator(runs, standard, keeps_arrays=True).against_conversion(choices.outputs_only)
    lost, extra = (
        [port.label for port in listed if port not in (both[side] for both in runs.outputs)]
        for side, listed in enumerate(runs.listed_outputs)
    )
    are_declared = bool(runs.models[0].signature or runs.models[0].stored.is_conversion)  # else the outputs are guessed
    if skipped := [*([] if are_declared else lost), *extra]:
        notes.note(f"Only one of the two returns {some(skipped)}, which is not compared.")
    if not choices.outputs_only:
        notes.note(f"Paired {count(len(found.pairs), 'value')}. {found.unpaired:,} of the conversion's have no match.")
    changes = ChangeList(
        Change("signature", "removed", name, "the other model lacks this output") for name in lost if are_declared
    )
    changes += _rows([pair for pair in found.pairs if found.fall and not pair.agrees], standard)
    changes.conversion = found
    return changes


def _rows(pairs: Sequence[Pair], standard: Standard) -> list[Change]:
    def detail(pair: Pair) -> str:
        if standard.is_met(pair.errors):
            return f"it ran {count(pair.runs[0], 'time')}, and now runs {count(pair.runs[1], 'time')}"
        amount = wording.by_element(pair.errors) if standard.min_snr is None else wording.by_ratio(pair.errors)
        when = f"in iteration {pair.iteration}, " if pair.runs[0] > 1 else ""
        return "; ".join(filter(None, [f"{when}{amount}", pair.remark, wording.top_class(pair.errors)]))

    return [
        Change(
            *("value", "changed", pair.name, detail(pair), pair.layer, pair.arrays, pair.output, pair.other),
            *(pair.max_error, pair.snr_db, pair.cosine, pair.errors.top_class_agreement),
        )
        for pair in pairs
    ]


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
