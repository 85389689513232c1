"""What the child says of an ONNX graph."""

from typing import NamedTuple


class OnnxPort(NamedTuple):
    name: str
    dtype: str  # as NumPy calls it, or "string"
    shape: tuple[int | None, ...] | None


class OnnxNode(NamedTuple):
    name: str
    type: str
    inputs: list[str]  # with what its subgraphs read
    outputs: list[str]


class OnnxGraph(NamedTuple):
    inputs: list[OnnxPort]
    outputs: list[OnnxPort]
    nodes: list[OnnxNode]  # each after those that it reads
    weight_types: set[str]
    scales: dict[str, tuple[float, int, str]]  # of each dequantized value: its scale, zero point and stored dtype
