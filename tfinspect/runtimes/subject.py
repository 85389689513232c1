"""The model that is asked about, with the files that are made from it, each at most once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import numpy as np

from tfinspect.backends.findings import Finding
from tfinspect.backends.options import LoadOptions
from tfinspect.backends.request import Request
from tfinspect.base import notes
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.compare.conversion.candidates import narrow_types
from tfinspect.compare.conversion.noise import usual_output_db
from tfinspect.compare.elementwise import measure
from tfinspect.compare.measures import Standard
from tfinspect.compare.wording import by_ratio
from tfinspect.convert.conversion import QUANTIZED_DB
from tfinspect.convert.flattened import Flattened, flattened
from tfinspect.extract.plan import Plan, Wanted
from tfinspect.graph.effects import is_unseeded
from tfinspect.graph.needs import Needs
from tfinspect.model import Output
from tfinspect.run.evaluation import evaluate
from tfinspect.run.inputs import gather
from tfinspect.run.opened import Opened
from tfinspect.tensors.arrays import Array


class Subject:
    """`stack` closes and removes what is made. `request` has the user's feeds and shapes."""

    def __init__(self, model: Opened, request: Request, options: LoadOptions, stack: ExitStack) -> None:
        self.model, self.request, self.options, self.stack = model, request, options, stack

    @cached_property
    def saved_model(self) -> Flattened:
        return self._flattened(as_graph=False)

    @cached_property
    def graph(self) -> Flattened:
        return self._flattened(as_graph=True)

    def _flattened(self, as_graph: bool) -> Flattened:
        outputs = list(map(Wanted, self.model.default_outputs()))
        plan = Plan("The model", outputs, (), {}, self.request, fold=True, verify=False)
        return self.stack.enter_context(flattened(self.model, plan, self.options, as_graph))


class Reference:
    """A run of a model on the user's feeds or on random ones, which another runtime is to repeat."""

    def __init__(self, model: Opened, request: Request, inputs: Sequence[Output], outputs: Sequence[Output]) -> None:
        self._model, self._outputs = model, outputs
        self.feeds: list[Array] | None = None  # None if nothing can be compared
        request = request.with_options(fill="random", real=False, device="cpu")
        try:
            if any(map(is_unseeded, Needs(outputs).ops)):
                raise RunError("The model has random ops.")
            with notes.silenced():
                model.backend.reset()
                job = gather(model, replace(request, fetches=[*inputs, *outputs]))
                arrays = [value.array for value in evaluate(model, replace(job.request, feeds=job.feeds))]
                model.backend.reset()
            known = [array for array in arrays if array is not None]
            if len(known) < len(arrays):
                raise RunError("An output has no array.")
            self.feeds, self.expected = known[: len(inputs)], known[len(inputs) :]
        except (RunError, UsageError) as error:
            notes.note(
                f"The runtime is asked only to load the model, not to run it. {error} {spelled().feed('NAME')} gives "
                "an input."
            )

    def findings(
        self, found: Sequence[Array], who: str, layouts: Callable[[Array], Sequence[Array]] = lambda array: [array]
    ) -> Iterator[Finding]:
        """An output must agree in one of its `layouts`. Sound 8-bit kernels differ in their rounding."""
        types = narrow_types(self._model.stored)
        standard = Standard(min_snr=QUANTIZED_DB if types - {"float16"} else usual_output_db(types))
        keys = {port.output: port.label for port in self._model.ports().outputs}
        for output, before, after in zip(self._outputs, self.expected, found, strict=True):
            real = output.quantization.to_real if output.quantization else np.asarray
            fitting = [each.reshape(before.shape) if each.size == before.size else each for each in layouts(after)]
            errors = max((measure(real(before), real(each)) for each in fitting), key=lambda each: each.snr_db)
            if errors.is_all_nan:
                notes.note(f"{keys.get(output, output.name)} is all NaN on both sides, which shows nothing.")
            elif not standard.is_met(errors):
                cause = (
                    f"{who} gives other values in {keys.get(output, output.name)} than {self._model.backend.runtime}"
                )
                remedy = "Extract the parts before it and check those, to find the op"
                yield Finding("other-values", None, f"{cause}: {by_ratio(errors)}. {remedy}.")
