"""`no-signature`, `unrestored-variable` and `training-op`: what goes wrong when a server calls the signatures.

A signature that names an output which the graph lacks is a `dangling-input`.
"""

import re
from collections.abc import Iterator

from tfinspect.check.findings import Finding, Hit, grouped
from tfinspect.graph import control_flow
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import ASSIGNS, VARIABLES
from tfinspect.model import Operation
from tfinspect.run.opened import Opened
from tfinspect.variables.resources import resource_key, writers_among

_FOR_TRAINING = re.compile(r"(?<![a-z])(re)?train")  # in a signature's name, but not as in "pretrained"
_OPTIMISER = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")


def signature_findings(opened: Opened) -> Iterator[Finding]:
    stored, state = opened.stored, opened.state
    if stored.kind == "savedmodel" and not stored.signatures:
        yield Finding(
            "no-signature", None, "It has no signature, so no server can call it. Export it with signatures=."
        )
    reported: set[Operation] = set()
    for key, signature in stored.signatures.items():
        if not signature.outputs:
            message = (
                f"Signature '{key}' has no outputs, so a call gives nothing. Export it with what it should return."
            )
            yield Finding("no-signature", None, message)
        specs = [*signature.inputs.values(), *signature.outputs.values()]
        for name in (spec.name for spec in specs if stored.output(spec.name) is None):
            yield Finding("dangling-input", name, f"Signature '{key}' names it, but the graph lacks it. Export again.")
        outputs = filter(None, (stored.output(spec.name) for spec in signature.outputs.values()))
        ops = [op for op in Needs(outputs).ops if op not in reported]
        reported.update(ops)
        set_in_run = writers_among(op for op in ops if op.type in ASSIGNS)
        for op in (op for op in ops if op.type in VARIABLES):
            filled = resource_key(op) in state.restorers or resource_key(op) in set_in_run or state.initialisers(op)
            if not filled and (state.restorers or (stored.checkpoint and stored.checkpoint.exists)):
                yield Finding(
                    "unrestored-variable",
                    op.name,
                    f"Signature '{key}' reads it, but neither the restore op nor an initialiser fills it, so a server "
                    "fails with 'Could not find variable'. With Keras 3, use model.export(), not tf.saved_model.save.",
                )
        if not {"train", "eval"} & set(stored.tags) and not _FOR_TRAINING.search(f"{key} {signature.method}"):
            remedy = "Export the model for inference, with training=False"
            hits = (Hit(op, f"Signature '{key}' needs {what}", remedy) for op in ops if (what := _training_use(op)))
            yield from grouped("training-op", hits)


def _training_use(op: Operation) -> str | None:
    """What makes an op one for training, in words. One behind a flag, as Keras's learning phase, does not count."""
    if _OPTIMISER.match(op.type):
        what = f"the optimiser update {op.type}"
    elif re.fullmatch(r"FusedBatchNorm(V\d)?", op.type) and op.attrs.get("is_training", True):
        what = "batch normalisation in training mode, so a result depends on the rest of its batch"
    else:
        return None
    return None if control_flow.is_conditional(op) else what
