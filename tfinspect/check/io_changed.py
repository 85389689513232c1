"""`io-changed`: the model's inputs or outputs differ from a contract in a way that breaks its callers.

A contract is a model's inputs and outputs as JSON, saved so that later versions can be checked against it.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict, TypeGuard

from tfinspect.backends.findings import Finding
from tfinspect.base import files
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.graph import ports
from tfinspect.graph.needs import Needs
from tfinspect.graph.ports import VERSION, FeatureJson, PortJson
from tfinspect.graph.traits import PLACEHOLDERS
from tfinspect.run.opened import Opened
from tfinspect.tensors.shapes import Shape, shape_text


class Contract(TypedDict, total=False):
    """A saved `Ports.as_json()`. People edit these files, so any field of a port may be missing."""

    signature: str | None
    inputs: list[PortJson]
    outputs: list[PortJson]


def read_contract(path: str | Path) -> Contract:
    """Raises UsageError if the file is not a contract, or is one from a later tfinspect."""
    advice = f"Make one by saving what {spelled().json_of('io')} gives."
    try:
        saved = json.loads(files.read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON ({error}). {advice}") from None
    if isinstance(saved, dict) and isinstance(saved.get("version"), int) and saved["version"] > VERSION:
        raise UsageError(f"{path} has format version {saved['version']}, from a later tfinspect. Upgrade tfinspect.")
    if not _is_contract(saved):
        raise UsageError(f"{path} is not the output of {spelled().json_of('io')}. {advice}")
    return saved


def contract_findings(opened: Opened, saved: Contract) -> Iterator[Finding]:
    """What would break a caller written to `saved`. Callers of a signature go by key, so tensor names may change."""
    remedy = f"Undo the change, or update the callers and save {spelled().json_of('io')} again"
    for op, problem in _problems(opened, saved):
        yield Finding("io-changed", op, f"{problem}. {remedy}.")


def _is_contract(saved: object) -> TypeGuard[Contract]:
    if not isinstance(saved, dict) or not _is_text(saved.get("signature")):
        return False
    return all(isinstance(side, list) and all(map(_is_port, side)) for side in map(saved.get, ("inputs", "outputs")))


def _is_text(value: object) -> bool:
    return value is None or isinstance(value, str)


def _is_port(port: object) -> bool:
    if not isinstance(port, dict) or not all(_is_text(port.get(field)) for field in ("key", "name", "dtype")):
        return False
    shape, features = port.get("shape") or [], port.get("features", [])
    return (
        bool(port.get("key") or port.get("name"))
        and isinstance(shape, list)
        and all(d is None or isinstance(d, int) for d in shape)
        and isinstance(features, list)
        and all(isinstance(feature, dict) and isinstance(feature.get("name"), str) for feature in features)
    )


def _problems(opened: Opened, saved: Contract) -> Iterator[tuple[str | None, str]]:
    """Each change, as the name of its op and a description."""
    stored, key = opened.stored, saved.get("signature")
    if key is not None and key not in stored.signatures:
        yield None, f"The signature '{key}' is gone"
        return
    found = _named_ports(opened, saved) if key is None else stored.ports(key)
    current = found.as_json()

    def label(port: PortJson) -> str | None:
        return port.get("name") if key is None else port.get("key")

    sides = ("input", saved["inputs"], current["inputs"]), ("output", saved["outputs"], current["outputs"])
    for noun, old, new in sides:
        unmatched = {label(port): port for port in new}
        for before in old:
            after = unmatched.pop(label(before), None)
            for problem in _changes(before, after, noun == "input") if after else ["is gone"]:
                yield (after or before).get("op"), f"The {noun} '{label(before)}' {problem}"
        for name, added in unmatched.items() if noun == "input" else ():
            output = stored.output(added["name"])
            if output and output.op.type != "PlaceholderWithDefault":
                yield added["op"], f"The input '{name}' is new, and has no default"


def _named_ports(opened: Opened, saved: Contract) -> ports.Ports:
    """The tensors that a contract without a signature names, and the placeholders that its outputs need now."""
    stored = opened.stored
    inputs, outputs = (
        [o for port in side if (o := stored.output(port.get("name") or "")) and o.exists]
        for side in (saved["inputs"], saved["outputs"])
    )
    needed = [op.output(0) for op in Needs(outputs, inputs).ops if op.type in PLACEHOLDERS]
    inputs += [output for output in needed if output not in stored.assets]
    sides = (
        [ports.Port(None, o.name, o.dtype and o.dtype.base, o.shape, o) for o in side] for side in (inputs, outputs)
    )
    return ports.Ports(None, *sides)


def _changes(before: PortJson, after: PortJson, is_input: bool) -> Iterator[str]:
    """How one port has changed. An input's shape may grow more general, and an output's more specific."""
    if before.get("dtype") not in (None, after["dtype"]):
        yield f"was {before['dtype']}, and is {after['dtype']}"
    old, new = (None if (shape := port.get("shape")) is None else tuple(shape) for port in (before, after))
    if "shape" in before and not (_covers(new, old) if is_input else _covers(old, new)):
        yield f"had the shape {shape_text(old)}, and has {shape_text(new)}"
    if "quantization" in before and before["quantization"] != after.get("quantization"):
        yield "has another quantization, so its integers stand for other real numbers"
    known = {_identity(feature): feature for feature in before.get("features", [])}
    for feature in after.get("features", []) if known else ():
        if problem := _feature_change(known.get(_identity(feature)), feature):
            yield problem


def _identity(feature: FeatureJson) -> tuple[str, bool]:
    """A tf.SequenceExample may have a feature and a feature list with the same name."""
    return feature["name"], str(feature.get("kind")).endswith("_list")


def _feature_change(was: FeatureJson | None, now: FeatureJson) -> str | None:
    name = now["name"]
    if was and was.get("dtype") != now["dtype"]:
        return f"had the feature '{name}' as {was.get('dtype')}, and has it as {now['dtype']}"
    if now["required"] and not (was and was.get("required")):
        return f"now requires the feature '{name}'"
    saved_shape: object = was.get("shape") if was else None  # from JSON, so a list
    if was and "shape" in was and now["kind"] in ("dense", "dense_list") and saved_shape != list(now["shape"] or ()):
        return f"has a new shape for the feature '{name}', {shape_text(now['shape'])}"
    return None


def _covers(wide: Shape, narrow: Shape) -> bool:
    """Whether every tensor of the shape `narrow` has the shape `wide` too."""
    if wide is None or narrow is None:
        return wide is None
    return len(wide) == len(narrow) and all(w in (None, n) for w, n in zip(wide, narrow, strict=True))
