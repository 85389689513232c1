"""Whether TensorFlow itself would parse a text graph. tfinspect opens more of them than it does."""

from tfinspect import files, notes
from tfinspect.formats.content import content_of
from tfinspect.formats.definitions import protos
from tfinspect.formats.protobuf.strict_text import first_fault
from tfinspect.formats.reader import ModelFile
from tfinspect.formats.tensorflow.graph_file import KINDS

_MESSAGES = {kind: message for message, kind in KINDS.items()}


def text_fault(file: ModelFile) -> str | None:
    """Where and why TensorFlow's parser stops. It reads the file again, so that opening one need not be strict."""
    if not file.encoding.startswith("text"):
        return None
    if not file.path.is_file():
        notes.note(f"{file.path} can be read only once, so its text was not checked. Save it to a file for that.")
        return None
    text, _ = content_of(file.path)
    if files.as_utf8(head := text[:4]) != head:
        return "line 1: it has a byte-order mark or wide characters, and must be plain UTF-8"
    return first_fault(text, getattr(protos, _MESSAGES[file.kind]).DESCRIPTOR)
