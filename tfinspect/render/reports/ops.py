"""Reports about ops: `ls` and `show`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from tfinspect.base.text import brief, count, printable
from tfinspect.graph.calls import passed_to
from tfinspect.model import Constant, FunctionRef, Layout, Operation, Output
from tfinspect.render.plain import compact, constant_record, plain
from tfinspect.render.report import Listing, Report
from tfinspect.render.screen import BAD, DTYPE, SHAPE, TYPE, Column, Line, Screen
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, shape_text

# The ops that hold weights, pass arguments, or initialise and save variables. A terminal lists them last.
_SUPPORTING_TYPES = frozenset(
    {"Const", "HostConst", "Variable", "VariableV2", "VarHandleOp", "ReadVariableOp", "VarIsInitializedOp"}
    | {"_Arg", "NoOp", "SaveV2", "RestoreV2", "stablehlo.constant", "VariableTensor"}
)
_SUPPORTING_NAMES = re.compile(r"/(read|Assign|ReadVariableOp|Read/Identity)$|/Initializer/|^save(_\d+)?/")


def op_record(op: Operation, long: bool) -> dict[str, object]:
    layout = op.layout
    outputs: list[dict[str, object]]
    outputs = [{"name": f"{op.name}:{i}", "dtype": t} for i, t in enumerate(layout.output_types)]
    for entry, tensor in zip(outputs, layout.tensors, strict=False):
        entry["tensor"], entry["stored_name"] = tensor.number, tensor.name
        entry["quantization"] = tensor.quantization.as_json() if tensor.quantization else None
    record: dict[str, object] = {
        "name": op.name,
        "type": op.type,
        "device": op.device,
        "registered": layout.registered,
        "inputs": [value.name for value in op.inputs],
        "control_inputs": [other.name for other in op.control_inputs],
        "num_outputs": len(outputs),
        "outputs": outputs,
    }
    if long:
        record["control_outputs"] = [other.name for other in op.control_outputs]
        record["input_lists"], record["output_lists"] = layout.input_lists, layout.output_lists
        for entry, output, shape in zip(outputs, op.outputs, op.output_shapes, strict=False):
            entry["shape"] = shape
            entry["consumers"] = [{"op": reader.name, "index": index} for reader, index in output.consumers]
    return record


def op_listing(ops: Sequence[Operation], long: bool) -> Listing[Operation]:
    num_outputs = _by_layout(lambda layout: str(len(layout.output_types)))
    dtypes = _by_layout(lambda layout: ",".join([t or "?" for t in layout.output_types]))
    columns: list[Column[Operation]] = [
        Column("name", lambda op: op.name, kind="name"),
        Column("type", lambda op: op.type, TYPE, shown=lambda op: op.type + ("" if op.registered else " (unknown)")),
        Column("outs", num_outputs, "dim", "number", only="tsv" if long else ""),
        Column("dtypes", dtypes, DTYPE, shown=_dtypes),
    ]
    if long:
        columns += [
            Column("shapes", lambda op: _shapes_text(op.output_shapes), SHAPE, shown=_folded_shapes),
            Column("consumers", _consumers, only="tsv"),
            Column("uses", _uses, "dim", "number", only="table", spare=True),
            Column("input lists", _by_layout(lambda layout: _lists(layout.input_lists)), only="tsv"),
            Column("output lists", _by_layout(lambda layout: _lists(layout.output_lists)), only="tsv"),
            Column("lists", _long_lists, "dim", only="table", spare=True),
        ]
    footer = count(len(ops), "op") if len(ops) > 9 else ""
    return _ComputationFirst(ops, columns, lambda op: op_record(op, long), footer=footer)


class _ComputationFirst(Listing[Operation]):
    """On a terminal, the ops that compute come before those that support them. Other forms keep the stored order."""

    def lines(self, screen: Screen) -> Iterator[Line]:
        computing: list[Operation] = []
        supporting: list[Operation] = []
        for op in self.items if screen.terminal else ():
            (supporting if is_supporting(op) else computing).append(op)
        if not (computing and supporting):
            yield from super().lines(screen)
            return
        yield from screen.share_prefix([op.name for op in self.items])
        yield from Listing(computing, self.columns, self.record).lines(screen)
        yield []
        yield from screen.wrapped(f"Variables, constants, arguments and their upkeep: {len(supporting):,}", "bold")
        yield from Listing(supporting, self.columns, self.record, footer=self.footer).lines(screen)


def is_supporting(op: Operation) -> bool:
    return op.type in _SUPPORTING_TYPES or bool(_SUPPORTING_NAMES.search(op.name))


def _folded(words: Iterable[str]) -> str:
    listed = list(words)
    if len(listed) > 1 and len(set(listed)) == 1:
        return f"{len(listed)}× {listed[0]}"
    return " ".join(listed) if len(listed) <= 2 else f"{listed[0]} +{len(listed) - 1}"


@lru_cache(1024)
def _shapes_text(shapes: tuple[Shape, ...]) -> str:
    return " ".join(map(shape_text, shapes))


def _dtypes(op: Operation) -> str:
    return _folded(dtype or "?" for dtype in op.layout.output_types)


def _folded_shapes(op: Operation) -> str:
    return _folded(map(shape_text, op.output_shapes))


def _uses(op: Operation) -> int:
    return sum(len(value.consumers) for value in op.outputs)


def _by_layout(describe: Callable[[Layout], str]) -> Callable[[Operation], str]:
    """A cell that is worked out once for each layout, which many ops share."""
    known: dict[int, str] = {}

    def cell(op: Operation) -> str:
        layout = op.graph.layouts[op.position]
        text = known.get(id(layout))
        return known.setdefault(id(layout), describe(layout)) if text is None else text

    return cell


def _consumers(op: Operation) -> str:
    graph, position = op.graph, op.position
    readers, ops = graph.readers, graph.operations
    indices = range(len(graph.layouts[position].output_types))
    return ",".join([f"{ops[at].name}:{slot}" for index in indices for at, slot in readers.get((position, index), ())])


def _lists(lists: Mapping[str, int]) -> str:
    return ",".join([f"{name}={length}" for name, length in lists.items()])


def _long_lists(op: Operation) -> str:
    lists = [*op.layout.input_lists.items(), *op.layout.output_lists.items()]
    return brief(" ".join(f"{name}={length}" for name, length in lists if length > 1), 24)


class OpDetail(Report):
    def __init__(self, op: Operation) -> None:
        self._op = op

    def document(self) -> object:
        op = self._op
        record = op_record(op, long=True) | {"attrs": plain(op.attrs), "function": op.graph.body.function}
        return record | ({"module_text": op.module_text} if op.module_text else {})

    def names(self) -> Iterable[str]:
        return [self._op.name]

    def rows(self) -> Iterator[Sequence[str]]:
        op = self._op
        yield from (("name", op.name), ("type", op.type), ("device", op.device))
        for field, values in (("input", op.inputs), ("output", op.outputs)):
            for index, value in enumerate(values):
                yield field, str(index), value.name, value.dtype or "?", shape_text(value.shape)
        for field, lists in (("input_list", op.layout.input_lists), ("output_list", op.layout.output_lists)):
            yield from ((field, name, str(length)) for name, length in lists.items())
        yield from (("consumer", str(v.index), c.op.name, str(c.index)) for v in op.outputs for c in v.consumers)
        yield from (("control_input", other.name) for other in op.control_inputs)
        yield from (("control_output", other.name) for other in op.control_outputs)
        yield from (("attr", name, compact(value)) for name, value in op.attrs.items())
        yield from (("module", line) for line in self._module_lines())

    def lines(self, screen: Screen) -> Iterator[Line]:
        op = self._op
        readers = [consumer.op for value in op.outputs for consumer in value.consumers]
        related = [op, *(value.op for value in op.inputs), *readers, *op.control_inputs, *op.control_outputs]
        yield from screen.share_prefix([each.name for each in related])
        unknown = "" if op.registered else "  unknown to the runtime"
        yield [(screen.short(op.name), "bold"), ("  " + printable(op.type), TYPE), (unknown, BAD)]
        for label, fact in (("in function", op.graph.body.function), ("pinned to", op.device)):
            if fact:
                yield from screen.wrapped(f"{label} {fact}", "dim", "  ")
        sections = {
            "inputs": self._inputs(screen),
            "outputs": self._outputs(screen),
            "control inputs": ([("  " + screen.short(other.name), "")] for other in op.control_inputs),
            "control outputs": ([("  " + screen.short(other.name), "")] for other in op.control_outputs),
            "attributes": self._attrs(screen),
            "module": ([("  " + printable(line), "")] for line in self._module_lines()),
        }
        for title, content in sections.items():
            if found := list(content):
                yield [(title, "bold dim")]
                yield from found

    def _module_lines(self) -> list[str]:
        return (self._op.module_text or "").splitlines()

    def _inputs(self, screen: Screen) -> Iterator[Line]:
        op = self._op
        labels = _labels(op.layout.input_lists, op.num_inputs)
        for index, (label, value) in enumerate(zip(labels, op.inputs, strict=True)):
            yield from _value_lines(f"  {index} {label} ", value, screen)
        if passed := passed_to(op):
            yield from _value_lines("  from the caller: ", passed, screen)

    def _outputs(self, screen: Screen) -> Iterator[Line]:
        op = self._op
        for label, value in zip(_labels(op.layout.output_lists, op.num_outputs), op.outputs, strict=True):
            yield [(f"  {value.index} {label} ", "dim"), *_facts(value)]
            if text := _tensor_text(value) if op.layout.tensors else "":
                yield from screen.wrapped(text, "dim", "      ")
            for reader, index in value.consumers:
                consumer = [(screen.short(reader.name), ""), (f"  {printable(reader.type)}", TYPE)]
                yield [("      → ", "dim"), *consumer, (f" input {index}", "dim")]
            if op.graph.caller and value in op.graph.results:
                slot = op.graph.results.index(value)
                yield [(f"      → result {slot} of {screen.short(op.graph.caller.name)}", "dim")]

    def _attrs(self, screen: Screen) -> Iterator[Line]:
        attrs = self._op.attrs
        width = max(map(len, attrs), default=0)
        for name, value in attrs.items():
            text = brief(_attr_text(value), max(screen.width - width - 4, 20))
            yield [(f"  {printable(name):<{width}}  ", "dim"), (text, "")]


def _labels(lists: Mapping[str, int], total: int) -> list[str]:
    """The name of each input or output, with its place and the length if it is in a list."""
    labels = [name if size == 1 else f"{name}[{i} of {size}]" for name, size in lists.items() for i in range(size)]
    labels = [printable(label) for label in labels[:total]] + [""] * (total - len(labels))
    width = max(map(len, labels), default=0)
    return [label.ljust(width) for label in labels]


def _tensor_text(value: Output) -> str:
    """What the file says of an output besides its dtype and shape."""
    facts = [] if value.tensor is None else [f"tensor {value.tensor}"]
    if (quantization := value.quantization) and len(scales := quantization.scale) > 1:
        facts.append(f"{len(scales)} scales along axis {quantization.axis}, {min(scales):.4g} to {max(scales):.4g}")
    elif quantization:
        facts.append(f"scale {quantization.scale[0]:.7g}, zero point {(quantization.zero_point or (0,))[0]}")
    if value.stored_name not in ("", value.op.name):
        facts.append(f"stored as {printable(value.stored_name)}")
    return ", ".join(facts)


def _facts(value: Output) -> Line:
    if not value.exists:
        return [(" not in the graph", BAD)]
    return [(f" {value.dtype or '?'}", DTYPE), (f" {shape_text(value.shape)}", SHAPE)]


def _value_lines(lead: str, value: Output, screen: Screen) -> Iterator[Line]:
    head: Line = [(lead, "dim"), (f" {screen.short(value.name)} ", "")]
    facts = _facts(value)
    if sum(len(text) for text, _ in head + facts) <= screen.width:
        yield head + facts
    else:
        yield from (head, [(" " * len(lead), ""), *facts])


def _attr_text(value: object) -> str:
    if isinstance(value, Constant):
        shown = constant_record(value).get("value")
        return f"{value.dtype} {shape_text(value.shape)}" + ("" if shown is None else f" {compact(shown)}")
    if isinstance(value, FunctionRef):
        return value.name
    if isinstance(value, list):
        return "[" + ", ".join(map(_attr_text, value)) + "]"
    if value is None or isinstance(value, tuple):
        return shape_text(value)
    return f"{value:.7g}" if isinstance(value, float) else str(value) if isinstance(value, DType) else compact(value)
