"""`type-mismatch`: an op gets a dtype other than the one that it declares, or declares one that it cannot take."""

from collections.abc import Iterator

from tfinspect.check.findings import Finding
from tfinspect.formats.tensorflow.declared_attrs import disallowed_types
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.model import Operation


def type_findings(op: Operation, stored: StoredModel) -> Iterator[Finding]:
    for slot, (value, wanted) in enumerate(zip(op.inputs, op.layout.input_types, strict=False)):
        given = value.dtype
        if wanted and given and wanted not in (given, given.base) and stored.library.is_defined(value.op.type):
            frozen = wanted.base == given or wanted == "resource"
            remedy = (
                "Freezing leaves such ops: freeze an inference graph instead"
                if frozen
                else "Insert a Cast, or export again"
            )
            message = f"{op.type} takes {wanted} at input {slot}, but {value.name} is {given}. {remedy}."
            yield Finding("type-mismatch", op.name, message)
    for name in disallowed_types(op, stored):
        message = f"{op.type} does not take {op.attrs[name]} as its {name}. Cast to a dtype that it takes."
        yield Finding("type-mismatch", op.name, message)
