"""A TFLite file's bytes to records. All but the weights is read and checked at once, so damage shows on opening."""

import math
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from tfinspect.backends.tflite import schema
from tfinspect.backends.tflite.flatbuffer import Buffer, CorruptError, Table
from tfinspect.backends.tflite.messages import Places
from tfinspect.formats.wire import Data
from tfinspect.model import StoredTensor
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.quantization import Quantization

PACKED_BITS = {"int4": 4, "uint4": 4, "int2": 2}
_MOST_DIMENSIONS = 32
_INDEX_CODES = {1: "i", 2: "H", 3: "B"}  # by the kind of a sparse tensor's index vector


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
    sparsity: Sparsity | None
    has_rank: bool = False  # if not, no dimensions may mean an unknown rank

    @property
    def number(self) -> int:
        return self.stored.number or 0


class Operator(NamedTuple):
    type: str
    registered: bool
    inputs: tuple[int, ...]  # -1 for an optional one that is left out
    outputs: tuple[int, ...]
    options: dict[str, object]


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
    metadata: dict[str, tuple[int, int]]  # the offset and length of each entry


def parse(data: Data) -> Contents:
    """Raises CorruptError or PastEndError."""
    buffer = Buffer(data)
    model = Table(buffer, buffer.follow(0))
    spans = [_span(each, buffer) for each in model.tables(4)]
    codes = [_code(each) for each in model.tables(1)]
    subgraphs = [_subgraph(each, spans, codes, buffer) for each in model.tables(2)]
    model.text(3)  # the description, which truncation may have cut
    entries = {each.text(0): each.number(1, "I") for each in model.tables(6)}
    metadata = {name: spans[number] for name, number in entries.items() if number < len(spans)}
    if any(tensor.has_rank for subgraph in subgraphs for tensor in subgraph.tensors):  # old files lack that field
        for subgraph in subgraphs:
            subgraph.tensors[:] = map(_with_rank, subgraph.tensors)
    if not subgraphs:
        raise CorruptError("it has no subgraph")
    for operator in (each for subgraph in subgraphs for each in subgraph.operators):
        _check_indices(called(operator).values(), len(subgraphs), "subgraph")
    return Contents(
        model.number(0, "I"), subgraphs, [_signature(each, subgraphs) for each in model.tables(7)], metadata
    )


def called(operator: Operator) -> dict[str, int]:
    """The subgraphs that an op runs, by the options that name them."""
    found = {}
    for name, value in operator.options.items():
        if name.endswith("subgraph_index") and isinstance(value, int):
            found[name] = value
        elif name.endswith("subgraph_indices") and isinstance(value, list):
            found |= {f"branch{number}": index for number, index in enumerate(value)}
    return found


def _check_indices(indices: Iterable[int], total: int, noun: str, least: int = 0) -> None:
    for index in indices:
        if not least <= index < total:
            raise CorruptError(f"it refers to {noun} {index:,}, and has {total:,}")


def _span(table: Table, buffer: Buffer) -> tuple[int, int]:
    """A large model keeps its weights after the FlatBuffer."""
    offset, length = table.number(1, "Q"), table.number(2, "Q")
    if offset <= 1:
        return table.span(0)
    buffer.require(offset, length)
    return offset, length


def _code(table: Table) -> tuple[str, bool]:
    """An op type, and whether LiteRT has it. Old files have only the 8-bit field."""
    number = max(table.number(0, "b"), table.number(3, "i"))
    name = schema.member("BuiltinOperator", number)
    if name == "CUSTOM":
        return (custom := table.text(1) or name), custom in schema.SHIPPED_CUSTOM_OPS | schema.DELEGATED_OPS
    return name or f"BUILTIN_{number}", name is not None


def _subgraph(table: Table, spans: list[tuple[int, int]], codes: list[tuple[str, bool]], buffer: Buffer) -> Subgraph:
    tensors = [_tensor(each, index, spans) for index, each in enumerate(table.tables(0))]
    inputs, outputs = table.numbers(1, "i"), table.numbers(2, "i")
    operators = [_operator(each, codes, buffer) for each in table.tables(3)]
    _check_indices((*inputs, *outputs), len(tensors), "tensor")
    for operator in operators:
        _check_indices(operator.inputs, len(tensors), "tensor", least=-1)
        _check_indices(operator.outputs, len(tensors), "tensor")
    written = {*inputs}
    pending = {index for operator in operators for index in operator.outputs}
    for operator in operators:
        if early := [index for index in operator.inputs if index in pending and index not in written]:
            raise CorruptError(f"tensor {early[0]} is read before it is written")
        for index in operator.outputs:
            if index in written:
                raise CorruptError(f"tensor {index} is written twice")
            written.add(index)
    places = Places(table.place(1), table.place(2), table.span(3)[0])
    return Subgraph(table.text(4), tensors, inputs, outputs, operators, places)


def _operator(table: Table, codes: list[tuple[str, bool]], buffer: Buffer) -> Operator:
    _check_indices([code := table.number(0, "I")], len(codes), "op code")
    options = schema.options("BuiltinOptions", table.number(3, "B"), table.table(4))
    options |= schema.options("BuiltinOptions2", table.number(11, "B"), table.table(12))
    start, size = table.span(5) if table.place(5) else (table.number(9, "Q"), table.number(10, "Q"))
    if size:  # only the op's own kernel can read them, but the checksum shows a change
        options["custom_options_bytes"] = size
        options["custom_options_crc32"] = f"{zlib.crc32(buffer.numbers('s', start, size)[0]):08x}"
    inputs = table.numbers(1, "i")
    if -1 in inputs:
        options["omitted_inputs"] = [slot for slot, index in enumerate(inputs) if index == -1]
    type, registered = codes[code]
    return Operator(type, registered, inputs, table.numbers(2, "i"), options)


def _tensor(table: Table, index: int, spans: list[tuple[int, int]]) -> Tensor:
    dims, dtype, number = table.numbers(0, "i"), schema.dtype_of(table.number(1, "b")), table.number(2, "I")
    shape = tuple(None if size < 0 else size for size in table.numbers(7, "i") or dims)
    if max(len(dims), len(shape)) > _MOST_DIMENSIONS:
        raise CorruptError(f"tensor {index} has more than {_MOST_DIMENSIONS} dimensions")
    _check_indices([number], len(spans) or 1, "buffer")
    offset, length = spans[number] if spans else (0, 0)
    scheme, sparsity = table.table(4), table.table(6)
    if length and dtype and dtype.size and not sparsity:
        needed = (math.prod(dims) * PACKED_BITS.get(dtype, 8 * dtype.size) + 7) // 8
        if needed > length or min(dims, default=0) < 0:
            raise CorruptError(f"tensor {index} has {length:,} bytes, which do not fill its shape")
    in_blocks = bool(scheme and scheme.number(4, "B"))
    return Tensor(
        StoredTensor(index, table.text(3), shape, _quantization(scheme, dims, index) if scheme else None, in_blocks),
        *(dtype, dims, offset, length),
        is_variable=table.number(5, "?", False),
        is_external=bool(table.number(10, "I")),
        sparsity=_sparsity(sparsity) if sparsity else None,
        has_rank=table.number(8, "?", False),
    )


def _with_rank(tensor: Tensor) -> Tensor:
    is_unknown = not (tensor.has_rank or tensor.stored.shape or tensor.length)
    return tensor._replace(stored=tensor.stored._replace(shape=None)) if is_unknown else tensor


def _quantization(table: Table, dims: tuple[int, ...], index: int) -> Quantization | None:
    scale, zero_point, axis = table.numbers(2, "f"), table.numbers(3, "q"), table.number(6, "i")
    if len(scale) > 1 and len(dims) == 1:
        axis = 0  # early converters gave a bias the axis of its filter
    fits = len(scale) <= 1 or (0 <= axis < len(dims) and dims[axis] == len(scale))
    if scale and not (fits and len(zero_point) in (0, 1, len(scale))):
        raise CorruptError(f"the scales of tensor {index} do not fit its shape or its zero points")
    return Quantization(scale, zero_point, axis) if scale else None


def _sparsity(table: Table) -> Sparsity:
    def indices(level: Table, slot: int) -> tuple[int, ...]:
        vector, code = level.table(slot + 1), _INDEX_CODES.get(level.number(slot, "B"))
        return vector.numbers(0, code) if vector and code else ()

    levels = [
        Level(each.number(1, "i"), indices(each, 2) if each.number(0, "b") else None, indices(each, 4))
        for each in table.tables(2)
    ]
    return Sparsity(table.numbers(0, "i"), table.numbers(1, "i"), tuple(levels))


def _signature(table: Table, subgraphs: list[Subgraph]) -> SignatureDef:
    _check_indices([number := table.number(4, "I")], len(subgraphs), "subgraph")
    inputs, outputs = ({each.text(0): each.number(1, "I") for each in table.tables(slot)} for slot in (0, 1))
    _check_indices((*inputs.values(), *outputs.values()), len(subgraphs[number].tensors), "tensor")
    return SignatureDef(table.text(2), number, inputs, outputs)
