"""Applying TensorFlow's rules to one MetaGraph."""

from collections.abc import Collection, Iterator, Sequence

from tfinspect.backends.findings import Finding
from tfinspect.backends.tensorflow.rules import invalid_ops, loading, portability, serving, unsafe_ops, vocabularies
from tfinspect.backends.tensorflow.rules.subject import Subject
from tfinspect.graph.calls import is_arg, place
from tfinspect.graph.coverage import Coverage

_MALFORMED = ("duplicate-name", "dangling-input", "type-mismatch", "invalid-op", "removed-op")


def static_findings(subject: Subject, coverage: Coverage, allow: Collection[str]) -> Iterator[Finding]:
    stored, ops = subject.stored, [op for op in coverage.ops if not is_arg(op)]
    yield from unsafe_ops.unsafe_findings(subject, coverage, allow)
    for op in ops:
        yield from invalid_ops.type_findings(op, stored)
    yield from invalid_ops.validity_findings(ops, coverage, stored)
    yield from portability.portability_findings(ops, stored)
    yield from loading.file_findings(subject)
    yield from loading.tag_findings(stored)
    yield from serving.signature_findings(subject)
    yield from serving.input_findings(stored)
    yield from serving.table_findings(subject)


def runtime_findings(
    subject: Subject, coverage: Coverage, earlier: Sequence[Finding], ignore: Collection[str]
) -> Iterator[Finding]:
    stored = subject.stored
    if stored.file.keras and "unsafe-layer" not in ignore:
        yield from (Finding("unsafe-layer", *each) for each in stored.file.keras.unsafe_training())
    if "invalid-text" not in ignore:
        yield from loading.text_findings(stored)
    if "too-new" not in ignore:
        yield from loading.version_findings(subject)
    if "invalid-asset" not in ignore:
        yield from vocabularies.vocabulary_findings(subject)
    if "other-platform" not in ignore:
        yield from portability.platform_findings(subject, stored.graph.expanded())
    if not {"shape-conflict", "stale-shape", "invalid-op"} <= set(ignore):
        broken = {each.op for each in earlier if each.rule in _MALFORMED}
        places = {place(op) for op in coverage.ops if op.name in broken}
        for root in coverage.roots:
            yield from invalid_ops.shape_findings(subject.shapes(root), places, stored)
