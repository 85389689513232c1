"""A graph as the steps that the engine infers shapes from, with calls, branches and loops expanded."""

from collections.abc import Collection, Mapping, Sequence

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import shape_from
from tfinspect.backends.tensorflow.engine.messages import Inferred, ShapeStep
from tfinspect.backends.tensorflow.reader.bodies import node_of
from tfinspect.backends.tensorflow.reader.layouts import arg_types
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.repairs import Repairer
from tfinspect.backends.tensorflow.safety import hazards
from tfinspect.graph import calls
from tfinspect.graph.modules import in_module
from tfinspect.graph.order import prerequisites
from tfinspect.graph.traits import BACK_EDGES, MERGES
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.tensors import dtypes
from tfinspect.tensors.shapes import Shape, elements, merged

LARGE_CONSTANT = 4096  # elements. A larger one never decides a shape, so a placeholder stands in for it


class ShapeSteps:
    """The steps for `ops`, which are in dependency order. A slot is the number of one output of one step.

    `given` replaces the shapes of some outputs, and the stored shapes of `distrusted` ops are not used.
    Without `expand`, `ops` holds no function bodies, and each call is a step like any other.
    """

    def __init__(
        self,
        stored: TensorFlowModel,
        ops: Sequence[Operation],
        given: Mapping[Output, Shape],
        distrusted: Collection[Operation],
        expand: bool,
    ) -> None:
        self.steps: list[ShapeStep] = []
        self.first_slots: dict[Operation, int] = {}  # the slot of each op's output 0
        self.hinted: set[Operation] = set()  # the ops whose stored shapes were used
        self._stored, self._given, self._expand = stored, given, expand
        self._distrusted = set(distrusted)
        self._repair = Repairer(stored.registry)
        self._slots = 0
        self._owners: dict[int, Operation] = {}  # by step
        self._carried: dict[tuple[Operation, int], int] = {}
        self._pending: list[tuple[int, int, Output]] = []
        self._changed = {output.op for output in given}  # and all downstream: their stored shapes no longer hold
        self._root = ops[0].graph.root if ops else None
        for op in ops:
            if given and not self._changed.isdisjoint(prerequisites(op)):
                self._changed.add(op)
            self._add(op)
        # By a loop variable's slot: those of its first and its next value.
        self.loops = {slot: (entry, self._slot(following)) for slot, entry, following in self._pending}

    @property
    def header(self) -> bytes:
        """A serialized GraphDef with nothing but the model's graph version, on which some shape functions depend."""
        graph = protos.GraphDef()
        graph.versions.producer = self._stored.producer
        return graph.SerializeToString(deterministic=True)

    def failures(self, result: Inferred) -> dict[Operation, str]:
        """The ops that TensorFlow rejected, each with its error."""
        found = {self._owners[step]: text for step, text in result.failures.items() if step in self._owners}
        return {op: text for op, text in found.items() if "No shape inference function" not in text}

    def output_at(self, slot: int) -> Output:
        op = next(op for op, first in self.first_slots.items() if first <= slot < first + op.num_outputs)
        return Output(op, slot - self.first_slots[op])

    def _add(self, op: Operation) -> None:
        hints = self._hints(op)
        types = tuple([_number(dtype) for dtype in op.layout.output_types])
        if self._given and any(output in self._given for output in op.outputs):
            hints = tuple(self._given[o] if o in self._given else o.shape for o in op.outputs)  # noqa: SIM401
            self.first_slots[op] = self._push(ShapeStep(b"", (), (), types, hints))
        elif (values := self._forwarded(op)) is not None:
            slots = [
                self._push(ShapeStep(b"Identity", (), (slot,), (number,), hints[index : index + 1]))
                for index, (slot, number) in enumerate(zip(values, _without_refs(op), strict=True))
            ]
            self.first_slots[op] = slots[0] if slots else self._slots
        else:
            step = self._own_step(op, types, hints)
            self._owners[len(self.steps)] = op
            self.first_slots[op] = self._push(step)

    def _own_step(self, op: Operation, types: tuple[int, ...], hints: tuple[Shape, ...]) -> ShapeStep:
        """The step that has TensorFlow infer an op. An unknown op or a large constant only states its shapes."""
        registry = self._stored.registry
        if op.type not in registry.runnable or op.type == "_Arg":
            return ShapeStep(b"", (), (), types, hints)
        if op.type == "Const" and (value := node_of(op).attr.get("value")):
            shape = shape_from(value.tensor.tensor_shape)
            if (elements(shape) or 0) > LARGE_CONSTANT or self._stored.blobs.span(value.tensor):
                return ShapeStep(b"", (), (), types, (shape,))
        node, inputs, frozen, _ = self._repair(op)
        slots = [self._slot(value) for value in inputs]
        grouped: list[int | tuple[int, ...]] = []
        for arg in registry.runnable[node.op].input_arg:
            is_list = bool(arg.number_attr or arg.type_list_attr)
            length = len(arg_types(arg, node.attr)) if is_list else 1
            taken, slots = slots[:length], slots[length:]
            grouped += [tuple(taken)] if is_list else taken
        attrs = tuple(
            [(name.encode(), value.SerializeToString(deterministic=True)) for name, value in sorted(node.attr.items())]
        )
        types = _without_refs(op) if frozen else types
        # Shape functions run the stateless ops whose values they need, ReadFile among them. So those are hidden.
        opaque = (op.type in hazards.EFFECTS or bool(op.calls)) and not registry.is_stateful(op.type)
        return ShapeStep(node.op.encode(), attrs, (*grouped, *slots), types, hints, opaque)

    def _hints(self, op: Operation) -> tuple[Shape, ...]:
        """What the file says of an op's shapes, unless that is in doubt."""
        attrs = node_of(op).attr
        if in_module(op):  # these are its types, which hold whatever comes in
            return tuple(map(shape_from, attrs["_output_shapes"].list.shape)) if op.num_outputs else ()
        is_control_flow = op.calls and op.calls[0].kind in (BodyKind.LOOP, BodyKind.BRANCH)
        declared = attrs.get("output_shapes") if is_control_flow else None
        if ("_output_shapes" not in attrs and not declared) or op in self._changed or op in self._distrusted:
            return ()
        self.hinted.add(op)
        hints: list[Shape] = [None] * op.num_outputs
        for listed in filter(None, (attrs.get("_output_shapes"), declared)):
            for index, shape in enumerate(listed.list.shape[: len(hints)]):
                hints[index] = merged(hints[index], shape_from(shape))
        return tuple(hints)

    def _forwarded(self, op: Operation) -> list[int] | None:
        """For an op that only forwards values: the slot behind each of its outputs."""
        if op.type == "Enter" and op.num_inputs == op.num_outputs:
            return [self._slot(op.input(0))]
        if op.type in MERGES and op.num_inputs == op.num_outputs == 2:
            entry, following = sorted(op.inputs, key=lambda value: value.op.type in BACK_EDGES)
            if following.op.type in BACK_EDGES and op.type == "Merge":
                return [self._carry(op, 0, entry, following), self._source(dtypes.INT32, ())]
        if not self._expand:
            return None
        if calls.is_arg(op) and (passed := calls.passed_to(op)):
            return [self._loop_variable(op, passed) if op.graph.kind == BodyKind.LOOP else self._slot(passed)]
        if not op.bodies or op.bodies[0].kind == BodyKind.OTHER:
            return None
        if body := calls.loop_body(op):
            pairs = list(zip(body.args, op.inputs, strict=False))[: op.num_outputs]
            return [self._loop_variable(*pair) for pair in pairs] if len(pairs) == op.num_outputs else None
        results = [calls.returned_as(output) for output in op.outputs]
        return [self._either(values) for values in results] if all(len(v) == len(op.calls) for v in results) else None

    def _loop_variable(self, arg: Operation, entry: Output) -> int:
        following = calls.next_value(arg)
        if arg.graph.caller is None or following is None or calls.is_invariant(arg):
            return self._slot(entry)
        return self._carry(arg.graph.caller, arg.position, entry, following)

    def _carry(self, loop: Operation, index: int, entry: Output, following: Output) -> int:
        """The slot of a value that a loop carries. A handle keeps its slot, which knows the shape of its content."""
        if entry.dtype and entry.dtype.is_handle:
            return self._slot(entry)
        if (loop, index) not in self._carried:
            first = self._slot(entry)
            self._carried[loop, index] = self._source(entry.dtype and entry.dtype.base, None)
            self._pending.append((self._carried[loop, index], first, following))
        return self._carried[loop, index]

    def _either(self, values: list[Output]) -> int:
        """The slot of a value that is one of several, as the result of a branch is."""
        slots = tuple(map(self._slot, values))
        if len(slots) == 1:
            return slots[0]
        types = (dtypes.base_or_float(values[0].dtype).number, dtypes.INT32.number)
        return self._push(ShapeStep(b"Merge", (), (slots,), types))

    def _slot(self, value: Output) -> int:
        first = self.first_slots.get(value.op)
        if first is not None and value.exists:
            return first + value.index
        outside = value.op.graph.root is not self._root  # an expression reads the model
        return self._source(value.dtype, value.shape if outside else None)

    def _source(self, dtype: dtypes.DType | None, shape: Shape) -> int:
        """The slot of a new value that has a dtype and a shape, and comes from no op."""
        return self._push(ShapeStep(b"", (), (), (_number(dtype),), (shape,)))

    def _push(self, step: ShapeStep) -> int:
        """Add a step, and return the slot of its first output."""
        first = self._slots
        self.steps.append(step)
        self._slots += len(step.dtypes)
        return first


def _number(dtype: dtypes.DType | None) -> int:
    return (dtype or dtypes.FLOAT32).number


def _without_refs(op: Operation) -> tuple[int, ...]:
    return tuple([dtypes.base_or_float(dtype).number for dtype in op.layout.output_types])
