"""`unknown-op` for a TFLite model, to which TensorFlow's op definitions do not apply."""

from collections.abc import Iterator, Sequence

from tfinspect import notes
from tfinspect.check.findings import Finding, Hit, grouped
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.model import Operation
from tfinspect.text import brief, did_you_mean

RULES_OF_TENSORFLOW = ("too-new", "other-platform", "shape-conflict", "stale-shape", "invalid-op")  # it judges these


def note_unknown_type(type: str, stored: StoredModel) -> None:
    from tfinspect.formats.tflite.schema import builtins

    if type not in (known := [*builtins(), *stored.op_counts()]) and not type.startswith("Flex"):
        notes.note(f"TFLite has no builtin op {brief(type)}.{did_you_mean(type, known)}")


def op_findings(ops: Sequence[Operation]) -> Iterator[Finding]:
    yield from grouped("unknown-op", (Hit(op, *_advice(op.type)) for op in ops if not op.registered))


def _advice(type: str) -> tuple[str, str]:
    if type.startswith("Flex"):
        return f"{type} is a TensorFlow op", "Link the Flex delegate into the app, or convert with builtin ops only"
    if type.startswith("BUILTIN_"):
        return f"{type} is newer than the schema that tfinspect has", "Upgrade tfinspect and LiteRT"
    return f"{type} is a custom op, which LiteRT lacks", "Register its kernel in the app that runs the model"
