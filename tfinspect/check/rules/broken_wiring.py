"""`duplicate-name` and `dangling-input`: edges, calls and results that do not lead to exactly one thing."""

from collections import Counter
from collections.abc import Iterator

from tfinspect.check.findings import EXPORT_AGAIN, Finding
from tfinspect.model import BodyKind, Graph
from tfinspect.text import some


def wiring_findings(graph: Graph) -> Iterator[Finding]:
    for name, times in Counter(graph.body.names).items():
        if times > 1:
            message = f"{times} ops have this name, so edges to it are ambiguous. Rename all but one."
            yield Finding("duplicate-name", graph.prefix + name, message)
    for op in graph.operations:
        absent = [value.name for value in op.inputs if not value.exists]
        absent += [f"^{other.name}" for other in op.control_inputs if not other.exists]
        if absent:
            message = f"It reads {some(absent)}, which the graph lacks. Restore what was cut out, or remove the edge."
            yield Finding("dangling-input", op.name, message)
        for call in op.calls:
            if call.kind != BodyKind.OTHER and call.body() is None:
                message = (
                    f"It calls the function {call.function}, which the file lacks. {EXPORT_AGAIN}, with its library."
                )
                yield Finding("dangling-input", op.name, message)
    if absent := [value.name for value in graph.results if not value.exists]:
        message = f"The function {graph.body.function} returns {some(absent)}, which it lacks. {EXPORT_AGAIN}."
        yield Finding("dangling-input", graph.prefix.rstrip("/"), message)
