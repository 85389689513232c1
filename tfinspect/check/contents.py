"""The rules about weights, assets and signatures."""

import os
import re
from collections.abc import Iterator

from tfinspect.check.coverage import Coverage
from tfinspect.check.findings import Finding, grouped
from tfinspect.errors import ReadError
from tfinspect.formats.checkpoint.index import CheckpointError
from tfinspect.graph import control_flow, walks
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import ASSIGNS, SAME_ELEMENTS, VARIABLES
from tfinspect.model import Operation
from tfinspect.run.opened import Opened
from tfinspect.text import count, some
from tfinspect.variables import weights
from tfinspect.variables.state import resource_key, writers_among

_OPTIMISER = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")
_COMPARING = re.compile(r"M(in|ax)imum|ClipByValue|(Less|Greater|Not)?(Equal)?|(Lower|Upper)Bound|Shape")


def file_findings(opened: Opened) -> Iterator[Finding]:
    """Missing assets and weights, as far as the folder and the checkpoint's index show."""
    stored, state = opened.stored, opened.state
    for output, path in stored.assets.items():
        if not os.path.isfile(path):
            yield Finding("missing-asset", output.op.name, f"The asset assets/{path.name} is missing. Copy it there.")
    variables = [op for op in stored.graph.operations if op.type in VARIABLES]
    trained = [op for op in variables if resource_key(op) in state.restorers or not state.initialisers(op)]
    if stored.file.kind == "savedmodel" and not state.restorers and not _read_by_signatures(opened, trained):
        return
    if trained and not (stored.checkpoint and stored.checkpoint.exists):
        lack = f"{stored.checkpoint.prefix}.index is missing" if stored.checkpoint else "the graph is not frozen"
        message = (
            f"It has {count(len(trained), 'variable')}, but {lack}. Ship the checkpoint, or pass --checkpoint PREFIX."
        )
        yield Finding("missing-weights", trained[0].name, message)
    elif trained and stored.checkpoint:
        try:
            stored.checkpoint.verify()
            saved = {op: state.saved(op) for op in trained}
        except CheckpointError as error:
            yield Finding("missing-weights", trained[0].name, str(error))
            return
        by_name = not state.restorers and stored.file.kind != "savedmodel"
        absent = (op for op, s in saved.items() if (s.key not in stored.checkpoint.entries if s else by_name))
        cause = f"The checkpoint {stored.checkpoint.prefix} has no value for it"
        yield from grouped(
            "missing-weights", ((op, cause, "Use the checkpoint that belongs to this graph") for op in absent)
        )


def signature_findings(opened: Opened) -> Iterator[Finding]:
    stored, state = opened.stored, opened.state
    if stored.file.kind == "savedmodel" and not stored.signatures:
        yield Finding(
            "no-signature", None, "It has no signature, so no server can call it. Export it with signatures=."
        )
    reported: set[Operation] = set()
    for key, signature in stored.signatures.items():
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
        if not {"train", "eval"} & set(stored.tags) and "train" not in f"{key} {signature.method}":
            remedy = "Export the model for inference, with training=False"
            hits = ((op, f"Signature '{key}' needs {what}", remedy) for op in ops if (what := _training(op)))
            yield from grouped("training-op", hits)


def value_findings(opened: Opened, coverage: Coverage, with_variables: bool) -> Iterator[Finding]:
    """Reads the weights, one at a time."""
    import numpy as np

    from tfinspect.tensors.stats import stats_of

    for weight in weights.weights_among(coverage.ops):
        if weight.kind == "variable":
            if not with_variables or weight.op.graph is not opened.stored.graph:
                continue
            weight = weights.with_index(weight, opened.state, opened.stored.checkpoint)
        is_real = weight.dtype is not None and weight.dtype.kind in "fc" and weight.shape != ()
        if not weight.saved and (weight.kind == "variable" or not is_real):
            continue
        try:
            array = opened.value_of(weight) if weight.saved else weight.op.attrs["value"].stored_values()
        except (CheckpointError, ReadError) as error:
            yield Finding("missing-weights" if weight.saved else "invalid-op", weight.name, str(error))
            with_variables &= not weight.saved
            continue
        if is_real and not np.isfinite(array).all():
            stats = stats_of(array)
            if ((array == 0) | (array == -np.inf)).all() or (not stats.nan and _is_bound(weight.op)):
                continue
            what = some([f"{n:,} {word}" for n, word in ((stats.nan, "NaN"), (stats.inf, "Inf")) if n])
            message = f"The {weight.kind} holds {what}. Training may have diverged: export an earlier checkpoint."
            yield Finding("non-finite-weight", weight.name, message)


def _is_bound(op: Operation) -> bool:
    """Whether a constant is only clipped to or compared with, so that an Inf in it means "no limit"."""
    uses: set[str] = set()
    stack, seen = [op], {op}
    while stack:
        for link in walks.readers(stack.pop(), cross=True):
            if link.op.type not in SAME_ELEMENTS and link.op.type != "Cast":
                uses.add(link.op.type)
            elif link.op not in seen:
                seen.add(link.op)
                stack.append(link.op)
    return op.type == "Const" and bool(uses or op.graph.caller) and all(map(_COMPARING.fullmatch, uses))


def _read_by_signatures(opened: Opened, variables: list[Operation]) -> bool:
    needs = Needs(opened.every_output())
    return any(op in needs for op in variables)


def _training(op: Operation) -> str | None:
    """An op behind a flag, as Keras's learning phase, does not count."""
    if _OPTIMISER.match(op.type):
        what = f"the optimiser update {op.type}"
    elif re.fullmatch(r"FusedBatchNorm(V\d)?", op.type) and op.attrs.get("is_training", True):
        what = "batch normalisation in training mode, so a result depends on the rest of its batch"
    else:
        return None
    return None if control_flow.is_conditional(op) else what
