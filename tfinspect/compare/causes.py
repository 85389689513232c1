"""Which layers harm a conversion, by experiment: the model gets one rounding at a time, and its outputs are measured.

The layer at which an error first shows may be only a victim. One channel that is far larger than the others hides their
rounding in that layer's own ratio, and the loss appears only when a later layer reads them.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tfinspect.backends.request import Fed, Request
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.compare.elementwise import measure
from tfinspect.compare.measures import Errors, Standard
from tfinspect.compare.results import Change, Pair
from tfinspect.compare.runs import Runs
from tfinspect.compare.values import Comparator
from tfinspect.graph.calls import origin
from tfinspect.graph.control_flow import is_gated
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import PRODUCTS, UNPACKING
from tfinspect.graph.weights import weights_among
from tfinspect.model import Operation, Output
from tfinspect.run.evaluation import evaluate
from tfinspect.run.real_numbers import quantization_of
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import base_or_float

_UNLIKE = 8  # times the range of the others, from which one part sets the step
HARMFUL_DB, _MOST_TO_MEND = 20, 4
_FLOAT16 = 65504
_MOVING = re.compile("MaxPool|Reshape|Squeeze|ExpandDims|Transpose|Slice|Pad|Split|Gather")  # they round nothing
_SETS_STEP = "sets the step"


class _Rounding(NamedTuple):
    """One experiment: our `output` is fed its own value, rounded as the conversion rounds it."""

    output: Output
    layer: str | None
    what: str  # "its output" or "its weights"
    rounded: Callable[[Array], Array]
    why: Callable[[Array], str]
    operand: Output | None = None  # what the weights multiply


def causes(runs: Runs, requests: Sequence[Request]) -> list[Change]:
    """A row for each layer that the conversion rounds, worst first. `requests` are runs of our model."""
    ours, theirs = runs.models
    if not ours.backend.takes_inner_feeds or not theirs.stored.is_conversion:
        raise UsageError(
            f"{spelled().name('causes')} experiments on the original. Give that first, and its conversion second."
        )
    with notes.silenced():
        pairs = Comparator(runs, Standard(), keeps_arrays=False).against_conversion(outputs_only=False).pairs
    outputs = [port.output for port, _ in runs.outputs if port.output]
    roundings = list({each.output: each for pair in pairs for each in _roundings(pair, pairs, runs)}.values())
    if not roundings:
        notes.note("The conversion rounds no value or weight to a narrower type, so no rounding is a cause.")

    def values(request: Request, fetches: Sequence[Output], feeds: dict[Output, Fed]) -> list[Array]:
        if any(runs.keep_state):
            ours.backend.reset()
        results = evaluate(ours, replace(request, fetches=fetches, feeds={**request.feeds, **feeds}))
        return [value.array for value in results if value.array is not None]

    expected = [values(request, outputs, {}) for request in requests]
    found: dict[_Rounding, Change] = {}
    with notes.progress("Experimenting") as task, notes.silenced():
        for number, each in enumerate(roundings):
            task.fraction, errors, seen = number / len(roundings), [Errors()] * len(outputs), list[Array]()
            for request, before in zip(requests, expected, strict=True):
                [value] = values(request, [each.output], {})
                dtype = base_or_float(each.output.dtype)
                after = values(request, outputs, {each.output: Fed(each.rounded(value).astype(dtype.numpy), dtype)})
                errors = [total + measure(old, new) for total, old, new in zip(errors, before, after, strict=True)]
                seen = seen if each.what == "its weights" and seen else [*seen, value]
            ratio = min(total.snr_db for total in errors)
            detail = (
                f"rounding {each.what} alone leaves {ratio:.0f} dB"
                if ratio < math.inf
                else "its rounding changes nothing"
            )
            detail = "; ".join(
                filter(None, [detail, each.why(np.concatenate([np.atleast_1d(value) for value in seen]))])
            )
            found[each] = Change(
                "cause", "changed", each.layer or each.output.op.name, detail, each.layer, snr_db=ratio
            )
    return _ranked(found)


def worst_causes(ranked: Sequence[Change]) -> list[Change]:
    """Those to keep in float: the first, and the next few if they do harm by themselves."""
    return [*ranked[:1], *(row for row in ranked[1:_MOST_TO_MEND] if (row.snr_db or 0) < HARMFUL_DB)]


def _ranked(found: Mapping[_Rounding, Change]) -> list[Change]:
    """Each layer's worst experiment. Weights that undo a large channel are small, so their loss is its fault."""
    of_outputs = {each.output: change for each, change in found.items() if each.what == "its output"}
    rows = []
    for each, change in found.items():
        read = [of_outputs[value] for value in Needs([each.operand], of_outputs).fed] if each.operand else []
        if len(read) == 1 and _SETS_STEP in read[0].detail and (change.snr_db or 0) < (read[0].snr_db or 0):
            detail = f"rounding the weights that read it, in {change.name}, alone leaves {change.snr_db:.0f} dB"
            rows.append(replace(read[0], snr_db=change.snr_db, detail=f"{detail}; {read[0].detail.partition('; ')[2]}"))
        rows.append(change)
    worst: dict[str, Change] = {}
    for row in sorted(rows, key=lambda change: change.snr_db or 0):
        worst.setdefault(row.name, row)
    return list(worst.values())


def _roundings(pair: Pair, pairs: Sequence[Pair], runs: Runs) -> Iterator[_Rounding]:
    a, b = pair.tensors
    stored = b.op.input(0) if b.op.role == "Dequantize" else b
    if not (a.dtype and a.dtype.kind == "f"):
        return
    source, quantization = origin(a), quantization_of(stored)
    if (
        quantization
        and _MOVING.search(stored.op.role)
        and stored.op.role not in PRODUCTS
        and quantization in [each.quantization for each in stored.op.inputs]
    ):
        return
    if quantization and stored.dtype and len(quantization.scale) == 1:
        dtype = stored.dtype

        def why(value: Array) -> str:
            clipped = quantization.clipped_share(value, dtype)
            return f"{clipped:.0%} of its values are clipped" if clipped >= 0.01 else _unlike_parts(value, source.op)

        yield _Rounding(
            a, pair.layer, "its output", lambda v: quantization.to_real(quantization.to_stored(v, dtype)), why
        )
    elif stored.dtype == "float16":
        yield _Rounding(a, pair.layer, "its output", _to_float16, _past_float16)
    cuts = [
        {each.tensors[side] for each in pairs if origin(each.tensors[side]) != origin(own)}
        for side, own in enumerate((source, stored))
    ]
    between = [Needs([own], cut, effects=False).ops for own, cut in zip((source, stored), cuts, strict=True)]
    kernels = [each for op in between[1] if op.role in PRODUCTS for each in _kernels(op)]
    for op in (op for op in between[0] if op.role in PRODUCTS and op.num_inputs > 1 and not is_gated(op.input(1))):
        upstream = Needs([op.input(1)]).ops
        sizes = {weight.parameters for weight in weights_among(upstream)}
        kernel = next((each for each in kernels if math.prod(size or 0 for size in each.shape or ()) in sizes), None)
        if kernel is None or any(each.type.startswith("Placeholder") for each in upstream):
            continue
        layer = runs.models[0].layers.of(op)
        if kernel.dtype == "float16":
            yield _Rounding(op.input(1), layer.name if layer else None, "its weights", _to_float16, _past_float16)
        elif kernel.quantization:
            scales, steps = len(kernel.quantization.scale), 7 if kernel.dtype == "int4" else 127
            why_weights = partial(_unlike_parts, op=op) if scales == 1 else lambda _: ""
            yield _Rounding(
                op.input(1),
                layer.name if layer else None,
                "its weights",
                partial(_to_steps, scales, steps),
                why_weights,
                op.input(0),
            )


def _kernels(product: Operation) -> Iterator[Output]:
    for value in product.inputs[1:2]:
        while value.op.role in (*UNPACKING, "Cast") and value.op.num_inputs:
            value = value.op.input(0)
        yield from [value] * (value.op.role == "Const")


def _to_steps(scales: int, steps: int, kernel: Array) -> Array:
    """Symmetric, with one scale or one for each output channel. A scale that was folded in changes nothing of this."""
    is_last = kernel.shape[-1] == scales or kernel.shape[0] != scales
    columns = (kernel if is_last else kernel.T).reshape(-1, scales if kernel.size % scales == 0 else 1)
    step = np.maximum(np.abs(columns).max(0), 1e-30) / steps
    rounded = (columns / step).round() * step
    return np.asarray(rounded.reshape(kernel.shape) if is_last else rounded.reshape(kernel.T.shape).T)


def _to_float16(value: Array) -> Array:
    return np.asarray(np.clip(value, -_FLOAT16, _FLOAT16).astype(np.float16))


def _past_float16(value: Array) -> str:
    return (
        f"values of up to {peak:.3g} are past the range of float16" if (peak := np.abs(value).max()) > _FLOAT16 else ""
    )


def _unlike_parts(value: Array, op: Operation) -> str:
    """All channels share one step, so the largest decides how coarse the others are."""
    if value.ndim < 2 or value.shape[-1] < 2:
        return ""
    peaks = np.abs(value).reshape(-1, value.shape[-1]).max(0)
    widths = [(each.shape or (None,))[-1] for each in op.inputs if each.dtype and each.dtype.kind == "f"]
    if op.role.startswith("Concat") and None not in widths and sum(filter(None, widths)) == len(peaks):
        ranges = [part.max() for part in np.split(peaks, np.cumsum(list(filter(None, widths)))[:-1])]
        if max(ranges) > _UNLIKE * min(ranges):
            return f"it joins values of up to {max(ranges):.3g} with others of up to {min(ranges):.3g}, under one scale"
    second, first = np.sort(peaks)[-2:]
    if 0 < second * _UNLIKE < first:
        return f"channel {peaks.argmax()} is {first / second:.0f} times as large as any other, and {_SETS_STEP}"
    return ""
