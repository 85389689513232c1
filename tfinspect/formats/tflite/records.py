"""What a TFLite file holds, as plain values. Tensors are known by their indices in their subgraph."""

from typing import NamedTuple

from tfinspect.model import StoredTensor
from tfinspect.tensors.dtypes import DType


class Level(NamedTuple):
    """One dimension of a sparse tensor: dense with a `size`, or compressed as in CSR."""

    size: int
    segments: tuple[int, ...] | None
    indices: tuple[int, ...]


class Sparsity(NamedTuple):
    order: tuple[int, ...]  # in which the dimensions, and then those of a block, are stored
    blocked: tuple[int, ...]  # the dimension that each of a block's divides
    levels: tuple[Level, ...]


class Tensor(NamedTuple):
    stored: StoredTensor
    dtype: DType | None
    dims: tuple[int, ...]  # as LiteRT first allocates it, with 1 for an unknown size
    offset: int  # of its content in the file
    length: int
    is_variable: bool
    is_external: bool  # its content is in another file
    has_other_scheme: bool  # it is quantized by blocks, or in a way of its own
    sparsity: Sparsity | None


class Operator(NamedTuple):
    type: str
    registered: bool
    inputs: tuple[int, ...]  # -1 for an optional one that is left out
    outputs: tuple[int, ...]
    options: dict[str, object]


class Places(NamedTuple):
    """Where a subgraph's lists are in the file, so that a run can narrow them in a copy."""

    inputs: int  # of the field
    outputs: int  # of the field
    operators: int  # of the first item


class Subgraph(NamedTuple):
    name: str
    tensors: list[Tensor]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: list[Operator]
    places: Places


class SignatureDef(NamedTuple):
    key: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class Contents(NamedTuple):
    version: int  # of the schema
    subgraphs: list[Subgraph]
    signatures: list[SignatureDef]
