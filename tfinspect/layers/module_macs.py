"""The multiply-accumulates of the ops inside a StableHLO module."""

import re

from tfinspect.graph.traits import MODULE_PRODUCTS
from tfinspect.layers.trips import ShapeOf
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.tensors.shapes import Shape, elements


def module_macs(op: Operation, shape_of: ShapeOf) -> int | None:
    """None if a shape is unknown, or the count depends on a loop's turns or on the branch that is taken."""
    if op.type in MODULE_PRODUCTS:
        counted, each = elements(_result_shape(op.output(0), shape_of)), _per_element(op, shape_of)
        return None if counted is None or each is None else counted * each
    regions = [body for body in op.bodies if body.kind == BodyKind.OTHER]
    totals = {_sum([module_macs(each, shape_of) for each in _outside_regions(body.operations)]) for body in regions}
    if totals <= {0}:
        return 0
    return totals.pop() if len(totals) == 1 and op.type != "stablehlo.while" else None


def _sum(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _outside_regions(ops: list[Operation]) -> list[Operation]:
    called = [body for op in ops for body in op.bodies if body.kind == BodyKind.CALL]
    return [*ops, *(each for body in called for each in _outside_regions(body.operations))]


def _result_shape(value: Output, shape_of: ShapeOf) -> Shape:
    """An export for several platforms has each product in a branch, whose result alone has its batch filled in."""
    graph = value.op.graph
    if graph.caller and graph.caller.type == "stablehlo.case" and value in graph.results:
        value = graph.caller.output(graph.results.index(value))
    return shape_of(value)


def _per_element(op: Operation, shape_of: ShapeOf) -> int | None:
    second = shape_of(op.input(1))
    if second is None:
        return None
    if op.type == "stablehlo.dot_general":
        summed = re.search(r"rhs_contracting_dimensions = \[(.*?)\]", op.attrs["dot_dimension_numbers"])
        return elements(tuple(second[int(axis)] for axis in re.findall(r"\d+", summed[1] if summed else "")))
    kernel = re.search(r"x\[(.*?)\]", op.attrs["dimension_numbers"])
    if kernel is None:
        return None
    each = elements(tuple(size for size, role in zip(second, kernel[1].split(", "), strict=True) if role != "o"))
    spread = elements(tuple(op.attrs.get("lhs_dilation", ()))) or 1  # a transposed convolution multiplies gaps too
    return None if each is None or each % spread else each // spread
