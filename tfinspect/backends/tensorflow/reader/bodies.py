"""GraphDefs and FunctionDefs as the model's `Body`. Each column is read when it is first asked for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Protocol

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type
from tfinspect.backends.tensorflow.reader.attrs import Attrs
from tfinspect.backends.tensorflow.reader.layouts import LayoutMaker, arg_types
from tfinspect.graph.modules import MODULE
from tfinspect.model import Body, BodyKind, Call, Edge, Layout, Operation, Wiring, expanded_size, split_name
from tfinspect.tensors.dtypes import DType

LOWERED = "_lower_using_switch_merge"  # on a loop or a branch: a session turns it into TF1 control flow
GRADIENT_OF = "gradient of "  # with a function's name, the `attr` of a call of the gradient declared for that function
_MOST_OUTPUTS = 1 << 16  # of an unknown op, whatever index an edge claims
_KINDS = {
    **dict.fromkeys(("PartitionedCall", "StatefulPartitionedCall"), BodyKind.CALL),
    **dict.fromkeys(("While", "StatelessWhile"), BodyKind.LOOP),
    **dict.fromkeys(("If", "StatelessIf", "Case", "StatelessCase"), BodyKind.BRANCH),
}
_ROLES = {"then_branch": "then", "else_branch": "else", "branches": "branch"}


class Functions(Protocol):
    """What a body needs from its function library. `library.Library` implements it."""

    blobs: Blobs
    sizes: dict[Body, int]

    def is_function(self, type: str) -> bool: ...
    def is_stateful(self, type: str) -> bool: ...
    def may_call(self, type: str) -> bool: ...
    def layout_maker(self, type: str) -> LayoutMaker | None: ...
    def gradients_under(self, function: str) -> list[tuple[str, str]]: ...
    def body(self, name: str, attrs: Mapping[str, protos.AttrValue] | None = None) -> FunctionBody | None: ...
    def module_call(self, node: protos.NodeDef) -> Call | None: ...


class GraphBody:
    """The nodes of a GraphDef. See `model.Body` for what its members mean."""

    function: str | None = None
    num_args = 0
    in_module = False

    def __init__(
        self, nodes: Iterable[protos.NodeDef], library: Functions, known: Mapping[str, DType | None] | None = None
    ) -> None:
        """`known` names outputs that the file mentions elsewhere, with their dtypes."""
        self.library = library
        self._nodes = list(nodes)
        self._known = known or {}
        self.names: list[str] = [node.name for node in self._nodes]
        self.types: list[str] = [node.op for node in self._nodes]
        self.roles = self.types
        self._absent: dict[str, int] = {}

    def node(self, position: int) -> protos.NodeDef:
        return self._nodes[position]

    def whole_node(self, position: int) -> protos.NodeDef:
        """A copy of a node, with its large tensors read from the file."""
        node = protos.NodeDef()
        node.CopyFrom(self._nodes[position])
        self.library.blobs.put_back(node)
        return node

    def device(self, position: int) -> str:
        return self._nodes[position].device

    def attrs(self, position: int) -> Attrs:
        return Attrs(self._nodes[position].attr, self.names[position], self.library.blobs)

    @property
    def result_types(self) -> list[DType | None]:
        return []

    def text(self) -> str | None:
        """The text of the module that holds it, if one does."""
        return None

    def expanded_size(self) -> int:
        return expanded_size(self, self.library.sizes)

    @cached_property
    def wiring(self) -> Wiring:
        inputs: list[tuple[Edge, ...]] = []
        controls: dict[int, tuple[int, ...]] = {}
        for node in self._nodes:
            edges: list[Edge] = []
            before: list[int] = []
            for name in node.input:
                if name[:1] == "^":
                    before.append(self._position(name[1:]))
                else:
                    edges += self._edges(name)
            if before:
                controls[len(inputs)] = tuple(dict.fromkeys(before))
            inputs.append(tuple(edges))
        return Wiring(inputs, controls, *self._results(), list(self._absent))

    @cached_property
    def layouts(self) -> Sequence[Layout]:
        if all(self._declared_layouts):
            return self._declared_layouts  # type: ignore[return-value]
        evidence = self._expected_types()
        return [
            layout or Layout((), self._guessed_types(position, evidence.get(position, {})), {}, {}, False)
            for position, layout in enumerate(self._declared_layouts)
        ]

    @cached_property
    def calls(self) -> Mapping[int, tuple[Call, ...]]:
        callers = set(filter(self.library.may_call, set(self.types)))
        found = {p: tuple(self._calls(p)) for p, type in enumerate(self.types) if type in callers} if callers else {}
        return {position: calls for position, calls in found.items() if calls}

    @cached_property
    def effects(self) -> Sequence[int]:
        """The stateful ops that have inputs, and whose results nothing reads: an assignment or an Assert."""
        read = {position for edges in self.wiring.inputs for position, _ in edges}
        unread = [position for position, edges in enumerate(self.wiring.inputs) if edges and position not in read]
        return [position for position in unread if self.library.is_stateful(self.types[position])]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(reversed(self.names), range(len(self.names) - 1, -1, -1), strict=True))

    @cached_property
    def _declared_layouts(self) -> list[Layout | None]:
        """Each op's layout by the definition of its type. None where there is no definition."""
        makers = {type: self.library.layout_maker(type) for type in set(self.types)}
        return [
            make(node.attr) if (make := makers[t]) else None for node, t in zip(self._nodes, self.types, strict=True)
        ]

    def _position(self, name: str) -> int:
        """A name that no op has gets a position past the last op."""
        position = self._positions.get(name)
        return self._absent.setdefault(name, len(self.names) + len(self._absent)) if position is None else position

    def _edges(self, name: str) -> Sequence[Edge]:
        if ":" not in name:
            return ((self._position(name), 0),)
        op, index = split_name(name)
        return ((self._position(op), index or 0),)

    def _results(self) -> tuple[list[Edge], list[int]]:
        """The values that the body returns, and the ops that a call must run. Only a function has any."""
        return [], []

    def _outside_uses(self) -> Iterable[tuple[Edge, DType | None]]:
        """The outputs that are used from outside the body, each with the dtype that is expected of it."""
        for name, dtype in self._known.items():
            op, index = split_name(name)
            yield (self._positions.get(op, -1), index or 0), dtype

    def _expected_types(self) -> dict[int, dict[int, DType | None]]:
        """For each op: the outputs that something reads, and the dtype that the reader expects."""
        found: dict[int, dict[int, DType | None]] = {}
        uses = list(self._outside_uses())
        for edges, layout in zip(self.wiring.inputs, self._declared_layouts, strict=True):
            expected = layout.input_types if layout else ()
            uses += [(edge, expected[slot] if slot < len(expected) else None) for slot, edge in enumerate(edges)]
        for (position, index), dtype in uses:
            types = found.setdefault(position, {})
            types[index] = types.get(index) or dtype
        return found

    def _guessed_types(self, position: int, evidence: Mapping[int, DType | None]) -> tuple[DType | None, ...]:
        """The output dtypes of an op that has no definition, as far as its readers and stored shapes show them."""
        shapes = self._nodes[position].attr.get("_output_shapes")
        total = max(max(evidence, default=-1) + 1, len(shapes.list.shape) if shapes else 0)
        return tuple(evidence.get(index) for index in range(min(total, _MOST_OUTPUTS)))

    def _calls(self, position: int) -> Iterable[Call]:
        node, type, library = self._nodes[position], self.types[position], self.library
        if library.is_function(type):
            yield Call(BodyKind.CALL, "", type, "", partial(library.body, type, node.attr), runs_all=True)
            return
        if type == MODULE and "module" in node.attr and (call := library.module_call(node)):
            yield call
        kind = _KINDS.get(type, BodyKind.OTHER)
        runs_all = kind in (BodyKind.LOOP, BodyKind.BRANCH) and not (LOWERED in node.attr and node.attr[LOWERED].b)
        for attr in sorted(node.attr, key=lambda name: (name not in ("cond", "then_branch"), name)):
            value, role = node.attr[attr], "" if kind == BodyKind.CALL else _ROLES.get(attr, attr)
            uses = [(f"{role}{number}", function) for number, function in enumerate(value.list.func)]
            for name, function in uses or [(role, value.func)]:
                if function.name and not attr.startswith("_"):
                    body = partial(library.body, function.name, function.attr)
                    yield Call(kind, name, function.name, attr, body, runs_all)
        if type == "SymbolicGradient" and "f" in node.attr:
            for number, (owner, gradient) in enumerate(library.gradients_under(node.attr["f"].func.name)):
                yield Call(kind, f"gradient{number}", gradient, GRADIENT_OF + owner, partial(library.body, gradient))


class FunctionBody(GraphBody):
    """A FunctionDef, with an `_Arg` op for each argument before its own nodes."""

    def __init__(
        self, definition: protos.FunctionDef, library: Functions, attrs: Mapping[str, protos.AttrValue]
    ) -> None:
        self.definition, self._attrs = definition, attrs
        self._arg_lists: dict[str, list[Edge]] = {}
        args: list[protos.NodeDef] = []
        listed = definition.attr.get("_input_shapes")
        for number, arg in enumerate(definition.signature.input_arg):
            types = arg_types(arg, attrs)
            self._arg_lists[arg.name] = [(len(args) + offset, 0) for offset in range(len(types))]
            for offset, dtype in enumerate(types):
                node = protos.NodeDef(name=arg.name if len(types) == 1 else f"{arg.name}_{offset}", op="_Arg")
                node.attr["T"].type = data_type(dtype)
                node.attr["index"].i = len(args)
                if number in definition.arg_attr and "_output_shapes" in definition.arg_attr[number].attr:
                    node.attr["_output_shapes"].CopyFrom(definition.arg_attr[number].attr["_output_shapes"])
                elif listed and number < len(listed.list.shape):
                    node.attr["_output_shapes"].list.shape.append(listed.list.shape[number])
                args.append(node)
        super().__init__([*args, *definition.node_def], library)
        self.function, self.num_args = definition.signature.name, len(args)

    @cached_property
    def result_types(self) -> list[DType | None]:
        return [dtype for arg in self.definition.signature.output_arg for dtype in arg_types(arg, self._attrs)]

    def _edges(self, name: str) -> Sequence[Edge]:
        """Read `arg`, `arg:index`, `node:output_arg` or `node:output_arg:index`."""
        head, index = split_name(name)
        if head in self._arg_lists:
            edges = self._arg_lists[head]
            return edges if index is None else edges[index : index + 1] or [(self._position(name), 0)]
        op, _, arg = head.partition(":")
        position = self._position(op)
        layout = self._declared_layouts[position] if position < len(self.names) else None
        start = 0
        for listed, length in (layout.output_lists if layout else self._unknown_lists.get(op, {})).items():
            if listed == arg:
                return [(position, start + i) for i in (range(length) if index is None else [index])]
            start += length
        return [(position, (start if arg else 0) + (index or 0))]

    @cached_property
    def _unknown_lists(self) -> dict[str, dict[str, int]]:
        """The output lists of each op, as far as edges show them, in the order of first use."""
        found: dict[str, dict[str, int]] = {}
        returned = [self.definition.ret[key] for key in sorted(self.definition.ret)]
        for name in [*(name for node in self._nodes for name in node.input), *returned]:
            head, index = split_name(name)
            op, colon, arg = head.partition(":")
            if colon:
                lists = found.setdefault(op, {})
                lists[arg] = min(max(lists.get(arg, 0), (index or 0) + 1), _MOST_OUTPUTS)
        return found

    def _results(self) -> tuple[list[Edge], list[int]]:
        ret, control = self.definition.ret, self.definition.control_ret
        names = [ret.get(arg.name, arg.name) for arg in self.definition.signature.output_arg]
        results = [edge for name in names for edge in self._edges(name)]
        return results, sorted({self._position(control[key]) for key in control})

    def _outside_uses(self) -> Iterable[tuple[Edge, DType | None]]:
        return zip(self.wiring.results, self.result_types, strict=False)


def node_of(op: Operation) -> protos.NodeDef:
    """An op's NodeDef, which must not be changed. A large tensor in it is a stand-in: see `Blobs`."""
    assert isinstance(op.graph.body, GraphBody)
    return op.graph.body.node(op.position)
