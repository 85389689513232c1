"""A model's layers, each with its ops, its weights, its inputs and its outputs."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, some
from tfinspect.base.viewable import Records, headlined
from tfinspect.graph.calls import without_calls
from tfinspect.graph.ports import Ports
from tfinspect.graph.stored import StoredModel
from tfinspect.graph.traits import VARIABLES
from tfinspect.graph.weights import Weight, weights_among
from tfinspect.layers.flow import Flow, one_back, suppliers
from tfinspect.layers.fusion import Fusion
from tfinspect.layers.kinds import kind_of
from tfinspect.layers.nesting import Nest, Nesting, Origin
from tfinspect.layers.recorded import recorded
from tfinspect.model import Operation, Output


@headlined
@dataclass(eq=False)
class Layer:
    """A scope that people would call a layer, or an op that computes outside all such scopes."""

    name: str
    kind: str = ""
    ops: list[Operation] = field(default_factory=list, repr=False)  # with those that supply it, in dependency order
    inputs: list[Output] = field(default_factory=list, repr=False)
    outputs: list[Output] = field(default_factory=list, repr=False)
    weights: list[Weight] = field(default_factory=list, repr=False)  # a shared one belongs to the first layer
    fused: list[str] = field(default_factory=list, repr=False)  # the other layers that a converter put into its ops
    doubt: str = field(default="", repr=False)  # why its outputs may not be the values of the layer of this name

    @property
    def parameters(self) -> int:
        return sum(weight.parameters for weight in self.weights)

    @property
    def types(self) -> dict[str, int]:
        """How many of its ops have each type, the commonest first."""
        return dict(Counter(op.type for op in self.ops if op.type != "_Arg").most_common())


class LayerList(Records[Layer]):
    """What `layers` lists."""


class Layers:
    """The layers between a model's inputs and its outputs."""

    def __init__(self, stored: StoredModel, ports: Ports) -> None:
        self._stored = stored
        inputs, outputs = ([port.output for port in side if port.output] for side in (ports.inputs, ports.outputs))
        self._flow = flow = Flow(stored.graph, inputs, outputs)
        is_frozen_tf2 = any("PartitionedCall/" in op.name or op.name.endswith("Op/resource") for op in flow.ops)
        self._fusion = Fusion(flow, ports.outputs) if stored.is_conversion else None
        self._recorded = recorded(stored.keras_calls or (), flow)
        paths: Mapping[Operation, Sequence[str]] = self._fusion.renamed if self._fusion else {}
        if self._recorded:
            paths = {op: path for op in flow.ops if (path := self._recorded.path_of(op))}
        origin = Origin.TRACED if stored.is_traced or is_frozen_tf2 else Origin.OTHER
        origin = Origin.KERAS_FILE if self._recorded else Origin.CONVERSION if self._fusion else origin
        self._nesting = Nesting(flow, origin, paths)
        self._has_keras_variables = stored.is_traced and any(op.type in VARIABLES for op in flow.weights)
        self.ops = flow.ops  # all that the outputs need, in dependency order
        self._ranks = {op: rank for rank, op in enumerate(flow.ops)}

    def __contains__(self, op: Operation) -> bool:
        """Whether the outputs need an op."""
        return op in self._ranks

    @cached_property
    def all(self) -> list[Layer]:
        """In dependency order."""
        return self._build(self._nesting.layers)

    def of(self, op: Operation) -> Layer | None:
        """The layer that an op is in, or that it supplies."""
        return self._owners.get(op)

    def find(self, text: str, exactly: bool = False) -> Layer | None:
        """A layer, or a scope inside one, by its name or a unique ending. An ending does not fit it `exactly`."""
        if layer := next((each for each in self.all if each.name == text), None):
            return layer
        nest = self._nest(text, exactly=True)
        if not nest and (layer := self._without_row(text)):
            return layer
        nest = nest or self._nest(text, exactly)
        if nest is None or not nest.name:
            return None
        return next((each for each in self.all if each.name == nest.name), None) or self._layer_for(nest)

    def under(self, scope: str, depth: int) -> list[Layer] | None:
        """The layers, or the parts of one scope, split `depth - 1` times more. None if there is no such scope."""
        if not scope and depth == 1:
            return self.all
        start = self._nest(scope) if scope else None
        if scope and start is None:
            return None
        nests = self._nesting.parts(start) or [start] if start else self._nesting.layers
        inside = {op for nest in nests for op in nest.ops}
        for _ in range(depth - 1):
            if not any(nest.inner for nest in nests):
                break
            nests = [part for nest in nests for part in (self._nesting.parts(nest) if nest.inner else [nest])]
        others = [Nest("", [op for op in nest.ops if op not in inside]) for nest in self._nesting.layers]
        return [layer for layer in self._build([*nests, *others]) if layer.name]

    @cached_property
    def _owners(self) -> dict[Operation, Layer]:
        return {op: layer for layer in self.all for op in layer.ops}

    def _layer_for(self, nest: Nest) -> Layer:
        inside = set(nest.ops)
        rest = Nest("", [op for op in self._nesting.root.ops if op not in inside])
        return next(layer for layer in self._build([nest, rest]) if layer.name)

    def _without_row(self, name: str) -> Layer | None:
        """A Keras layer that leaves no op, or a layer that a converter has fused into another's op."""
        if self._recorded and (call := self._recorded.calls.get(name)):
            outputs = self._recorded.outputs_of(call)  # a call that the model does not need only probed a shape
            return Layer(name, call.kind, outputs=outputs) if any(each.op in self for each in outputs) else None
        scopes = (*(self._nesting.model.scopes if self._nesting.model else ()), *name.split("/"))
        if not (self._fusion and self._fusion.has(scopes)):
            return None
        outputs, doubt = self._fusion.survivor(scopes)
        return Layer(name, outputs=outputs, doubt=doubt)

    def _nest(self, text: str, exactly: bool = False) -> Nest | None:
        path = "/".join(without_calls(text.strip("/")))
        nests = list(self._nesting.root.walk())[1:]
        tests: list[Callable[[Nest], bool]] = [
            lambda nest: nest.name == path,
            lambda nest: "/".join(nest.scopes) == path,
            lambda nest: nest.alias == path,
            lambda nest: nest in self._nesting.layers and nest.name.endswith(f"/{path}"),
            lambda nest: nest.name.endswith(f"/{path}"),
            lambda nest: "/".join(["", *nest.scopes]).endswith(f"/{path}"),
        ]
        if exactly:  # a conversion lists the layers of a nested model too, which may have namesakes outside it
            del tests[3 if self._fusion else 4 :]
        found = next(filter(None, (list(filter(test, nests)) for test in tests)), [])
        if len(found) > 1:
            raise UsageError(f"'{brief(text)}' is ambiguous. Use one of: {some((nest.name for nest in found), 8)}")
        return found[0] if found else None

    def _build(self, nests: Sequence[Nest]) -> list[Layer]:
        flow, layers = self._flow, [Layer(nest.name) for nest in nests]
        members = {op: layer for nest, layer in zip(nests, layers, strict=True) for op in nest.ops}
        owners = self._with_suppliers(members)
        for op in flow.ops:
            if layer := owners.get(op):
                layer.ops.append(op)
        self._connect(members)
        built = [(nest, layer) for nest, layer in zip(nests, layers, strict=True) if layer.ops]
        for nest, layer in built:
            layer.weights = self._weights_of(layer)
            live = [op for op in layer.ops if op in members and op in flow.live]
            layer.kind = kind_of(layer.ops, live, len(layer.weights) or any(map(flow.reads_weight, live)))
            if nest.scopes:
                self._identify(layer, nest)
        built.sort(key=lambda each: self._ranks[each[1].ops[-1]])
        uses: Counter[str] = Counter()
        for _, layer in sorted(built, key=lambda each: each[0].is_single):  # two functions may hold ops of one name
            uses[layer.name] += 1
            layer.name += f"@{uses[layer.name] - 1}" if layer.name and uses[layer.name] > 1 else ""
        return [layer for _, layer in built]

    def _identify(self, layer: Layer, nest: Nest) -> None:
        """Add what Keras recorded of a layer, or what a converter has left of it."""
        if self._recorded and (call := self._recorded.calls.get(nest.name)):
            layer.kind, layer.outputs = call.kind, self._recorded.outputs_of(call)
        if self._fusion:
            depth = len(nest.scopes) - nest.name.count("/") - 1
            layer.fused = self._fusion.others(layer.ops, nest.scopes, depth)
            outputs, layer.doubt = self._fusion.survivor(nest.scopes)
            layer.outputs = layer.outputs if layer.doubt or not outputs else outputs
        if nest.may_be_later_call:
            layer.doubt = "its scope may be a later call of another layer, which TensorFlow has numbered"

    def _with_suppliers(self, members: dict[Operation, Layer]) -> dict[Operation, Layer]:
        """Weights, constants and what is computed from those alone go to the first layer that reads them."""
        owners = dict(members)
        for reader in filter(members.__contains__, self._flow.ops):
            stack = [value.op for value in suppliers(reader)]
            while stack:
                op = stack.pop()
                if op not in owners and op in self._ranks and op not in self._flow.live:
                    owners[op] = members[reader]
                    stack += [value.op for value in suppliers(op)]
        return owners

    def _connect(self, members: dict[Operation, Layer]) -> None:
        """Find each layer's inputs and outputs."""
        readings = [(members[op], value) for op in self._flow.ops if op in members for value in suppliers(op)]
        outputs: dict[Layer, dict[Output, None]] = {}
        inputs: dict[Layer, dict[Output, None]] = {}
        for reader, value in [*readings, *((None, output) for output in self._flow.outputs)]:
            source = _source(value, members)
            maker = members.get(source.op)
            if maker is not reader and not (source.dtype and source.dtype.is_handle):
                if maker:
                    outputs.setdefault(maker, {})[source] = None
                if reader and (maker or source.op in self._flow.live):
                    inputs.setdefault(reader, {})[source] = None
        for layer, values in outputs.items():
            live = [value for value in values if value.op in self._flow.live]
            layer.outputs = sorted(live or values, key=lambda value: (self._ranks[value.op], value.index))
        for layer, values in inputs.items():
            layer.inputs = list(values)

    def _weights_of(self, layer: Layer) -> list[Weight]:
        found = [weight for op in layer.ops if (weight := self._flow.weights.get(op)) and weight.parameters]
        if not self._has_keras_variables:
            return found + weights_among(self._stored.initial_values(layer.ops))
        # As Keras counts: variables alone, even where an export has turned them into constants.
        variables = [weight for weight in found if weight.kind == "variable"] or self._unread.get(layer.name, [])
        return [weight for weight in variables if "seed_generator" not in weight.name]

    @cached_property
    def _unread(self) -> dict[str, list[Weight]]:
        """The variables that no output needs, by their scope. An export may hold a numbered copy of each."""
        found: dict[str, dict[str, Weight]] = {}
        for weight in weights_among(op for op in self._stored.graph.operations if op.type in VARIABLES):
            *scopes, last = weight.name.split("/")
            if scopes and weight.op not in self._ranks:
                found.setdefault(scopes[-1], {}).setdefault(re.sub(r"_\d+$", "", last), weight)
        return {scope: list(weights.values()) for scope, weights in found.items()}


def _source(value: Output, members: dict[Operation, Layer]) -> Output:
    """Where a value is made: past the ops that forward it, but not beyond the first layer on the way."""
    found, layer = value, None
    for earlier in _chain(value):
        owner = members.get(earlier.op)
        if layer and owner and owner is not layer:
            break
        if owner or not layer:
            found, layer = earlier, owner
        if owner and earlier.op.calls:  # a compiled call, which looking inside would open
            break
    return found


def _chain(value: Output) -> Iterable[Output]:
    seen: dict[Output, None] = {}
    earlier: Output | None = value
    while earlier is not None and earlier not in seen:
        seen[earlier] = None
        earlier = one_back(earlier)
    return seen
