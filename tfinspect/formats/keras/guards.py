"""Restricting Keras's loader, in the child process, to what `judge` accepts and to a memory limit.

`judge` and the loader could read one configuration differently. So each function through which a loader imports a
module, looks up a name or unpacks bytecode is wrapped, and resolves only what `judge` would accept.
"""

import importlib
import math
import sys
from collections.abc import Callable, Collection
from typing import Any

from tfinspect.base import limits
from tfinspect.formats.keras import own_names
from tfinspect.formats.keras.judge import NEVER, is_type_spec


class Refusal(BaseException):
    """Not an Exception, so that Keras neither catches it nor tries a fallback."""


class TooLarge(Refusal):
    pass


def restrict_lookups(keras: Any, user_objects: Collection[object], allow_lambda: bool) -> None:
    is_keras2 = keras.__name__ != "keras"

    def source(name: str) -> Any:
        return importlib.import_module(f"{keras.__name__}.src.{name}")

    registry = source("saving.object_registration")
    find_registered = registry.get_registered_object

    def admitted(found: Any) -> Any:
        name = getattr(found, "__name__", "")
        is_barred = name in NEVER or name in own_names.LOOKUPS or (name == "Lambda" and not allow_lambda)
        if is_barred and not any(found is each for each in user_objects):
            raise Refusal(name)
        return found

    def by_module(
        original: Callable[..., Any], name: str, registered: str, module: str, *rest: Any, **more: Any
    ) -> Any:
        is_function = (rest[0] if rest else more["obj_type"]) == "function"
        is_own = own_names.is_function(name, module) if is_function else own_names.is_class(name, module)
        if not (is_own or is_type_spec(module, name)):
            # Without a module, Keras looks only among the objects that the user's code has given or registered.
            try:
                return admitted(original(name, registered, None, *rest, **more))
            except TypeError:
                raise Refusal(f"{module}.{name}") from None
        return admitted(original(name, registered, module, *rest, **more))

    def by_name(original: Callable[..., Any], name: str, custom_objects: Any = None, module_objects: Any = None) -> Any:
        found = original(name, custom_objects, module_objects)
        is_built_in = isinstance(found, type) and find_registered(name, custom_objects) is None
        if is_built_in and not any(own_names.is_class(found.__name__, each) for each in (None, found.__module__)):
            raise Refusal(name)
        return admitted(found)

    def symbol(original: Callable[..., Any], name: str) -> Any:
        if not own_names.is_known_symbol(name):
            raise Refusal(f"tf.{name}")
        return original(name)

    def bytecode(*_: Any, **__: Any) -> None:
        raise Refusal("a stored Python function")

    _wrap(source("saving.serialization_lib"), "_retrieve_class_or_fn", by_module)
    _wrap(registry, "get_registered_object", by_name)
    if not allow_lambda:
        _wrap(source("utils.generic_utils" if is_keras2 else "utils.python_utils"), "func_load", bytecode)
    if is_keras2 and not allow_lambda:
        _wrap(source("layers.core.tf_op_layer"), "get_symbol_from_name", symbol)


def restrict_memory(keras: Any, elements: int, stored_bytes: int) -> None:
    """Keras makes each weight in the size that the configuration declares, before it reads the stored one."""
    room = limits.KERAS_WEIGHTS_RATIO * elements + limits.KERAS_WEIGHTS_FREELY
    is_keras2 = keras.__name__ != "keras"

    def add_weight(original: Callable[..., Any], layer: Any, *rest: Any, **more: Any) -> Any:
        nonlocal room
        place = 1 if is_keras2 else 0
        shape = more.get("shape", rest[place] if len(rest) > place else None)
        sizes = [shape] if isinstance(shape, int) else [] if shape is None or isinstance(shape, str) else list(shape)
        room -= (declared := math.prod(int(each or 1) for each in sizes))
        if room < 0:
            raise TooLarge(f"its layer '{layer.name}' declares {declared:,} weights, and the file stores {elements:,}")
        return original(layer, *rest, **more)

    _wrap(keras.layers.Layer, "add_weight", add_weight)
    if sys.platform == "linux":  # this bounds all else that a setting can size, such as a table or an RNN's state
        import resource

        with open("/proc/self/statm") as statm:
            in_use = int(statm.read().split()[5]) * resource.getpagesize()
        most = in_use + limits.KERAS_MEMORY_FREELY + limits.KERAS_MEMORY_RATIO * stored_bytes
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (most if soft == resource.RLIM_INFINITY else min(most, soft), hard))


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Route a function through `wrapper`, which gets the original first. If Keras lacks the function, this raises."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *rest, **more: wrapper(original, *rest, **more))
