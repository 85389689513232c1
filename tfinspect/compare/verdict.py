"""The verdict on two models' values: the rows for what differs, and notes on what was and was not compared."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import NamedTuple

from tfinspect.base import notes
from tfinspect.base.errors import RunError
from tfinspect.base.notes import spelled
from tfinspect.base.text import count, some
from tfinspect.compare import wording
from tfinspect.compare.conversion import noise
from tfinspect.compare.conversion.candidates import narrow_types
from tfinspect.compare.measures import DEFAULT_SNR_DB, Standard
from tfinspect.compare.results import Change, ChangeList, Pair
from tfinspect.compare.runs import Pairing, Runs
from tfinspect.compare.values import Comparator


class Choices(NamedTuple):
    standard: Standard
    outputs_only: bool
    by_layer: bool
    keeps_arrays: bool
    pairing: Pairing = Pairing()
    causes: bool = False


def add_values(found: ChangeList, every: Sequence[Runs], choices: Choices) -> None:
    """Run each signature. If there is state, do so twice from the saved state, with those that change it last."""
    has_state = any(runs.has_state for runs in every)
    if any(any(runs.keep_state) for runs in every):
        if not has_state:
            notes.note(
                "Only one of the two keeps an RNN's state between calls. An app must reset its variables for each."
            )
        for model in every[0].models:
            model.backend.reset()
    outputs: list[Pair] = []
    for is_again in (False, True)[: 1 + has_state]:
        if is_again and any(change.kind == "value" for change in found):
            break
        for runs in sorted(every, key=lambda runs: runs.has_state):
            where = f"in the signature {runs.models[0].signature}, " * (runs is not every[0])
            where += "in the second call, " * is_again
            try:
                with notes.silenced() if is_again else nullcontext():
                    rows, returned = rows_of(runs, choices, where, bool(found))
            except RunError as error:
                if runs is every[0] or _runs_alone(runs):
                    raise
                notes.note(f"The signature {runs.models[0].signature} is not compared. {error}")
                continue
            if any(row.kind == "value" for row in rows):
                runs.refuse_guessed_layout()
            if not found.conversion or (rows and not found):
                found.conversion = rows.conversion
            found += [row for row in rows if not is_again or row.kind == "value"]
            outputs += returned
    if has_state:
        notes.note("The model has state, so it is run from the saved state, and again if the first call agrees.")
    note_coverage(bool(found), outputs, every[0].has_conversion or choices.outputs_only)
    if every[0].has_conversion and choices.standard == Standard():
        suggest_ratio(every[0], outputs)


def rows_of(runs: Runs, choices: Choices, where: str, has_rows: bool) -> tuple[ChangeList, list[Pair]]:
    """The rows for one run of both models, with `where` before their details, and the pairs of the outputs."""
    return _of_conversion(runs, choices, where) if runs.has_conversion else _of_values(runs, choices, where, has_rows)


def _runs_alone(runs: Runs) -> bool:
    """Whether our model takes the feeds, which may be made up. If it does, a failure is the other model's."""
    try:
        runs.values(0, runs.models[0].default_outputs())
    except RunError:
        return False
    return True


def note_coverage(differs: bool, outputs: Sequence[Pair], is_all_there_is: bool) -> None:
    """Say what the outputs could not show, and how often the top class agrees."""
    blank = list(dict.fromkeys(pair.output for pair in outputs if pair.errors.is_all_nan))
    if blank and is_all_there_is and not differs and all(pair.errors.is_all_nan for pair in outputs):
        raise RunError(
            f"Both models give only NaN in {some(blank)}, so nothing was compared. Feed an input that the model is "
            f"meant for; {spelled().command('trace', 'first_bad')} finds where NaN starts."
        )
    if blank:
        notes.note(f"Both models give only NaN in {some(blank)}, which shows nothing.")
    classes = {pair.output: pair.errors for pair in reversed(outputs) if pair.errors.rows}
    if classes:
        notes.aside(" ".join(f"In {key}, {wording.top_class(classes[key])}." for key in list(classes)[::-1][:3]))


def suggest_ratio(runs: Runs, outputs: Sequence[Pair]) -> None:
    """The default suits float32, so a sound conversion to a narrower format fails it."""
    types = {name for model in runs.models for name in narrow_types(model.stored)}
    failing = [pair for pair in outputs if not pair.agrees]
    if types and failing and not any(pair.errors.is_exact or pair.errors.misfit for pair in failing):
        usual, worst = noise.usual_output_db(types), min(pair.snr_db for pair in failing)
        outcome = "which it meets" if worst >= usual else "and it misses that too"
        formats = some(sorted(types - {"int32", "int64"}))  # those are of biases
        notes.note(
            f"The default of {DEFAULT_SNR_DB} dB suits float32. For a model in {formats}, "
            f"{spelled().option('min_snr', str(usual))} is usual, {outcome}."
        )


def _of_values(runs: Runs, choices: Choices, where: str, has_rows: bool) -> tuple[ChangeList, list[Pair]]:
    """Every value that differs is a row."""
    if choices.outputs_only and has_rows and not runs.outputs:
        notes.note("The models have no output in common, so no values were compared.")
        return ChangeList(), []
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
    notes.note(f"{_sentence(f'{where}compared')} the values of {count(len(pairs), 'output')}. {verdict}")
    return ChangeList(changes_of(differing, choices.standard, where)), [pair for pair in pairs if pair.output]


def _of_conversion(runs: Runs, choices: Choices, where: str) -> tuple[ChangeList, list[Pair]]:
    """The outputs decide: if they all agree, no inner value is a row."""
    standard = choices.standard.for_conversion()
    found = Comparator(runs, standard, keeps_arrays=True).against_conversion(choices.outputs_only)
    changes = ChangeList(lost_outputs(runs, where))
    if not choices.outputs_only:
        paired = f"{_sentence(f'{where}paired')} {count(len(found.pairs), 'value')}"
        notes.note(f"{paired}. {found.unpaired:,} of the conversion's have no match.")
    changes += changes_of([pair for pair in found.pairs if found.fall and not pair.agrees], standard, where)
    changes.conversion = found
    return changes, [pair for pair in found.pairs if pair.output]


def lost_outputs(runs: Runs, where: str) -> list[Change]:
    """A row for each output that a conversion lacks. Others that only one model has get a note."""
    lost, extra = (
        [port.label for port in listed if port not in (both[side] for both in runs.outputs)]
        for side, listed in enumerate(runs.listed_outputs)
    )
    are_declared = bool(runs.models[0].signature or runs.models[0].stored.is_conversion)  # else the outputs are guessed
    if skipped := [*([] if are_declared else lost), *extra]:
        notes.note(f"Only one of the two returns {some(skipped)}, which is not compared.")
    detail = f"{where}the other model lacks this output"
    return [Change("signature", "removed", name, detail) for name in lost if are_declared and runs.has_conversion]


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def changes_of(pairs: Sequence[Pair], standard: Standard, where: str) -> list[Change]:
    def detail(pair: Pair) -> str:
        if pair.runs[0] != pair.runs[1] and standard.is_met(pair.errors):
            return f"it ran {count(pair.runs[0], 'time')}, and now runs {count(pair.runs[1], 'time')}"
        amount = wording.by_element(pair.errors) if standard.min_snr is None else wording.by_ratio(pair.errors)
        amount = amount or ("within the tolerance" if pair.max_error else "equal")
        when = f"in iteration {pair.iteration}, " if pair.runs[0] > 1 else ""
        return "; ".join(filter(None, [f"{when}{amount}", pair.remark, wording.top_class(pair.errors)]))

    return [
        Change(
            *("value", "changed", pair.name, where + detail(pair), pair.layer, pair.arrays, pair.output, pair.other),
            *(pair.max_error, pair.snr_db, pair.cosine, pair.errors.top_class_agreement),
        )
        for pair in pairs
    ]
