"""Which inputs are the parts of one sparse or ragged tensor.

A file may declare that. Otherwise it is inferred from the names of the inputs, or from the ops that read them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, pairwise, takewhile
from typing import Any

from tfinspect.backends.tensorflow.reader.meta_graph import Place
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.graph import walks
from tfinspect.graph.calls import is_arg, origin
from tfinspect.graph.ports import Composite
from tfinspect.graph.traits import PLACEHOLDERS, SAME_VALUE
from tfinspect.model import Operation, Output
from tfinspect.tensors.shapes import Shape, compatible

_INDEX_TYPES = ("int32", "int64")
# The scopes in which TensorFlow's ragged library computes from row splits with ordinary ops.
_SPLITS_SCOPE = re.compile(r"(^|/)Ragged(SplitsToSegmentIds|RowLengths)")
_RAGGED_SCOPE = re.compile(r"(^|/)Ragged(NRows|GetItem|BoundingBox)")  # these read the values too

_Readers = dict[Output, list[walks.Link]]


def composites_of(stored: TensorFlowModel, inputs: Iterable[Output]) -> list[Composite]:
    """The composites that any of `inputs` is a part of. No part is in two of them."""
    inputs = set(inputs)
    placeholders = [op.output(0) for op in stored.graph.operations if op.type in PLACEHOLDERS]
    if not any(value.dtype in _INDEX_TYPES for value in (*inputs, *placeholders)):
        return []
    readers = {value: list(_readers(value)) for value in placeholders}
    found: list[Composite] = []
    taken: set[Output] = set()
    stated = [*_declared(stored, readers), *_named(stored, readers)]
    for each in (*stated, *_read_as_sparse(readers), *_read_as_ragged(readers)):
        if taken.isdisjoint(each.parts) and _is_well_formed(each, stored):
            taken.update(each.parts)
            found.append(each)
    return [each for each in found if not inputs.isdisjoint(each.parts)]


def _readers(value: Output) -> Iterator[walks.Link]:
    """The readers of a value, through calls and the ops that only forward it."""
    stack: list[walks.Start] = [value]
    seen = set(stack)
    while stack:
        for link in walks.readers(stack.pop(), cross=True):
            yield link
            forwards = is_arg(link.op) or (link.op.type in SAME_VALUE and link.op.type != "IdentityN")
            if forwards and link.onward not in seen:
                seen.add(link.onward)
                stack.append(link.onward)


def _declared(stored: TensorFlowModel, readers: _Readers) -> Iterator[Composite]:
    """A signature may call a function that the file describes, or an earlier trace whose name has another number."""
    calls: dict[object, dict[Place, Output]] = {}  # several signatures may call one function
    for value, links in readers.items():
        for op in (link.op for link in links if is_arg(link.op)):
            for function in (op.graph.body.function or "", _stem(op.graph.body.function or "")):
                calls.setdefault(op.graph, {})[function, op.position] = value
    specs = stored.meta.composites
    for spec in specs:
        named: dict[Place, Output] = {p: out for p in spec.parts if isinstance(p, str) and (out := stored.output(p))}
        for places in (named, *calls.values()):
            if all(place in places for place in spec.parts):
                yield Composite(spec.kind, spec.shape, [places[place] for place in spec.parts])
    for spec in specs:
        traced = [place if isinstance(place, str) else (_stem(place[0]), place[1]) for place in spec.parts]
        for places in calls.values():
            parts = [places[place] for place in traced if place in places]
            if len(parts) == len(traced) and all(b.op.name in _next_names(a.op.name) for a, b in pairwise(parts)):
                yield Composite(spec.kind, spec.shape, parts)


def _stem(name: str) -> str:
    return re.sub(r"_\d+$", "", name)


def _next_names(name: str) -> list[str]:
    """What TensorFlow may call the next input of the same name: `x_1` after `x`, and `x_2` or `x_1_1` after `x_1`."""
    numbered = re.fullmatch(r"(.*)_(\d{1,9})", name)
    return [*([f"{numbered[1]}_{int(numbered[2]) + 1}"] if numbered else []), f"{name}_1"]


def _named(stored: TensorFlowModel, readers: _Readers) -> Iterator[Composite]:
    """TF1 names the parts by their role. TF2 only numbers them, as it does the tensors of a list."""
    by_name = {value.op.name: value for value in readers}

    def numbered(stem: str, first: int) -> list[Output]:
        return [by_name[name] for name in takewhile(by_name.__contains__, (f"{stem}_{n}" for n in count(first)))]

    for name, value in by_name.items():
        if name.endswith("flat_values"):
            yield Composite("ragged", None, [value, *numbered(name.removesuffix("flat_values") + "row_splits", 0)])
        elif name.endswith("/indices"):
            others = [stored.output(name.removesuffix("indices") + part) for part in ("values", "shape")]
            yield Composite("sparse", None, [value, *filter(None, others)])
        elif following := numbered(name, 1):
            yield from _among_numbered([value, *following], stored, readers)


def _among_numbered(inputs: list[Output], stored: TensorFlowModel, readers: _Readers) -> Iterator[Composite]:
    """Candidates, the likeliest first. One run of numbers may hold several composites, with plain tensors between."""
    for triple in zip(inputs, inputs[1:], inputs[2:], strict=False):
        if _is_sparse_triple(triple, stored):
            yield Composite("sparse", None, list(triple))
    for reads in (_reads_splits, _reads_ragged):
        are_splits, start = [any(map(reads, readers[part])) for part in inputs], 0
        for end, (is_splits, is_next_too) in enumerate(pairwise([*are_splits, False]), 1):
            if is_splits and not is_next_too:  # outer splits may go unread, so the longest candidate comes first
                yield from (Composite("ragged", None, inputs[first:end]) for first in range(start, end - 1))
                start = end


def _is_sparse_triple(parts: Sequence[Output], stored: TensorFlowModel) -> bool:
    """Whether the shapes are [?,RANK], [?] and [RANK], which is unlikely for unrelated inputs."""
    indices, values, sizes = (stored.stored_shape(part) for part in parts)
    return sizes is not None and None not in sizes and (indices, values) == ((None, *sizes), (None,))


def _reads_splits(link: walks.Link) -> bool:
    return link.index in _splits_inputs(link.op) or bool(_SPLITS_SCOPE.search(link.op.name))


def _reads_ragged(link: walks.Link) -> bool:
    return _reads_splits(link) or bool(_RAGGED_SCOPE.search(link.op.name))


def _splits_inputs(op: Operation) -> list[int]:
    """The indices of the inputs that an op takes as row splits."""
    partitions = op.attrs.get("row_partition_types")
    are_splits = isinstance(partitions, list) and set(partitions) == {"ROW_SPLITS"}
    return [
        index
        for index, name in enumerate(_argument_names(op)[: op.num_inputs])
        if (name.endswith("splits") and name != "size_splits") or (name == "row_partition_tensors" and are_splits)
    ]


def _read_as_ragged(readers: _Readers) -> Iterator[Composite]:
    """Inputs of any name that one op takes as values and row splits. Then row splits whose values are unknown."""
    splits = {value: [link for link in links if _reads_splits(link)] for value, links in readers.items()}
    for op in (link.op for links in splits.values() for link in links):
        values = [index for index, name in enumerate(_argument_names(op)[: op.num_inputs]) if name.endswith("values")]
        if len(values) == 1:
            yield Composite("ragged", None, [origin(op.input(index)) for index in (*values, *_splits_inputs(op))])
    yield from (Composite("splits", None, [value]) for value, links in splits.items() if links)


def _read_as_sparse(readers: _Readers) -> Iterator[Composite]:
    """Ops name the parts that they take, such as `a_indices`, `a_values` and `a_shape`."""
    for value, links in readers.items():
        for link in links if value.dtype == "int64" else ():
            inputs = dict(zip(_argument_names(link.op), link.op.inputs, strict=False))
            as_indices = [name for name in inputs if name.endswith("indices") and inputs[name] == link.value]
            for stem in (name.removesuffix("indices") for name in as_indices):
                sizes = (f"{stem}shape", f"{stem}dense_shape", "output_shape")
                others = [inputs.get(f"{stem}values"), next((inputs[name] for name in sizes if name in inputs), None)]
                parts = [value, *(origin(part) for part in others if part)]
                yield Composite("sparse", _constant_sizes(parts[-1]) if len(parts) == 3 else None, parts)


def _constant_sizes(value: Output) -> Shape:
    constant: Any = value.op.attrs.get("value") if value.op.type == "Const" else None
    is_vector = value.dtype in _INDEX_TYPES and len(getattr(constant, "shape", None) or ()) == 1
    return tuple(max(size, 0) for size in constant.numpy().tolist()) if is_vector else None


def _argument_names(op: Operation) -> list[str]:
    """For each input of an op, its name in the op's definition."""
    return [name for name, length in op.layout.input_lists.items() for _ in range(length)]


def _is_well_formed(composite: Composite, stored: TensorFlowModel) -> bool:
    kind, _, parts = composite
    has_all = {"sparse": len(parts) == 3, "ragged": len(parts) > 1, "splits": len(parts) == 1}[kind]
    if not has_all or len(set(parts)) < len(parts):
        return False
    ranks = {parts[0]: 2, parts[2]: 1} if kind == "sparse" else dict.fromkeys(parts[1:] or parts, 1)
    return all(
        part.dtype in _INDEX_TYPES and compatible(stored.stored_shape(part), (None,) * rank)
        for part, rank in ranks.items()
    )
