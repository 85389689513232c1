"""The ops that a converter or a runtime rejects: under the model's own names, each with a next step."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from tfinspect.backends.findings import Finding, Hit, grouped
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief
from tfinspect.convert.messages import Rejected
from tfinspect.graph.calls import inlined, origin
from tfinspect.graph.control_flow import is_gated
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import PRODUCTS
from tfinspect.model import Operation, Output
from tfinspect.run.inputs import input_name
from tfinspect.run.opened import Opened

RULE = "unsupported-op"


def blockers(
    model: Opened, found: Sequence[tuple[Operation | None, Rejected]], who: str, suffix: str
) -> Iterator[Finding]:
    """`found` has the model's op for each, where that is known. `suffix` is of the file that a cut would write."""
    ops = list(dict.fromkeys(op for op, _ in found if op))
    unsized = {op for op, rejected in found if rejected.needs_sizes}
    cut, at_ends = _cut_without(model, [op for op in ops if op not in unsized], suffix)
    computing = Needs((port.output for port in model.ports().outputs if port.output), effects=False)
    has_asserts = any(op.type == "Assert" for op in ops)
    hits: dict[Operation, Hit] = {}
    for op, rejected in found:
        type, reason = (
            rejected.type or (op.type if op else ""),
            brief(" ".join(rejected.reason.split()), 240).rstrip("."),
        )
        cause = f"{who} rejects {type or 'the model'}: {reason}" if reason else f"{who} lacks {type}"
        remedy = (
            f"Cut it off, and compute it in the app: {cut}" if op in at_ends else _remedy(model, rejected, bool(op))
        )
        if op and has_asserts and op not in computing:
            remedy = (
                f"It only serves an assertion: use {spelled().command('extract', spelled().option('drop_asserts'))}"
            )
        if op is None:
            yield Finding(RULE, None, f"{cause}. {remedy}.")
        else:
            layer = model.layers.of(op)
            where = f", in the layer {layer.name}" if layer and not op.name.endswith(layer.name) else ""
            hits.setdefault(op, Hit(op, cause + where, remedy))
    ranks = {op: rank for rank, op in enumerate(model.layers.ops)}
    for finding in grouped(RULE, sorted(hits.values(), key=lambda hit: ranks.get(hit.op, 0))):
        yield finding._replace(message=finding.message.replace(f"{cut}.", cut)) if cut else finding


def _remedy(model: Opened, rejected: Rejected, is_located: bool) -> str:
    unsized = [port for port in model.ports().inputs if port.output and port.shape and None in port.shape]
    if rejected.needs_sizes and unsized:
        sizes = (
            spelled().shape(
                input_name(model.names, port.output),
                ",".join(str(size or ("N" if axis else 1)) for axis, size in enumerate(port.shape or ())),
            )
            for port in unsized
            if port.output
        )
        return f"It needs fixed sizes: add {' '.join(sizes)}"
    if is_located:
        return "Replace it in the model, or extract the parts before and after it"
    return f"The whole log shows with {spelled().option('verbose')}"


def _cut_without(model: Opened, blocked: Sequence[Operation], suffix: str) -> tuple[str, set[Operation]]:
    """The command that leaves out the ops which have no matrix product on one side of them, and those ops."""
    ops, ports = model.layers.ops, model.ports()
    live = _after({origin(port.output).op for port in ports.inputs if port.output}, ops)
    products = {op for op in live if op.role in PRODUCTS} - set(blocked)
    after_products, before_products = _after(products, ops), Needs(products).ops
    tail = {op for op in blocked if op in after_products and op not in before_products}
    head = {op for op in blocked if op in live and op in before_products and op not in after_products}
    dropped_tail, dropped_head = _after(tail, ops), live.keys() & Needs(head).ops.keys()
    ends = [origin(port.output) for port in ports.outputs if port.output]
    outputs = [value for value in (*ends, *_read_by(dropped_tail)) if value.op in live and value.op not in dropped_tail]
    outputs = [value for value in dict.fromkeys(outputs) if value.op in after_products]
    kept = Needs(outputs, effects=False).ops.keys() - dropped_head
    inputs = [value for value in _read_by(op for op in ops if op in kept) if value.op in dropped_head]
    inputs = [value for value in dict.fromkeys(inputs) if not value.op.type.startswith("Placeholder")]
    if not (outputs and (tail or inputs)) or any(map(is_gated, (*outputs, *inputs))):
        return "", set()

    def name(value: Output) -> str:
        return model.names.short_name(value.op) + f":{value.index}" * bool(value.index)

    path = model.stored.source or model.stored.path
    source = str(path.parent if path.name == "saved_model.pb" else path)
    how = spelled().extract(source, list(map(name, outputs if tail else ())), list(map(name, inputs)), f"part{suffix}")
    return how + (f" {spelled().option('signature', model.chosen)}" if model.chosen else ""), tail | head


def _after(start: Collection[Operation], ops: Sequence[Operation]) -> dict[Operation, None]:
    """Those ops and all that they lead to. `ops` are in dependency order."""
    found = dict.fromkeys(start)
    for op in ops:
        if any(value.op in found or origin(value).op in found for value in op.inputs) and not inlined(op):
            found[op] = None
    return found


def _read_by(ops: Iterable[Operation]) -> Iterator[Output]:
    return (origin(value) for op in ops if not inlined(op) for value in op.inputs)
