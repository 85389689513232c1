"""The steps of `extract`: cut, build, write to a temporary path, verify, and only then move the result into place."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from tfinspect.backends.tensorflow.backend import TensorFlowBackend
from tfinspect.backends.tensorflow.loading import read_plain
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.backends.tensorflow.safety import hazards
from tfinspect.backends.tensorflow.sessions import refusals
from tfinspect.backends.tensorflow.sessions.refusals import by_cutting
from tfinspect.backends.tensorflow.sessions.sources import Sources
from tfinspect.backends.tensorflow.standalone import encoding
from tfinspect.base import files, notes
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.extract import boundary
from tfinspect.extract.building import Built, build
from tfinspect.extract.plan import Extracted, Plan, Source, Written
from tfinspect.extract.verification import MismatchError, verify
from tfinspect.graph.modules import is_compiled
from tfinspect.graph.ports import Port, Ports
from tfinspect.run.opened import Opened


def write(opened: Opened, plan: Plan) -> Written:
    if not isinstance(opened.backend, TensorFlowBackend):
        advice = "Write a .tflite file, or use" if opened.stored.kind == "tflite" else "Use"
        raise UsageError(
            f"Cannot write that from this {opened.stored.title}. {advice} the model that it was converted from."
        )
    source = cast(Source, opened)
    with source.backend.diagnosing(), by_cutting():
        return _extract(source, plan)


def _extract(opened: Source, plan: Plan) -> Written:
    if plan.request.options["target"]:
        raise UsageError(f"extract verifies a file on this machine. Leave {spelled().name('target')} out.")
    demand = boundary.cut(opened, plan, open_compiled=True)
    compiled = [op.name for op in demand.ops if is_compiled(op)]
    try:
        made = _attempt(opened, plan, demand)
        outcome = "are inlined, so they run op by op and may round differently"
    except MismatchError:
        if not compiled:
            raise
        made = _attempt(opened, plan, boundary.cut(opened, plan, open_compiled=False))
        outcome = "stay whole, as they give other values op by op"
    if compiled:
        notes.note(f"The calls that XLA compiles ({some(compiled, 1)}) {outcome}.")
    return made


def _attempt(opened: Source, plan: Plan, demand: TensorFlowDemand) -> Written:
    refusals.refuse(demand, known=False, safe=plan.verify or plan.is_for_converter)
    with notes.progress("Extracting"), Sources(opened.stored).unchanged():
        built = build(opened, plan, demand)
    if plan.is_graph:
        with files.write_whole(plan.path) as file:
            file.writelines(encoding.pieces(built.program, as_text=plan.path.lower().endswith(".pbtxt")))
            file.flush()
            return _verified(opened, plan, demand, built, Path(file.name))
    with _staged_folder(plan.path) as folder:
        _write_saved_model(built, folder, plan.path)
        return _verified(opened, plan, demand, built, folder)


def _write_saved_model(built: Built, folder: Path, shown: str) -> None:
    nodes = list(built.variables.values())
    (folder / "saved_model.pb").write_bytes(encoding.saved_model(built.program, built.ports, nodes, built.fillers))
    (folder / "variables").mkdir()
    try:
        if built.variables:
            built.state.save(built.variables, str(folder / "variables" / "variables"))
    except RunError as error:
        if str(folder) not in str(error):
            raise
        cause = str(error).rpartition("; ")[2].split(".")[0].lower()
        raise UsageError(f"Cannot write {shown}: {cause}. Choose another place.") from None


def _verified(opened: Source, plan: Plan, demand: TensorFlowDemand, built: Built, written: Path) -> Written:
    """Verify the draft, and describe it."""
    built.program.large.clear()
    verified = plan.verify and verify(opened, plan, demand, built, written)
    stored = read_plain(written, opened.backend.child.op_lists())
    if risky := sorted({op.type for op in stored.graph.expanded() if hazards.effect(op)} - hazards.SAVER_OPS):
        notes.note(f"{plan.path} has ops that reach outside it: {some(risky)}.")
    reasons = {port.name: port.reason for side in stored.ports(None)[1:] for port in side} if plan.is_graph else {}

    def as_read(port: Port) -> Port:
        found = port._replace(output=stored.output(port.name))
        return found._replace(key=None, reason=reasons.get(port.name, "asked for")) if plan.is_graph else found

    sides = [list(map(as_read, side)) for side in (built.ports.inputs, built.ports.outputs)]
    length = sum(each.stat().st_size for each in (written, *written.rglob("*")) if each.is_file())
    ports = Ports(None if plan.is_graph else built.ports.signature, *sides)
    keys = [[port.label for port in side] for side in built.ports[1:]]
    facts = Extracted(plan.path, ports, stored.op_counts().total(), length, verified)
    return Written(facts, keys, built.inputs, built.program.owners)


@contextmanager
def _staged_folder(path: str) -> Iterator[Path]:
    """A new folder beside `path`, which takes its place if the block succeeds."""
    target = files.real_path(path)
    draft = files.draft_beside(target)
    try:
        draft.mkdir()
        yield draft
        for written in filter(Path.is_file, draft.rglob("*")):
            with written.open("r+b") as file:  # Windows syncs no read-only handle
                os.fsync(file.fileno())
        if target.is_dir():
            target.rmdir()  # Windows replaces no folder. This fails if something has been put there meanwhile
        draft.rename(target)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {files.reason(error)}. Choose another place.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
