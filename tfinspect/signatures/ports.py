"""What to feed and what to fetch, as the file states it."""

from typing import NamedTuple

from tfinspect.formats.tensorflow.bodies import split_name
from tfinspect.formats.tensorflow.signature_defs import Signature, TensorSpec
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.model import Output
from tfinspect.signatures.document import VERSION, FeatureJson, PortJson, PortsJson
from tfinspect.signatures.features import Feature, features_of
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, merged

PIPELINES = ("IteratorGetNext", "QueueDequeue")
_LAST_LEGACY_PRODUCER = 21  # until then, a placeholder's empty shape meant unknown


class Port(NamedTuple):
    """One input or output of a model."""

    key: str | None  # its name in the signature; None for a guess
    name: str  # its name in the graph
    dtype: DType | None
    shape: Shape
    output: Output | None  # None if the graph lacks what the signature names
    reason: str | None = None  # why it was guessed

    @property
    def features(self) -> list[Feature]:
        """The features that the model reads from it, if it takes serialized tf.Examples."""
        return features_of(self.output) if self.output else []


class Ports(NamedTuple):
    """The inputs and outputs of one signature, or guessed ones if `signature` is None."""

    signature: str | None
    inputs: list[Port]
    outputs: list[Port]

    def as_json(self) -> PortsJson:
        """Plain values for `json.dump`. Saved to a file, they are a contract that `check` can hold a model to."""
        return {
            "version": VERSION,
            "signature": self.signature,
            "inputs": [_as_json(port, port.features) for port in self.inputs],
            "outputs": [_as_json(port, []) for port in self.outputs],
        }


def _as_json(port: Port, features: list[Feature]) -> PortJson:
    op, index = split_name(port.name)
    made = PortJson(key=port.key, name=port.name, op=op, index=index, dtype=port.dtype, shape=port.shape)
    if port.output and port.output.tensor is not None:
        made["tensor"] = port.output.tensor
        made["quantization"] = port.output.quantization.as_json() if port.output.quantization else None
    if port.reason:
        made["reason"] = port.reason
    if features:
        made["features"] = [
            FeatureJson(name=f.name, dtype=f.dtype, shape=f.shape, kind=f.kind, required=f.required) for f in features
        ]
    return made


def stored_shape(output: Output, producer: int) -> Shape:
    """What the file says of an output's shape, without inference. A placeholder's own outranks `_output_shapes`."""
    if output.tensor is not None:
        return output.shape
    op, attrs = output.op, output.op.attrs
    listed = attrs.get("_output_shapes")
    shape = listed[output.index] if isinstance(listed, list) and output.index < len(listed) else None
    shape = shape if isinstance(shape, tuple) else None
    if op.type == "Const":
        return getattr(attrs.get("value"), "shape", shape)
    if op.type.startswith("Placeholder") and isinstance(own := attrs.get("shape"), tuple):
        legacy = op.type == "Placeholder" and not own and producer <= _LAST_LEGACY_PRODUCER
        return shape if legacy else own
    return shape


def outranking(inputs: list[Port]) -> dict[Output, Shape]:
    """The inputs whose `_output_shapes` are stale, with their own shapes. What follows them is best inferred anew."""
    listed = ((port, port.output.op.attrs.get("_output_shapes")) for port in inputs if port.output)
    return {
        port.output: port.shape
        for port, shapes in listed
        if port.output
        and port.output.op.type.startswith("Placeholder")
        and shapes not in (None, [], [None], [port.shape])
    }


def of_signature(stored: StoredModel, signature: Signature) -> Ports:
    """A signature's ports, each with all that the signature and the graph together say of its shape."""

    def port(key: str, spec: TensorSpec) -> Port:
        output, (name, index) = stored.output(spec.name), split_name(spec.name)
        dtype = spec.dtype or (output.dtype if output else None)
        own = stored_shape(output, stored.producer) if output else None
        is_placeholder = output is not None and output.op.type.startswith("Placeholder")
        shape = merged(own, spec.shape) if is_placeholder else merged(spec.shape, own)
        return Port(key, f"{name}:{index or 0}", dtype and dtype.base, shape, output)

    sides = [[port(*item) for item in specs.items()] for specs in (signature.inputs, signature.outputs)]
    return Ports(signature.key, *sides)
