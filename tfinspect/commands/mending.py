"""The `extract` command that keeps in float the layers which `diff --causes` has found."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tfinspect.api.model import Model
from tfinspect.backends.options import SampledOptions
from tfinspect.commands.context import Context
from tfinspect.commands.declare import group_parameters
from tfinspect.commands.options import Loading

if TYPE_CHECKING:
    from tfinspect.compare.results import ChangeList

_HARMFUL_DB, _MOST = 20, 4


def mending_command(context: Context, changes: "ChangeList", other: Model, given: Mapping[str, object]) -> str:
    """Empty if there is nothing to mend. `given` has the options of `diff` that the conversion needs too."""
    causes = [change for change in changes if change.kind == "cause" and change.layer]
    if not (causes and changes.differs and other.kind == "tflite"):
        return ""
    is_sound = all((change.snr_db or 0) >= _HARMFUL_DB for change in changes if change.output)
    if is_sound and changes.passes is None and given.get("bar") is None:  # it only misses the default, for float32
        return ""
    worst = [causes[0], *(each for each in causes[1:_MOST] if (each.snr_db or 0) < _HARMFUL_DB)]
    ops = other.ls(everything=True)
    has_integer_values = any(value.quantization for op in ops if op.role != "Const" for value in op.outputs)
    if not has_integer_values:  # the converter keeps layers in float only for int8
        return ""
    words = (
        ["extract"]
        if context.in_repl
        else ["tfinspect", "extract", context.model.file, *_flags(Loading, context.loading)]
    )
    words += ["-o", f"{Path(other.file).stem}_mended.tflite"]
    words += ["--quantize", "int8"]
    words += ["--integer-ports"] * any(port.output and port.output.quantization for port in other.io().inputs)
    words += [word for each in worst for word in ("--keep-float", each.layer or "")]
    words += _flags(SampledOptions, given) if given.get("data") else ["--data", "SAMPLES"]
    for flag, key in (("-f", "feeds"), ("--truth", "truth"), ("--labels", "labels")):
        words += _repeated(flag, given.get(key))
    return shlex.join(words)


def _flags(group: type, given: Mapping[str, object]) -> Iterator[str]:
    for parameter in group_parameters(group, ""):
        yield from _repeated(parameter.option.flags[-1], given.get(parameter.name))


def _repeated(flag: str, value: object) -> Iterator[str]:
    if isinstance(value, bool):
        yield from [flag] * value
    elif value is not None:
        items = [f"{k}={v}" for k, v in value.items()] if isinstance(value, Mapping) else value
        for item in items if isinstance(items, list | tuple) else [items]:
            yield from [f"{flag}={item}"] if str(item).startswith("-") else [flag, str(item)]
