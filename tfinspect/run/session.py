"""One TensorFlow session for a model. Each new request extends its graph, and variables and tables last across them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfinspect import notes
from tfinspect.engine.client import Engine, TensorFlowError
from tfinspect.engine.messages import RawTensor
from tfinspect.errors import RunError
from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph import control_flow
from tfinspect.model import Operation, Output
from tfinspect.rewrite import probes
from tfinspect.rewrite.demand import Demand, Fill
from tfinspect.rewrite.draft import Lasting, Program
from tfinspect.rewrite.emitter import Emitter
from tfinspect.rewrite.nodes import UnknownShape
from tfinspect.rewrite.probes import Probe, Readout
from tfinspect.rewrite.repairs import Repairer
from tfinspect.run import failures, placement
from tfinspect.run.options import RunOptions
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.variables.resources import variable_type
from tfinspect.variables.saver import Saved

_UPLOAD_BYTES = 256 << 20  # sent in one request, well under protobuf's limit for a remote session


class Stage(NamedTuple):
    """Ops to run before the fetch."""

    targets: list[str]
    fills: list[Fill]  # what is filled for good once they have run; nothing if they depend on feeds


@dataclass
class Plan:
    """The nodes that serve one request."""

    program: Program
    types: dict[Output, DType]
    cap: int
    stages: list[Stage] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    has_run: bool = False


class Session:
    def __init__(self, stored: StoredModel, engine: Engine, options: RunOptions) -> None:
        self.device = placement.choose_device(engine, options.device, options.target)
        self.size = 0  # in nodes
        self.plans: dict[object, Plan] = {}
        self._stored, self._engine, self._options = stored, engine, options
        self._number, self._generation = next(engine.session_numbers), engine.generation
        self._lasting = Lasting()
        self._filled: set[Fill] = set()
        self._programs = 0
        self._readers: dict[DType, tuple[list[str], str]] = {}
        config = placement.session_config(options.device, options.target, options.optimize)
        engine.call("open_session", self._number, config, options.target or "")

    @property
    def is_alive(self) -> bool:
        return self._generation == self._engine.generation

    def close(self) -> None:
        if self.is_alive:
            with suppress(RunError), self._engine.time_limit(2, "closing"):
                self._engine.call("close_session", self._number)

    def prepare(self, demand: Demand, types: dict[Output, DType], summary: bool, options: RunOptions) -> Plan:
        plan = Plan(self._new_program(options.seeded), types, options.max_iterations)
        program = plan.program
        self._add_restore(plan, demand)
        pending = {fill: how for fill, how in demand.fills.items() if fill not in self._filled}
        for turn in sorted({turn for turn, _ in pending.values()}):
            fills = [fill for fill, (when, _) in pending.items() if when == turn]
            sinks = [op for fill in fills for op in pending[fill][1]]
            needs = demand.setup_needs(sinks)
            emitter = Emitter(program, demand, needs, types)
            for sink in sinks:
                emitter.keep(emitter.name(sink), sink.graph)
            plan.stages.append(Stage(emitter.finish(), [] if needs.fed else fills))
        serial = not demand.detached and any(map(control_flow.is_gated, demand.targets))
        emitter = Emitter(program, demand, demand.main, types, serial)
        for output in demand.targets:
            dtype = types.get(output) or probes.readable_type(output)
            plan.probes.append(probes.attach(emitter, output, dtype, summary, plan.cap, demand.detached))
        plan.targets = emitter.finish()
        plan.stages.insert(0, Stage([store for _, store in program.inner_feeds.values()], []))
        self._extend(program)
        for text in program.repair_notes():
            notes.note(text)
        return plan

    def run(self, plan: Plan, feeds: Mapping[Output, Array], run_options: Any = None) -> tuple[list[Readout], Any]:
        """Each target's values, and the RunMetadata."""
        program = plan.program
        given = {name: probes.to_raw(feeds[o], plan.types[o]) for o, name in program.placeholders.items()}
        for stage in plan.stages:
            if stage.targets and not (stage.fills and self._filled.issuperset(stage.fills)):
                self._run(program, given, [], stage.targets)
                self._filled.update(stage.fills)
        fetches = [probe.fetch for probe in plan.probes if probe.fetch]
        values, metadata = self._run(program, given, fetches, plan.targets, run_options)
        drains = [probe.drain for probe in plan.probes if probe.drain]
        rows = self._run(program, {}, [n for d in drains for n in d[:2]], [d[2] for d in drains])[0] if drains else []
        fetched, tapped = iter(values), iter(rows)
        return [
            probes.drained(next(tapped), next(tapped), plan.cap)
            if p.drain
            else Readout([next(fetched)] if p.fetch else [])
            for p in plan.probes
        ], metadata

    def read_saved(self, saved: Saved, dtype: DType) -> Array:
        """One entry of the checkpoint, which no variable keeps."""
        import numpy as np

        assert self._stored.checkpoint
        program = self._new_program()
        if dtype not in self._readers:
            inputs = [program.top.add("Placeholder", dtype=dtypes.STRING, shape=UnknownShape) for _ in range(3)]
            restore = program.top.add("RestoreV2", inputs, dtypes=[dtype])
            self._extend(program)
            self._readers[dtype] = (inputs, restore)
        inputs, restore = self._readers[dtype]
        columns = (
            self._stored.checkpoint.pattern.encode(errors="surrogateescape"),
            [saved.key.encode()],
            [saved.part.encode()],
        )
        given = {
            name: probes.to_raw(np.array(c, object), dtypes.STRING) for name, c in zip(inputs, columns, strict=True)
        }
        return self._run(program, given, [restore], [])[0][0]

    def _new_program(self, seeded: bool = False) -> Program:
        self._programs += 1
        return Program(
            self._stored, self._lasting.copy(), f"run{self._programs}/", self.device, self._options.optimize, seeded
        )

    def _add_restore(self, plan: Plan, demand: Demand) -> None:
        wanted = {key: pair for key, pair in demand.restored.items() if (key, "restore") not in self._filled}
        if not wanted or not self._stored.checkpoint:
            return
        program, repair = plan.program, Repairer(self._stored.registry)
        ops: list[Operation] = [op for op, _ in wanted.values()]
        types = [variable_type(op)[0] or dtypes.FLOAT32 for op in ops]
        restore = program.top.restore(self._stored.checkpoint.pattern, [saved for _, saved in wanted.values()], types)
        assigns = []
        for number, (op, dtype) in enumerate(zip(ops, types, strict=True)):
            inputs = [program.handle(op, repair(op).node), f"{restore}:{number}"]
            if op.type == "VarHandleOp":
                assigns.append(program.top.add("AssignVariableOp", inputs, dtype=dtype))
            else:
                assigns.append(program.top.add("Assign", inputs, T=dtype, validate_shape=False))
        plan.stages.append(
            Stage([program.top.add("NoOp", [f"^{name}" for name in assigns])], [(k, "restore") for k in wanted])
        )

    def _extend(self, program: Program) -> None:
        self._call(program, "extend", program.graph.SerializeToString())
        self.size += len(program.graph.node)
        program.graph = None
        batch: dict[str, RawTensor] = {}
        targets, length = [], 0
        for number, (placeholder, store, tensor) in enumerate(program.uploads, 1):
            batch[placeholder] = program.raw_upload(tensor)
            targets.append(store)
            length += (self._stored.file.blobs.span(tensor) or (0, 0))[1]
            if length > _UPLOAD_BYTES or number == len(program.uploads):
                self._run(program, batch, [], targets)
                batch, targets, length = {}, [], 0
        self._lasting = program.lasting

    def _run(
        self,
        program: Program,
        feeds: Mapping[str, RawTensor],
        fetches: Sequence[str],
        targets: Sequence[str],
        options: Any = None,
    ) -> tuple[list[Array], Any]:
        values, metadata = self._call(
            program, "run", feeds, fetches, targets, options.SerializeToString() if options else b""
        )
        return [probes.from_raw(value) for value in values], protos.RunMetadata.FromString(metadata)

    def _call(self, program: Program, method: str, *args: object) -> Any:
        try:
            return self._engine.call("in_session", self._number, method, *args)
        except TensorFlowError as error:
            raise failures.explain(str(error), program.owners, self._stored, bool(self._options.target)) from None
