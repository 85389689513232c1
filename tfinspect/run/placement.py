"""Choosing a device, on this machine or on a TensorFlow server, and reporting where ops ran."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from tfinspect.engine.client import Engine, TensorFlowError
from tfinspect.engine.messages import Device
from tfinspect.errors import RunError, UsageError
from tfinspect.formats.definitions import protos
from tfinspect.graph.pins import short_name
from tfinspect.model import Operation
from tfinspect.text import brief, count, some

_CONNECT_SECONDS = 3
_ANSWER_SECONDS = 6
_MOST_CPUS = 64


def parse_device(text: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"/?(?:device:)?(cpu|gpu)(?::(\d{1,4}))?|(auto)", text.strip().lower())
    if not match:
        raise UsageError(
            f"'{brief(text)}' is not a device. Use auto, cpu, gpu or gpu:N; the devices command lists them."
        )
    return match[1] or match[3], int(match[2]) if match[2] else None


def session_config(device: str, target: str | None, optimize: bool = False) -> bytes:
    """`cpu:N` splits the processor into that many devices and one more."""
    kind, index = parse_device(device)
    config = protos.ConfigProto(allow_soft_placement=True, isolate_session_state=True)
    config.gpu_options.allow_growth = True
    if kind == "cpu" and not target:
        config.device_count["CPU"] = min((index or 0) + 1, _MOST_CPUS)
        config.device_count["GPU"] = 0
    if not optimize:
        config.graph_options.optimizer_options.opt_level = protos.OptimizerOptions.L0
        config.graph_options.rewrite_options.disable_meta_optimizer = True
    return bytes(config.SerializeToString())


def list_devices(engine: Engine, target: str | None = None, device: str = "auto") -> list[Device]:
    if target:
        _knock(target)
    silent = (
        f"{target} does not answer as a TensorFlow server, or waits for the rest of its cluster. Check the address."
    )
    number = next(engine.session_numbers)
    try:
        with engine.time_limit(_ANSWER_SECONDS if target else None, silent):
            engine.call("open_session", number, session_config(device, target), target or "")
            devices: list[Device] = engine.call("in_session", number, "devices")
            engine.call("close_session", number)
    except TensorFlowError as error:
        detail = brief(str(error).split("\n")[0], 200)
        raise RunError(
            f"{silent} ({detail})" if target else f"TensorFlow cannot set up its devices: {detail}"
        ) from None
    return [each for each in devices if not each.type.startswith("XLA_")]


def choose_device(engine: Engine, device: str, target: str | None) -> str:
    """The full name of the device to run on."""
    kind, index = parse_device(device)
    offered = list_devices(engine, target, device)
    for type in ("GPU", "CPU") if kind == "auto" else (kind.upper(),):
        for each in offered:
            if each.type == type and (index is None or each.name.endswith(f":{index}")):
                return each.name
    advice = "For an NVIDIA GPU, install tfinspect with its gpu extra; otherwise use" if kind == "gpu" else "Use"
    names = some(short_name(each.name) for each in offered)
    raise RunError(f"There is no device {device}: TensorFlow offers {names}. {advice} --device cpu.")


def placement(metadata: Any, owners: Mapping[str, Operation]) -> dict[str, list[Operation]]:
    """The model's ops on each device, from a run's partition graphs."""
    found: dict[str, list[Operation]] = {}
    for graph in metadata.partition_graphs:
        for node in graph.node:
            if (op := owner_of(node.name, owners)) and node.op not in (
                "_Send",
                "_Recv",
                "_HostSend",
                "_HostRecv",
                "_Arg",
            ):
                found.setdefault(short_name(node.device), []).append(op)
    return found


def placement_note(where: Mapping[str, list[Operation]], chosen: str) -> str:
    parts = []
    for device, ops in sorted(where.items(), key=lambda item: item[0] != short_name(chosen)):
        types = "" if device == short_name(chosen) else f" ({some(Counter(op.type for op in ops), 4)})"
        parts.append(f"{count(len(ops), 'op')} on {device}{types}")
    return f"Ran {' and '.join(parts) or 'no ops'}."


def owner_of(node: str, owners: Mapping[str, Operation]) -> Operation | None:
    """The op behind a node. When TensorFlow opens a loop or a branch, it puts a prefix before the names in it."""
    starts = (match.end() for match in re.finditer(r"^|/(?=run\d+/)", node))
    return owners.get(node) or next((owners[node[at:]] for at in starts if node[at:] in owners), None)


def _knock(target: str) -> None:
    """gRPC retries a dead address for ever, so try it first."""
    import socket

    match = re.fullmatch(r"grpc://(?:\[([^\]]+)\]|([^:/\s]+)):(\d{1,5})", target)
    if not match or int(match[3]) > 65535:
        raise UsageError(f"'{brief(target)}' is not a target. Write grpc://HOST:PORT.")
    try:
        socket.create_connection((match[1] or match[2], int(match[3])), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", None) or error).lower()
        raise RunError(f"Cannot reach {target}: {reason}. Check the address, and that the server is running.") from None
