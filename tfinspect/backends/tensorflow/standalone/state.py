"""Building state into a program, for the resources that could not become constants."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import numpy as np

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.rewrite.nodes import SHARED, add_assign, set_attrs
from tfinspect.backends.tensorflow.standalone.net import Net, Program, data_inputs, source, type_attr
from tfinspect.base.errors import RunError
from tfinspect.graph.traits import VARIABLES
from tfinspect.tensors.arrays import Array


def handles(program: Program) -> dict[str, list[tuple[Net, protos.NodeDef]]]:
    """The nodes that stand for each resource, by the name in the resource's key."""
    found: dict[str, list[tuple[Net, protos.NodeDef]]] = {}
    for net in program.nets:
        for node in net.nodes.values():
            if "shared_name" in node.attr:
                name = node.attr["shared_name"].s.decode(errors="surrogateescape")
                if name.startswith(SHARED):
                    found.setdefault(name.removeprefix(SHARED), []).append((net, node))
    return found


def share(nodes: Sequence[tuple[Net, protos.NodeDef]], name: str) -> None:
    for _, node in nodes:
        set_attrs(node, shared_name=name.lstrip("_") or "state")
        if node.op == "HashTableV2":  # without this, tf.saved_model.load gives each node a table of its own
            set_attrs(node, use_node_name_sharing=True)


def fill(top: Net, nodes: Sequence[tuple[Net, protos.NodeDef]], contents: Sequence[Array]) -> str:
    """Add the node that fills a variable with its value, or a table with its keys and values, and return its name."""
    original = nodes[0][1]
    is_dense = "Dense" in original.op
    if original.op not in VARIABLES:
        contents = _sorted(_filled_buckets(nodes[0][0], original, contents) if is_dense else contents)
    # Resources are shared by name across a whole program, which may load another file with other contents.
    digest = hashlib.sha256(original.name.encode())
    for column in contents:
        digest.update(repr(column.tolist()).encode() if column.dtype == object else column.tobytes())
    share(nodes, f"{original.name}_{digest.hexdigest()[:12]}")
    handle = second_handle(top, original)

    def named(part: str) -> str:
        return top.program.namer(f"{original.name}/{part}")

    if original.op in VARIABLES:
        dtype = type_attr(original, "dtype")
        inputs = [handle, top.constant(contents[0], dtype, name=named("value"))]
        return add_assign(top.add, original.op, inputs, dtype, named("fill"))
    kinds = type_attr(original, "key_dtype"), type_attr(original, "value_dtype")
    parts = zip(contents, kinds, ("keys", "values"), strict=True)
    columns = [top.constant(column, dtype, name=named(part)) for column, dtype, part in parts]
    type = ("LookupTableInsert" if is_dense else "LookupTableImport") + "V2" * original.op.endswith("V2")
    return top.add(type, [handle, *columns], name=named("fill"), Tin=kinds[0], Tout=kinds[1])


def second_handle(top: Net, original: protos.NodeDef) -> str:
    """Another node for the same resource, at the top level, that waits for nothing."""
    name = top.add(original.op, data_inputs(original), name=top.program.namer(f"{original.name}/handle"))
    for key, value in original.attr.items():
        top.nodes[name].attr[key].CopyFrom(value)
    return name


def fill_on_each_run(top: Net, nodes: Sequence[tuple[Net, protos.NodeDef]], filler: str) -> None:
    """A GraphDef has no initialiser, so make the readers of a resource wait for the node that fills it."""
    inner = {net for net, _ in nodes if net is not top}
    waiting = [node for net, node in nodes if net is top]
    needed = {node.name for node in top.in_order([filler])}
    if inner:  # no edge leads into a function, so every node without inputs waits
        waiting += [node for node in top.nodes.values() if not node.input and node.name not in needed]
    for node in waiting:
        if source(filler) not in map(source, node.input):
            node.input.append(f"^{filler}")


def _sorted(columns: Sequence[Array]) -> list[Array]:
    """By key, as a table lists its rows in an arbitrary order."""
    keys = columns[0].tolist()
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return [column[order] for column in columns]


def _filled_buckets(net: Net, table: protos.NodeDef, buckets: Sequence[Array]) -> list[Array]:
    """The rows of a dense table. It lists its empty buckets too, in a shape that TensorFlow's importer rejects."""
    if any(net.type_of(edge) != "Const" for edge in data_inputs(table)):
        raise RunError(f"The empty key of the table {table.name} is computed. Extract it with folding on.")
    marks = [net.value(edge) for edge in data_inputs(table)]
    used = np.all([(buckets[0] != mark.reshape(-1)).any(axis=1) for mark in marks], axis=0)
    value_shape = [dim.size for dim in table.attr["value_shape"].shape.dim] if "value_shape" in table.attr else []
    shapes = (marks[0].shape, value_shape)
    return [column[used].reshape(int(used.sum()), *shape) for column, shape in zip(buckets, shapes, strict=True)]
