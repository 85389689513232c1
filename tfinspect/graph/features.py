"""The features that a model's parser expects in a serialized tf.Example or tf.SequenceExample."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tfinspect.graph import walks
from tfinspect.graph.calls import constant_strings, origin
from tfinspect.graph.traits import SAME_ELEMENTS
from tfinspect.model import Operation, Output
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, elements

_SEQUENCE_PARSERS = ("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")
_PARSERS = ("ParseExample", "ParseExampleV2", "ParseSingleExample", *_SEQUENCE_PARSERS)
_MAY_BE_MISSING = "feature_list_dense_missing_assumed_empty"


class Feature(NamedTuple):
    """One feature of a tf.Example. It is `required` if the parser has no default for it."""

    name: str
    dtype: DType | None
    shape: Shape
    kind: str  # "dense", "sparse" or "ragged", and the same with "_list" for a feature list
    required: bool

    @property
    def is_list(self) -> bool:
        """Whether it is a feature list of a tf.SequenceExample. Then the first dimension of `shape` is the steps."""
        return self.kind.endswith("_list")


def features_of(value: Output) -> list[Feature]:
    """The features of every parser that a string output reaches unchanged, inside functions too."""
    found: dict[tuple[str, bool], Feature] = {}
    stack: list[walks.Start] = [value] if value.dtype == "string" else []
    seen = set(stack)
    while stack:
        for link in walks.readers(stack.pop(), cross=True):
            if link.op.type in _PARSERS and link.index == 0:
                found |= {(feature.name, feature.is_list): feature for feature in _features(link.op)}
            elif (link.op.type in SAME_ELEMENTS or isinstance(link.onward, Output)) and link.onward not in seen:
                seen.add(link.onward)
                stack.append(link.onward)
    return sorted(found.values(), key=lambda feature: (feature.is_list, feature.name))


def _features(parser: Operation) -> Iterator[Feature]:
    inputs, remaining = {}, list(parser.inputs)
    for name, length in parser.layout.input_lists.items():
        inputs[name], remaining = remaining[:length], remaining[length:]
    is_sequence = parser.type in _SEQUENCE_PARSERS
    prefix = "context_" if is_sequence else ""
    shapes, defaults = _as_list(parser.attrs.get(f"{prefix}dense_shapes")), inputs.get(f"{prefix}dense_defaults", [])
    for kind, number, key, dtype in _keys(parser, inputs, prefix, f"T{prefix}dense"):
        dense = kind == "dense" and number < min(len(shapes), len(defaults))
        shape = shapes[number] if dense else (None,)
        yield Feature(key, dtype, shape, kind, dense and elements(shape) is not None and _is_empty(defaults[number]))
    shapes = _as_list(parser.attrs.get("feature_list_dense_shapes"))
    for kind, number, key, dtype in _keys(parser, inputs, "feature_list_", "feature_list_dense_types"):
        dense = kind == "dense" and number < len(shapes)
        shape = (None, *(shapes[number] or ())) if dense else (None, None)
        yield Feature(key, dtype, shape, f"{kind}_list", dense and not _may_be_missing(parser, inputs, number, key))


def _keys(
    parser: Operation, inputs: dict[str, list[Output]], prefix: str, dense_types: str
) -> Iterator[tuple[str, int, str, DType]]:
    """Each feature of one part of the message: its kind, its index within that kind, its name and its dtype."""
    types = {"dense": dense_types, "sparse": f"{prefix}sparse_types", "ragged": f"{prefix}ragged_value_types"}
    for kind, attr in types.items():
        pairs = zip(_texts(parser, inputs, f"{prefix}{kind}_keys"), _as_list(parser.attrs.get(attr)), strict=False)
        yield from ((kind, number, key, dtype) for number, (key, dtype) in enumerate(pairs))


def _texts(parser: Operation, inputs: dict[str, list[Output]], name: str) -> list[str]:
    """Strings that some parsers take as constant inputs, and others as an attribute."""
    stored = [text for value in inputs.get(name, []) for text in constant_strings(value) or []]
    return [text.decode(errors="replace") for text in stored] or list(map(str, _as_list(parser.attrs.get(name))))


def _may_be_missing(parser: Operation, inputs: dict[str, list[Output]], number: int, key: str) -> bool:
    """Whether a dense feature list may be left out. The newest parser has a flag for each; the others list names."""
    if parser.type != "ParseSequenceExampleV2":
        return key in _texts(parser, inputs, _MAY_BE_MISSING)
    flags: Any = next((origin(value).op.attrs.get("value") for value in inputs.get(_MAY_BE_MISSING, [])), None)
    if not hasattr(flags, "stored_values"):
        return True  # it is not a constant, so leave the check to TensorFlow
    stored = flags.stored_values().reshape(-1)  # the last stored value repeats
    return bool(stored.size and stored[min(number, stored.size - 1)])


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_empty(default: Output) -> bool:
    return elements(getattr(origin(default).op.attrs.get("value"), "shape", None)) == 0
