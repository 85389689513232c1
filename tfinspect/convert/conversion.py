"""The steps of `extract` to a .tflite or an .onnx file: extract, convert, verify, and only then write."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfinspect.backends.options import LoadOptions
from tfinspect.backends.request import Fed
from tfinspect.base import notes
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import count
from tfinspect.compare.causes import worst_causes
from tfinspect.compare.diff import diff
from tfinspect.compare.measures import Standard
from tfinspect.compare.results import Change, ChangeList
from tfinspect.compare.runs import Pairing
from tfinspect.compare.sampled import Gates, Labelled
from tfinspect.compare.verdict import Choices
from tfinspect.convert import converters
from tfinspect.convert.blockers import blockers
from tfinspect.convert.drafts import write_verified
from tfinspect.convert.flattened import Flattened, flattened
from tfinspect.convert.messages import Quantizing, Rejected
from tfinspect.data.runner import Runner
from tfinspect.data.stream import Data, Stream
from tfinspect.extract.plan import Extracted, Plan
from tfinspect.graph.calls import origin
from tfinspect.layers.layer import Layer
from tfinspect.model import Operation
from tfinspect.run.opened import Opened
from tfinspect.tensors.arrays import Array

QUANTIZED_DB = 10
_CALIBRATION_SAMPLES = 200


class Target(NamedTuple):
    """How to convert."""

    quantize: str | None = None
    keep_float: Sequence[Layer] = ()
    integer_ports: bool = False
    opset: int | None = None


class Proof(NamedTuple):
    """What the result is verified on, and held to."""

    standard: Standard = Standard()
    data: Data | None = None
    truth: object = None
    labels: Sequence[str] = ()
    gates: Gates = Gates()


def convert(model: Opened, plan: Plan, target: Target, proof: Proof, options: LoadOptions) -> Extracted:
    is_onnx = plan.suffix == ".onnx"
    _refuse_misfit(is_onnx, target, proof)
    if is_onnx:
        converters.require("onnx-export", "Writing ONNX")
    if proof.data:  # the samples are read more than once
        sources = {key: list(each) if isinstance(each, Iterator) else each for key, each in proof.data.sources.items()}
        proof = proof._replace(data=proof.data._replace(sources=sources))
    with flattened(model, plan, options, as_graph=is_onnx) as flat:
        proof = proof._replace(data=proof.data and flat.data(proof.data))
        made = (
            converters.to_onnx(flat, target.opset)
            if is_onnx
            else converters.to_tflite(flat, _quantizing(flat, target, proof))
        )
        if made.rejected:
            who = converters.ONNX if is_onnx else converters.TFLITE
            found = blockers(model, located(flat, made.rejected), who, plan.suffix)
            lines = (f"  {each.op}: {each.message}" if each.op else f"  {each.message}" for each in found)
            raise RunError("Nothing was written, as the model does not convert:", *lines)
        return write_verified(
            made.content, plan, options, lambda result: (flat.is_verified, _verified(flat, result, target, proof))
        )


def located(flat: Flattened, rejected: Sequence[Rejected]) -> list[tuple[Operation | None, Rejected]]:
    """Each with the model's op. A converter may name only the type, or an op that it has made from one of ours."""
    ops, found = list(flat.opened.stored.graph.expanded()), list[tuple[Operation | None, Rejected]]()
    for each in rejected:
        named = [op for op in ops if each.name and f"/{op.name}".endswith(f"/{each.name}")]
        typed = [op for op in named or ops if op.type == each.type]
        found += [(flat.original(op), each) for op in typed or named[:1]] or [(None, each)]
    return found


def _refuse_misfit(is_onnx: bool, target: Target, proof: Proof) -> None:
    name = spelled().name
    if target.quantize not in (None, "float16", "weights", "int8"):
        raise UsageError(f"{name('quantize')} takes float16, weights or int8.")
    if target.quantize if is_onnx else target.opset is not None:
        flag, suffix = (name("quantize"), ".tflite") if is_onnx else (name("opset"), ".onnx")
        raise UsageError(f"{flag} is for a file that ends in {suffix}. Write one, or leave it out.")
    if target.quantize == "int8" and proof.data is None:
        raise UsageError(f"int8 takes the range of each value from real samples. Give some with {name('data')}.")
    if target.quantize != "int8" and (target.keep_float or target.integer_ports):
        flag = name("keep_float" if target.keep_float else "integer_ports")
        raise UsageError(f"{flag} needs {spelled().option('quantize', 'int8')}. Add that, or leave it out.")


def _quantizing(flat: Flattened, target: Target, proof: Proof) -> Quantizing:
    in_float = {
        layer.name: flat.names_in([*layer.ops, *(each.op for each in layer.outputs)]) for layer in target.keep_float
    }
    if absent := [name for name, ops in in_float.items() if not ops]:
        raise UsageError(f"The outputs need no op of the layer {absent[0]}. Keep another in float.")
    samples = _calibration_samples(flat, proof.data) if target.quantize == "int8" and proof.data else []
    return Quantizing(target.quantize, samples, in_float, target.integer_ports)


def _calibration_samples(flat: Flattened, data: Data) -> list[dict[str, Array]]:
    """They are spread over the data, which is often sorted by class."""
    stream = Stream(flat.opened, flat.request, data)
    runner, keys = Runner.of(stream), {value: key for key, value in flat.inputs.items()}
    is_in_order = bool(data.carry or data.options["stream"])
    every = 1 if is_in_order else -(-(stream.total or 1) // _CALIBRATION_SAMPLES)
    found: list[dict[str, Array]] = []
    with notes.silenced():  # the verification reads the same samples, and has the same notes
        for _, rows in stream.results(runner.rows, 1, lambda n: n % every == 0 and n < every * _CALIBRATION_SAMPLES):
            for request, _, _ in runner.requests(rows):
                found.append({keys[output]: fed.array for output, fed in request.feeds.items() if isinstance(fed, Fed)})
                if data.carry:
                    runner.evaluated(request)
    notes.note(f"Calibrated on {count(stream.done, 'sample')}.")
    return found


def _verified(flat: Flattened, result: Opened, target: Target, proof: Proof) -> str:
    """How near the outputs are, in words. Raises RunError if that is not near enough."""
    is_default = proof.standard == Standard()
    standard = Standard(min_snr=QUANTIZED_DB) if target.quantize and is_default else proof.standard
    request = flat.request.with_options(fill=flat.request.options["fill"] or (None if proof.data else "random"))
    theirs = {port.label: port.label for side in result.ports()[1:] for port in side}
    ours = {value: key for side in (flat.inputs, flat.outputs) for key, value in side.items()}
    pairs = {
        p.label: key
        for side in flat.opened.ports()[1:]
        for p in side
        if p.output and (key := ours.get(p.output)) in theirs
    }

    def compared(explained: bool) -> ChangeList:
        data = proof.data and Labelled(Stream(flat.opened, request, proof.data), proof.truth, proof.labels, proof.gates)
        choices = Choices(
            standard, not explained, False, False, Pairing(pairs, "nhwc"), explained and bool(target.quantize)
        )
        with notes.silenced() if explained else notes.without_asides(), notes.progress("Verifying"):
            return diff(flat.opened, result, request, choices, data)

    try:
        found = compared(explained=False)
        if not found.differs:
            return _nearness(found, proof)
        found = compared(explained=True)
    except RunError as error:
        advice = f"{spelled().off('verify')} writes it anyway."
        raise RunError(f"Nothing was written, as the conversion cannot be verified. {error} {advice}") from None
    rows = [f"  {row.output or row.name}: {row.detail}" for row in found if row.output or row.kind == "signature"]
    bar = (
        "its gates"
        if found.passes is not None
        else f"{standard.for_conversion().min_snr:g} dB"
        if standard.for_conversion().min_snr is not None
        else "the tolerance"
    )
    raise RunError(f"Nothing was written, as the conversion misses {bar}:", *rows, *_advice(flat, found, target))


def _nearness(found: ChangeList, proof: Proof) -> str:
    if proof.data:
        rows = [row for row in found if row.output]
        return f"Over {count(rows[0].samples or 0, 'sample')}, " + "; ".join(
            f"{row.output} has {row.detail}" for row in rows
        )
    worst = min((pair.snr_db for pair in found.conversion.pairs if pair.output), default=0) if found.conversion else 0
    return (
        "Its outputs equal the model's"
        if worst == math.inf
        else f"Its outputs are within {worst:.0f} dB of the model's"
    )


def _advice(flat: Flattened, found: ChangeList, target: Target) -> Iterator[str]:
    def layer_of(row: Change) -> str:
        own = next((layer for layer in flat.opened.layers.all if layer.name == row.layer), None)
        ops = (flat.original(op) for op in ([*(origin(each).op for each in own.outputs), *own.ops] if own else ()))
        return next((layer.name for op in ops if op and (layer := flat.model.layers.of(op))), row.name)

    harmful = worst_causes([row for row in found if row.kind == "cause"])
    causes = {layer_of(row): row for row in reversed(harmful)}
    names = list(causes)[::-1]
    if names:
        yield "The layers whose rounding does the most harm:"
        yield from (f"  {name}: {causes[name].detail}" for name in names)
    elif found.conversion and found.conversion.fall:
        yield f"The error shows first at {found.conversion.fall.pair.name}."
    gates = f"{spelled().name('min_snr')} sets another bar, and {spelled().off('verify')} writes it anyway."
    if names and target.quantize == "int8":
        yield f"Add {spelled().option('keep_float', *names)}. {gates}"
    else:
        yield gates
