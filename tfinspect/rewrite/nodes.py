"""Writing NodeDefs and FunctionDefs."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.bodies import split_name
from tfinspect.formats.tensorflow.library import Library
from tfinspect.formats.tensorflow.tensor_protos import set_shape
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType
from tfinspect.variables.saver import Saved

_REJECTED = re.compile(r"[^A-Za-z0-9_./-]")


class UnknownShape:
    """The value of a shape attribute of unknown rank."""


class Namer:
    """Gives out node names that TensorFlow accepts, each once."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._uses: dict[str, int] = {}

    def __call__(self, wanted: str) -> str:
        name = base = self.prefix + _REJECTED.sub("_", wanted)
        while name in self._uses:
            self._uses[base] += 1
            name = f"{base}_{self._uses[base]}"
        self._uses[name] = 0
        return name


class Writer:
    """Appends nodes to one graph or function. Edges are spelled as in a GraphDef."""

    def __init__(self, nodes: Any, namer: Namer, device: str = "") -> None:
        self.nodes, self.namer, self.device = nodes, namer, device

    def add(self, type: str, inputs: Iterable[str] = (), /, *, name: str | None = None, **attrs: object) -> str:
        node = self.nodes.add(name=name or self.namer(f"_{type}"), op=type, device=self.device, input=inputs)
        set_attrs(node, **attrs)
        return str(node.name)

    def constant(self, value: Any, dtype: DType, after: Iterable[str] = (), name: str | None = None) -> str:
        """A Const of an array, an int, a string, or a list of these."""
        name = self.add("Const", [f"^{each}" for each in after], name=name, dtype=dtype)
        set_tensor(self.nodes[-1].attr["value"].tensor, value, dtype)
        return name

    def restore(self, path: str, saved: Sequence[Saved], types: list[DType]) -> str:
        """A RestoreV2 with one output for each checkpoint entry."""
        columns = (path, [each.key for each in saved], [each.part for each in saved])
        return self.add("RestoreV2", [self.constant(column, dtypes.STRING) for column in columns], dtypes=types)


def set_attrs(node: Any, /, **attrs: object) -> None:
    """A list holds dtypes, and a tuple integers."""
    for key, value in attrs.items():
        target = node.attr[key]
        if isinstance(value, DType):
            target.type = value.number
        elif isinstance(value, bool):
            target.b = value
        elif isinstance(value, int):
            target.i = value
        elif isinstance(value, str):
            target.s = value.encode(errors="surrogateescape")
        elif isinstance(value, list):
            target.list.type.extend(dtype.number for dtype in value)
        elif isinstance(value, tuple):
            target.list.i.extend(value)
        else:
            assert value is UnknownShape
            set_shape(target.shape, None)


def set_tensor(tensor: Any, value: Any, dtype: DType) -> None:
    import numpy as np

    array = np.asarray(value, dtype.numpy)
    tensor.dtype = dtype.number
    set_shape(tensor.tensor_shape, array.shape)
    if dtype.kind == "S":
        tensor.string_val.extend(s.encode(errors="surrogateescape") if isinstance(s, str) else s for s in array.flat)
    else:
        tensor.tensor_content = array.tobytes()


def finish_function(
    function: Any,
    args: Sequence[tuple[str, DType | None]],
    results: Sequence[tuple[str, DType | None]],
    effects: Sequence[str],
    library: Library,
) -> None:
    """Give a FunctionDef whose nodes are written its signature, and respell its edges as functions need them."""
    nodes = {node.name: node for node in function.node_def}
    arg_names = {name: f"arg{number}" for number, (name, _) in enumerate(args)}

    def respelled(edge: str) -> str:
        if edge.startswith("^"):
            return "^" + arg_names.get(edge[1:], edge[1:])
        name, index = split_name(edge)
        if name in arg_names:
            return arg_names[name]
        remaining, node = index or 0, nodes[name]
        make = library.layout_maker(node.op)
        for arg, length in make(node.attr).output_lists.items() if make else ():
            if remaining < length:
                return f"{name}:{arg}:{remaining}"
            remaining -= length
        return edge

    for node in function.node_def:
        node.input[:] = [respelled(edge) for edge in node.input]
    signature = function.signature
    for name, dtype in args:
        signature.input_arg.add(name=arg_names[name], type=dtypes.base_or_float(dtype).number)
    for number, (edge, dtype) in enumerate(results):
        signature.output_arg.add(name=f"out{number}", type=dtypes.base_or_float(dtype).number)
        function.ret[f"out{number}"] = respelled(edge)
    for number, name in enumerate(dict.fromkeys(effects)):
        signature.control_output.append(f"effect{number}")
        function.control_ret[f"effect{number}"] = name
    signature.is_stateful = any(library.registry.is_stateful(node.op) for node in function.node_def)


def new_graph(producer: int) -> Any:
    graph = protos.GraphDef()
    graph.versions.producer = producer
    return graph
