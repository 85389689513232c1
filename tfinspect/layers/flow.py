"""The ops that a model's outputs need, divided into those that compute and those that only supply or forward values."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tfinspect.graph import walks
from tfinspect.graph.calls import inlined, is_arg, origin, passed_to, returned_as
from tfinspect.graph.modules import is_compiled
from tfinspect.graph.needs import Needs
from tfinspect.graph.order import dependency_order
from tfinspect.graph.traits import CONSTANTS, IDENTITIES, PLACEHOLDERS, UNPACKING, VARIABLES
from tfinspect.graph.weights import Weight, weights_among
from tfinspect.model import BodyKind, Graph, Operation, Output

_INLINED = re.compile(r"(^|/)Func/")  # the Identity ops that stand for arguments and results once a graph is frozen
_SUPPLIERS = (
    CONSTANTS
    | VARIABLES
    | PLACEHOLDERS
    | {"ReadVariableOp", "PlaceholderWithDefault", "NoOp", "Assert", "VarHandle", "ReadVariable"}
)
_SIZES = ("Shape", "ShapeN", "Size", "Rank", "stablehlo.get_dimension_size")


class Flow:
    def __init__(self, graph: Graph, inputs: Sequence[Output], outputs: Sequence[Output]) -> None:
        self.outputs = outputs
        self.ops = dependency_order(Needs(outputs, set(inputs)).in_stored_order(graph))
        self.weights: dict[Operation, Weight] = {weight.op: weight for weight in weights_among(self.ops)}
        # The ops whose values depend on those of the inputs. In a model without inputs, all but the suppliers.
        self.live = downstream(inputs, set(self.ops)) or {op for op in self.ops if op.role not in _SUPPLIERS}

    def computes(self, op: Operation) -> bool:
        """False for an op that holds or reads a weight, takes an input, or joins a call to its caller."""
        is_joint = is_arg(op) or (inlined(op) and not is_compiled(op)) or _INLINED.search(op.name)
        if _writes_back(op) or (op.role in UNPACKING and op not in self.live):
            return False
        return not is_joint and op.role not in _SUPPLIERS and (op.type not in IDENTITIES or op in self.live)

    def reads_weight(self, op: Operation) -> bool:
        for value in op.inputs if self.weights else ():
            source = origin(value).op
            if source.type == "ReadVariableOp" and source.num_inputs:
                source = origin(source.input(0)).op
            while source.role in UNPACKING and source.num_inputs:
                source = source.input(0).op
            if source in self.weights and self.weights[source].parameters and not op.calls:
                return True
        return False

    def weights_behind(self, ops: Iterable[Operation]) -> frozenset[Operation]:
        """The weights that some ops read, directly or through ops that do not depend on the model's inputs."""
        stack = list(ops)
        seen = set(stack)
        while stack:
            for value in suppliers(stack.pop()):
                if (op := origin(value).op) not in seen and op not in self.live and op.role not in _SIZES:
                    seen.add(op)
                    stack.append(op)
        return frozenset(op for op in seen if op in self.weights and self.weights[op].parameters)


def _writes_back(op: Operation) -> bool:
    """Whether an op gives a variable the value that it has, as Keras on JAX does with each that it does not train."""
    if op.type != "AssignVariableOp" or op.num_inputs != 2:
        return False
    read = origin(op.input(1)).op
    return read.type == "ReadVariableOp" and read.num_inputs == 1 and origin(read.input(0)) == origin(op.input(0))


def one_back(value: Output) -> Output | None:
    """The value that an Identity, a plain call or one of its arguments forwards."""
    op = value.op
    if op.type in IDENTITIES and value.index < op.num_inputs:
        return op.input(value.index)
    if is_arg(op):
        return passed_to(op) if op.graph.kind == BodyKind.CALL else None
    return next(iter(returned_as(value)), None) if inlined(op) else None


def suppliers(op: Operation) -> Iterator[Output]:
    """What an op reads. An argument reads what its caller passes, and a plain call leaves the reading to its body."""
    if is_arg(op):
        yield from filter(None, [passed_to(op)])
    elif body := inlined(op):
        yield from body.results
    else:
        yield from op.inputs


def downstream(inputs: Sequence[Output], among: set[Operation]) -> set[Operation]:
    """The ops whose values depend on those of some inputs, and not only on their shapes."""
    stack: list[Output | Operation] = list(inputs)
    seen = set(stack)
    while stack:
        for link in walks.readers(stack.pop(), True):
            if link.onward not in seen and link.op in among and link.op.role not in _SIZES:
                seen.add(link.onward)
                stack.append(link.onward)
    found = {each.op if isinstance(each, Output) else each for each in seen}
    return found if not found.isdisjoint(among) else set()
