"""From the nodes that TensorFlow reports on back to the model's ops: where they ran, and for how long."""

import re
from collections import Counter
from collections.abc import Mapping

from tfinspect.backends.base import Execution
from tfinspect.backends.request import Device
from tfinspect.backends.tensorflow.sessions.handle import Measurements
from tfinspect.base.text import count, some
from tfinspect.model import Operation


def owner_of(node: str, owners: Mapping[str, Operation]) -> Operation | None:
    """The op behind a node. When TensorFlow lowers a loop or a branch, it puts a prefix before the names in it."""
    starts = (match.end() for match in re.finditer(r"^|/(?=run\d+/)", node))
    return owners.get(node) or next((owners[node[at:]] for at in starts if node[at:] in owners), None)


def placement_note(measurements: Measurements, owners: Mapping[str, Operation], chosen: Device) -> str:
    """How many of the model's ops ran on each device, with their types where that is not the chosen one."""
    where: dict[str, list[Operation]] = {}
    for node, device in measurements.placement():
        if op := owner_of(node, owners):
            where.setdefault(device, []).append(op)
    parts = []
    for device, ops in sorted(where.items(), key=lambda item: item[0] != chosen.short_name):
        types = "" if device == chosen.short_name else f" ({some(Counter(op.type for op in ops), 4)})"
        parts.append(f"{count(len(ops), 'op')} on {device}{types}")
    return f"Ran {' and '.join(parts) or 'no ops'}."


def executions_of(measurements: Measurements, owners: Mapping[str, Operation]) -> list[Execution]:
    """On a GPU an op's own time is only that of launching its kernels, so it gets the time of those kernels."""
    found: list[Execution] = []
    kernels: dict[Operation, float] = {}
    for run in measurements.node_runs():
        if not (op := owner_of(run.node, owners)):
            continue
        if run.device.endswith("/stream:all"):
            kernels[op] = kernels.get(op, 0) + run.microseconds
        elif "/stream:" not in run.device and "/memcpy" not in run.device and not run.device.startswith("/host:"):
            kernel = run.fusion or op.type
            found.append(Execution(op, kernel, run.device, run.thread, run.start, run.microseconds, run.bytes))
    launches = Counter(each.op for each in found)
    return [e._replace(microseconds=kernels[e.op] / launches[e.op]) if e.op in kernels else e for e in found]
