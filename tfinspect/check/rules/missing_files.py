"""`missing-asset` and `missing-weights`: files and checkpoint keys that the graph needs, and the folder lacks."""

import os
from collections.abc import Iterator

from tfinspect.check.findings import Finding, Hit, grouped
from tfinspect.formats.checkpoint.index import CheckpointError
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Operation
from tfinspect.notes import spelled
from tfinspect.run.opened import Opened
from tfinspect.text import count
from tfinspect.variables.resources import resource_key


def file_findings(opened: Opened) -> Iterator[Finding]:
    """Missing assets and weights, as far as the folder and the checkpoint's index show."""
    stored, state = opened.stored, opened.state
    for output, path in stored.assets.items():
        if not os.path.isfile(path):
            yield Finding("missing-asset", output.op.name, f"The asset assets/{path.name} is missing. Copy it there.")
    variables = [op for op in stored.graph.operations if op.type in VARIABLES]
    trained = [op for op in variables if resource_key(op) in state.restorers or not state.initialisers(op)]
    if stored.kind == "savedmodel" and not state.restorers and not _read_by_signatures(opened, trained):
        return
    if trained and not (stored.checkpoint and stored.checkpoint.exists):
        lack = f"{stored.checkpoint.prefix}.index is missing" if stored.checkpoint else "the graph is not frozen"
        remedy = f"Ship the checkpoint, or pass {spelled().option('checkpoint', 'PREFIX')}"
        message = f"It has {count(len(trained), 'variable')}, but {lack}. {remedy}."
        yield Finding("missing-weights", trained[0].name, message)
    elif trained and stored.checkpoint:
        try:
            stored.checkpoint.verify()
            saved = {op: state.saved(op) for op in trained}
        except CheckpointError as error:
            yield Finding("missing-weights", trained[0].name, str(error))
            return
        by_name = not state.restorers and stored.kind != "savedmodel"
        absent = (op for op, s in saved.items() if (s.key not in stored.checkpoint.entries if s else by_name))
        cause = f"The checkpoint {stored.checkpoint.prefix} has no value for it"
        yield from grouped(
            "missing-weights", (Hit(op, cause, "Use the checkpoint that belongs to this graph") for op in absent)
        )


def _read_by_signatures(opened: Opened, variables: list[Operation]) -> bool:
    needs = Needs(opened.every_output())
    return any(op in needs for op in variables)
