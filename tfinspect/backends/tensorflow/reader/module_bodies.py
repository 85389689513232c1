"""The StableHLO in an `XlaCallModule` as the model's `Body`: each function and region is one, with NodeDefs for ops."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type, set_shape
from tfinspect.backends.tensorflow.reader.bodies import Functions, GraphBody
from tfinspect.backends.tensorflow.stablehlo.blocks import CALL, ENTRY, Block, Dense, Instruction, Place, ValueType
from tfinspect.backends.tensorflow.stablehlo.module import Module, how_to_open
from tfinspect.backends.tensorflow.stablehlo.naming import names_in
from tfinspect.base import notes
from tfinspect.model import BodyKind, Call, Layout, Operation, Output, Wiring
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType

_ROLES = {"stablehlo.while": ("cond", "body"), "stablehlo.if": ("then", "else")}


class ModuleLibrary:
    """The functions of one module."""

    def __init__(self, content: bytes, library: Functions, others: Iterable[ModuleLibrary]) -> None:
        """`others` are the model's modules that have been read so far."""
        self.module, self.library, self._others = Module(content), library, others
        self._mark = f"@{zlib.crc32(content):08x}"  # every module has a `main`, and one may lie inside another
        self._bodies: dict[tuple[str, int, int], ModuleBody] = {}
        self._is_noted = False

    def entry_call(self, node: protos.NodeDef) -> Call | None:
        """The call from an `XlaCallModule` to its module. None, with a note, if the module cannot be read."""
        entry = (self.module.functions or {}).get(ENTRY)
        if entry is None:
            if not any(each._is_noted for each in self._others):  # once for a model
                notes.note(f"The StableHLO module of {node.name} stays closed. {how_to_open()}")
            self._is_noted = True
            return None
        inputs, outputs = (len(node.attr[name].list.type) if name in node.attr else 0 for name in ("Tin", "Tout"))
        hidden = (len(entry.args) - inputs, len(entry.results) - outputs)
        if min(hidden) < 0:
            notes.note(f"{node.name} does not fit its module, which stays closed. Export the model again.")
            return None
        return self.call(BodyKind.CALL, ENTRY, "module", *hidden)

    def call(self, kind: BodyKind, name: str, attr: str, hidden_args: int = 0, hidden_results: int = 0) -> Call:
        return Call(kind, "", name + self._mark, attr, partial(self._body, name, hidden_args, hidden_results))

    def _body(self, name: str, *hidden: int) -> ModuleBody | None:
        block, key = (self.module.functions or {}).get(name), (name, hidden[0], hidden[1])
        if block and key not in self._bodies:
            self._bodies[key] = ModuleBody(self, name + self._mark, block, "", *hidden)
        return self._bodies.get(key)


class ModuleBody(GraphBody):
    """One function or region of a module."""

    in_module = True

    def __init__(
        self,
        owner: ModuleLibrary,
        function: str,
        block: Block,
        around: str,
        hidden_args: int = 0,
        hidden_results: int = 0,
    ) -> None:
        """The entry function's first arguments and results may be hidden from its op: the platform's index, and
        tokens. Such arguments come after the others, as ops without inputs.
        """
        self._owner, self._block, self._hidden_results = owner, block, hidden_results
        self.function, self.num_args = function, len(block.args) - hidden_args
        total = len(block.args) + len(block.instructions)
        self.stored_positions = [*range(hidden_args, len(block.args)), *range(hidden_args)]
        self.stored_positions += range(len(block.args), total)
        passed = [_source("_Arg", type) for _, type in block.args[hidden_args:]]
        hidden = [_source("_PlatformIndex" if type.dtype else "_Token", type) for _, type in block.args[:hidden_args]]
        self._instructions = [*passed, *hidden, *block.instructions]
        names = names_in(block, around)
        pairs = zip(self.stored_positions, self._instructions, strict=True)
        super().__init__([_node(names[stored], each) for stored, each in pairs], owner.library)

    @property
    def module(self) -> Module:
        return self._owner.module

    def text(self) -> str:
        return self.module.text

    @cached_property
    def wiring(self) -> Wiring:
        ours = {stored: position for position, stored in enumerate(self.stored_positions)}
        inputs = [tuple((ours[maker], index) for maker, index in each.inputs) for each in self._instructions]
        results = [(ours[maker], index) for maker, index in self._block.results[self._hidden_results :]]
        effects = [p for p, each in enumerate(self._instructions) if each.attrs.get("has_side_effect") is True]
        return Wiring(inputs, {}, results, effects, [])

    @cached_property
    def layouts(self) -> Sequence[Layout]:
        return [Layout((), tuple(map(_dtype, each.results)), {}, {}, True) for each in self._instructions]

    @cached_property
    def calls(self) -> Mapping[int, tuple[Call, ...]]:
        found: dict[int, tuple[Call, ...]] = {}
        for position, each in enumerate(self._instructions):
            if each.callee is not None:
                kind, attr = (BodyKind.CALL, "callee") if each.type == CALL else (BodyKind.OTHER, "decomposition")
                found[position] = (self._owner.call(kind, each.callee, attr),)
            elif each.regions:
                found[position] = tuple(self._region(position, number) for number in range(len(each.regions)))
        return found

    def _region(self, position: int, number: int) -> Call:
        holder = self._instructions[position]
        role = _ROLES[holder.type][number] if holder.type in _ROLES else f"branch{number}"
        name = f"{self.function}/{self.names[position]}/{role}"
        body = ModuleBody(self._owner, name, holder.regions[number], holder.location)
        return Call(BodyKind.OTHER, role, name, role, lambda: body)


def module_of(op: Operation) -> Module:
    """The module of an `XlaCallModule` that is open."""
    body = op.bodies[0].body
    assert isinstance(body, ModuleBody)
    return body.module


def place_of(value: Output) -> Place:
    """Where a value is in the module that holds it. It must lie in no region."""
    positions, op = [], value.op
    while isinstance(op.graph.body, ModuleBody) and op.graph.caller:
        positions.append(op.graph.body.stored_positions[op.position])
        op = op.graph.caller
    return Place(tuple(reversed(positions)), value.index)


def _source(type: str, result: ValueType) -> Instruction:
    return Instruction(type, "", [], [result], {}, None, [])


def _dtype(type: ValueType) -> DType | None:
    return dtypes.named(type.dtype) if type.dtype else None


def _node(name: str, instruction: Instruction) -> protos.NodeDef:
    node = protos.NodeDef(name=name, op=instruction.type)
    for result in instruction.results:
        set_shape(node.attr["_output_shapes"].list.shape.add(), result.shape)
    if instruction.type == "_Arg":
        node.attr["T"].type = data_type(_dtype(instruction.results[0]))
    for key, value in instruction.attrs.items():
        target = node.attr[key]
        if isinstance(value, Dense):
            target.tensor.dtype, target.tensor.tensor_content = data_type(_dtype(value.type)), value.content
            set_shape(target.tensor.tensor_shape, value.type.shape)
        elif isinstance(value, bool):
            target.b = value
        elif isinstance(value, int):
            target.i = value
        elif isinstance(value, str):
            target.s = value.encode()
        else:
            target.list.i.extend(value)
    return node
