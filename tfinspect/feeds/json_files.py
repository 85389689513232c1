"""The value in a JSON file, without the wrappers that common tools put around it."""

import re
from collections.abc import Mapping
from typing import TypeGuard

from tfinspect.base import notes
from tfinspect.base.text import brief, count, some
from tfinspect.feeds import literals
from tfinspect.feeds.slot import Slot, UnfitError

_SERVING = ("instances", "inputs")  # the row form and the column form of TensorFlow Serving's requests
_WRAPPERS = (*_SERVING, "value", "data")  # with our own JSON, and pandas'
_SCALARS = ({"real", "imag"}, {"base64"}, {"b64"})  # objects that are one number or one string


def value_in(text: str, key: str | None, slot: Slot) -> object:
    """The value for `slot` in JSON or JSON Lines. `key` is that of `@FILE:KEY`."""
    value = _parsed(text)
    if _is_rows(value) and all({"name", "dtype", "value"} <= set(row) for row in value):
        return entry_for({str(row["name"]): row["value"] for row in value}, key, slot)
    is_request = False
    while _is_object(value):
        own = next((name for name in ([key] if key else _names_of(slot)) if name in value), None)
        if own is None and not is_request and (wrapper := next((w for w in _WRAPPERS if w in value), None)):
            if wrapper not in _SERVING and key is None and slot.dtype.kind == "S":
                break  # a feature of a tf.Example
            value, is_request = value[wrapper], wrapper in _SERVING
        elif key is None and slot.dtype.kind == "S" and _is_rows(examples := value.get("examples")):
            shared = value.get("context")  # a request to classify or regress may give features for all its examples
            return [(shared if _is_object(shared) else {}) | example for example in examples]
        elif own is None and key is None and _takes_records(slot, is_request):
            break
        else:
            value, key, is_request = value[own or _chosen(value, key, slot, is_request)], None, own in _SERVING
    if _is_rows(value) and (key or _are_named(value, slot, is_request)):
        return _column(value, key, slot)
    if key is not None:
        raise UnfitError(f"it holds one value, without a key. Leave out :{brief(key)}")
    return value


def entry_for(found: Mapping[str, object], key: str | None, slot: Slot) -> object:
    """Of a file's named values, the one under `key`. Without a key: the one named as the input, or the only one."""
    return found[_chosen(found, key, slot)]


def _chosen(found: Mapping[str, object], key: str | None, slot: Slot, names_inputs: bool = False) -> str:
    """With `names_inputs` the keys are meant as the model's inputs, so taking another name is worth a note."""
    for wanted in _names_of(slot) if key is None else [key]:
        if wanted in found:
            return wanted
    if key is None and len(found) == 1:
        [only] = found
        if names_inputs:
            notes.note(f"{slot.name} is fed from '{brief(str(only))}', the only name in its file.")
        return only
    if "" in found:
        raise UnfitError(f"it holds one array, without a key. Leave out :{brief(key or '')}")
    problem = f"holds {count(len(found), 'value')}" if key is None else f"has no key '{brief(key)}'"
    raise UnfitError(f"it {problem}. Choose with @FILE:KEY from: {some(map(str, found), 20)}")


def _names_of(slot: Slot) -> list[str]:
    return [slot.name, slot.name.removesuffix(":0"), f"{slot.name}:0"]


def _parsed(text: str) -> object:
    text = re.sub(r"(?m)^[ \t]*(//|```).*", "", text)  # comment lines, and the fence of a pasted block
    try:
        return literals.parse(text)
    except UnfitError as error:
        lines = [line for line in re.split(r"[\r\n]", text) if line.strip()]
        if len(lines) < 2 or any(line.rstrip().endswith(",") for line in lines):
            raise
        try:
            return [literals.parse(line) for line in lines]
        except UnfitError:
            raise error from None


def _is_object(value: object) -> TypeGuard[dict[str, object]]:
    return isinstance(value, dict) and set(value) not in _SCALARS


def _is_rows(value: object) -> TypeGuard[list[dict[str, object]]]:
    return isinstance(value, list) and bool(value) and all(map(_is_object, value))


def _takes_records(slot: Slot, is_request: bool) -> bool:
    """Whether an object that does not name the input is a tf.Example for it."""
    return slot.dtype.kind == "S" and (not is_request or bool(slot.features()))


def _are_named(rows: list[dict[str, object]], slot: Slot, is_request: bool) -> bool:
    """Whether rows hold the model's inputs by name, as opposed to the features of tf.Examples."""
    names = set(_names_of(slot)) - {feature.name for feature in slot.features()}
    return not _takes_records(slot, is_request) or not names.isdisjoint(rows[0])


def _column(rows: list[dict[str, object]], key: str | None, slot: Slot) -> list[object]:
    name = _chosen(rows[0], key, slot, names_inputs=True)
    for number, row in enumerate(rows, 1):
        if name not in row:
            raise UnfitError(f"row {number} has no '{brief(str(name))}'. Give every row the same names")
    return [row[name] for row in rows]
