"""Layers and globs, where the name of an output is wanted."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.text import count, some
from tfinspect.graph.calls import origin
from tfinspect.layers.layer import Layer, Layers
from tfinspect.model import Output
from tfinspect.names.lookup import Names
from tfinspect.names.selection import matcher


def outputs_of(layer: Layer, asked: str, names: Names, layers: Layers) -> list[Output]:
    """What a layer stands for as a fetch. `asked` is the name that led to it."""
    if layer.doubt:
        raise UsageError(
            f"The value of the layer {layer.name} is not known: {layer.doubt}. "
            f"Name an op instead, such as {_listed(layer, names)}, or use the Keras file."
        )
    later = [each.name for each in layers.all if each.name.rpartition("@")[0] == layer.name]
    if later:
        notes.note(f"This is the first call of {layer.name}. For the others: {some(later)}")
    elif asked.strip("`").removeprefix("layer:") != layer.name and (layer not in layers.all or "@" in layer.name):
        notes.note(f"'{asked}' is {layer.name}.")
    if layer.kind == "Recurrent" and layer.outputs and all(map(_is_loop_state, layer.outputs)):
        notes.note(f"This is the last state of {layer.name}: the model does not read its output.")
    return layer.outputs


def only_output(layer: Layer, asked: str, names: Names, layers: Layers, feed: bool) -> Output:
    """What a layer stands for as a feed or an operand."""
    outputs = outputs_of(layer, asked, names, layers)
    if len(outputs) != 1:
        advice = f"Name one: {_listed(layer, names)}" if outputs else "Name one of its ops."
        raise UsageError(f"The layer {layer.name} has {count(len(outputs), 'output')}. {advice}")
    if feed and not layer.ops and len(outputs[0].consumers) > 1:
        raise UsageError(
            f"The layer {layer.name} has no op of its own, and other layers read its input too. "
            f"To replace that for all of them, name it: {_listed(layer, names)}"
        )
    return outputs[0]


def _listed(layer: Layer, names: Names) -> str:
    return some((f"{names.short_name(each.op)}:{each.index}" for each in layer.outputs), 12)


def _is_loop_state(value: Output) -> bool:
    """Keras takes a recurrent layer's output from the list of its steps, and its states straight from the loop."""
    return origin(value).op.type in ("While", "StatelessWhile", "Exit") and value.dtype != "variant"


def note_namesake(text: str, output: Output, layers: Callable[[], Layers]) -> None:
    """Keras names a layer `add`, and TensorFlow an op. The op comes first, which the user may not expect."""
    layer = next((each for each in layers().all if each.name == text), None)
    if layer and output not in layer.outputs:
        notes.note(f"'{text}' is the op {output.op.name}. For the layer: layer:{text}")


def matching(glob: str, names: Names, layers: Layers) -> list[Output]:
    """The outputs of the layers whose names match, or else those of the ops that do."""
    found = [layer for layer in layers.all if fnmatchcase(layer.name, glob) and layer.outputs]
    if found and all(layer.doubt for layer in found):
        return outputs_of(found[0], glob, names, layers)
    if doubtful := [layer.name for layer in found if layer.doubt]:
        notes.note(f"Left out {some(doubtful)}, whose own values are not known. Naming one says why.")
    if found:
        return [output for layer in found if not layer.doubt for output in layer.outputs]
    matches = matcher([glob])
    values = [value for op in names.covered for value in op.outputs if value.dtype and not value.dtype.is_handle]
    return [v for v in values if (matches(v.name) if ":" in glob else not v.index and matches(v.op.name))]
