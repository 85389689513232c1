"""Shape inference, in the engine's process."""

import threading
from collections.abc import Mapping, Sequence
from ctypes import c_int64

from tfinspect.backends.tensorflow.engine.capi import Api, NativeOutput, StatusError, array, borrowed
from tfinspect.backends.tensorflow.engine.messages import Inferred, Shape, ShapeStep

_REF = 100
_PASSES = 6
_MAX_RANK = 256


class _Graph:
    """A TF_Graph, which infers the shapes of each op as it is added."""

    def __init__(self, api: Api, graph_def: bytes) -> None:
        self.api = api
        self.handle = api.NewGraph()
        self._count = 0
        self._dims = (c_int64 * _MAX_RANK)()
        self._seen: dict[tuple[int, ...], Shape] = {}
        options = api.NewImportGraphDefOptions()
        api.ImportGraphDefOptionsSetValidateColocationConstraints(options, 0)
        try:
            api.checked(api.GraphImportGraphDef, self.handle, borrowed(graph_def), options)
        except StatusError:
            self.close()
            raise
        finally:
            api.DeleteImportGraphDefOptions(options)

    def close(self) -> None:
        threading.Thread(target=self.api.DeleteGraph, args=(self.handle,)).start()  # the reply need not wait for it

    def shape(self, port: NativeOutput) -> Shape:
        api = self.api
        rank = api.GraphGetTensorNumDims(self.handle, port, api.status)
        if rank <= 0 or rank > _MAX_RANK:
            return None if rank else ()
        api.GraphGetTensorShape(self.handle, port, self._dims, rank, api.status)
        dims = tuple(self._dims[:rank])
        return self._seen.get(dims) or self._seen.setdefault(dims, tuple(None if d < 0 else d for d in dims))

    def refine(self, port: NativeOutput, shape: Shape) -> bool:
        """Merge `shape` into the port's shape. False if they contradict each other."""
        if shape is not None:
            dims = array(c_int64, [-1 if d is None else d for d in shape])
            try:
                self.api.checked(self.api.GraphSetTensorShape, self.handle, port, dims, len(shape))
            except StatusError:
                return False
        return True

    def source(self, dtype: int, shape: Shape) -> NativeOutput:
        """An output of this dtype and shape whose value cannot be computed."""
        api = self.api
        draft = self._begin(b"VariableV2" if dtype > _REF else b"Placeholder")
        api.SetAttrType(draft, b"dtype", dtype % _REF)
        api.SetAttrShape(draft, b"shape", None, -1)
        port = NativeOutput(api.checked(api.FinishOperation, draft), 0)
        self.refine(port, shape)
        return port

    def add(self, step: ShapeStep, slots: Sequence[NativeOutput]) -> list[NativeOutput]:
        api = self.api
        draft = self._begin(step.type)
        for given in step.inputs:
            if isinstance(given, int):
                api.AddInput(draft, slots[given])
            else:
                api.AddInputList(draft, array(NativeOutput, [slots[slot] for slot in given]), len(given))
        for name, value in step.attrs:
            api.SetAttrValueProto(draft, name, value, len(value), api.status)
        operation = api.checked(api.FinishOperation, draft)
        if api.OperationNumOutputs(operation) < len(step.dtypes):
            raise StatusError(3, "it has fewer outputs than its attributes declare")
        return [NativeOutput(operation, index) for index in range(len(step.dtypes))]

    def _begin(self, type: bytes) -> int:
        self._count += 1
        draft: int = self.api.NewOperation(self.handle, type, b"n%d" % self._count)
        return draft


def infer_whole(api: Api, graph_def: bytes, names: Sequence[str]) -> list[tuple[Shape, ...]]:
    """The output shapes of each named op, from one import. Any bad op fails it all."""
    graph = _Graph(api, graph_def)
    shapes, port, seen = [], NativeOutput(), dict[tuple[Shape, ...], tuple[Shape, ...]]()
    for name in names:
        port.operation = operation = api.GraphOperationByName(graph.handle, name.encode())
        found = []
        for port.index in range(api.OperationNumOutputs(operation)):
            found.append(graph.shape(port))
        shapes.append(seen.setdefault(each := tuple(found), each))  # equal shapes are shared, so pickled once
    graph.close()
    return shapes


def infer_steps(api: Api, header: bytes, steps: Sequence[ShapeStep], loops: Mapping[int, tuple[int, int]]) -> Inferred:
    """Infer op by op, so that a bad op costs only the shapes that depend on it.

    `header` is a GraphDef with just the versions. `loops` maps the slot of each loop variable to the slots of its
    first and its next value. A variable starts with the shape of the first, and is widened until it covers the next.
    """
    widened: dict[int, Shape] = {}
    for remaining in reversed(range(_PASSES)):
        result = _one_pass(api, header, steps, loops, widened)
        changed = False
        for slot, (_, following) in loops.items():
            common = _common(widened.get(slot, result.shapes[slot]), result.shapes[following])
            if common != widened.get(slot, result.shapes[slot]):
                widened[slot], changed = common, True
        if not changed:
            break
        if remaining == 1:
            widened = dict.fromkeys(loops)
    return result


def _one_pass(
    api: Api,
    header: bytes,
    steps: Sequence[ShapeStep],
    loops: Mapping[int, tuple[int, int]],
    widened: Mapping[int, Shape],
) -> Inferred:
    graph = _Graph(api, header)
    slots: list[NativeOutput] = []
    result = Inferred([], {}, {})
    for number, step in enumerate(steps):
        first, ports = len(slots), None
        if first in loops and step.dtypes:
            entry = result.shapes[loops[first][0]]
            ports = [graph.source(step.dtypes[0], _common(entry, widened.get(first, entry)))]
        elif step.type:
            try:
                ports = graph.add(step, slots)
            except StatusError as error:
                result.failures[number] = error.args[1]
        if ports is None:
            ports = [graph.source(dtype, None) for dtype in step.dtypes]
        elif step.opaque:
            ports = [graph.source(dtype, graph.shape(port)) for dtype, port in zip(step.dtypes, ports, strict=True)]
        for index, (port, hint) in enumerate(zip(ports, step.hints, strict=False)):
            if not graph.refine(port, hint):
                result.contradicted[first + index] = hint
        slots += ports
        result.shapes.extend(map(graph.shape, ports))
    graph.close()
    return result


def _common(a: Shape, b: Shape) -> Shape:
    """The most specific shape that covers both."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))
