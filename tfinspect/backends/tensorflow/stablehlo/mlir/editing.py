"""Changing a module in memory: more results, and sizes in the place of symbolic dimensions."""

from collections.abc import Sequence
from typing import Any

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

from tfinspect.backends.tensorflow.stablehlo.blocks import CALL, CONSTANT, ENTRY, Place
from tfinspect.backends.tensorflow.stablehlo.mlir.reading import functions_of, value_type
from tfinspect.tensors.shapes import Shape


def add_results(module: Any, places: Sequence[Place]) -> None:
    """Make the entry function return these values after its own results."""
    functions = functions_of(module)
    _return_too(module, functions, functions[ENTRY], places)
    _drop_uncalled(functions)
    module.operation.verify()


def refined_shapes(module: Any, places: Sequence[Place], inputs: Sequence[Shape]) -> list[Shape]:
    """The shapes of some values, by StableHLO's own refinement."""
    add_results(module, places)
    block = functions_of(module)[ENTRY].regions[0].blocks[0]
    args = list(block.arguments)
    hidden = len(args) - len(inputs)
    types = [str(arg.type) for arg in args[:hidden]]
    for arg, shape in zip(args[hidden:], inputs, strict=True):
        types.append(str(ir.RankedTensorType.get([size or 0 for size in shape or ()], arg.type.element_type)))
    if hidden and types[0] == "tensor<i32>":  # the platform's index, which must be a constant, and changes no shape
        with ir.InsertionPoint.at_block_begin(block):
            args[0].replace_all_uses_with(stablehlo.constant(ir.Attribute.parse("dense<0> : tensor<i32>")))
    stablehlo.register_stablehlo_passes()
    passes = (
        "func.func(stablehlo-legalize-composite-to-call)",  # refinement goes through calls, but not composites
        f"stablehlo-refine-arguments{{types='{','.join(types)}'}}",
        "stablehlo-refine-shapes",
    )
    passmanager.PassManager.parse(f"builtin.module({','.join(passes)})").run(module.operation)
    results = functions_of(module)[ENTRY].attributes["function_type"].value.results
    return [value_type(type).shape for type in list(results)[-len(places) :]]


def _return_too(module: Any, functions: dict[str, Any], function: Any, places: Sequence[Place]) -> list[Any]:
    """Add results to one function, and return their types. Each call on the way gets its own copy of its callee."""
    block = function.regions[0].blocks[0]
    args, ops = list(block.arguments), [op.operation for op in block.operations]
    by_call: dict[int, list[Place]] = {}
    for place in places:
        if len(place.positions) > 1:
            by_call.setdefault(place.positions[0] - len(args), []).append(place)
    returned: dict[Place, Any] = {}
    for number, inner in by_call.items():
        call = ops[number]
        callee = functions[call.attributes["callee"].value].clone(ir.InsertionPoint(module.body)).operation
        name = f"tfinspect.{len(functions)}"
        functions[name], callee.attributes["sym_name"] = callee, ir.StringAttr.get(name)
        added = _return_too(module, functions, callee, [Place(each.positions[1:], each.result) for each in inner])
        ops[number] = _call_instead(call, name, added)
        returned.update(zip(inner, list(ops[number].results)[-len(added) :], strict=True))

    def value_at(place: Place) -> Any:
        position = place.positions[0]
        if len(place.positions) > 1:
            return returned[place]
        return args[position] if position < len(args) else ops[position - len(args)].results[place.result]

    values = [*ops[-1].operands, *map(value_at, places)]
    ir.Operation.create("func.return", operands=values, ip=ir.InsertionPoint(ops[-1]))
    ops[-1].erase()
    types = [value.type for value in values]
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get([arg.type for arg in args], types))
    if "res_attrs" in function.attributes:
        blank = [ir.DictAttr.get({})] * len(places)
        function.attributes["res_attrs"] = ir.ArrayAttr.get([*function.attributes["res_attrs"], *blank])
    return types[-len(places) :]


def _call_instead(call: Any, callee: str, added: list[Any]) -> Any:
    """Replace a call by one of another function, which has some more results."""
    types = [*(value.type for value in call.results), *added]
    attrs: dict[str, Any] = {"callee": ir.FlatSymbolRefAttr.get(callee)}
    made = ir.Operation.create(CALL, types, list(call.operands), attrs, loc=call.location, ip=ir.InsertionPoint(call))
    for old, new in zip(call.results, made.results, strict=False):
        old.replace_all_uses_with(new)
    call.erase()
    return made.operation


def _drop_uncalled(functions: dict[str, Any]) -> None:
    """A function that its copies have replaced would keep its symbolic shapes, which XLA refuses."""
    reached = [ENTRY]

    def visit(op: Any) -> Any:
        for attr in (op.attributes[index].attr for index in range(0 if op.name == CONSTANT else len(op.attributes))):
            for each in attr if isinstance(attr, ir.ArrayAttr) else [attr]:
                if isinstance(each, ir.FlatSymbolRefAttr) and each.value in functions and each.value not in reached:
                    reached.append(each.value)
        return ir.WalkResult.ADVANCE

    for name in reached:
        functions[name].walk(visit)
    for name in functions.keys() - set(reached):
        functions.pop(name).erase()
