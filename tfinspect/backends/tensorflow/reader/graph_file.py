"""Reading GraphDef, MetaGraph and SavedModel files, binary or text. The content decides which it is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from google.protobuf.message import DecodeError

from tfinspect.backends.tensorflow.checkpoint.checkpoint import Checkpoint
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.reader.meta_graph import MetaGraph
from tfinspect.base import files, limits, notes
from tfinspect.base.errors import LimitError, ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.base.text import size, some
from tfinspect.formats import detect, wire
from tfinspect.formats.content import content_of

if TYPE_CHECKING:
    from tfinspect.formats.keras.export import KerasExport


KINDS = {"GraphDef": "graphdef", "SavedModel": "savedmodel", "MetaGraphDef": "metagraph"}  # by the message's name

_HEAD = detect.HEAD
_TEXT_NODE = re.compile(rb"node(?:_def)?[ :]*[{<]")
_TYPE_NAME = re.compile(r"[A-Za-z_][\w.>/-]*")
_NEXT_STEP = "Give a GraphDef (.pb or .pbtxt), a SavedModel folder or a .meta file."


class ModelFile(NamedTuple):
    path: Path
    kind: str  # "graphdef", "savedmodel", "metagraph" or "checkpoint"
    encoding: str  # "binary" or "text", and ", gzipped" if it is
    meta_graphs: list[MetaGraph]  # at least one
    blobs: Blobs
    size: int  # in bytes
    snapshot: Snapshot  # of `path`, from before it was read
    source: Path | None = None  # the user's own file, if `path` is in the cache: an archive, or a Keras file
    keras: KerasExport | None = None  # set if it is the export of a Keras file
    weights: Checkpoint | None = None  # set if the file holds its variables' values itself
    shown_kind: str | None = None  # "keras" or "tfjs"
    parts: Sequence[Path] = ()  # the user's other files that it was made from


def read(path: Path) -> ModelFile:
    with notes.progress(f"Reading {path.name}"):
        file = _read(path)
    _note_misleading_name(file)
    return file


def _read(path: Path) -> ModelFile:
    snapshot = Snapshot([path])
    data, zipped = content_of(path)
    length = path.stat().st_size
    if detect.is_mapped_graph(data):
        raise ReadError(f"{path} is {detect.MAPPED_GRAPH}")
    text = _as_text(data, path)
    detect.refuse_foreign((data if text is None else text)[:_HEAD], path)
    if text is not None:
        names, data = _from_text(text, path)
    else:
        names = _candidates(data[:_HEAD])
    blobs = Blobs(path, snapshot) if text is None and not zipped and path.is_file() else Blobs(data)
    try:
        name, metas = parse(data, names, blobs, path)
    except LimitError:
        raise
    except ReadError as error:
        raise detect.UnknownFormatError(str(error), data[:_HEAD]) from None
    encoding = ("binary" if text is None else "text") + ", gzipped" * zipped
    return ModelFile(path, KINDS[name], encoding, metas, blobs, length, snapshot)


def _as_text(data: wire.Data, path: Path) -> wire.Data | None:
    """The content as UTF-8 without a byte-order mark, or None if it is binary."""
    head = data[:_HEAD]
    if not files.is_text(head):
        return None
    if len(data) > limits.TEXT_BYTES:
        most = f"{limits.TEXT_BYTES >> 30} GiB"
        raise LimitError(f"{path} is text of {size(len(data))}, over the limit of {most}. Save the graph as binary.")
    data = files.as_utf8(data)
    return data[:].replace(b"\r", b"\n") if b"\r" in head and b"\n" not in head else data


def _from_text(text: wire.Data, path: Path) -> tuple[list[str], bytes]:
    """The message type that a text holds, as a list of one candidate, and the message in binary."""
    from tfinspect.backends.tensorflow.reader import text_format

    words = {word: name for name, fields in detect.TEXT_FIELDS.items() for word in fields.split()}
    first = re.search(rb"(?m)^(?:[^#\n]{0,200}?[\s,;}>])??(%s)\s*[:{<]" % b"|".join(words), text[: 1 << 20])
    if not first:
        raise ReadError(f"{path} is text, but not a TensorFlow graph: it has no nodes. {_NEXT_STEP}")
    counts = accumulate(len(_TEXT_NODE.findall(text, at, at + _HEAD)) for at in range(0, len(text), _HEAD))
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
    if re.match(detect.NODE_START + rb".[A-Za-z_]", head, re.S):
        return ["GraphDef", "MetaGraphDef"]
    return ["MetaGraphDef", "SavedModel", "GraphDef"]


def parse(data: wire.Data, names: list[str], blobs: Blobs, path: Path) -> tuple[str, list[MetaGraph]]:
    """Try the message types `names` in order. Returns the first that parses as a model, and its MetaGraphs."""
    parsed = False
    for name in names:
        try:
            metas = _meta_graphs(name, wire.Slimmer(data, blobs.stand_in).slim(name, 0, len(data)))
        except wire.CutShortError as cut:
            if not detect.GRAPH_START.match(data[:_HEAD]):
                break
            goal = f", inside a part that runs to byte {cut.expected_end:,}" if cut.expected_end else ""
            raise ReadError(
                f"{path} is truncated: it ends at byte {len(data):,}{goal}. Copy or download it again."
            ) from None
        except (wire.WireError, DecodeError):
            continue
        if any(_has_ops(meta.graph_def) or (name == "SavedModel" and meta.tags) for meta in metas):
            return name, metas
        parsed = True
    if parsed:
        raise ReadError(f"{path} is not a TensorFlow model: read as one, it is empty and has no ops. {_NEXT_STEP}")
    if detect.GRAPH_START.match(data[:_HEAD]):
        raise ReadError(
            f"{path} starts like a TensorFlow model, but is corrupt. A transfer in text mode does that. "
            "Copy or download it again, as binary."
        )
    raise ReadError(f"{path} is not a TensorFlow model, nor any other format that tfinspect knows. {_NEXT_STEP}")


def _meta_graphs(name: str, data: bytes) -> list[MetaGraph]:
    if name == "GraphDef":
        return [MetaGraph(protos.GraphDef.FromString(data))]
    if name == "SavedModel":
        return [MetaGraph(meta.graph_def, meta) for meta in protos.SavedModel.FromString(data).meta_graphs]
    meta = protos.MetaGraphDef.FromString(data)
    return [MetaGraph(meta.graph_def, meta)]


def _has_ops(graph: protos.GraphDef) -> bool:
    """Protobuf accepts much data that is not a graph, so look for what only a graph has."""
    return any(_TYPE_NAME.match(node.op) for node in graph.node) or any(
        function.signature.name and function.node_def for function in graph.library.function
    )


def _note_misleading_name(file: ModelFile) -> None:
    path, name = file.path, file.path.name.removesuffix(".gz")
    what = {"graphdef": "a GraphDef", "savedmodel": "a SavedModel", "metagraph": "a MetaGraph"}[file.kind]
    named = "savedmodel" if name.startswith("saved_model.pb") else "metagraph" if name.endswith(".meta") else "graphdef"
    if named != file.kind and name.endswith((".pb", ".pbtxt", ".meta")):
        expected = {"graphdef": "a frozen graph", "savedmodel": "a SavedModel", "metagraph": "a MetaGraph"}[named]
        notes.note(f"{path} is named like {expected}, but holds {what}. Tools that go by the name will fail on it.")
    encoding = file.encoding.split(",")[0]
    if name.endswith(".pbtxt" if encoding == "binary" else (".pb", ".meta")):
        notes.note(f"{path} is in {encoding} format, despite its name. Tools that go by the name will fail on it.")
    if "gzip" in file.encoding and not path.name.endswith("gz"):
        notes.note(f"{path} is gzipped, despite its name. Other tools need it decompressed.")
