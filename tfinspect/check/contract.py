"""Reading a contract: a model's inputs and outputs as JSON, saved so that later versions can be held to them."""

import json
from pathlib import Path
from typing import TypedDict, TypeGuard

from tfinspect.base import files
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.graph.ports import VERSION, PortJson


class Contract(TypedDict, total=False):
    """A saved `Ports.as_json()`. People edit these files, so any field of a port may be missing."""

    signature: str | None
    inputs: list[PortJson]
    outputs: list[PortJson]


def read(path: str | Path) -> Contract:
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
