"""From MLIR's objects to `records`. The bindings are typed only in part, so their objects pass as Any."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tfinspect.formats.stablehlo.child.values import attr_value, constant_value, value_type
from tfinspect.formats.stablehlo.records import CALL, CONSTANT, Block, Instruction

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
        return {"value": constant_value(op)}
    named = (op.attributes[index] for index in range(len(op.attributes)))
    return {each.name: attr_value(each.attr) for each in named}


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
