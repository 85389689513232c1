"""`unknown-op`, `unknown-attr` and `device-pin`: what works only with the TensorFlow or the machine that wrote it."""

from collections.abc import Iterator, Sequence

from tfinspect.check.findings import Finding, Hit, grouped
from tfinspect.formats.definitions.providers import provider_of
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.pins import is_foreign_pin
from tfinspect.model import Operation
from tfinspect.notes import spelled
from tfinspect.safety.custom_calls import is_jaxlib_target, is_known_target
from tfinspect.text import brief, printable


def portability_findings(ops: Sequence[Operation], stored: StoredModel) -> Iterator[Finding]:
    yield from grouped("unknown-op", _unknown_ops(ops))
    yield from grouped("unknown-attr", _unknown_attrs(ops, stored))
    yield from grouped("device-pin", _pins(ops))


def _unknown_ops(ops: Sequence[Operation]) -> Iterator[Hit]:
    remedy = f"Load its library with {spelled().name('op_libraries')}, and ship that library with the model"
    for op in ops:
        if not op.registered:
            yield Hit(op, f"This TensorFlow does not know {op.type}: {provider_of(op.type)}", remedy)
        elif op.type == "stablehlo.custom_call" and not is_known_target(target := op.attrs["call_target_name"]):
            why = "is a kernel of jaxlib, not of TensorFlow" if is_jaxlib_target(target) else "is unknown"
            cause = f"The custom call {printable(brief(target))} {why}"
            yield Hit(op, cause, "Make sure that the runtime which serves the model registers it")


def _unknown_attrs(ops: Sequence[Operation], stored: StoredModel) -> Iterator[Hit]:
    remedy = "Upgrade TensorFlow to the version that wrote the model"
    for op in ops:
        for name in stored.registry.unknown_attrs(op.type, op.attrs):
            yield Hit(op, f"This TensorFlow's {op.type} has no attribute '{name}'", remedy)


def _pins(ops: Sequence[Operation]) -> Iterator[Hit]:
    for op in ops:
        if op.device and is_foreign_pin(op.device):
            yield Hit(op, f"It is pinned to {op.device}, which a server may lack", "Export with clear_devices=True")
