"""The steps of `extract`: cut, build, write to a draft, verify, and only then let the result appear."""

from __future__ import annotations

from pathlib import Path

from tfinspect import files, notes
from tfinspect.errors import RunError, UsageError
from tfinspect.extract import boundary, staging
from tfinspect.extract.building import Built, build
from tfinspect.extract.order import Extracted, Order
from tfinspect.extract.verification import DiffersError, verify
from tfinspect.formats.opening import open_stored
from tfinspect.graph.compiled import is_compiled
from tfinspect.notes import spelled
from tfinspect.rewrite.demand import Demand
from tfinspect.rewrite.standalone import encoding
from tfinspect.rewrite.standalone.saved_model import saved_model
from tfinspect.run import refusals
from tfinspect.run.opened import Opened
from tfinspect.run.tensorflow.sources import Sources
from tfinspect.safety import hazards
from tfinspect.signatures.guesses import guessed
from tfinspect.signatures.ports import Port, Ports
from tfinspect.text import some


def extract(opened: Opened, order: Order) -> Extracted:
    if order.request.options["target"]:
        raise UsageError(f"extract verifies a file on this machine. Leave {spelled().name('target')} out.")
    staging.refuse_place(order.path, order.is_graph, [*opened.stored.parts, *map(Path, opened.engine.op_libraries)])
    demand = boundary.cut(opened, order, open_compiled=True)
    compiled = [op.name for op in demand.ops if is_compiled(op)]
    try:
        made = _attempt(opened, order, demand)
        told = "are inlined, so they run op by op and may round in another way"
    except DiffersError:
        if not compiled:
            raise
        made = _attempt(opened, order, boundary.cut(opened, order, open_compiled=False))
        told = "stay whole, as they give other values op by op"
    if compiled:
        notes.note(f"The calls that XLA compiles ({some(compiled, 1)}) {told}.")
    return made


def _attempt(opened: Opened, order: Order, demand: Demand) -> Extracted:
    refusals.refuse(demand, known=False, safe=order.verify)
    with notes.progress("Extracting"), Sources(opened.stored).unchanged():
        built = build(opened, order, demand)
    if order.is_graph:
        with files.write_whole(order.path) as file:
            file.writelines(encoding.pieces(built.program, as_text=order.path.lower().endswith(".pbtxt")))
            file.flush()
            return _examined(opened, order, demand, built, Path(file.name))
    with staging.staged_folder(order.path) as folder:
        _write_saved_model(built, folder, order.path)
        return _examined(opened, order, demand, built, folder)


def _write_saved_model(built: Built, folder: Path, shown: str) -> None:
    nodes = list(built.variables.values())
    (folder / "saved_model.pb").write_bytes(saved_model(built.program, built.ports, nodes, built.fillers))
    (folder / "variables").mkdir()
    try:
        if built.variables:
            built.state.save(built.variables, str(folder / "variables" / "variables"))
    except RunError as error:
        if str(folder) not in str(error):
            raise
        cause = str(error).rpartition("; ")[2].split(".")[0].lower()
        raise UsageError(f"Cannot write {shown}: {cause}. Choose another place.") from None


def _examined(opened: Opened, order: Order, demand: Demand, built: Built, written: Path) -> Extracted:
    """Verify the draft, and describe it."""
    built.program.large.clear()
    verified = order.verify and verify(opened, order, demand, built, written)
    with notes.silenced():
        [stored] = open_stored(written, loaded_ops=opened.engine.ready(), infer=lambda *_: ())
    if risky := sorted({op.type for op in stored.graph.expanded() if hazards.effect(op)} - hazards.SAVER_OPS):
        notes.note(f"{order.path} has ops that reach outside it: {some(risky)}.")
    reasons = {port.name: port.reason for side in guessed(stored)[1:] for port in side} if order.is_graph else {}

    def as_read(port: Port) -> Port:
        found = port._replace(output=stored.output(port.name))
        return found._replace(key=None, reason=reasons.get(port.name, "asked for")) if order.is_graph else found

    sides = [list(map(as_read, side)) for side in (built.ports.inputs, built.ports.outputs)]
    length = sum(each.stat().st_size for each in (written, *written.rglob("*")) if each.is_file())
    ports = Ports(None if order.is_graph else built.ports.signature, *sides)
    return Extracted(order.path, ports, stored.op_counts().total(), length, verified)
