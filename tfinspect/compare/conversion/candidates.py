"""The tensors of a conversion, and the tensors of the original that each may be, going by name.

A name is only a hint: it may be that of any op that was fused in, or of one that merely shares a constant.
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

# The ops that converters fuse into the preceding op. A fused tensor may keep the name of the first op.
_FUSED = re.compile(
    r"(?i)(BiasAdd|Add(V2)?|Sub|Mul|(Real)?Div|FusedBatchNorm\w*|(Leaky)?Relu6?|Tanh|Maximum|Minimum|Cast|Identity"
    r"|Reshape|Squeeze|Expand_?Dims|Transpose|BatchToSpaceND|FakeQuant\w*|(De)?Quantize\w*)$"
)
# tf2onnx splits a TFLite op's activation off. The op keeps the name, which belongs to the activation's value.
_UNFUSED = ("Relu", "ClipByValue", "Tanh")
_ADDED = re.compile(r"(:\d+)?(_raw_output_|__\d+|_(pre|de)quant|_(De)?[Qq]uantize(d|Linear(_Output)?)?)*(:\d+)?$")
_MOST_FUSED = 12
_NUMBER = re.compile(r"_\d+(?=/)")

_Normaliser = Callable[[str], str]


class ConvertedValue(NamedTuple):
    """One step of a conversion: a tensor that it computes from its inputs."""

    output: Output
    names: list[str]  # that the converter gave it, its own first
    reads: list[Output]  # other steps, or inputs
    is_cast: bool = False  # it only quantizes or dequantizes its input


def steps_of(inputs: Sequence[Output], outputs: Sequence[Output]) -> list[ConvertedValue]:
    """A conversion's steps, in dependency order. An output that is an input or a weight is a step too."""
    live, steps = set(inputs), dict[Output, ConvertedValue]()
    for op in dependency_order(op for op in Needs(outputs).ops if op.graph.caller is None):
        reads = [value for value in op.inputs if value in live and op.role not in ("Shape", "Size", "Rank")]
        for value in op.outputs if reads else (each for each in op.outputs if each in outputs):
            live.add(value)
            names = list(dict.fromkeys([*value.stored_name.split(";"), op.name]))
            if len(reads) == 1 and reads[0] in steps and op.role in _UNFUSED and "/" not in op.name:
                names = steps[reads[0]].names
            steps[value] = ConvertedValue(value, names, reads, op.role in ("Quantize", "Dequantize"))
    return list(steps.values())


def narrow_types(stored: StoredModel) -> set[str]:
    """The dtypes of a conversion's quantized and reduced-precision tensors."""
    values = [value for op in stored.graph.expanded() for value in op.outputs] if stored.is_conversion else []
    return {
        str(value.dtype)
        for value in values
        if value.quantization
        or value.dtype == "float16"
        or (value.op.role == "Const" and value.dtype in ("int8", "uint8"))
    }


class Candidates:
    def __init__(self, values: Sequence[Output], steps: Sequence[ConvertedValue]) -> None:
        """`values` are the original's tensors that depend on its inputs, in dependency order."""
        self._known = known = set(values)
        self._followers: dict[Output, list[Output]] = {}
        for value in values:
            given = [each for each in value.op.inputs if each in known]
            if (earlier := one_back(value)) or (_FUSED.match(value.op.role) and len(given) == 1):
                self._followers.setdefault(earlier or given[0], []).append(value)
        schemes = [(_index(values, ours), theirs) for ours, theirs in _normalisers()]
        self._index, self._normalise = max(
            schemes, key=lambda scheme: sum(scheme[1](_plain(step.names[0])) in scheme[0] for step in steps)
        )

    def named(self, step: ConvertedValue) -> list[list[Output]]:
        """For each name of a step that the original has, the tensors of that name."""
        guesses = (map(self._normalise, _guesses(name)) for name in step.names)
        found = ([value for name in names for value in self._index.get(name, ())] for names in guesses)
        return list(filter(None, found))

    def last_of(self, first: Output, named: Sequence[Output]) -> Output:
        """The last of the `named` tensors that follow from `first`, through each other and through fusable ops."""
        reached = self.with_fused([first])
        while more := [v for v in named if v not in reached and not set(reached).isdisjoint(v.op.inputs)]:
            reached += [value for value in self.with_fused(more) if value not in reached]
        return next(value for value in reversed(reached) if value in named)

    def read_by(self, values: Sequence[Output]) -> list[Output]:
        return [given for value in values for given in value.op.inputs if given in self._known]

    def with_fused(self, values: Sequence[Output]) -> list[Output]:
        """`values`, and then the outputs of the following ops that a converter may fuse in, the nearest first."""
        found = list(values)
        for value in found:
            if len(found) < len(values) + _MOST_FUSED:
                found += [each for each in self._followers.get(value, ()) if each not in found]
        return found


def _plain(name: str) -> str:
    return "/".join(without_calls(_ADDED.sub("", name, count=1)))


def _guesses(stored_name: str) -> Iterator[str]:
    """TFLite adds digits to make a name unique."""
    name = _plain(stored_name)
    yield name
    for _ in range(3):
        if name[-1:].isdigit():
            yield (name := name[:-1])


def _index(values: Sequence[Output], normalise: _Normaliser) -> dict[str, list[Output]]:
    found: dict[str, list[Output]] = {}
    for value in values:
        is_listed = bool(value.op.layout.tensors)
        own = value.stored_name.partition(";")[0] if is_listed else value.op.name
        for name in _guesses(own) if is_listed else [_plain(own)]:
            found.setdefault(normalise(name), []).append(value)
    found.pop("", None)
    return found


def _normalisers() -> Iterator[tuple[_Normaliser, _Normaliser]]:
    """Ways to normalise each side's names so that they match, the least change first.

    The model's outermost scope may be missing or renamed on one side. Some releases of Keras renumber every scope.
    """

    def normaliser(drops_model: bool, drops_numbers: bool) -> _Normaliser:
        def normalise(name: str) -> str:
            name = name.partition("/")[2] if drops_model and "/" in name else name
            return _NUMBER.sub("", name) if drops_numbers else name

        return normalise

    for numbers, models in product(((False, False), (False, True), (True, False)), product((False, True), repeat=2)):
        yield normaliser(models[0], numbers[0]), normaliser(models[1], numbers[1])
