"""The `extract` command that keeps in float the layers which `diff --causes` has found."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tfinspect.api.model import Model
from tfinspect.backends.options import SampledOptions
from tfinspect.commands.context import Context
from tfinspect.commands.declare import group_words, option_words
from tfinspect.commands.options import Loading

if TYPE_CHECKING:
    from tfinspect.compare.results import ChangeList


def mending_command(context: Context, changes: "ChangeList", other: Model, given: Mapping[str, object]) -> str:
    """Empty if there is nothing to mend. `given` has the options of `diff` that the conversion needs too."""
    from tfinspect.compare.causes import HARMFUL_DB, worst_causes

    causes = [change for change in changes if change.kind == "cause" and change.layer]
    if not (causes and changes.differs and other.kind == "tflite"):
        return ""
    is_sound = all((change.snr_db or 0) >= HARMFUL_DB for change in changes if change.output)
    if is_sound and changes.passes is None and given.get("bar") is None:  # it only misses the default, for float32
        return ""
    worst = worst_causes(causes)
    ops = other.ls(everything=True)
    has_integer_values = any(value.quantization for op in ops if op.role != "Const" for value in op.outputs)
    if not has_integer_values:  # the converter keeps layers in float only for int8
        return ""
    words = (
        ["extract"]
        if context.in_repl
        else ["tfinspect", "extract", context.model.file, *group_words(Loading, context.loading)]
    )
    words += ["-o", f"{Path(other.file).stem}_mended.tflite"]
    words += ["--quantize", "int8"]
    words += ["--integer-ports"] * any(port.output and port.output.quantization for port in other.io().inputs)
    words += [word for each in worst for word in ("--keep-float", each.layer or "")]
    words += group_words(SampledOptions, given) if given.get("data") else ["--data", "SAMPLES"]
    for flag, key in (("-f", "feeds"), ("--truth", "truth"), ("--labels", "labels")):
        words += option_words(flag, given.get(key))
    return shlex.join(words)
