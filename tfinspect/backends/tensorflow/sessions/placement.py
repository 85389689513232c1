"""Choosing a device, on this machine or on a TensorFlow server."""

import re

from tfinspect.backends.request import Device
from tfinspect.backends.tensorflow.engine.client import Engine
from tfinspect.backends.tensorflow.sessions.handle import SessionConfig, SessionHandle
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, some
from tfinspect.process.client import WorkerError

_CONNECT_SECONDS = 3
_ANSWER_SECONDS = 6
_MOST_CPUS = 64


def parse_device(text: str) -> tuple[str, int | None]:
    """The kind (auto, cpu or gpu), and the index if one is given."""
    match = re.fullmatch(r"/?(?:device:)?(cpu|gpu)(?::(\d{1,4}))?|(auto)", text.strip().lower())
    if not match:
        raise UsageError(
            f"'{brief(text)}' is not a device. Use auto, cpu, gpu or gpu:N; the devices command lists them."
        )
    return match[1] or match[3], int(match[2]) if match[2] else None


def session_config(device: str, target: str | None) -> SessionConfig:
    """`cpu:N` splits the processor into N + 1 devices."""
    kind, index = parse_device(device)
    return SessionConfig(target, min((index or 0) + 1, _MOST_CPUS) if kind == "cpu" and not target else None)


def list_devices(engine: Engine, target: str | None = None, device: str = "auto") -> list[Device]:
    if target:
        _check_reachable(target)
    silent = (
        f"{target} does not answer as a TensorFlow server, or waits for the rest of its cluster. Check the address."
    )
    try:
        with engine.time_limit(_ANSWER_SECONDS if target else None, silent):
            session = SessionHandle(engine, session_config(device, target))
            devices = session.devices()
            session.close()
    except WorkerError as error:
        detail = brief(error.report.split("\n")[0], 200)
        raise RunError(
            f"{silent} ({detail})" if target else f"TensorFlow cannot set up its devices: {detail}"
        ) from None
    return [each for each in devices if not each.type.startswith("XLA_")]


def choose_device(engine: Engine, device: str, target: str | None) -> Device:
    """The offered device that a name such as `auto` or `gpu:1` stands for."""
    kind, index = parse_device(device)
    offered = list_devices(engine, target, device)
    for type in ("GPU", "CPU") if kind == "auto" else (kind.upper(),):
        for each in offered:
            if each.type == type and (index is None or each.name.endswith(f":{index}")):
                return each
    advice = "For an NVIDIA GPU, install tfinspect with its gpu extra; otherwise use" if kind == "gpu" else "Use"
    names = some(each.short_name for each in offered)
    raise RunError(
        f"There is no device {device}: TensorFlow offers {names}. {advice} {spelled().option('device', 'cpu')}."
    )


def has_tf32(device: Device, target: str | None) -> bool:
    """Whether TF32 can be switched on a device. A server keeps its own setting."""
    return device.type == "GPU" and not target


def _check_reachable(target: str) -> None:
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
