"""The document that `io --json` prints, and holding a model to a saved one."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfinspect import files
from tfinspect.check.findings import Finding
from tfinspect.errors import UsageError
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import PLACEHOLDERS
from tfinspect.run.opened import Opened
from tfinspect.signatures import ports
from tfinspect.signatures.document import VERSION
from tfinspect.tensors.shapes import Shape, shape_text

Record = dict[str, Any]
_REMEDY = "Undo the change, or update the callers and save io --json again."


def read(path: str | Path) -> Record:
    advice = "Make one with: tfinspect io MODEL --json > FILE"
    try:
        saved = json.loads(files.read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON ({error}). {advice}") from None
    if isinstance(saved, dict) and isinstance(saved.get("version"), int) and saved["version"] > VERSION:
        raise UsageError(f"{path} has format version {saved['version']}, from a later tfinspect. Upgrade tfinspect.")
    sides = [saved.get(side) for side in ("inputs", "outputs")] if isinstance(saved, dict) else [None]
    if not all(isinstance(side, list) and all(map(_is_port, side)) for side in sides) or not _is_text(
        saved.get("signature")
    ):
        raise UsageError(f"{path} is not the output of io --json. {advice}")
    return dict(saved)


def _is_text(value: object) -> bool:
    return value is None or isinstance(value, str)


def _is_port(port: Any) -> bool:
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


def broken_promises(opened: Opened, saved: Record) -> Iterator[Finding]:
    """What would break a caller written to `saved`. Callers of a signature go by key, so tensor names may change."""
    stored, key = opened.stored, saved.get("signature")
    if key is not None and key not in stored.signatures:
        yield Finding("io-changed", None, f"The signature '{key}' is gone. {_REMEDY}")
        return
    current = (_named(opened, saved) if key is None else ports.of_signature(stored, stored.signatures[key])).as_json()
    field = "name" if key is None else "key"
    for side in ("inputs", "outputs"):
        now, noun = {port[field]: port for port in current[side]}, side[:-1]
        for before in saved[side]:
            after = now.pop(before.get(field), None)
            for problem in _changes(before, after, side == "inputs") if after else ["is gone"]:
                yield Finding(
                    "io-changed", (after or before).get("op"), f"The {noun} '{before.get(field)}' {problem}. {_REMEDY}"
                )
        for name, added in now.items() if side == "inputs" else ():
            output = stored.output(added["name"])
            if output and output.op.type != "PlaceholderWithDefault":
                yield Finding("io-changed", added["op"], f"The input '{name}' is new, and has no default. {_REMEDY}")


def _named(opened: Opened, saved: Record) -> ports.Ports:
    """The tensors that a contract without a signature names, and the placeholders that its outputs need now."""
    stored = opened.stored
    inputs, outputs = (
        [o for port in saved[side] if (o := stored.output(port.get("name") or "")) and o.exists]
        for side in ("inputs", "outputs")
    )
    needed = [op.output(0) for op in Needs(outputs, inputs).ops if op.type in PLACEHOLDERS]
    inputs += [output for output in needed if output not in stored.assets]
    sides = (
        [ports.Port(None, o.name, o.dtype and o.dtype.base, o.shape, o) for o in side] for side in (inputs, outputs)
    )
    return ports.Ports(None, *sides)


def _changes(before: Record, after: Record, is_input: bool) -> Iterator[str]:
    if before.get("dtype") not in (None, after["dtype"]):
        yield f"was {before['dtype']}, and is {after['dtype']}"
    old, new = (None if port.get("shape") is None else tuple(port["shape"]) for port in (before, after))
    if "shape" in before and not (_covers(new, old) if is_input else _covers(old, new)):
        yield f"had the shape {shape_text(old)}, and has {shape_text(new)}"
    known = {feature["name"]: feature for feature in before.get("features", [])}
    for feature in after.get("features", []) if known else ():
        was = known.get(feature["name"], {"dtype": feature["dtype"]})
        if was.get("dtype") != feature["dtype"]:
            yield f"had the feature '{feature['name']}' as {was.get('dtype')}, and has it as {feature['dtype']}"
        elif feature["required"] and not was.get("required"):
            yield f"now requires the feature '{feature['name']}'"
        elif "shape" in was and feature["kind"] == "dense" and was["shape"] != list(feature["shape"] or ()):
            yield f"has a new shape for the feature '{feature['name']}', {shape_text(feature['shape'])}"


def _covers(wide: Shape, narrow: Shape) -> bool:
    """Whether every tensor of the shape `narrow` has the shape `wide` too."""
    if wide is None or narrow is None:
        return wide is None
    return len(wide) == len(narrow) and all(w in (None, n) for w, n in zip(wide, narrow, strict=True))
