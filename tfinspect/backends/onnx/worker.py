"""onnxruntime's child process: type and shape inference, and sessions on the needed part of the model."""

from __future__ import annotations

import copy
import importlib
import json
import math
import os
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfinspect.backends.onnx import protos
from tfinspect.backends.onnx.package import messages, native
from tfinspect.backends.onnx.protos import Facts, Inferred
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape

_SMALL = 1024  # elements of a constant that may hold a shape
_FLOAT = messages.TensorProto.FLOAT
_OWN_DOMAINS = ("com.microsoft", "com.microsoft.nchwc")  # onnxruntime's, which the onnx package does not define


class Plan(NamedTuple):
    """The part of the main graph that runs. An input or output is a tensor's name and its dtype's name."""

    nodes: tuple[int, ...]
    weights: frozenset[str]
    inputs: tuple[tuple[str, str], ...]
    outputs: tuple[tuple[str, str], ...]


class Worker:
    def __init__(self, path: str) -> None:
        native().defs.has_schema("Add")  # this reads all the definitions, while the parent is still starting
        importlib.import_module("onnxruntime")
        self._path = Path(path)
        self._loaded: messages.ModelProto | None = None
        self._kept: tuple[Plan, Any] | None = None

    def facts(self, given: Mapping[str, Shape]) -> Inferred:
        """The dtype and shape of each value in each graph, when some have the shapes `given`."""
        model = copy.deepcopy(self._model)
        for tensor in protos.tensors_in(model):
            if math.prod(tensor.dims) > _SMALL:  # inference needs only its type and shape
                stub = messages.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
                stub.data_location = tensor.EXTERNAL
                tensor.CopyFrom(stub)
        stored = _facts_in(model.graph)
        for value in (*model.graph.value_info, *model.graph.output):  # a stored shape may be stale
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
        for value in (value for value in model.graph.input if value.name in given):
            number = value.type.tensor_type.elem_type
            value.CopyFrom(_value_info(value.name, number, given[value.name]))
        with suppress(Exception):  # what it rejects stays unknown, and `check` asks the runtime why
            inferred = native().shape_inference.infer_shapes(model.SerializeToString(), False, False, True)  # data_prop
            model = messages.ModelProto.FromString(inferred)
        found = list(map(_facts_in, protos.graphs_in(model.graph)))
        unknown = [n for node in model.graph.node for n in node.output if n and not found[0].get(n, (None,))[0]]
        if unknown:
            with suppress(Exception):
                found[0] |= self._facts_from_runtime(unknown, bool(given))
        for name, (dtype, shape) in () if given else stored.items():
            inferred_dtype, inferred_shape = found[0].get(name, (None, None))
            if inferred_shape is None:
                found[0][name] = inferred_dtype or dtype, shape
        return Inferred(found, _defined_types(model))

    def load(self) -> None:
        """Raise if onnxruntime does not accept the whole model."""
        self._session(copy.deepcopy(self._model))

    def run(self, plan: Plan, feeds: Mapping[str, Array]) -> tuple[list[Array | None], float]:
        """A value for each output, or None for one that is not an array, and the seconds that the run took."""
        if self._kept is None or self._kept[0] != plan:
            self._kept = None  # free it first
            self._kept = plan, self._session(self._part(plan))
        given, start = _fed(plan, feeds), time.perf_counter()
        values = self._kept[1].run(None, given)
        seconds = time.perf_counter() - start
        return [_result(value, dtype) for value, (_, dtype) in zip(values, plan.outputs, strict=True)], seconds

    def profile(self, plan: Plan, feeds: Mapping[str, Array]) -> list[tuple[int, int, float, int]]:
        """For each node that ran: its number, its start and duration in microseconds, and the bytes of its outputs."""
        with tempfile.TemporaryDirectory() as folder:
            session = self._session(self._part(plan, numbered=True), os.path.join(folder, "profile"))
            for _ in range(2):  # the first time, an op also lays out its weights
                session.run(None, _fed(plan, feeds))
            events = json.loads(Path(session.end_profiling()).read_bytes())
        last = {event["name"].removesuffix("_kernel_time"): event for event in events if event.get("cat") == "Node"}
        return [
            (int(name[1:]), event["ts"], event["dur"], int(event["args"].get("output_size", 0)))
            for name, event in last.items()
            if name[:1] == "#" and name[1:].isdecimal()
        ]

    @property
    def _model(self) -> messages.ModelProto:
        self._loaded = self._loaded or messages.ModelProto.FromString(self._path.read_bytes())
        return self._loaded

    def _facts_from_runtime(self, names: Sequence[str], only_types: bool) -> dict[str, Facts]:
        """onnxruntime has ops of its own, which only it can infer."""
        model = copy.deepcopy(self._model)
        returned = {each.name for each in model.graph.output}
        model.graph.output.extend(messages.ValueInfoProto(name=name) for name in names if name not in returned)
        found: dict[str, Facts] = {}
        for value in (value for value in self._session(model).get_outputs() if value.name in names):
            number = getattr(messages.TensorProto, value.type.removeprefix("tensor(").removesuffix(")").upper(), 0)
            shape = tuple(size if isinstance(size, int) else None for size in value.shape)  # () may mean unknown
            found[value.name] = str(protos.dtype_of(number) or "variant"), None if only_types else shape or None
        return found

    def _part(self, plan: Plan, numbered: bool = False) -> messages.ModelProto:
        """NumPy cannot hand onnxruntime the extended dtypes, so those go in and out as float32, which holds them."""
        model, whole, fed = self._model, self._model.graph, dict(plan.inputs)
        graph = messages.GraphProto(name="part")
        graph.initializer.extend(each for each in whole.initializer if each.name in plan.weights)
        graph.sparse_initializer.extend(each for each in whole.sparse_initializer if each.values.name in plan.weights)
        for name, dtype in plan.inputs:
            number = protos.NUMBERS[dtypes.named(dtype)]
            if _is_extended(dtype):
                graph.node.append(_cast(_wide(name), name, number))
                name, number = _wide(name), _FLOAT
            graph.input.append(_value_info(name, number, None))
        for number in plan.nodes:
            node = graph.node.add()
            node.CopyFrom(whole.node[number])
            node.name = f"#{number}" if numbered else node.name
            node.output[:] = [f"{name} (replaced)" if name in fed else name for name in node.output]
        for name, dtype in plan.outputs:
            if _is_extended(dtype):
                graph.node.append(_cast(name, name := f"{name} (to float32)", _FLOAT))
            graph.output.append(messages.ValueInfoProto(name=name))
        part = messages.ModelProto(opset_import=model.opset_import, functions=model.functions, graph=graph)
        part.ir_version = max(model.ir_version, 4)  # before that, every initialiser had to be an input
        return part

    def _session(self, model: messages.ModelProto, profile: str = "") -> Any:
        """With no graph optimiser, every op keeps its own values. This changes `model`."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_profiling, options.profile_file_prefix = bool(profile), profile
        if folder := _with_real_paths(filter(protos.is_external, protos.tensors_in(model)), self._path):
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _with_real_paths(tensors: Iterable[messages.TensorProto], model: Path) -> str:
    """Point each external tensor at the resolved file that was checked. Returns the folder they are relative to."""
    places = [(tensor, protos.external_span(tensor, model)[0]) for tensor in tensors]
    folder = os.path.commonpath([path.parent for _, path in places]) if places else ""
    for tensor, path in places:
        for entry in tensor.external_data:
            entry.value = os.path.relpath(path, folder) if entry.key == "location" else entry.value
    return folder


def _defined_types(model: messages.ModelProto) -> set[tuple[str, str]]:
    nodes = {(node.domain, node.op_type): node for graph in protos.every_graph(model) for node in graph.node}
    return {
        key for key, node in nodes.items() if key[0] in _OWN_DOMAINS or protos.schema_of(node, model, native().defs)
    }


def _value_info(name: str, dtype: int, shape: Shape) -> messages.ValueInfoProto:
    value = messages.ValueInfoProto(name=name)
    value.type.tensor_type.elem_type = dtype
    if shape is not None:
        dims = [messages.TensorShapeProto.Dimension(dim_value=size) for size in shape]
        value.type.tensor_type.shape.CopyFrom(messages.TensorShapeProto(dim=dims))
    return value


def _cast(source: str, result: str, dtype: int) -> messages.NodeProto:
    to = messages.AttributeProto(name="to", type=messages.AttributeProto.INT, i=dtype)
    return messages.NodeProto(op_type="Cast", input=[source], output=[result], attribute=[to])


def _facts_in(graph: messages.GraphProto) -> dict[str, Facts]:
    return {value.name: protos.facts_of(value.type) for value in (*graph.value_info, *graph.output, *graph.input)}


def _is_extended(dtype: str) -> bool:
    return dtypes.named(dtype).is_extended


def _wide(name: str) -> str:
    return f"{name} (as float32)"


def _fed(plan: Plan, feeds: Mapping[str, Array]) -> dict[str, Array]:
    """onnxruntime takes and gives strings as text."""
    given = {}
    for name, dtype in plan.inputs:
        if _is_extended(dtype):
            given[_wide(name)] = feeds[name].astype(np.float32)
        else:
            given[name] = np.vectorize(bytes.decode, [object])(feeds[name]) if dtype == "string" else feeds[name]
    return given


def _result(value: object, dtype: str) -> Array | None:
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype == object:
        return np.asarray(np.vectorize(str.encode, [object])(value))
    return value.astype(dtypes.named(dtype).numpy) if _is_extended(dtype) else value
