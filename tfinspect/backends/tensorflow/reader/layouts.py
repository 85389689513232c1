"""From an OpDef and a node's attributes to the dtypes and list lengths of its inputs and outputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.model import Layout
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType

_LONGEST_LIST = 1 << 17


class LayoutMaker:
    """Makes the layouts of one op type. Nodes that agree on the attributes that matter share one."""

    def __init__(self, definition: protos.OpDef, registered: bool) -> None:
        self._definition, self._registered = definition, registered
        args = [*definition.input_arg, *definition.output_arg]
        self._types = sorted({arg.type_attr for arg in args} - {""})
        self._numbers = sorted({arg.number_attr for arg in args} - {""})
        self._lists = sorted({arg.type_list_attr for arg in args} - {""})
        self._defaults = {a.name: a.default_value for a in definition.attr if a.HasField("default_value")}
        self._made: dict[tuple[object, ...], Layout] = {}

    def __call__(self, attrs: Mapping[str, protos.AttrValue]) -> Layout:
        key: list[object] = [attrs[name].type if name in attrs else None for name in self._types]
        if self._numbers or self._lists:
            key += [attrs[name].i if name in attrs else None for name in self._numbers]
            key += [tuple(attrs[name].list.type) if name in attrs else None for name in self._lists]
        layout = self._made.get(tuple(key))
        if layout is None:
            values = self._defaults | dict(attrs.items())
            input_types, input_lists = _expand(self._definition.input_arg, values)
            output_types, output_lists = _expand(self._definition.output_arg, values)
            layout = Layout(input_types, output_types, input_lists, output_lists, self._registered)
            self._made[tuple(key)] = layout
        return layout


def arg_types(arg: protos.OpDef.ArgDef, attrs: Mapping[str, protos.AttrValue]) -> list[DType | None]:
    """The dtype of each tensor that one argument of an OpDef stands for."""
    if arg.type_list_attr:
        numbers = list(attrs[arg.type_list_attr].list.type) if arg.type_list_attr in attrs else []
    else:
        number = attrs[arg.type_attr].type if arg.type_attr in attrs else arg.type
        numbers = [number] * min(attrs[arg.number_attr].i if arg.number_attr in attrs else 1, _LONGEST_LIST)
    types = [dtypes.from_number(number) for number in numbers]
    return [dtype and dtype.ref for dtype in types] if arg.is_ref else types


def _expand(
    args: Iterable[protos.OpDef.ArgDef], attrs: Mapping[str, protos.AttrValue]
) -> tuple[tuple[DType | None, ...], dict[str, int]]:
    """The dtypes of all the tensors that some arguments stand for, and how many each argument has."""
    lists = {arg.name: arg_types(arg, attrs) for arg in args}
    return tuple(dtype for types in lists.values() for dtype in types), {k: len(v) for k, v in lists.items()}
