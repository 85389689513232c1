"""Following the signal-to-noise ratio through a conversion: which matches are wrong, and where it falls most."""

import math
from collections.abc import Collection, Mapping, Sequence

from tfinspect.compare.conversion.candidates import ConvertedValue
from tfinspect.model import Output

_MARGIN_DB = 15  # a smaller fall casts no doubt on a match, and a smaller rise is not a recovery
_STEEP_DB = 10


def sound_db(stored_types: Collection[str]) -> float:
    """The ratio that a correct layer reaches in the narrowest of these dtypes. A fall to this level is expected."""
    if any(name.startswith(("int4", "int8", "uint8")) for name in stored_types):
        return 40
    return 60 if stored_types else 100


def usual_output_db(stored_types: Collection[str]) -> int:
    """A ratio that the outputs of a correct model reach in these dtypes, after the losses of many layers."""
    return int(sound_db(stored_types)) - 20


def contradicted(
    steps: Sequence[ConvertedValue], ratios: Mapping[Output, float], outputs: Collection[Output], sound: float
) -> set[Output]:
    """The matched steps whose error disappears again on every path to the outputs.

    A real error propagates. One that does not means that two different tensors share a name, such as a product before
    and after a scale that the converter has moved.
    """
    recovery = dict.fromkeys(outputs, -math.inf)  # the best ratio after a step, on its worst path to an output
    for step in reversed(steps):
        if step.output in recovery:
            onward = max(recovery[step.output], ratios.get(step.output, -math.inf))
            for read in step.reads:
                recovery[read] = min(recovery.get(read, math.inf), onward)
    found: set[Output] = set()
    levels: dict[Output, float] = {}
    for step in steps:
        before, own = min(sound, _before(step, levels)), ratios.get(step.output)
        if own is not None and own < before - _MARGIN_DB:
            later = recovery.get(step.output, math.inf)
            if later > max(before - _MARGIN_DB, own + _MARGIN_DB):
                found.add(step.output)
        levels[step.output] = before if own is None or step.output in found else own
    return found


def greatest_fall(
    steps: Sequence[ConvertedValue], ratios: Mapping[Output, float], among: Collection[Output], sound: float
) -> tuple[Output, float]:
    """The step of `among` at which the ratio falls most, and the ratio before it."""
    levels: dict[Output, float] = {}
    falls = {}
    for step in steps:
        before = _before(step, levels)
        levels[step.output] = own = ratios.get(step.output, before)
        if step.output in among:  # at 0 dB all is lost, so no later step can lose more
            falls[step.output, before] = max(0, min(before, sound) - max(own, 0)), min(before, 2 * sound) - max(own, 0)
    return max(falls, key=falls.__getitem__)


def is_break(before: float, own: float, sound: float) -> bool:
    return min(before, sound) - own > _STEEP_DB


def _before(step: ConvertedValue, levels: Mapping[Output, float]) -> float:
    return min((levels.get(read, math.inf) for read in step.reads), default=math.inf)
