"""A graph's function library, with the op definitions and the blobs that its bodies share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.definitions.registry import Registry
from tfinspect.backends.tensorflow.reader.bodies import FunctionBody
from tfinspect.backends.tensorflow.reader.layouts import LayoutMaker
from tfinspect.model import Body, Call

if TYPE_CHECKING:
    from tfinspect.backends.tensorflow.reader.module_bodies import ModuleLibrary


class Library:
    """The functions of one graph. Each is read once for each set of attributes that it is called with."""

    def __init__(self, stored: protos.FunctionDefLibrary, registry: Registry, blobs: Blobs) -> None:
        self.registry, self.blobs = registry, blobs
        self.functions = {function.signature.name: function for function in stored.function}
        self._gradients = {each.function_name: each.gradient_func for each in stored.gradient}
        self._bodies: dict[tuple[str | bytes, ...], FunctionBody] = {}
        self._makers: dict[str, LayoutMaker | None] = {}
        self.modules: dict[bytes, ModuleLibrary] = {}  # those read so far, by their content
        self.sizes: dict[Body, int] = {}  # of bodies with their calls expanded

    def is_registered(self, type: str) -> bool:
        return type in self.registry.runnable or type in self.functions

    def is_function(self, type: str) -> bool:
        """Whether an op type is a call of the function of that name."""
        return type in self.functions and type not in self.registry.runnable

    def is_defined(self, type: str) -> bool:
        """Whether the dtypes of such an op's outputs are known, and not guessed from its readers."""
        return self._definition(type) is not None

    def _definition(self, type: str) -> protos.OpDef | None:
        return self.functions[type].signature if self.is_function(type) else self.registry.get(type)

    def is_stateful(self, type: str) -> bool:
        definition = self._definition(type)
        return definition is not None and definition.is_stateful

    def gradients_under(self, function: str) -> list[tuple[str, str]]:
        """The functions that declare a gradient, among this one and those that it calls, each with that gradient."""
        met = [function]
        for name in met:
            if name in self.functions and name not in self._gradients:
                callees = dict.fromkeys(node.op for node in self.functions[name].node_def)
                met += [callee for callee in callees if self.is_function(callee) and callee not in met]
        return [(name, self._gradients[name]) for name in met if name in self._gradients]

    def may_call(self, type: str) -> bool:
        """Whether an op of this type can call a function. No other op's attributes need to be searched for one."""
        definition = self._definition(type)
        return definition is None or self.is_function(type) or any("func" in attr.type for attr in definition.attr)

    def layout_maker(self, type: str) -> LayoutMaker | None:
        if type not in self._makers:
            definition = self._definition(type)
            registered = self.is_registered(type)
            self._makers[type] = LayoutMaker(definition, registered) if definition else None
        return self._makers[type]

    def body(self, name: str, attrs: Mapping[str, protos.AttrValue] | None = None) -> FunctionBody | None:
        """A function, with the call's attributes in place of its `$placeholders`."""
        definition = self.functions.get(name)
        if definition is None:
            return None
        attrs = attrs or {}
        values = {a.name: attrs.get(a.name, a.default_value) for a in definition.signature.attr}
        key = (name, *(value.SerializeToString(deterministic=True) for value in values.values()))
        if key not in self._bodies:
            if any(key[1:]):
                definition = protos.FunctionDef.FromString(definition.SerializeToString())
                for node in definition.node_def:
                    _substitute(node.attr, values)
            self._bodies[key] = FunctionBody(definition, self, values)
        return self._bodies[key]

    def module_call(self, node: protos.NodeDef) -> Call | None:
        return self.module(node).entry_call(node)

    def module(self, node: protos.NodeDef) -> ModuleLibrary:
        """The StableHLO of an `XlaCallModule`."""
        from tfinspect.backends.tensorflow.reader.module_bodies import ModuleLibrary

        content = node.attr["module"].s
        if content not in self.modules:
            self.modules[content] = ModuleLibrary(content, self, self.modules.values())
        return self.modules[content]


def _substitute(attrs: Mapping[str, protos.AttrValue], values: Mapping[str, protos.AttrValue]) -> None:
    """Replace each `$placeholder` among `attrs`, in place."""
    for value in attrs.values():
        if value.placeholder in values:
            value.CopyFrom(values[value.placeholder])
        else:
            for function in [value.func] if value.HasField("func") else value.list.func:
                _substitute(function.attr, values)
