"""The features that a model's parser expects in a serialized tf.Example."""

from typing import Any, NamedTuple

from tfinspect.graph import walks
from tfinspect.graph.calls import constant_strings, origin
from tfinspect.graph.traits import SAME_ELEMENTS
from tfinspect.model import Operation, Output
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, elements

_PARSERS = ("ParseExample", "ParseExampleV2", "ParseSingleExample")


class Feature(NamedTuple):
    """One feature of a tf.Example. It is `required` if the parser has no default for it."""

    name: str
    dtype: DType | None
    shape: Shape
    kind: str  # "dense", "sparse" or "ragged"
    required: bool


def features_of(value: Output) -> list[Feature]:
    """The features of every parser that a string output reaches unchanged, inside functions too."""
    found: dict[str, Feature] = {}
    stack: list[walks.Start] = [value] if value.dtype == "string" else []
    seen = set(stack)
    while stack:
        for link in walks.readers(stack.pop(), cross=True):
            if link.op.type in _PARSERS and link.index == 0:
                found |= {feature.name: feature for feature in _features(link.op)}
            elif (link.op.type in SAME_ELEMENTS or isinstance(link.onward, Output)) and link.onward not in seen:
                seen.add(link.onward)
                stack.append(link.onward)
    return sorted(found.values(), key=lambda feature: feature.name)


def _features(parser: Operation) -> list[Feature]:
    lists, remaining = {}, list(parser.inputs)
    for name, length in parser.layout.input_lists.items():
        lists[name], remaining = remaining[:length], remaining[length:]
    attrs, found = parser.attrs, []
    for kind, types in (("dense", "Tdense"), ("sparse", "sparse_types"), ("ragged", "ragged_value_types")):
        stored = [key for value in lists.get(f"{kind}_keys", []) for key in constant_strings(value) or []]
        keys = [key.decode(errors="replace") for key in stored] or _as_list(attrs.get(f"{kind}_keys"))
        shapes, defaults = _as_list(attrs.get("dense_shapes")), lists.get("dense_defaults", [])
        for number, (key, dtype) in enumerate(zip(keys, _as_list(attrs.get(types)), strict=False)):
            dense = kind == "dense" and number < min(len(shapes), len(defaults))
            shape = shapes[number] if dense else (None,)
            required = dense and elements(shape) is not None and _is_empty(defaults[number])
            found.append(Feature(str(key), dtype, shape, kind, required))
    return found


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_empty(default: Output) -> bool:
    return elements(getattr(origin(default).op.attrs.get("value"), "shape", None)) == 0
