"""A model's inputs and outputs as its file states them: signatures, ports, their JSON form, and composite tensors."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from tfinspect.graph.features import Feature, features_of
from tfinspect.model import Output, split_name
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape

VERSION = 1
PIPELINES = ("IteratorGetNext", "QueueDequeue")


class FeatureJson(TypedDict):
    name: str
    dtype: str | None
    shape: Shape
    kind: str
    required: bool


class PortJson(TypedDict, total=False):
    """`reason` is there only for a guess, and `features` only for an input that takes tf.Examples.

    `tensor` and `quantization` are there only where the file lists its tensors.
    """

    key: str | None
    name: str
    op: str
    index: int | None
    dtype: str | None
    shape: Shape
    tensor: int
    quantization: dict[str, object] | None
    metadata: dict[str, object]
    reason: str
    features: list[FeatureJson]


class PortsJson(TypedDict):
    version: int
    signature: str | None
    inputs: list[PortJson]
    outputs: list[PortJson]


class TensorSpec(NamedTuple):
    """The output that a signature's key stands for, as the signature describes it."""

    name: str
    dtype: DType | None
    shape: Shape


class Signature(NamedTuple):
    """One way to call a model. A component of a sparse or ragged tensor has a key such as `ids.values`."""

    key: str
    method: str
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]


class Metadata(NamedTuple):
    """What a file says of a port, as TFLite's metadata does."""

    name: str
    description: str
    mean: Sequence[float] = ()  # an input takes (value - mean) / std
    std: Sequence[float] = ()
    labels: Sequence[str] = ()  # of an output's classes

    def as_json(self) -> dict[str, object]:
        numbers = {"mean": list(self.mean) or None, "std": list(self.std) or None, "labels": len(self.labels) or None}
        return {"name": self.name, "description": self.description, **numbers}


class Port(NamedTuple):
    """One input or output of a model."""

    key: str | None  # its name in the signature; None for a guess
    name: str  # its name in the graph
    dtype: DType | None
    shape: Shape
    output: Output | None  # None if the graph lacks what the signature names
    reason: str | None = None  # why it was guessed
    metadata: Metadata | None = None

    @property
    def label(self) -> str:
        """Its key if it has one, or else its name."""
        return self.key or self.name.removesuffix(":0")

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
    if port.output and port.output.op.layout.tensors:
        made["quantization"] = port.output.quantization.as_json() if port.output.quantization else None
    if port.metadata:
        made["metadata"] = port.metadata.as_json()
    if port.reason:
        made["reason"] = port.reason
    if features:
        made["features"] = [
            FeatureJson(name=f.name, dtype=f.dtype, shape=f.shape, kind=f.kind, required=f.required) for f in features
        ]
    return made


class Composite(NamedTuple):
    """Sparse parts are indices, values and dense shape. Ragged ones are values, then row splits from the outermost."""

    kind: str  # "sparse", "ragged", or "splits" for row splits alone
    shape: Shape  # of the whole tensor
    parts: list[Output]
