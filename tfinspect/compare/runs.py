"""Running two models on the same feeds, each in the layout and quantization that its inputs take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tfinspect.backends.request import Fed, Job, Request
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.compare import ports
from tfinspect.compare.layout import transposed, transposition
from tfinspect.compare.port_matching import match_ports
from tfinspect.compare.structure.matching import OpMatching
from tfinspect.feeds.generate import is_generated
from tfinspect.feeds.slot import FeedText
from tfinspect.graph.effects import is_unseeded, is_update
from tfinspect.graph.ports import Port
from tfinspect.model import Operation, Output
from tfinspect.run.evaluation import Value, evaluate
from tfinspect.run.inputs import gather, input_name
from tfinspect.run.opened import Opened
from tfinspect.run.real_numbers import quantization_of
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import base_or_float
from tfinspect.tensors.shapes import compatible, merged, shape_text


class Pairing(NamedTuple):
    """What the user has said of the two models' ports."""

    ports: Mapping[str, str] = {}  # from our names to theirs
    other_layout: str | None = None  # "nchw" or "nhwc"
    any_batch: bool = False  # a feed's rows are repeated or cut, to meet the other model's batch size


class PairingError(UsageError):
    """Nothing tells which ports belong together."""


class Runs:
    """A job for each of two models, with their ports matched. Side 0 is ours, whose feeds the other gets too."""

    def __init__(self, ours: Opened, theirs: Opened, request: Request, pairing: Pairing) -> None:
        self.models, self._stored, self._pairing = (ours, theirs), (ours.stored, theirs.stored), pairing
        self.has_conversion = ours.stored.is_conversion or theirs.stored.is_conversion
        self.inputs = self._matched(ours.ports().inputs, theirs.ports().inputs, "input")
        self.listed_outputs = _listed_outputs(ours, theirs), _listed_outputs(theirs, ours)
        self.outputs = self._matched(*self.listed_outputs, "output")
        self.ends = {a.output: b.output for a, b in self.inputs + self.outputs if a.output and b.output}
        self.transpositions = {b: transposition(a, b, self._stored, pairing.other_layout) for a, b in self.inputs}
        if self.has_conversion:
            self._refuse_unmatched_inputs()
            wanted = [[output for pair in self.outputs if (output := pair[side].output)] for side in (0, 1)]
        else:
            request = replace(request, seeded=self._seed_name)
            wanted = [ours.default_outputs(), theirs.default_outputs()]
        request = self._with_their_shapes(request, wanted[0])
        job = gather(ours, replace(request, fetches=wanted[0]))
        other = request.with_options(shapes={})
        if theirs.stored.is_conversion:
            other = other.with_options(device="cpu", target=None)
        feeds = self._their_feeds(job, wanted[1])
        self.jobs = job, gather(theirs, replace(other, fetches=wanted[1], feeds=feeds))
        random = [op.name for each in self.jobs if self.has_conversion for op in each.demand.ops if is_unseeded(op)]
        if random:
            notes.note(f"The model has random ops ({some(random, 2)}), and the two runtimes draw different numbers.")

    @property
    def is_transposed(self) -> bool:
        """Whether the other model takes an input in another layout."""
        return any(each.axes != tuple(sorted(each.axes)) for each in self.transpositions.values())

    @property
    def has_state(self) -> bool:
        """Whether a later call may differ. The state of a fused RNN counts only if both have it: apps reset that."""
        return any(any(map(is_update, job.demand.main.ops)) for job in self.jobs) or all(self.keep_state)

    @property
    def keep_state(self) -> list[bool]:
        return [model.backend.keeps_state(job) for model, job in zip(self.models, self.jobs, strict=True)]

    def refuse_guessed_layout(self) -> None:
        """For when the values differ, which a wrong guess would explain."""
        if guessed := [port.label for port, each in self.transpositions.items() if each.is_guess]:
            options = " or ".join(spelled().option("other_layout", each) for each in ("nchw", "nhwc"))
            raise PairingError(
                f"The values differ, but nothing shows where the other model has the channels of {some(guessed)}. "
                f"Say so with {options}."
            )

    @cached_property
    def matched_ops(self) -> OpMatching:
        """Only for two models of which neither is a conversion."""
        return OpMatching(*self.models, ports.chosen_keys(*self.models))

    def counterpart(self, output: Output) -> Output | None:
        """The other model's output behind the same port, or of the matching op."""
        if output in self.ends or self.has_conversion:
            return self.ends.get(output)
        op = self.matched_ops.pairs.get(output.op)
        return Output(op, output.index) if op and output.index < op.num_outputs else None

    def values(self, side: int, outputs: Sequence[Output]) -> list[Value]:
        """One side's values, as real numbers."""
        return evaluate(self.models[side], self.request_for(side, outputs))

    def request_for(self, side: int, outputs: Sequence[Output]) -> Request:
        job = self.jobs[side]
        return replace(job.request, fetches=outputs, feeds=job.feeds).with_options(real=True, shapes={})

    def _matched(self, ours: Sequence[Port], theirs: Sequence[Port], noun: str) -> list[tuple[Port, Port]]:
        pairs, doubtful, by_order = match_ports(ours, theirs, self.models, noun == "input", self._pairing.ports)
        if by_order:
            notes.note(f"The {noun}s have other names, so they are paired by their order: {by_order}.")
        if doubtful and (self.has_conversion or noun == "input"):
            port, fitting = doubtful[0]
            example = spelled().pair(port.label, fitting[0].label)
            raise PairingError(
                f"Cannot tell which {noun}s belong together: {some(each.label for each, _ in doubtful)} here, and "
                f"{some(each.label for each in fitting)} in the other model. Say so for each, as in {example}"
            )
        return pairs

    def their_sample(self, feeds: Mapping[Output, Fed], has_batch: bool) -> dict[Output, Fed]:
        """One sample's feeds as the other model takes them, but with our batch axis."""
        found = {}
        for a, b in self.inputs:
            if a.output in feeds and a.output and b.output:
                array, quantization = feeds[a.output].array, quantization_of(a.output)
                port = b._replace(shape=(None, *b.shape[1:])) if has_batch and b.shape else b
                found[b.output] = self._as_taken(quantization.to_real(array) if quantization else array, port)
        return found

    def _seed_name(self, op: Operation) -> str:
        """The name that a random op shares with its match. Without one, its own less the outer scopes."""
        return "/".join(self.matched_ops.reverse_pairs.get(op, op).name.split("/")[-3:])

    def _refuse_unmatched_inputs(self) -> None:
        """A converter may turn an input into a constant, but it never adds one."""
        side = int(self._stored[1].is_conversion)
        converted, original = self.models[side].ports().inputs, self.models[1 - side].ports().inputs
        if alone := [port.label for port in converted if port not in (pair[side] for pair in self.inputs)]:
            raise UsageError(
                f"The conversion's input {some(alone)} is none of the model's: "
                f"{some(port.label for port in original)}. Give the model that it was converted from."
            )

    def _with_their_shapes(self, request: Request, wanted: Sequence[Output]) -> Request:
        """A generated feed takes the sizes that only the other model fixes. Quantized inputs take real numbers."""
        options = request.options
        shapes = dict(options["shapes"])
        missing = self.models[0].backend.demand(wanted, request.feeds, options["allow"]).missing
        for a, b in self.inputs:
            given = request.feeds.get(a.output) if a.output else None
            text = given.text if isinstance(given, FeedText) else given
            is_generator = isinstance(text, str) and is_generated(text, base_or_float(a.dtype))
            axes = self.transpositions[b].axes
            theirs = (
                transposed(b.shape, tuple(map(axes.index, sorted(axes)))) if len(b.shape or ()) == len(axes) else None
            )
            both = merged(a.shape, theirs) if compatible(a.shape, theirs) else None
            if (is_generator or (options["fill"] and a.output in missing)) and both not in (None, a.shape):
                shapes.setdefault(a.output, both or ())
        is_quantized = any(port.output and quantization_of(port.output) for port, _ in self.inputs)
        return request.with_options(shapes=shapes, real=options["real"] or is_quantized)

    def _their_feeds(self, job: Job, wanted: Sequence[Output]) -> dict[Output, object]:
        ours, theirs = self.models
        taken = {a.output: b for a, b in self.inputs if a.output and b.output}
        feeds: dict[Output, object] = {}
        for output, fed in job.feeds.items():
            if output in taken:
                continue
            if not self.has_conversion:
                if match := self.counterpart(output) or theirs.stored.output(output.name):
                    feeds[match] = fed.array
            elif output.op.type.startswith("Placeholder"):
                name = input_name(ours.names, output)
                notes.note(f"The conversion does not take {name}. Feed the value that was built into it.")
            else:
                raise UsageError(f"{output.name} is fed, but is no input of the conversion. Feed only the inputs.")
        needed = theirs.backend.demand(wanted, feeds, job.request.options["allow"]).missing
        for output, port in taken.items():
            assert port.output
            if output in job.feeds:
                quantization, real = quantization_of(output), job.feeds[output].array
                feeds[port.output] = self._as_taken(quantization.to_real(real) if quantization else real, port)
            elif port.output in needed:  # our model does not read it, or has a default for it
                array = evaluate(ours, replace(job.request, fetches=[output]))[0].array
                assert array is not None
                feeds[port.output] = self._as_taken(array, port)
        return feeds

    def _as_taken(self, real: Array, port: Port) -> Fed:
        """One of our feeds as the other model's input stores it."""
        name, dtype = port.label, base_or_float(port.dtype)
        ours, whole = next((a._replace(shape=real.shape), b) for a, b in self.inputs if b.output == port.output)
        if (
            self._pairing.any_batch
            and port.shape
            and port.shape[0]
            and real.ndim == len(port.shape)
            and ours.shape != port.shape
        ):
            real = np.resize(real, (port.shape[0], *real.shape[1:]))
            ours = ours._replace(shape=real.shape)
        found = self.transpositions[whole] = transposition(ours, port, self._stored, self._pairing.other_layout)
        fitting = real.transpose(found.axes)
        if not compatible(fitting.shape, port.shape) and compatible((1, *real.shape), port.shape):
            fitting = real[None]
        if not compatible(fitting.shape, port.shape):
            raise UsageError(
                f"The other model takes {name} as {shape_text(port.shape)}, and the feed is {shape_text(real.shape)}. "
                f"Feed that shape, or give it with {spelled().name('shapes')}."
            )
        if found.axes != tuple(sorted(found.axes)):
            notes.note(f"The other model takes {name} with its channels on another axis, so it is fed transposed.")
        real, quantization = fitting, port.output and quantization_of(port.output)
        if quantization and real.dtype != dtype.numpy:
            if clipped := int(quantization.clips(real, dtype).sum()):
                low, high = quantization.to_real(quantization.to_stored(np.array([-np.inf, np.inf]), dtype))
                notes.note(
                    f"The conversion's input {name} holds {low:.3g} to {high:.3g}, so it clips "
                    f"{clipped / real.size:.0%} of the feed. Feed values like those that it was calibrated on."
                )
            return Fed(np.asarray(quantization.to_stored(real, dtype), order="C"), dtype)
        if (real.dtype == object) == (dtype.kind == "S"):
            with np.errstate(all="ignore"):
                stored = real.astype(dtype.numpy, order="C", copy=False)
            overflows = dtype.kind == "f" and real.dtype.kind == "f" and (np.isinf(stored) & np.isfinite(real)).any()
            if (dtype.kind in "fcS" and not overflows) or np.array_equal(stored, real):
                return Fed(stored, dtype)
        raise UsageError(
            f"The other model takes {name} as {dtype}, which cannot hold the feed. Feed values that both take."
        )


def _listed_outputs(model: Opened, other: Opened) -> list[Port]:
    """A graph's outputs are guessed, and the converter may have been given others, so those are listed too."""
    listed = [port for port in model.ports().outputs if port.output]
    if other.stored.is_conversion and not (model.signature or model.stored.is_conversion):
        for port in other.ports().outputs:
            output = model.stored.output(port.key or port.name)
            if output and output.exists and output not in (each.output for each in listed):
                listed.append(Port(None, output.name, output.dtype, output.shape, output))
    return listed
