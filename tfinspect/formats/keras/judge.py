"""Checking a Keras configuration, as data, for anything that names code or a file.

Keras makes an object of any dictionary that has a `class_name`, wherever it is, so every value is visited.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tfinspect.base import files
from tfinspect.base.arguments import PathLike
from tfinspect.base.errors import UnsafeLayerError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, count, some
from tfinspect.formats.keras import own_names

LAMBDA, CUSTOM, OUTSIDE = "lambda", "custom", "outside"  # the user can allow the first two, but never the third

_DATA = """
    __keras_tensor__ __tensor__ __numpy__ __bytes__ __ellipsis__ __slice__ __tuple__ TensorShape TypeSpec
    CompositeTensor
"""
NEVER = {
    "TFSMLayer": "loads a SavedModel from a path",
    "TorchModuleWrapper": "holds a pickle, which can run any code",
    "JaxLayer": "calls functions that it names",
    "FlaxLayer": "calls a module that it names",
}


class UserCode:
    """The names that the user's Python files define or import. The files are parsed, not run."""

    def __init__(self, paths: Sequence[PathLike]) -> None:
        self.paths = [Path(path).expanduser() for path in paths]
        self._names: set[str] = set()
        self._packages: set[str] = set()
        for path in self.paths:
            try:
                tree = ast.parse(path.read_bytes(), path.name)
            except (OSError, SyntaxError, ValueError) as error:
                cause = files.reason(error) if isinstance(error, OSError) else str(error)
                option = spelled().name("keras_code")
                raise UsageError(f"Cannot read {path}: {cause}. Give {option} a Python file.") from None
            for node in ast.walk(tree):
                self._take(node)

    def gives(self, name: str) -> bool:
        """`name` may be a registered one, as in `package>Class`. Importing a package registers its classes."""
        package, _, plain = name.rpartition(">")
        return plain in self._names or package in self._packages

    def _take(self, node: ast.AST) -> None:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            self._names.add(node.name)
        elif isinstance(node, ast.Assign):
            self._names.update(target.id for target in node.targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.ImportFrom):
            self._names.update(each.asname or each.name for each in node.names)
        elif isinstance(node, ast.Import):
            self._packages.update(each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("register_keras_serializable"):
            given = [*node.args[1:], *(each.value for each in node.keywords if each.arg == "name")]
            self._names.update(str(each.value) for each in given if isinstance(each, ast.Constant))


class Objection(NamedTuple):
    layer: str | None
    sort: str  # LAMBDA, CUSTOM or OUTSIDE
    cause: str  # words that follow the layer's name
    name: str = ""  # for CUSTOM: the one under which Keras looks the object up


def judge(config: object, shown: Path, allow_lambda: bool, code: UserCode) -> list[str]:
    """Raise unless all that it names is Keras's own or allowed. Returns the names that the user's code must give."""
    found = list(dict.fromkeys(_objections(config)))
    refuse(_not_allowed(found, allow_lambda, code), shown)
    return sorted({each.name for each in found if each.sort == CUSTOM})


def judge_training(configs: object, allow_lambda: bool, code: UserCode) -> list[tuple[str | None, str]]:
    """The same for losses, metrics and optimisers, as findings. We never load those, but Keras does by default."""
    found = _not_allowed(dict.fromkeys(_objections(configs, for_training=True)), allow_lambda, code)
    return [
        (None, f"Its training set-up (loss, metrics, optimiser), which Keras loads, {each.cause}. {_remedy(each.sort)}")
        for each in found
    ]


def _not_allowed(found: Iterable[Objection], allow_lambda: bool, code: UserCode) -> list[Objection]:
    return [o for o in found if not ((o.sort == LAMBDA and allow_lambda) or (o.sort == CUSTOM and code.gives(o.name)))]


def refuse(objections: Iterable[Objection], shown: Path) -> None:
    """Raise if there are any."""
    if found := list(objections):
        raise refusal(found, shown)


def refusal(objections: Iterable[Objection], shown: Path) -> UnsafeLayerError:
    found = sorted(objections, key=lambda each: each.sort != OUTSIDE)
    first = found[0]
    subject = f"its layer '{brief(first.layer)}'" if first.layer else "it"
    others = list(dict.fromkeys(each.layer for each in found if each.layer and each.layer != first.layer))
    more = (
        f" {count(len(others), 'more layer')} cannot be trusted either: {some(map(brief, others))}." if others else ""
    )
    sorts = [OUTSIDE] if first.sort == OUTSIDE else dict.fromkeys(each.sort for each in found)
    return UnsafeLayerError(
        f"{shown} is not opened: {subject} {first.cause}.{more} {' '.join(map(_remedy, sorts))}",
        [(each.layer, f"It {each.cause}. {_remedy(each.sort)}") for each in found],
    )


def _remedy(sort: str) -> str:
    if sort == LAMBDA:
        return f"If you trust the file, pass {spelled().option('allow_lambda')}."
    if sort == CUSTOM:
        return f"If the code is yours, give the file that defines it with {spelled().option('keras_code', 'FILE.py')}."
    return 'If you trust the file, load it in Keras, and open the folder that model.export("folder") writes.'


def _objections(config: object, for_training: bool = False) -> Iterator[Objection]:
    stack: list[tuple[object, str | None]] = [(config, None)]
    while stack:
        value, layer = stack.pop()
        if isinstance(value, dict):
            if "class_name" in value:
                layer = _layer_name(value) or layer
                if not (for_training and _is_own_training(value)):
                    yield from _of_object(value, layer)
            value = list(value.values())
        if isinstance(value, list):
            stack += [(each, layer) for each in reversed(value) if isinstance(each, dict | list)]


def is_type_spec(module: object, name: object) -> bool:
    pattern = r"tensorflow\.python\.(framework|ops\.ragged)\.\w+ (Ragged|Sparse)?TensorSpec"
    return bool(re.fullmatch(pattern, f"{module} {name}"))


def _is_own_training(stored: Mapping[str, object]) -> bool:
    kind = str(stored["class_name"])
    name = str(stored.get("config")) if kind == "function" else kind
    is_unaliased = stored.get("registered_name") in (None, kind, name, f"Custom>{name}")
    return is_unaliased and own_names.is_for_training(name, stored.get("module"))


def _layer_name(stored: Mapping[str, object]) -> str | None:
    settings = stored.get("config")
    name = settings.get("name") if isinstance(settings, dict) else None
    return name if isinstance(name, str) and "Policy" not in str(stored["class_name"]) else None


def _of_object(stored: Mapping[str, object], layer: str | None) -> Iterator[Objection]:
    kind, module, settings = str(stored["class_name"]), stored.get("module"), stored.get("config")
    registered = stored.get("registered_name")
    if kind in _DATA.split() and module is None and registered is None:  # with either, Keras looks a class up
        return
    if kind == "__lambda__":
        yield _lambda(layer)
    elif kind == "__typespec__":
        spec = stored.get("spec_name")
        if not is_type_spec(module, spec) or registered not in (None, spec):
            yield Objection(layer, OUTSIDE, f"names {brief(f'{module}.{spec}')} as the type of a tensor")
    elif kind == "function":
        name = str(settings)
        if not own_names.is_function(name, module) or registered not in (None, "function", name):
            yield _custom(layer, "function", name, module, name)
    elif kind in NEVER:
        yield Objection(layer, OUTSIDE, f"is a {kind}, which {NEVER[kind]}")
    else:
        is_own = own_names.is_class(kind, module) and registered in (None, kind)
        if not is_own:
            # Keras looks among the user's objects under the registered name. Without one, it imports the module.
            yield _custom(layer, "class", kind, module, str(registered or (f"{module}.{kind}" if module else kind)))
        if isinstance(settings, dict):
            yield from _of_settings(kind, settings, layer, is_own)


def _of_settings(kind: str, settings: Mapping[str, object], layer: str | None, is_own: bool) -> Iterator[Objection]:
    """The settings in which plain text names code or a file."""
    if kind == "Lambda" or any(key.endswith("_type") and value == "lambda" for key, value in settings.items()):
        yield _lambda(layer)  # the wrappers of RNN cells store functions as a Lambda does
        function = settings.get("function")
        if settings.get("function_type") == "function" and isinstance(function, str):
            yield _custom(layer, "function", function, None, function)
    if call := own_names.unknown_call(kind, settings):
        yield Objection(layer, LAMBDA, f"calls {brief(call)}, which may do more than compute")
    vocabulary = settings.get("vocabulary")
    if isinstance(vocabulary, dict) and isinstance(wrapped := vocabulary.get("config"), dict):
        vocabulary = wrapped.get("value")
    if isinstance(vocabulary, str):
        yield Objection(layer, OUTSIDE, f"reads its vocabulary from the file {brief(vocabulary, 200)}")
    for key, value in settings.items() if is_own else ():
        if key.endswith("activation") and isinstance(value, str) and not own_names.is_activation(value):
            yield _custom(layer, "activation", value, None, value)


def _lambda(layer: str | None) -> Objection:
    return Objection(layer, LAMBDA, "has a Lambda, which runs Python code that the file chooses")


def _custom(layer: str | None, what: str, name: str, module: object, looked_up: str) -> Objection:
    whole = name if module in (None, "builtins") else f"{module}.{name}"
    alias = "" if looked_up in (whole, name) or looked_up.endswith(f">{name}") else f" (as {brief(looked_up)})"
    return Objection(layer, CUSTOM, f"names the {what} {brief(whole, 100)}{alias}, which is not Keras's own", looked_up)
