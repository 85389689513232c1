"""The sizes that a module's symbolic dimensions take once the shapes of its inputs are known."""

from collections.abc import Mapping
from contextlib import suppress

from tfinspect.formats.stablehlo.module import ModuleError
from tfinspect.formats.tensorflow.module_bodies import module_of, place_of
from tfinspect.graph.modules import region_around
from tfinspect.model import Operation, Output
from tfinspect.tensors.shapes import Shape, elements


def refined(module: Operation, found: Mapping[Operation, tuple[Shape, ...]]) -> dict[Output, Shape]:
    """Every output of the ops in a module that have a symbolic size. Nothing, if the inputs do not decide those."""
    inputs = [found[value.op][value.index] if value.exists and value.op in found else None for value in module.inputs]
    ops = [op for op in module.bodies[0].expanded() if region_around(op) is None]
    symbolic = [op for op in ops if any(None in (shape or ()) for shape in found.get(op, ()))]
    values = [value for op in symbolic for value in op.outputs]
    if values and all(elements(shape) is not None for shape in inputs):
        with suppress(ModuleError):  # the inputs do not fit, so the sizes stay unknown
            return dict(zip(values, module_of(module).shapes(list(map(place_of, values)), inputs), strict=True))
    return {}
