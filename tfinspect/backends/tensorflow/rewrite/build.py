"""Building the GraphDef for a `TensorFlowDemand`: the nodes that fill its variables and tables, then its fetches.

`rewrite` builds it for a run. `reading_state` and `saving_state` get the contents of variables and tables out of a
session instead: as values, or into a checkpoint.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tfinspect.backends.tensorflow.rewrite.demand import Fill, TensorFlowDemand
from tfinspect.backends.tensorflow.rewrite.draft import Destination, Draft, Held, Upload
from tfinspect.backends.tensorflow.rewrite.emitter import Emitter
from tfinspect.backends.tensorflow.rewrite.nodes import add_assign
from tfinspect.backends.tensorflow.rewrite.probes import Probe, Watch, attach, joined
from tfinspect.backends.tensorflow.rewrite.repairs import Repairer
from tfinspect.graph import control_flow
from tfinspect.graph.resources import readable_type, variable_type
from tfinspect.graph.traits import VARIABLES
from tfinspect.graph.weights import Saved
from tfinspect.model import Operation, Output
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType, base_or_float


class Stage(NamedTuple):
    """Nodes to run before the fetch."""

    targets: list[str]
    fills: list[Fill]  # what stays filled once they have run; empty if they depend on feeds


@dataclass
class Rewritten:
    """A GraphDef, and how to run it: the uploads once, each stage in order, then the probes with the targets."""

    graph_def: bytes
    size: int  # in nodes
    placeholders: dict[Output, str]  # the node that takes each feed
    uploads: list[Upload]
    stages: list[Stage]
    probes: list[Probe]  # one for each of the demand's targets
    targets: list[str]
    owners: dict[str, Operation]  # the op behind each node
    held: Held  # what a session holds once it has these nodes
    notes: list[str]
    summaries: str | None = None  # the fetch of the probes that are joined


def rewrite(
    demand: TensorFlowDemand,
    types: Mapping[Output, DType],
    destination: Destination | None = None,
    watch: Watch | None = None,
) -> Rewritten:
    """`types` has the dtype of each feed. Without a destination, the graph needs nothing but TensorFlow to run."""
    draft = Draft(demand.stored, destination or Destination())
    stages = _fill_stages(draft, demand, types)
    serial = not demand.detached and any(map(control_flow.is_gated, demand.targets))
    emitter = Emitter(draft, demand, demand.main, types, serial)
    probes = [
        attach(emitter, output, types.get(output) or readable_type(output), watch or Watch())
        for output in demand.targets
    ]
    summaries = joined(draft.top, probes)
    targets = [*emitter.finish(), *map(emitter.name, demand.effects)]
    return replace(_finished(draft, demand, stages, probes, targets), summaries=summaries)


def reading_state(demand: TensorFlowDemand, types: Mapping[Output, DType], destination: Destination) -> Rewritten:
    """A probe for each variable among the demand's targets, and two for each table: its keys and its values."""
    draft = Draft(demand.stored, destination)
    stages = _fill_stages(draft, demand, types)
    edges = [edge for output in demand.targets for edge in _contents(draft, demand, output.op)]
    return _finished(draft, demand, stages, [Probe(edge) for edge in edges], [])


def saving_state(
    demand: TensorFlowDemand, types: Mapping[Output, DType], keys: Sequence[str], prefix: str, destination: Destination
) -> Rewritten:
    """A target that saves the variables among the demand's targets under `keys`, in the checkpoint at `prefix`."""
    draft = Draft(demand.stored, destination)
    stages = _fill_stages(draft, demand, types)
    values = [edge for output in demand.targets for edge in _contents(draft, demand, output.op)]
    entries = [draft.top.constant(each, dtypes.STRING) for each in (prefix, list(keys), [""] * len(keys))]
    kinds = [base_or_float(variable_type(output.op)[0]) for output in demand.targets]
    return _finished(draft, demand, stages, [], [draft.top.add("SaveV2", [*entries, *values], dtypes=kinds)])


def _fill_stages(draft: Draft, demand: TensorFlowDemand, types: Mapping[Output, DType]) -> list[Stage]:
    """Write the nodes that fill the resources which a demand reads."""
    return [*_restore(draft, demand), *_restore_tables(draft, demand, types), *_initialise(draft, demand, types)]


def _finished(
    draft: Draft, demand: TensorFlowDemand, stages: list[Stage], probes: list[Probe], targets: list[str]
) -> Rewritten:
    if draft.inner_feeds:
        stages.insert(0, Stage([store for _, store in draft.inner_feeds.values()], []))
    return Rewritten(
        draft.graph.SerializeToString(),
        len(draft.graph.node),
        draft.placeholders,
        draft.uploads,
        stages,
        probes,
        targets,
        draft.owners,
        draft.held,
        [*demand.notes(), *draft.notes()],
    )


def _restore(draft: Draft, demand: TensorFlowDemand) -> Iterator[Stage]:
    """Assign the checkpoint's values to the variables that have none yet."""
    wanted = {key: pair for key, pair in demand.restored.items() if (key, "restore") not in draft.held.filled}
    if not wanted:
        return
    top, repair = draft.top, Repairer(draft.stored.registry)
    ops = [op for op, _ in wanted.values()]
    types = [base_or_float(variable_type(op)[0]) for op in ops]
    values = draft.saved_values([saved for _, saved in wanted.values()], types, top)
    assigns = [
        add_assign(top.add, op.type, [draft.handle(op, repair(op).node), value], dtype)
        for op, dtype, value in zip(ops, types, values, strict=True)
    ]
    yield Stage([top.add("NoOp", [f"^{name}" for name in assigns])], [(key, "restore") for key in wanted])


def _restore_tables(draft: Draft, demand: TensorFlowDemand, types: Mapping[Output, DType]) -> Iterator[Stage]:
    """Import the checkpoint's keys and values into the mutable tables that no saver op fills."""
    for key, (table, name) in demand.tables.items():
        if (key, "restore") not in draft.held.filled:
            handle = Emitter(draft, demand, demand.setup_needs([table]), types).name(table)
            kinds = [table.attrs["key_dtype"], table.attrs["value_dtype"]]
            columns = draft.saved_values([Saved(f"{name}-keys"), Saved(f"{name}-values")], kinds, draft.top)
            type = "LookupTableImportV2" if table.output_type(0) == "resource" else "LookupTableImport"
            yield Stage([draft.top.add(type, [handle, *columns], Tin=kinds[0], Tout=kinds[1])], [(key, "restore")])


def _initialise(draft: Draft, demand: TensorFlowDemand, types: Mapping[Output, DType]) -> Iterator[Stage]:
    """The model's own ops that fill tables and other resources, one stage for each round."""
    pending = {fill: how for fill, how in demand.fills.items() if fill not in draft.held.filled}
    for number in sorted({number for number, _ in pending.values()}):
        fills = [fill for fill, (when, _) in pending.items() if when == number]
        sinks = [op for fill in fills for op in pending[fill][1]]
        needs = demand.setup_needs(sinks)
        emitter = Emitter(draft, demand, needs, types)
        for sink in sinks:
            emitter.keep(emitter.name(sink), sink.graph)
        yield Stage(emitter.finish(), [] if needs.fed else fills)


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
