"""`too-new`, `invalid-text` and `odd-tags`: what stops a loader before it looks at any op."""

from collections.abc import Iterator

from tfinspect.check.findings import Finding
from tfinspect.formats.tensorflow.runtime_support import versions_alone
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.run.opened import Opened

_SHORTEST_WORD = 3  # as in "gpu"


def version_findings(opened: Opened) -> Iterator[Finding]:
    """TensorFlow itself judges the version numbers."""
    from tfinspect.engine.client import TensorFlowError
    from tfinspect.engine.messages import InferWhole
    from tfinspect.inference.remembered import remembered

    message = InferWhole(versions_alone(opened.stored), [])

    def complaint() -> str | None:
        try:
            opened.engine.ask(message)
        except TensorFlowError as error:
            return str(error).partition("Please")[0].strip(". ")
        return None

    if (cause := remembered(message, opened.stored, opened.engine, complaint)) is not None:
        yield Finding("too-new", None, f"{cause}. Use the TensorFlow that wrote the model, or a later one.")


def text_findings(stored: StoredModel) -> Iterator[Finding]:
    from tfinspect.formats.tensorflow.text_faults import text_fault

    if fault := text_fault(stored.file):
        message = f"TensorFlow's parser rejects {stored.path.name} at {fault}. Correct the text, or export as binary."
        yield Finding("invalid-text", None, message)


def tag_findings(stored: StoredModel) -> Iterator[Finding]:
    letters = [tag for tag in stored.tags if len(tag) == 1]
    if len(letters) >= _SHORTEST_WORD:
        yield Finding(
            "odd-tags",
            None,
            f"Its tags are the single letters of '{''.join(letters)}', so a loader that asks for the word finds "
            "nothing. Export it with the tags in a list, not as one string.",
        )
