"""What to feed and what to fetch: as the file states it."""

from typing import NamedTuple

from tfinspect.formats.tensorflow.bodies import split_name
from tfinspect.formats.tensorflow.signature_defs import Signature
from tfinspect.formats.tensorflow.signature_defs import TensorSpec
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.model import Output
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape
from tfinspect.tensors.shapes import merged

PIPELINES = ("IteratorGetNext", "QueueDequeue")
_LAST_LEGACY_PRODUCER = 21  # until then, a placeholder's empty shape meant unknown


class Port(NamedTuple):
    key: str | None
    name: str
    dtype: DType | None
    shape: Shape
    output: Output | None  # None if the graph lacks what the signature names
    reason: str | None = None  # for a guess


class Ports(NamedTuple):
    signature: str | None
    inputs: list[Port]
    outputs: list[Port]


def stored_shape(output: Output, producer: int) -> Shape:
    """What the file says of an output's shape, without inference."""
    op, attrs = output.op, output.op.attrs
    listed = attrs.get("_output_shapes")
    shape = listed[output.index] if isinstance(listed, list) and output.index < len(listed) else None
    shape = shape if isinstance(shape, tuple) else None
    if op.type == "Const":
        return getattr(attrs.get("value"), "shape", shape)
    if op.type.startswith("Placeholder") and isinstance(own := attrs.get("shape"), tuple):
        legacy = op.type == "Placeholder" and not own and producer <= _LAST_LEGACY_PRODUCER
        return shape if legacy else merged(own, shape)
    return shape


def of_signature(stored: StoredModel, signature: Signature) -> Ports:
    def port(key: str, spec: TensorSpec) -> Port:
        output, (name, index) = stored.output(spec.name), split_name(spec.name)
        dtype = spec.dtype or (output.dtype if output else None)
        shape = merged(spec.shape, stored_shape(output, stored.producer) if output else None)
        return Port(key, f"{name}:{index or 0}", dtype and dtype.base, shape, output)

    sides = [[port(*item) for item in specs.items()] for specs in (signature.inputs, signature.outputs)]
    return Ports(signature.key, *sides)
