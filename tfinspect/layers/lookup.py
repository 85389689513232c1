"""Layers and globs, where the name of an output is wanted."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.text import count, some
from tfinspect.layers.layer import Layer, Layers
from tfinspect.model import Output
from tfinspect.names.lookup import Names
from tfinspect.names.selection import matcher


def only_output(layer: Layer, names: Names) -> Output:
    """What a layer stands for as a feed or an operand."""
    if len(layer.outputs) != 1:
        listed = some((f"{names.short_name(each.op)}:{each.index}" for each in layer.outputs), 12)
        advice = f"Name one: {listed}" if listed else "Name one of its ops."
        raise UsageError(f"The layer {layer.name} has {count(len(layer.outputs), 'output')}. {advice}")
    return layer.outputs[0]


def note_namesake(text: str, output: Output, layers: Callable[[], Layers]) -> None:
    """Keras names a layer `add`, and TensorFlow an op. The op comes first, which the user may not expect."""
    layer = next((each for each in layers().all if each.name == text), None)
    if layer and output not in layer.outputs:
        notes.note(f"'{text}' is the op {output.op.name}. For the layer: layer:{text}")


def matching(glob: str, names: Names, layers: Layers) -> list[Output]:
    """The outputs of the layers whose names match, or else those of the ops that do."""
    if found := [output for layer in layers.all if fnmatchcase(layer.name, glob) for output in layer.outputs]:
        return found
    matches = matcher([glob])
    values = [value for op in names.covered for value in op.outputs if value.dtype and not value.dtype.is_handle]
    return [v for v in values if (matches(v.name) if ":" in glob else not v.index and matches(v.op.name))]
