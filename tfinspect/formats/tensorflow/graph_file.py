"""One graph file to its message. The content decides what it is."""

import mmap
import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from google.protobuf.message import DecodeError

from tfinspect import files, limits, notes
from tfinspect.errors import LimitError, ReadError
from tfinspect.formats import detect
from tfinspect.formats.definitions import protos
from tfinspect.formats.protobuf import wire
from tfinspect.formats.tensorflow.blobs import Blobs
from tfinspect.text import size, some

KINDS = {"GraphDef": "graphdef", "SavedModel": "savedmodel", "MetaGraphDef": "metagraph"}

_HEAD = 1 << 16
_DENSE = 30  # a compression ratio that weights never reach
_READ_AHEAD = 1 << 17  # the most that gzip buffers
_TEXT_KINDS = {
    "GraphDef": b"node library versions",
    "SavedModel": b"saved_model_schema_version meta_graphs",
    "MetaGraphDef": b"meta_info_def graph_def saver_def collection_def signature_def",
}
_NODE_START = rb"\n[\x80-\xff]{0,4}[\x01-\x7f]\n[\x80-\xff]?[\x01-\x7f][^\x00-\x1f]+(\x12|\Z)"
_MODEL_START = re.compile(
    rb"\x08\x01\x12|" + _NODE_START + rb"|\n[\x80-\xff]{0,3}[\x01-\x7f](\n.v?[\d.]|\x12.{1,3}\n)", re.S
)
_TYPE_NAME = re.compile(r"[A-Za-z_][\w.>/-]*")
_NEXT_STEP = "Give a GraphDef (.pb or .pbtxt), a SavedModel folder or a .meta file."


class GraphFile(NamedTuple):
    kind: str  # a value of KINDS
    encoding: str  # "binary" or "text", and ", gzipped" if it is
    message: Any
    blobs: Blobs


def read(path: Path) -> GraphFile:
    try:
        with open(path, "rb") as file:
            data = _mapped(file) if path.is_file() else file.read(limits.DECOMPRESSED_BYTES)
    except OSError as error:
        raise ReadError(f"Cannot read {path}: {files.reason(error)}. Check the path and its permissions.") from None
    zipped = data[:2] == b"\x1f\x8b"
    if zipped:
        data = _gunzip(data, path)
    text = _as_text(data, path)
    _refuse_foreign((data if text is None else text)[:_HEAD], path)
    if text is not None:
        names, data = _from_text(text, path)
    else:
        names = _candidates(data[:_HEAD])
    blobs = Blobs(path if text is None and not zipped and path.is_file() else data)
    name, message = _parse(data, names, blobs, path)
    return GraphFile(KINDS[name], ("binary" if text is None else "text") + ", gzipped" * zipped, message, blobs)


def _mapped(file: BinaryIO) -> wire.Data:
    try:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # an empty file, or a file system that cannot map
        file.seek(0)
        return file.read()


def _refuse_foreign(head: bytes, path: Path) -> None:
    if len(head) < _HEAD and not head.strip():
        raise ReadError(f"{path} is empty. The export, copy or download did not finish; make the file again.")
    if what := detect.describe(head, path):
        raise ReadError(f"{path} is {what}")


def _gunzip(data: wire.Data, path: Path) -> wire.Data:
    """Decompress to a temporary file, so that memory stays small whatever the size."""
    import tempfile
    import zlib

    try:
        with notes.progress("Decompressing"), tempfile.TemporaryFile() as target:
            for _, ratio in _inflated(data, path):  # measure a suspiciously dense file before filling a disk with it
                if ratio < _DENSE:
                    break
            target.writelines(block for block, _ in _inflated(data, path))
            target.flush()
            return _mapped(target)
    except EOFError:
        raise ReadError(f"{path} is truncated: its gzip stream stops at byte {len(data):,}. Fetch it again.") from None
    except (OSError, zlib.error) as error:
        raise ReadError(f"Cannot decompress {path}: {files.reason(error)}. Fetch it again.") from None


def _inflated(data: wire.Data, path: Path) -> Iterator[tuple[bytes, float]]:
    """The decompressed blocks, each with the compression ratio so far."""
    import gzip
    import io

    stream: Any = io.BytesIO(data) if isinstance(data, bytes) else data
    stream.seek(0)
    with gzip.open(stream) as source:
        while block := source.read(1 << 20):
            if source.tell() == len(block):
                _refuse_foreign(block[:_HEAD], path)
            if source.tell() > limits.DECOMPRESSED_BYTES:
                raise LimitError(
                    f"{path} decompresses to more than {limits.DECOMPRESSED_BYTES >> 30} GiB, the limit "
                    "and the most that a graph file can hold. Check that it is the right file."
                )
            yield block, source.tell() / max(stream.tell() - _READ_AHEAD, 1)


def _as_text(data: wire.Data, path: Path) -> wire.Data | None:
    """The content as UTF-8 without a byte-order mark, or None if it is binary."""
    head = data[:_HEAD]
    if not files.is_text(head):
        return None
    if len(data) > limits.TEXT_BYTES:
        raise LimitError(f"{path} is text of {size(len(data))}, over the limit of 1 GiB. Save the graph as binary.")
    data = files.as_utf8(data)
    return data[:].replace(b"\r", b"\n") if b"\r" in head and b"\n" not in head else data


def _from_text(text: wire.Data, path: Path) -> tuple[list[str], bytes]:
    from tfinspect.formats.protobuf import text_format

    words = {word: name for name, fields in _TEXT_KINDS.items() for word in fields.split()}
    first = re.search(rb"(?m)^(?:[^#\n]{0,200}?[\s,;}>])??(%s)\s*[:{<]" % b"|".join(words), text[: 1 << 20])
    if not first:
        raise ReadError(f"{path} is text, but not a TensorFlow graph: it has no nodes. {_NEXT_STEP}")
    counts = accumulate(text[at : at + _HEAD].count(b"node {") for at in range(0, len(text), _HEAD))
    if any(total > limits.STORED_OPS for total in counts):
        raise wire.too_many_ops()  # the parser would find that too, but much later
    name = words[first[1]]
    with notes.progress(f"Parsing {path.name}") as task:
        parser = text_format.Parser(text, task)
        try:
            data = parser.parse(getattr(protos, name).DESCRIPTOR)
        except text_format.TextError as error:
            raise ReadError(f"{path}, {error}. Correct the text there, or export the graph again.") from None
    if parser.unknown:
        notes.note(f"Skipped fields that this TensorFlow does not know: {some(parser.unknown)}.")
    return [name], data


def _candidates(head: bytes) -> list[str]:
    """The message types to try, the likeliest first."""
    if head[:1] == b"\x08":
        return ["SavedModel"]
    if re.match(_NODE_START + rb".[A-Za-z_]", head, re.S):
        return ["GraphDef", "MetaGraphDef"]
    return ["MetaGraphDef", "SavedModel", "GraphDef"]


def _parse(data: wire.Data, names: list[str], blobs: Blobs, path: Path) -> tuple[str, Any]:
    parsed = False
    for name in names:
        try:
            message = getattr(protos, name).FromString(wire.Slimmer(data, blobs.stand_in).slim(name, 0, len(data)))
        except wire.CutShortError as cut:
            if not _MODEL_START.match(data[:_HEAD]):
                break
            goal = f", inside a part that runs to byte {cut.expected_end:,}" if cut.expected_end else ""
            raise ReadError(
                f"{path} is truncated: it ends at byte {len(data):,}{goal}. Copy or download it again."
            ) from None
        except (wire.WireError, DecodeError):
            continue
        if _is_model(name, message):
            return name, message
        parsed = True
    if parsed:
        raise ReadError(f"{path} is not a TensorFlow model: read as one, it is empty and has no ops. {_NEXT_STEP}")
    if _MODEL_START.match(data[:_HEAD]):
        raise ReadError(
            f"{path} starts like a TensorFlow model, but is corrupt. A transfer in text mode does that. "
            "Copy or download it again, as binary."
        )
    raise ReadError(f"{path} is not a TensorFlow model, nor any other format that tfinspect knows. {_NEXT_STEP}")


def _is_model(name: str, message: Any) -> bool:
    if name == "SavedModel":
        return any(_is_model("MetaGraphDef", meta) or meta.meta_info_def.tags for meta in message.meta_graphs)
    if name == "MetaGraphDef":
        return _is_model("GraphDef", message.graph_def)
    return any(_TYPE_NAME.match(node.op) for node in message.node) or any(
        function.signature.name and function.node_def for function in message.library.function
    )
