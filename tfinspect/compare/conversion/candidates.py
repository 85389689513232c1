"""Which of a model's values a converted one may be, going by the names that the converter left on it.

A name is only a lead. It may be that of any op that was fused in, or of one that merely shares a constant.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from tfinspect.graph.calls import without_calls
from tfinspect.graph.needs import Needs
from tfinspect.graph.order import dependency_order
from tfinspect.graph.stored import StoredModel
from tfinspect.layers.flow import one_back
from tfinspect.model import Output

# What converters fuse into the op before, so that a value may be later than its name.
_FUSED = re.compile(
    r"(?i)(BiasAdd|Add(V2)?|Sub|Mul|(Real)?Div|FusedBatchNorm\w*|(Leaky)?Relu6?|Tanh|Maximum|Minimum|Cast|Identity"
    r"|Reshape|Squeeze|Expand_?Dims|Transpose|BatchToSpaceND|FakeQuant\w*|(De)?Quantize\w*)$"
)
_ADDED = re.compile(r"(:\d+)?(_raw_output___\d+|_prequant|_(De)?QuantizeLinear_Output|_quantized)*(:\d+)?$")
_MOST_FUSED = 12
_NUMBER = re.compile(r"_\d+(?=/)")

Spelling = Callable[[str], str]


class ConvertedValue(NamedTuple):
    output: Output
    traces: list[str]  # the names that the converter left on it, its own first
    reads: list[Output]  # other steps, or inputs
    is_cast: bool = False  # it only changes how the value that it reads is stored


class Candidates:
    def __init__(self, values: Sequence[Output], steps: Sequence[ConvertedValue]) -> None:
        """`values` are those of the model that depend on its inputs, in the order of the data."""
        self._known = known = set(values)
        self._followers: dict[Output, list[Output]] = {}
        for value in values:
            given = [each for each in value.op.inputs if each in known]
            if (earlier := one_back(value)) or (_FUSED.match(value.op.role) and len(given) == 1):
                self._followers.setdefault(earlier or given[0], []).append(value)
        schemes = [(_index(values, ours), theirs) for ours, theirs in _spellings()]
        self._index, self._spell = max(
            schemes, key=lambda scheme: sum(scheme[1](_plain(step.traces[0])) in scheme[0] for step in steps)
        )

    def named(self, step: ConvertedValue) -> list[list[Output]]:
        """The values behind each of a step's names that the model has."""
        found = (
            [v for name in _guesses(trace) for v in self._index.get(self._spell(name), ())] for trace in step.traces
        )
        return list(filter(None, found))

    def read_by(self, values: Sequence[Output]) -> list[Output]:
        return [given for value in values for given in value.op.inputs if given in self._known]

    def with_fused(self, values: Sequence[Output]) -> list[Output]:
        """Some values, and those that the ops after them would make of them, the nearest first."""
        found = list(values)
        for value in found:
            if len(found) < len(values) + _MOST_FUSED:
                found += [each for each in self._followers.get(value, ()) if each not in found]
        return found


def _plain(name: str) -> str:
    return "/".join(without_calls(_ADDED.sub("", name, count=1)))


def _guesses(trace: str) -> Iterator[str]:
    """TFLite adds digits to make a name unique."""
    name = _plain(trace)
    yield name
    for _ in range(3):
        if name[-1:].isdigit():
            yield (name := name[:-1])


def _index(values: Sequence[Output], spell: Spelling) -> dict[str, list[Output]]:
    found: dict[str, list[Output]] = {}
    for value in values:
        is_listed = bool(value.op.layout.tensors)
        own = value.stored_name.partition(";")[0] if is_listed else value.op.name
        for name in _guesses(own) if is_listed else [_plain(own)]:
            found.setdefault(spell(name), []).append(value)
    found.pop("", None)
    return found


def _spellings() -> Iterator[tuple[Spelling, Spelling]]:
    """How to spell each side's names so that they meet, the plainest way first.

    One side may have the model's own scope, or another name for it. Some releases of Keras number every scope again.
    """

    def spelling(drops_model: bool, drops_numbers: bool) -> Spelling:
        def spell(name: str) -> str:
            name = name.partition("/")[2] if drops_model and "/" in name else name
            return _NUMBER.sub("", name) if drops_numbers else name

        return spell

    for numbers, models in product(((False, False), (False, True), (True, False)), product((False, True), repeat=2)):
        yield spelling(models[0], numbers[0]), spelling(models[1], numbers[1])


def steps_of(inputs: Sequence[Output], outputs: Sequence[Output]) -> list[ConvertedValue]:
    """In the order of the data. An output that is an input or a weight is a step too."""
    live, steps = set(inputs), []
    for op in dependency_order(op for op in Needs(outputs).ops if op.graph.caller is None):
        reads = [value for value in op.inputs if value in live]
        for value in op.outputs if reads else (each for each in op.outputs if each in outputs):
            live.add(value)
            traces = list(dict.fromkeys([*value.stored_name.split(";"), op.name]))
            steps.append(ConvertedValue(value, traces, reads, op.role in ("Quantize", "Dequantize")))
    return steps


def narrow_types(stored: StoredModel) -> set[str]:
    """The dtypes of what a conversion has quantized or narrowed."""
    values = [value for op in stored.graph.expanded() for value in op.outputs] if stored.is_conversion else []
    return {
        str(value.dtype)
        for value in values
        if value.quantization
        or value.dtype == "float16"
        or (value.op.role == "Const" and value.dtype in ("int8", "uint8"))
    }
