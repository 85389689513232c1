"""From MLIR's objects to `blocks`. The bindings are typed only in part, so their objects pass as Any."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from jaxlib.mlir import ir

from tfinspect.backends.tensorflow.stablehlo.blocks import CALL, CONSTANT, Block, Dense, Instruction, ValueType

_DTYPES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    "f8E5M2": "float8_e5m2",
    "f8E4M3FN": "float8_e4m3fn",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (4, 8, 16, 32, 64)},
}
_WITHOUT_BUFFER = ("float8_e5m2", "float8_e4m3fn", "int4", "uint4", None)
_PARTS = {"bfloat16": "bfloat16", "complex64": "float32", "complex128": "float64"}  # of the numbers in their text
_LARGEST_SPLAT = 1 << 22  # elements. A larger constant that repeats one value stays in that short form, as text

_CONTROL_FLOW = ("stablehlo.while", "stablehlo.case", "stablehlo.if")
_NAMES = re.compile(r'"([^"]*)"(?=[()])')  # in the text of a location. A file's name has a line number after it
_CALLEE_ATTRS = {CALL: "callee", "stablehlo.composite": "decomposition"}


def functions_of(module: Any) -> dict[str, Any]:
    ops = [op.operation for op in module.body.operations]
    return {op.attributes["sym_name"].value: op for op in ops if op.name == "func.func" and len(op.regions[0].blocks)}


def read_functions(module: Any) -> dict[str, Block]:
    return {name: _block(op.regions[0].blocks[0]) for name, op in functions_of(module).items()}


def _block(block: Any, captured: Sequence[Any] = ()) -> Block:
    """The values that a region reads from around it become its last arguments."""
    args = [*block.arguments, *captured]
    edges = {value: (position, 0) for position, value in enumerate(args)}
    *ops, end = (op.operation for op in block.operations)
    instructions = []
    for position, op in enumerate(ops, len(args)):
        instructions.append(_instruction(op, edges))
        edges.update({value: (position, index) for index, value in enumerate(op.results)})
    names = [_name(value.location) for value in block.arguments] + [""] * len(captured)
    typed = [(name, value_type(value.type)) for name, value in zip(names, args, strict=True)]
    return Block(typed, instructions, [edges[value] for value in end.operands])


def _instruction(op: Any, edges: dict[Any, tuple[int, int]]) -> Instruction:
    captured = list(dict.fromkeys(value for value in _read_inside(op) if value in edges))
    blocks = [block for region in op.regions for block in region.blocks]
    attrs = _attrs(op)
    regions = [_block(block, captured) for block in blocks] if op.name in _CONTROL_FLOW else []
    if blocks and not regions:
        attrs["computation"] = " | ".join(_computation(_block(block, captured)) for block in blocks)
    attrs["result_types"] = ", ".join(str(value.type) for value in op.results)
    return Instruction(
        op.name,
        _name(op.location),
        [edges[value] for value in (*op.operands, *captured)],
        [value_type(value.type) for value in op.results],
        attrs,
        op.attributes[_CALLEE_ATTRS[op.name]].value if op.name in _CALLEE_ATTRS else None,
        regions,
    )


def _attrs(op: Any) -> dict[str, Any]:
    if op.name == CONSTANT:
        return {"value": _constant_value(op)}
    named = (op.attributes[index] for index in range(len(op.attributes)))
    return {each.name: _attr_value(each.attr) for each in named}


def _read_inside(op: Any) -> Iterator[Any]:
    for region in op.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield from inner.operation.operands
                yield from _read_inside(inner.operation)


def _computation(block: Block) -> str:
    """The scalar function of a reduction, a sort or a scatter, on one line: `stablehlo.add(%0, %1) -> %2`."""

    def listed(values: list[tuple[int, int]]) -> list[str]:
        return [f"%{position}#{index}" if index else f"%{position}" for position, index in values]

    steps = []
    for each in block.instructions:
        attrs = [f"{name}={value}" for name, value in each.attrs.items() if name != "result_types"]
        steps.append(f"{each.type}({', '.join([*listed(each.inputs), *attrs, *map(_computation, each.regions)])})")
    return f"{'; '.join(steps)} -> {', '.join(listed(block.results))}"


def _name(location: Any) -> str:
    """JAX's name stack. Around it there may be a name for the primitive alone, which ends in a colon."""
    names = (found[1] for found in _NAMES.finditer(str(location).partition("callsite(")[0]))
    return next((name for name in names if not name.endswith(":")), "")


def value_type(type: Any) -> ValueType:
    if not isinstance(type, ir.RankedTensorType):
        return ValueType(None, None)
    return ValueType(_DTYPES.get(str(type.element_type)), tuple(None if size < 0 else size for size in type.shape))


def _attr_value(attr: Any) -> str | int | bool | tuple[int, ...]:
    """An attribute that has no equivalent in TensorFlow becomes its text."""
    if isinstance(attr, ir.StringAttr):
        return attr.value_bytes.decode(errors="backslashreplace")
    if isinstance(attr, ir.BoolAttr):
        return attr.value
    if isinstance(attr, ir.IntegerAttr) and abs(attr.value) < 1 << 63:
        return attr.value
    if isinstance(attr, ir.DenseI64ArrayAttr):
        return tuple(attr)
    return str(attr)


def _constant_value(op: Any) -> Dense | str:
    """The value of a `stablehlo.constant`. The bindings abort on a complex one, so that is read from the op's text."""
    type = value_type(op.results[0].type)
    total = math.prod(size or 0 for size in type.shape or ())
    is_complex = "complex" in str(op.results[0].type)
    attr = op.get_asm(use_local_scope=True).partition("constant ")[2] if is_complex else op.attributes["value"]
    is_dense = attr.startswith("dense<") if is_complex else isinstance(attr, ir.DenseElementsAttr)
    if not is_dense or type.dtype in _WITHOUT_BUFFER:
        return str(attr)
    is_splat = attr.startswith("dense<(") if is_complex else attr.is_splat
    if is_splat and total > _LARGEST_SPLAT:
        return str(attr)
    if not total:
        return Dense(type, b"")
    if type.dtype in _PARTS:
        return Dense(type, _content_from_text(str(attr), _PARTS[type.dtype]) * (total if is_splat else 1))
    return Dense(type, bytes(map(bool, attr)) if type.dtype == "bool" else np.array(attr).tobytes())


def _content_from_text(text: str, part: str) -> bytes:
    """The bindings give no buffer for some types. Their text holds all the bytes in hex, or else each number."""
    dtype = np.dtype(ml_dtypes.bfloat16 if part == "bfloat16" else part)
    listed = text[text.index("<") + 1 : text.index(">")]
    if listed.startswith('"0x'):
        return bytes.fromhex(listed[3:-1])
    return b"".join(
        int(word, 16).to_bytes(dtype.itemsize, "little") if "x" in word else np.array(float(word), dtype).tobytes()
        for word in re.findall(r"[^\[\](), ]+", listed)
    )
