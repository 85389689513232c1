"""Running two models under each signature that they share."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from tfinspect.backends.request import Request
from tfinspect.base import notes
from tfinspect.base.errors import MissingFeedsError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.compare.port_matching import is_named
from tfinspect.compare.ports import chosen_keys
from tfinspect.compare.runs import Pairing, PairingError, Runs
from tfinspect.compare.structure.by_name import Side
from tfinspect.graph.calls import place
from tfinspect.graph.traits import HANDS_ON
from tfinspect.model import Output
from tfinspect.run.opened import Opened
from tfinspect.tensors.shapes import compatible


def runs_of(ours: Opened, theirs: Opened, request: Request, pairing: Pairing) -> list[Runs]:
    """Those for the signature in use come first. One that cannot be fed, or that only one model has, gets a note."""
    models, (a, b) = (ours, theirs), chosen_keys(ours, theirs)
    is_every = ours.chosen is None and theirs.chosen is None
    shared = [(key, key) for key in ours.stored.signatures if key in theirs.stored.signatures and is_every]
    first = [(a, b)] if (a and b) or not shared else []
    sides = [
        [_under(model, key) for model, key in zip(models, keys, strict=True)] for keys in dict.fromkeys(first + shared)
    ]
    _refuse_unknown_ports(pairing, sides)
    found: list[Runs] = []
    done: list[tuple[Hashable, ...]] = []
    for at, (own, other) in enumerate(sides):
        forms = _form(own), _form(other)
        if forms in done:
            continue
        done.append(forms)
        try:
            found.append(Runs(own, other, request if own is ours else _for_signature(request, ours, own), pairing))
        except UsageError as error:
            if isinstance(error, PairingError) or (first and not at) or (not found and at == len(sides) - 1):
                raise
            advice = f"It needs a feed: add {spelled().option('fill', 'random')}, or compare it alone with "
            why = (
                f"{advice}{spelled().option('signature', own.signature or '')}."
                if isinstance(error, MissingFeedsError)
                else error
            )
            notes.note(f"The signature {own.signature} is not compared. {why}")
    for side, model in enumerate(models if is_every else ()):
        used = {each[side].signature for each in sides}
        others = [key for key in model.stored.signatures if key not in used and None not in used]
        if alone := [key for key in others if _form(_under(model, key)) not in [each[side] for each in done]]:
            notes.note(
                f"Only {'the other' if side else 'this'} model has the signature {some(alone)}, which is not compared."
            )
    return found


def _under(model: Opened, key: str | None) -> Opened:
    return model if key == model.signature else Opened(model.backend, key)


def _form(model: Opened) -> Hashable:
    """The same for two signatures that call one function in one way, as Keras's `serve` and `serving_default` do."""
    if len(model.stored.signatures) < 2 or not model.signature:
        return None
    side, ports = Side(model.names.covered, loose=False), model.ports()
    inputs = {port.output: port.key for port in ports.inputs}

    def source(value: Output | None) -> object:
        while value and (value := side.source(value)).op.type == "Identity" and value.op.num_inputs:
            value = value.op.input(0)
        return None if value is None else inputs.get(value) or (place(value.op), value.index)

    ops = [op for op in side.ops.values() if op.num_inputs and op.type not in HANDS_ON]
    wiring = frozenset((place(op), *map(source, op.inputs)) for op in ops)
    return wiring, tuple((port.key, source(port.output)) for port in ports.outputs)


def _for_signature(request: Request, given_for: Opened, model: Opened) -> Request:
    """An input takes the feed and the shape of one that has its key, if their dtypes and shapes agree."""
    sources = {port.key: port for port in given_for.ports().inputs if port.key}
    inputs = {}
    for port in model.ports().inputs:
        source = sources.get(port.key or "")
        fits = source and source.dtype == port.dtype and compatible(source.shape, port.shape)
        is_given = port.output in request.feeds or port.output in request.options["shapes"]
        if port.output:
            inputs[port.output] = source.output if source and fits and not is_given else port.output
    shapes = request.options["shapes"]
    feeds = {new: request.feeds[old] for new, old in inputs.items() if old and old in request.feeds}
    sized = request.with_options(shapes={new: shapes[old] for new, old in inputs.items() if old in shapes})
    return replace(sized, feeds=feeds)


def _refuse_unknown_ports(pairing: Pairing, sides: list[list[Opened]]) -> None:
    def has(model: Opened, name: str) -> Iterator[bool]:
        return (any(is_named(port, name) for port in ports) for ports in model.ports()[1:])

    for one, other in pairing.ports.items():
        if not any(a and b for own, theirs in sides for a, b in zip(has(own, one), has(theirs, other), strict=True)):
            raise UsageError(
                f"{spelled().pair(one, other)} must name two inputs or two outputs, this model's first. "
                f"The {spelled().command('io')} command lists them."
            )
