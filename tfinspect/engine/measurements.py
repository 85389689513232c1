"""What TensorFlow's RunMetadata says of a run, as plain records."""

from __future__ import annotations

import re
from typing import NamedTuple

from tfinspect.engine.messages import LOCAL
from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.tensor_protos import shape_from
from tfinspect.tensors import dtypes
from tfinspect.tensors.shapes import elements

_TRANSFERS = frozenset(("_Send", "_Recv", "_HostSend", "_HostRecv", "_Arg"))


class NodeRun(NamedTuple):
    """One execution of a node. A GPU's kernels are listed again, with their stream as the device."""

    node: str
    device: str
    fusion: str | None  # the kernel's name, if TensorFlow fused several ops into this node
    start: int  # in microseconds
    microseconds: float
    bytes: int  # of its outputs
    thread: int


class Measurements:
    def __init__(self, run_metadata: bytes, seconds: float) -> None:
        self.seconds = seconds  # of the whole run, inside TensorFlow
        self._metadata = protos.RunMetadata.FromString(run_metadata)

    def placement(self) -> list[tuple[str, str]]:
        """Each node that computes, with its device."""
        nodes = (node for graph in self._metadata.partition_graphs for node in graph.node)
        return [(node.name, node.device.removeprefix(LOCAL)) for node in nodes if node.op not in _TRANSFERS]

    def node_runs(self) -> list[NodeRun]:
        devices = self._metadata.step_stats.dev_stats
        return [_node_run(stats, each.device.removeprefix(LOCAL)) for each in devices for stats in each.node_stats]


def _node_run(stats: protos.NodeExecStats, device: str) -> NodeRun:
    fusion = re.search(r" = _(?:MklNative|Mkl)?(\w*(?:Fused|With)\w+)\(", stats.timeline_label)
    size = 0
    for output in stats.output:
        dtype = dtypes.from_number(output.tensor_description.dtype)
        size += (elements(shape_from(output.tensor_description.shape)) or 0) * (dtype.size if dtype else 0)
    # The executor fills in both units. A GPU's tracer gives only whole microseconds, rounded down.
    duration = stats.all_end_rel_nanos / 1000 or stats.all_end_rel_micros
    name = stats.node_name.partition(":")[0]
    return NodeRun(name, device, fusion[1] if fusion else None, stats.all_start_micros, duration, size, stats.thread_id)
