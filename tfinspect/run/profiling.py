"""Time and output bytes per op, over repeated runs."""

import statistics
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tfinspect.backends.base import Execution
from tfinspect.backends.request import Request
from tfinspect.base.arguments import checked
from tfinspect.base.errors import UsageError
from tfinspect.base.viewable import Records, headlined
from tfinspect.graph import walks
from tfinspect.graph.calls import is_arg
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import PRODUCTS, VARIABLES
from tfinspect.model import Operation
from tfinspect.run.inputs import gather
from tfinspect.run.opened import Opened


@dataclass
class Cost:
    """What one op, or a group of ops, takes in one run."""

    name: str
    type: str | None
    microseconds: float  # the median over the runs
    bytes: int
    calls: int
    device: str | None = None
    layer: str | None = None
    counts_for: str = ""  # the op in whose scope and layer it counts: a weight's reader, or the product in a fusion


class CostList(Records[Cost]):
    """A profile's costs by one grouping, the slowest first."""


@headlined
@dataclass
class Profile:
    """The costs of a run's ops."""

    ops: list[Cost]  # the slowest first
    run_microseconds: float  # the median time of a whole run in the runtime, without tracing
    runs: int
    events: list[dict[str, object]]  # of the last run, in Chrome's trace format
    overhead_microseconds: float = 0  # what tfinspect adds to a run, in passing values to the runtime and back

    def spent(self) -> dict[str, float]:
        """Microseconds by op name. The time of fused ops goes to the one that they count for."""
        found: dict[str, float] = {}
        for cost in self.ops:
            found[cost.counts_for] = found.get(cost.counts_for, 0) + cost.microseconds
        return found

    @checked
    def by(self, grouping: str, depth: int = 1) -> list[Cost]:
        """The costs by "op", "type", "layer" or "scope". Scopes go `depth` segments past the busiest prefix."""
        if grouping == "op":
            return CostList(self.ops)
        if grouping not in ("type", "layer", "scope"):
            raise UsageError(f"Costs cannot be grouped by '{grouping}'. Use op, type, layer or scope.")
        shared = _busy_prefix(self.ops)
        groups: dict[str, Cost] = {}
        for cost in self.ops:
            scopes = (cost.counts_for or cost.name).split("/")[:-1]
            start = len(shared) if scopes[: len(shared)] == shared else 0
            scope = "/".join(scopes[: start + depth]) or "(top level)"
            name = {"type": str(cost.type), "layer": cost.layer or "(no layer)", "scope": scope}[grouping]
            type, layer = cost.type if grouping == "type" else None, cost.layer if grouping == "layer" else None
            group = groups.setdefault(name, Cost(name, type, 0, 0, 0, layer=layer))
            group.microseconds += cost.microseconds
            group.bytes += cost.bytes
            group.calls += cost.calls
        return CostList(sorted(groups.values(), key=lambda cost: -cost.microseconds))


def profile(opened: Opened, request: Request, runs: int, warmup: int) -> Profile:
    """The whole model is timed first, in separate runs, as timing each op slows it and leaves the caches cold."""
    if runs < 1 or warmup < 0:
        raise UsageError("A profile needs at least one run, and no negative number of warm-up runs.")
    job, backend = gather(opened, request), opened.backend
    times, overheads, samples = [], [], []
    for _ in range(warmup):
        backend.values(job)
    for _ in range(runs):
        start = time.perf_counter()
        times.append(backend.seconds(job))
        overheads.append(time.perf_counter() - start - times[-1])
    for _ in range(runs):
        executions = backend.executions(job)
        samples.append(_costs(executions))
    for op, cost in samples[-1].items():
        cost.microseconds = statistics.median(each[op].microseconds for each in samples if op in each)
        charged = _charged_op(op, cost.type or "", job.demand.main)
        cost.counts_for, cost.layer = charged.name, layer.name if (layer := opened.layers.of(charged)) else None
    ops = sorted(samples[-1].values(), key=lambda cost: -cost.microseconds)
    return Profile(ops, statistics.median(times) * 1e6, runs, _events(executions), statistics.median(overheads) * 1e6)


def _charged_op(op: Operation, kernel: str, needs: Needs) -> Operation:
    """The op that a cost counts for. A fusion is named after its last op, and a variable lies outside its layer."""
    if kernel != op.type and ("Conv" in kernel or "MatMul" in kernel):
        upstream = (visit.link.op for visit in walks.tree(op, walks.sources, 5, cross=False))
        return op if op.role in PRODUCTS else next((each for each in upstream if each.role in PRODUCTS), op)
    if op.type in VARIABLES or is_arg(op):
        readers = (visit.link.op for visit in walks.tree(op, walks.readers, 8, cross=True))
        return next((each for each in readers if each in needs.ops and not is_arg(each) and not each.calls), op)
    return op


def _costs(executions: Iterable[Execution]) -> dict[Operation, Cost]:
    found: dict[Operation, Cost] = {}
    for each in executions:
        cost = found.setdefault(each.op, Cost(each.op.name, each.kernel, 0, 0, 0, each.device))
        cost.microseconds += each.microseconds
        cost.bytes += each.bytes
        cost.calls += 1
    return found


def _events(executions: Sequence[Execution]) -> list[dict[str, object]]:
    devices = {device: number for number, device in enumerate(dict.fromkeys(each.device for each in executions))}
    start = min((each.start for each in executions), default=0)
    events: list[dict[str, object]] = [
        {"name": "process_name", "ph": "M", "pid": pid, "args": {"name": name}} for name, pid in devices.items()
    ]
    for each in executions:
        when = {"ts": each.start - start, "dur": each.microseconds, "pid": devices[each.device], "tid": each.thread}
        events.append({"name": each.op.name, "cat": each.op.type, "ph": "X", **when})
    return events


def _busy_prefix(costs: Sequence[Cost]) -> list[str]:
    """The longest scope in which nine tenths of the time is spent."""
    prefix: list[str] = []
    while True:
        spent: dict[str, float] = {}
        for cost in costs:
            scopes = (cost.counts_for or cost.name).split("/")[:-1]
            if len(scopes) > len(prefix) + 1 and scopes[: len(prefix)] == prefix:
                spent[scopes[len(prefix)]] = spent.get(scopes[len(prefix)], 0) + cost.microseconds
        best = max(spent, key=spent.__getitem__, default=None)
        if best is None or spent[best] < 0.9 * sum(cost.microseconds for cost in costs):
            return prefix
        prefix.append(best)
