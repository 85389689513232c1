"""Following the signal-to-noise ratio through a conversion: which pairs are sure, and where it falls most."""

import math
from collections.abc import Collection, Mapping, Sequence

from tfinspect.compare.conversion.converted import Step

_MARGIN_DB = 15  # a fall by less raises no doubt about a pair, and a rise by less is no recovery
_STEEP_DB = 10


def sound_db(stored_types: Collection[str]) -> float:
    """The ratio that the narrowest of some dtypes allows a sound layer. A fall to here is only the price of it."""
    if any(name.startswith(("int4", "int8", "uint8")) for name in stored_types):
        return 40
    return 60 if stored_types else 100


def contradicted(
    steps: Sequence[Step], ratios: Mapping[str, float], outputs: Collection[str], sound: float
) -> set[str]:
    """The paired steps whose error is gone again on every way to the outputs.

    A real error is handed on. One that is not shows two different values that bear one name, such as a product before
    and after a scale that the converter has moved.
    """
    recovery = dict.fromkeys(outputs, -math.inf)  # the best ratio after a step, on its worst way on
    for step in reversed(steps):
        if step.name in recovery:
            onward = max(recovery[step.name], ratios.get(step.name, -math.inf))
            for name in step.reads:
                recovery[name] = min(recovery.get(name, math.inf), onward)
    found: set[str] = set()
    levels: dict[str, float] = {}
    for step in steps:
        before, own = min(sound, _before(step, levels)), ratios.get(step.name)
        if own is not None and own < before - _MARGIN_DB:
            later = recovery.get(step.name, math.inf)
            found |= {step.name} if later > max(before - _MARGIN_DB, own + _MARGIN_DB) else set()
        levels[step.name] = before if own is None or step.name in found else own
    return found


def greatest_fall(
    steps: Sequence[Step], ratios: Mapping[str, float], among: Collection[str], sound: float
) -> tuple[str, float]:
    """The step `among` some at which most is lost, and the ratio before it."""
    levels: dict[str, float] = {}
    falls = {}
    for step in steps:
        before = _before(step, levels)
        levels[step.name] = own = ratios.get(step.name, before)
        if step.name in among:  # at 0 dB all is lost, so no later step can lose more
            falls[step.name, before] = max(0, min(before, sound) - max(own, 0)), min(before, 2 * sound) - max(own, 0)
    return max(falls, key=falls.__getitem__)


def is_break(before: float, own: float, sound: float) -> bool:
    return min(before, sound) - own > _STEEP_DB


def _before(step: Step, levels: Mapping[str, float]) -> float:
    return min((levels.get(name, math.inf) for name in step.reads), default=math.inf)
