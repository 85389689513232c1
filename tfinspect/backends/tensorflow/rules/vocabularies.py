"""`invalid-asset`: a vocabulary file that its table rejects.

TensorFlow's own kernel reads the file, in a graph that has only a new table and its initialiser.
"""

import os
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from tfinspect.backends.findings import Finding
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.inference.remembered import remembered
from tfinspect.backends.tensorflow.reader.bodies import node_of
from tfinspect.backends.tensorflow.rules.subject import Subject
from tfinspect.backends.tensorflow.safety.own_files import OwnFiles
from tfinspect.base import cache, limits
from tfinspect.base.text import brief
from tfinspect.graph.calls import origin
from tfinspect.graph.needs import Needs
from tfinspect.model import Operation
from tfinspect.tensors import dtypes


def vocabulary_findings(subject: Subject) -> Iterator[Finding]:
    stored, own = subject.stored, OwnFiles(subject.stored, subject.state)
    for op in Needs([*stored.init_ops, *stored.operations(stored.meta.table_initialisers)]).ops:
        path = own.path_for(op, allowed=False) if op.type.startswith("InitializeTableFromTextFile") else None
        table = origin(op.input(0)).op if path else op
        if path and os.path.isfile(path) and {"key_dtype", "value_dtype"} <= table.attrs.keys():
            question = ("vocabulary", cache.digest(Path(path)), repr(op.attrs), repr(table.attrs))
            if cause := remembered(question, stored, subject.engine(), partial(_complaint, subject, op, table, path)):
                message = (
                    f"TensorFlow cannot fill its table from {os.path.basename(path)}: {cause}. Copy the file again."
                )
                yield Finding("invalid-asset", op.name, message)


def _complaint(subject: Subject, initialiser: Operation, table: Operation, path: str) -> str:
    """Empty if TensorFlow takes the file."""
    from tfinspect.backends.tensorflow.rewrite.nodes import Namer, Writer
    from tfinspect.backends.tensorflow.sessions.handle import SessionConfig, SessionHandle
    from tfinspect.process.client import WorkerError

    graph, engine = protos.GraphDef(), subject.engine()
    writer = Writer(graph.node, Namer(""))
    handle = writer.add("HashTableV2", key_dtype=table.attrs["key_dtype"], value_dtype=table.attrs["value_dtype"])
    name = writer.add("InitializeTableFromTextFileV2", [handle, writer.constant(path, dtypes.STRING)])
    for key, value in node_of(initialiser).attr.items():
        if not key.startswith("_"):
            graph.node[-1].attr[key].CopyFrom(value)
    late = f"Reading {os.path.basename(path)} took too long. Ignore the rule invalid-asset."
    with (
        engine.time_limit(limits.READING_SECONDS, late),
        closing(SessionHandle(engine, SessionConfig(cpus=1))) as session,
    ):
        try:
            session.extend(graph.SerializeToString())
            session.run({}, [], [name])
        except WorkerError as error:
            return brief(error.report.partition("\n")[0].replace(path, "the file"), 300).rstrip(". ")
    return ""
