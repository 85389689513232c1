"""Time and output bytes per op, from TensorFlow's own step statistics."""

import re
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tfinspect.errors import UsageError
from tfinspect.formats.tensorflow.tensor_protos import shape_from
from tfinspect.graph.pins import short_name
from tfinspect.model import Operation, Output
from tfinspect.names.lookup import Names
from tfinspect.run.inputs import Inputs, gather
from tfinspect.run.options import RunOptions
from tfinspect.run.placement import owner_of
from tfinspect.run.runner import Runner
from tfinspect.tensors import dtypes
from tfinspect.tensors.shapes import elements


@dataclass
class Cost:
    """What one op, or a group of ops, takes in one run."""

    name: str
    type: str | None
    microseconds: float  # the median over the runs
    bytes: int
    calls: int
    device: str | None = None


@dataclass
class Profile:
    ops: list[Cost]  # the slowest first
    run_microseconds: float  # the median time of a whole run without tracing
    runs: int
    events: list[dict[str, Any]]  # of the last run, in Chrome's trace format

    def by(self, grouping: str, depth: int = 1) -> list[Cost]:
        """The costs by "op", "type" or "scope". Scopes count `depth` segments past the prefix that the work shares."""
        if grouping == "op":
            return self.ops
        if grouping not in ("type", "scope"):
            raise UsageError(f"Costs cannot be grouped by '{grouping}'. Use op, type or scope.")
        shared = _busy_prefix(self.ops)
        groups: dict[str, Cost] = {}
        for cost in self.ops:
            scopes = cost.name.split("/")[:-1]
            start = len(shared) if scopes[: len(shared)] == shared else 0
            name = str(cost.type) if grouping == "type" else "/".join(scopes[: start + depth]) or "(top level)"
            group = groups.setdefault(name, Cost(name, cost.type if grouping == "type" else None, 0, 0, 0))
            group.microseconds += cost.microseconds
            group.bytes += cost.bytes
            group.calls += cost.calls
        return sorted(groups.values(), key=lambda cost: -cost.microseconds)


def profile(
    names: Names, runner: Runner, targets: Sequence[Output], inputs: Inputs, options: RunOptions, runs: int, warmup: int
) -> Profile:
    if runs < 1 or warmup < 0:
        raise UsageError("A profile needs at least one run, and no negative number of warm-up runs.")
    demand, feeds = gather(names, runner, targets, inputs, options.allow)
    times, samples = [], []
    for _ in range(warmup):
        runner.run(demand, feeds, options)
    for _ in range(runs):
        run = runner.run(demand, feeds, options, trace=True)
        samples.append(_costs(run.metadata, run.owners))
        start = time.perf_counter()
        runner.run(demand, feeds, options)
        times.append(time.perf_counter() - start)
    for op, cost in samples[-1].items():
        cost.microseconds = statistics.median(each[op].microseconds for each in samples if op in each)
    ops = sorted(samples[-1].values(), key=lambda cost: -cost.microseconds)
    return Profile(ops, statistics.median(times) * 1e6, runs, _events(run.metadata, run.owners))


def _timed(metadata: Any, owners: Mapping[str, Operation]) -> list[tuple[Operation, str, Any]]:
    """Each execution of one of the model's ops. A GPU's kernels are listed again under their streams."""
    return [
        (op, short_name(device.device), node)
        for device in metadata.step_stats.dev_stats
        for node in device.node_stats
        if (op := owner_of(node.node_name.partition(":")[0], owners))
    ]


def _duration(node: Any) -> float:
    return float(node.all_end_rel_nanos / 1000 or node.all_end_rel_micros)


def _costs(metadata: Any, owners: Mapping[str, Operation]) -> dict[Operation, Cost]:
    found: dict[Operation, Cost] = {}
    kernels: dict[Operation, float] = {}
    for op, device, node in _timed(metadata, owners):
        if device.endswith("/stream:all"):
            kernels[op] = kernels.get(op, 0) + _duration(node)
        elif "/stream:" not in device and "/memcpy" not in device and not device.startswith("/host:"):
            cost = found.setdefault(op, Cost(op.name, _kernel_type(node, op), 0, 0, 0, device))
            cost.microseconds += _duration(node)
            cost.bytes += sum(_bytes(output.tensor_description) for output in node.output)
            cost.calls += 1
    for op in kernels.keys() & found.keys():  # on a GPU, the op's own time is only that of launching its kernels
        found[op].microseconds = kernels[op]
    return found


def _kernel_type(node: Any, op: Operation) -> str:
    """The op's type, unless TensorFlow ran a fusion of several ops under its name."""
    match = re.search(r" = _(?:MklNative|Mkl)?(\w*(?:Fused|With)\w+)\(", node.timeline_label)
    return match[1] if match else op.type


def _bytes(description: Any) -> int:
    dtype = dtypes.from_number(description.dtype)
    return (elements(shape_from(description.shape)) or 0) * (dtype.size if dtype else 0)


def _events(metadata: Any, owners: Mapping[str, Operation]) -> list[dict[str, Any]]:
    timed = [each for each in _timed(metadata, owners) if not each[1].startswith("/host:")]
    devices = {device: number for number, device in enumerate(dict.fromkeys(device for _, device, _ in timed))}
    start = min((node.all_start_micros for _, _, node in timed), default=0)
    labels = [{"name": "process_name", "ph": "M", "pid": pid, "args": {"name": name}} for name, pid in devices.items()]
    return labels + [
        {
            "name": op.name,
            "cat": op.type,
            "ph": "X",
            "ts": node.all_start_micros - start,
            "dur": _duration(node),
            "pid": devices[device],
            "tid": node.thread_id,
        }
        for op, device, node in timed
    ]


def _busy_prefix(costs: Sequence[Cost]) -> list[str]:
    """The longest scope in which nine tenths of the time is spent."""
    prefix: list[str] = []
    while True:
        spent: dict[str, float] = {}
        for cost in costs:
            scopes = cost.name.split("/")[:-1]
            if len(scopes) > len(prefix) + 1 and scopes[: len(prefix)] == prefix:
                spent[scopes[len(prefix)]] = spent.get(scopes[len(prefix)], 0) + cost.microseconds
        best = max(spent, key=spent.__getitem__, default=None)
        if best is None or spent[best] < 0.9 * sum(cost.microseconds for cost in costs):
            return prefix
        prefix.append(best)
