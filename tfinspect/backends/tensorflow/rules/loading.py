"""What stops a loader: `too-new`, `invalid-text`, `odd-tags`, `missing-asset` and `missing-weights`."""

import os
from collections.abc import Iterator

from tfinspect.backends.findings import Finding, Hit, grouped
from tfinspect.backends.tensorflow.checkpoint.checkpoint import checkpoint_option
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rules.subject import Subject
from tfinspect.base.errors import MissingWeightsError
from tfinspect.base.text import count
from tfinspect.graph.needs import Needs
from tfinspect.graph.resources import resource_key
from tfinspect.graph.traits import VARIABLES

_SHORTEST_WORD = 3  # as in "gpu"


def version_findings(subject: Subject) -> Iterator[Finding]:
    """TensorFlow itself checks the version numbers, by importing a GraphDef that has nothing else."""
    from tfinspect.backends.tensorflow.engine.worker import Worker
    from tfinspect.backends.tensorflow.inference.remembered import remembered
    from tfinspect.process.client import WorkerError

    graph_def = protos.GraphDef(versions=subject.stored.graph_def.versions).SerializeToString()

    def complaint() -> str | None:
        try:
            subject.engine().call(Worker.infer_whole, graph_def, [])
        except WorkerError as error:
            return str(error).partition("Please")[0].strip(". ")
        return None

    if (cause := remembered(("versions", graph_def), subject.stored, subject.engine(), complaint)) is not None:
        yield Finding("too-new", None, f"{cause}. Use the TensorFlow that wrote the model, or a later one.")


def text_findings(stored: TensorFlowModel) -> Iterator[Finding]:
    from tfinspect.backends.tensorflow.reader.strict_text import text_fault

    if fault := text_fault(stored.file):
        message = f"TensorFlow's parser rejects {stored.path.name} at {fault}. Correct the text, or export as binary."
        yield Finding("invalid-text", None, message)


def tag_findings(stored: TensorFlowModel) -> Iterator[Finding]:
    letters = [tag for tag in stored.tags if len(tag) == 1]
    if len(letters) >= _SHORTEST_WORD:
        yield Finding(
            "odd-tags",
            None,
            f"Its tags are the single letters of '{''.join(letters)}', so a loader that asks for the word finds "
            "nothing. Export it with the tags in a list, not as one string.",
        )


def file_findings(subject: Subject) -> Iterator[Finding]:
    """Missing assets and weights, as far as the folder and the checkpoint's index show."""
    stored, state = subject.stored, subject.state
    for output, path in stored.assets.items():
        if not os.path.isfile(path):
            yield Finding("missing-asset", output.op.name, f"The asset assets/{path.name} is missing. Copy it there.")
    variables = [op for op in stored.graph.operations if op.type in VARIABLES]
    trained = [op for op in variables if resource_key(op) in state.restorers or not state.initialisers(op)]
    if stored.kind == "savedmodel" and not state.restorers:
        read_by_signatures = Needs(stored.every_output())
        if not any(op in read_by_signatures for op in trained):
            return
    if trained and not stored.existing_checkpoint:
        lack = f"{stored.checkpoint.prefix}.index is missing" if stored.checkpoint else "the graph is not frozen"
        remedy = f"Ship the checkpoint, or pass {checkpoint_option()}"
        message = f"It has {count(len(trained), 'variable')}, but {lack}. {remedy}."
        yield Finding("missing-weights", trained[0].name, message)
    elif trained and stored.checkpoint:
        try:
            stored.checkpoint.verify()
            saved = {op: state.saved(op) for op in trained}
        except MissingWeightsError as error:
            yield Finding("missing-weights", trained[0].name, str(error))
            return
        by_name = not state.restorers and stored.kind != "savedmodel"
        absent = (op for op, s in saved.items() if (s.key not in stored.checkpoint.entries if s else by_name))
        cause = f"The checkpoint {stored.checkpoint.prefix} has no value for it"
        remedy = "Use the checkpoint that belongs to this graph"
        yield from grouped("missing-weights", (Hit(op, cause, remedy) for op in absent))
