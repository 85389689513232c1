"""Which layers a converter has fused into one op, and whether a layer's own output has survived.

TFLite names a fused op's tensor after all the ops that went into it, joined by `;`. It renames the model's outputs.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfinspect.graph.calls import without_calls
from tfinspect.graph.ports import Port
from tfinspect.graph.traits import PRODUCTS, UNPACKING
from tfinspect.layers.flow import Flow
from tfinspect.model import Operation, Output

Path = tuple[str, ...]

_REARRANGING = frozenset(("Reshape", "Squeeze", "ExpandDims", "Identity", "Quantize", "Dequantize"))
_ACTIVATION = re.compile(r"(Relu6?|Tanh)[_\d]*")
_PRODUCT = re.compile(r"MatMul|Conv|convolution|depthwise|Einsum")


class Survivor(NamedTuple):
    """What is left of a layer's output. With a `doubt`, which says why, the outputs may be other values."""

    outputs: list[Output]
    doubt: str = ""


class Fusion:
    def __init__(self, flow: Flow, outputs: Sequence[Port]) -> None:
        self._flow = flow
        self._names = {op: _names_of(op) for op in flow.ops if op in flow.live and op.num_inputs}
        self.renamed: dict[Operation, Path] = {}  # the ops that have lost their names, each with a path in its layer
        for port in outputs:
            op = port.output.op if port.output else None
            if op in self._names and not self._names[op] and (found := self._lost_names(op, port.key)):
                self._names[op], self.renamed[op] = found, (*found[0][:-1], op.name.replace("/", "_"))
        self._members: dict[Path, dict[Operation, None]] = {}
        for op, names in self._names.items():
            for scopes in (name[:length] for name in names for length in range(1, len(name) + 1)):
                self._members.setdefault(scopes, {})[op] = None

    def has(self, scopes: Path) -> bool:
        return scopes in self._members

    def others(self, ops: Sequence[Operation], scopes: Path, depth: int) -> list[str]:
        """The other layers that are fused into a layer's ops. The first `depth` scopes of a name are the model's."""
        names = (name for op in ops if op.role not in _REARRANGING for name in self._names.get(op, ()))
        others = (name[depth : min(len(scopes), len(name) - 1)] for name in names if not _is_in(name, scopes))
        return list(dict.fromkeys("/".join(each) for each in others if each))

    def survivor(self, scopes: Path) -> Survivor:
        members = self._members.get(scopes, {})
        own = {op for op in members if op.role not in _REARRANGING} or set(members)
        for op in members:  # a reshape with the layer's name may have moved away from it
            if op not in own and op.input(0).op in own:
                own.add(op)
        ends = [
            value
            for op in members
            if op in own
            for value in op.outputs
            if value in self._flow.outputs or any(not self._leads_into(each, own) for each in self._readers(value))
        ]
        return Survivor(ends, self._doubt(ends, scopes))

    def _leads_into(self, reader: Operation, own: set[Operation]) -> bool:
        if reader in own or reader.role not in _REARRANGING or reader.output(0) in self._flow.outputs:
            return reader in own
        return all(self._leads_into(each, own) for each in self._readers(reader.output(0)))

    def _doubt(self, ends: Sequence[Output], scopes: Path) -> str:
        for end in ends:
            op = end.op
            while op.role in _REARRANGING and op.input(0).op in self._members[scopes]:
                op = op.input(0).op
            is_fused = op.role not in _REARRANGING and not all(_is_in(name, scopes) for name in self._names[op])
            if is_fused and not _is_in(self._last_name(op), scopes):
                return f"the converter has fused it with another layer, in {op.name}"
            if op in self.renamed and _has_activation(op) and self._names[op][0][-1] != op.type:
                return f"the activation in {op.name} may be a layer of its own"
            readers = list(self._readers_past_layout(end))
            if len(readers) != 1 or len([each for each in readers[0].inputs if each.op in self._flow.live]) != 1:
                continue
            if not self._names[readers[0]] and readers[0].role not in PRODUCTS:
                return f"the converter has renamed the op after it, {readers[0].name}, which may be part of it"
            if readers[0].type == "FULLY_CONNECTED" and _may_lack_a_sum(op) and _has_bias(readers[0]):
                return f"the converter may have moved its bias into the next op, {readers[0].name}"
        return ""

    def _last_name(self, op: Operation) -> Path:
        """The name of the last op that was fused into an op. Empty if the names do not tell."""
        names = self._names[op]
        if _has_activation(op):
            found = {name for name in names if _ACTIVATION.fullmatch(name[-1])}
            return found.pop() if len(found) == 1 else ()
        if op in self.renamed or not op.role.startswith(("MatMul", "Conv", "Depthwise")):
            return ()
        norms = {name[:at] for name in names for at, scope in enumerate(name) if "batchnorm" in scope.lower()}
        if op.role != "MatMul":  # only a normalisation after a convolution can be folded into it
            return norms.pop() if len(norms) == 1 else ()
        products = [name for name in (names[0], names[-1]) if _PRODUCT.search(name[-1])]
        return names[-1] if len(products) < 2 else ()  # these come in the order of the data

    def _lost_names(self, op: Operation, key: str | None) -> list[Path]:
        """An output's op keeps the names of its weights. Keras 2 also names the output after its layer."""
        weights = [_unpacked(value) for value in op.inputs if value.op not in self._flow.live]
        names = [name for each in weights if each in self._flow.weights for name in _names_of(each)]
        earlier = [name for value in op.inputs for name in self._names.get(value.op, ())]
        if key and (own := [name for name in names or earlier if key in name[:-1]]):
            return [(*own[0][: own[0].index(key) + 1], op.type)]
        return names

    def _readers(self, value: Output) -> Iterator[Operation]:
        return (each.op for each in value.consumers if each.op in self._names)

    def _readers_past_layout(self, value: Output) -> Iterator[Operation]:
        for reader in self._readers(value):
            if reader.role in _REARRANGING:
                yield from self._readers_past_layout(reader.output(0))
            else:
                yield reader


def _names_of(op: Operation) -> list[Path]:
    """Those that have a scope. ONNX keeps one name in the op, and the last one in its tensor."""
    tensors = [op.output(0).stored_name] if op.num_outputs else []
    names = [part for name in (op.name.partition("@")[0], *tensors) for part in name.split(";")]
    paths = (tuple(without_calls(re.sub(r":\d+$", "", name))) for name in names)
    return [path for path in dict.fromkeys(paths) if len(path) > 1]


def _is_in(name: Path, scopes: Path) -> bool:
    return name[: len(scopes)] == scopes


def _unpacked(value: Output) -> Operation:
    op = value.op
    while op.role in UNPACKING and op.num_inputs:
        op = op.input(0).op
    return op


def _has_activation(op: Operation) -> bool:
    return str(op.attrs.get("fused_activation_function", "NONE")) != "NONE"


def _has_bias(product: Operation) -> bool:
    """A convolution without one gets zeros."""
    value = _unpacked(product.input(2)).attrs.get("value") if product.num_inputs > 2 else None
    return product.num_inputs > 2 and (value is None or bool(value.numpy().any()))


def _may_lack_a_sum(op: Operation) -> bool:
    return not _has_activation(op) and (op.role in ("Mul", "Div") or (op.role in PRODUCTS and not _has_bias(op)))
