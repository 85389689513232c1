"""Finding the last graph in a TensorBoard event file.

A file is a sequence of records: 8 bytes of length, their checksum, an Event message, and its checksum.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tfinspect.base import notes
from tfinspect.base.errors import ReadError
from tfinspect.formats import wire
from tfinspect.formats.content import content_of
from tfinspect.formats.sstable import crc32c, masked

_HEADER = struct.Struct("<QI")
_CHECKSUM = 4
# The numbers of the fields that lead from an Event to each thing.
_GRAPH = (4,)
_GRAPH_OF_META_GRAPH = (9, 2)
_SUMMARY_PLUGIN, _SUMMARY_STRING = (5, 1, 9, 1, 1), (5, 1, 8, 8)
# And onward, in the RunMetadata that tf.summary.trace_export writes as a summary's string.
_TRACED_FUNCTION, _GRAPH_OF_FUNCTION, _TYPE_OF_NODE = 4, (2,), (2,)

Span = tuple[int, int]


def is_event_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return bool(re.match(rb"(?s).{4}\0{4}.{4}\x09.{8}.{1,12}brain\.Event", file.read(64)))
    return False


def latest_with_graph(paths: Iterable[Path]) -> Path | None:
    """The newest of the event files among `paths` that holds a graph."""

    def started(path: Path) -> tuple[float, str]:
        with path.open("rb") as file:
            return struct.unpack("<d", file.read(21)[13:])[0], path.name

    with notes.silenced():
        logs = sorted(filter(is_event_file, paths), key=started, reverse=True)
        return next((path for path in logs if _last_graph(content_of(path)[0], path)), None)


def last_graph(path: Path) -> bytes:
    """A serialized GraphDef. It is copied into memory, as a log that is still being written goes on changing."""
    data, _ = content_of(path)
    if (span := _last_graph(data, path)) is None:
        raise no_graph(f"{path} is a TensorBoard log that holds")
    return data[span[0] : span[1]]


def no_graph(subject: str) -> ReadError:
    return ReadError(
        f"{subject} no graph, only summaries. Open the model that the run saved, or log its graph with "
        "tf.summary.graph(tf.function(model).get_concrete_function(x).graph)."
    )


def _last_graph(data: wire.Data, path: Path) -> Span | None:
    """A MetaGraph's graph is used only if there is no plain one, which is what TensorBoard shows."""
    plain = of_meta_graph = None
    for record in _records(data, path):
        with suppress(wire.WireError):
            if found := _inside(data, record, _GRAPH) or _traced(data, record):
                plain = record, found
            elif found := _inside(data, record, _GRAPH_OF_META_GRAPH):
                of_meta_graph = record, found
    if not (last := plain or of_meta_graph):
        return None
    (start, end), graph = last
    if masked(crc32c(data[start:end])) != int.from_bytes(data[end : end + _CHECKSUM], "little"):
        raise ReadError(f"{path} is corrupt: its graph at byte {start:,} fails its checksum. Copy the log again.")
    return graph


def _records(data: wire.Data, path: Path) -> Iterator[Span]:
    at = 0
    while at + _HEADER.size <= len(data):
        length, checksum = _HEADER.unpack_from(data, at)
        if masked(crc32c(data[at : at + 8])) != checksum:
            notes.note(f"{path} is damaged at byte {at:,}, and is read only that far.")
            return
        start, at = at + _HEADER.size, at + _HEADER.size + length + _CHECKSUM
        if at <= len(data):
            yield start, start + length
    if at != len(data):
        notes.note(f"The last record of {path} is incomplete, as in a log that is still being written. It is left out.")


def _inside(data: wire.Data, span: Span | None, route: tuple[int, ...]) -> Span | None:
    for number in route:
        if span is None:
            break
        fields = wire.fields(data, *span)
        span = next((field[3:] for field in fields if field[:2] == (number, wire.LENGTH_DELIMITED)), None)
    return span


def _traced(data: wire.Data, record: Span) -> Span | None:
    if data.find(b"graph_run_metadata", *record) < 0 or not _inside(data, record, _SUMMARY_PLUGIN):
        return None
    trace = _inside(data, record, _SUMMARY_STRING)
    functions = [field[3:] for field in wire.fields(data, *trace) if field[0] == _TRACED_FUNCTION] if trace else []
    graphs = filter(None, (_inside(data, each, _GRAPH_OF_FUNCTION) for each in functions))
    return max(graphs, key=lambda span: _ops_in(data, span), default=None)


def _ops_in(data: wire.Data, graph: Span) -> int:
    """It tells the traced function from the eager ops around it, each of which is a function of one op."""
    types = (_inside(data, field[3:], _TYPE_OF_NODE) for field in wire.fields(data, *graph) if field[0] == 1)
    return sum(data[span[0]] != ord("_") for span in types if span)
