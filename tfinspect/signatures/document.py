"""The JSON form of a model's inputs and outputs. Users save it as a contract, so a change to it needs a new VERSION."""

from typing import TypedDict

from tfinspect.tensors.shapes import Shape

VERSION = 1


class FeatureJson(TypedDict):
    name: str
    dtype: str | None
    shape: Shape
    kind: str
    required: bool


class PortJson(TypedDict, total=False):
    """`reason` is there only for a guess, and `features` only for an input that takes tf.Examples.

    `tensor` and `quantization` are there only for a TFLite model.
    """

    key: str | None
    name: str
    op: str
    index: int | None
    dtype: str | None
    shape: Shape
    tensor: int
    quantization: dict[str, object] | None
    reason: str
    features: list[FeatureJson]


class PortsJson(TypedDict):
    version: int
    signature: str | None
    inputs: list[PortJson]
    outputs: list[PortJson]
