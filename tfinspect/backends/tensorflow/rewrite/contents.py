"""The nodes that get the contents of variables and tables out of a session: as values, or into a checkpoint."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tfinspect.backends.tensorflow.rewrite.build import Rewritten, fill_stages, finished
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.backends.tensorflow.rewrite.draft import Destination, Draft
from tfinspect.backends.tensorflow.rewrite.emitter import Emitter
from tfinspect.backends.tensorflow.rewrite.probes import Probe
from tfinspect.backends.tensorflow.rewrite.repairs import Repairer
from tfinspect.graph.resources import variable_type
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Operation, Output
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType, base_or_float


def reading(demand: TensorFlowDemand, types: Mapping[Output, DType], destination: Destination) -> Rewritten:
    """A probe for each variable among the demand's targets, and two for each table: its keys and its values."""
    draft = Draft(demand.stored, destination)
    stages = fill_stages(draft, demand, types)
    edges = [edge for output in demand.targets for edge in _contents(draft, demand, output.op)]
    return finished(draft, demand, stages, [Probe(edge) for edge in edges], [])


def saving(
    demand: TensorFlowDemand, types: Mapping[Output, DType], keys: Sequence[str], prefix: str, destination: Destination
) -> Rewritten:
    """A target that saves the variables among the demand's targets under `keys`, in the checkpoint at `prefix`."""
    draft = Draft(demand.stored, destination)
    stages = fill_stages(draft, demand, types)
    values = [edge for output in demand.targets for edge in _contents(draft, demand, output.op)]
    entries = [draft.top.constant(each, dtypes.STRING) for each in (prefix, list(keys), [""] * len(keys))]
    kinds = [base_or_float(variable_type(output.op)[0]) for output in demand.targets]
    return finished(draft, demand, stages, [], [draft.top.add("SaveV2", [*entries, *values], dtypes=kinds)])


def _contents(draft: Draft, demand: TensorFlowDemand, op: Operation) -> list[str]:
    if op.num_inputs:
        handle = Emitter(draft, demand, demand.setup_needs([op]), {}).name(op)
    else:
        handle = draft.handle(op, Repairer(draft.stored.registry)(op).node)
    if op.type == "VarHandleOp":
        return [draft.top.add("ReadVariableOp", [handle], dtype=base_or_float(variable_type(op)[0]))]
    if op.type in VARIABLES:
        return [draft.top.add("Identity", [handle], T=base_or_float(variable_type(op)[0]))]
    type = "LookupTableExportV2" if op.output_type(0) == "resource" else "LookupTableExport"
    export = draft.top.add(type, [handle], Tkeys=op.attrs["key_dtype"], Tvalues=op.attrs["value_dtype"])
    return [f"{export}:0", f"{export}:1"]
