"""The definitions of one TensorFlow installation, extracted once and kept in the user's cache folder."""

import functools
import marshal
import os
from contextlib import closing
from typing import NamedTuple

from tfinspect.backends.tensorflow.engine import installation
from tfinspect.base import cache, notes

_FORMAT = 4


class Extract(NamedTuple):
    """What `Worker.definitions` takes from TensorFlow."""

    version: str
    descriptors: list[bytes]  # FileDescriptorProtos, each after those it imports
    op_list: bytes  # with the ops of the libraries that the wheel ships


@functools.cache
def identity() -> str:
    """A key that identifies this installation, and changes when it is upgraded."""
    folder = installation.package_folder()
    files = [(s.st_size, s.st_mtime_ns) for s in map(os.stat, installation.libraries_in(folder))]
    return ascii((_FORMAT, marshal.version, os.path.realpath(folder), files))


@functools.cache
def extract() -> Extract:
    """From the cache if it has an undamaged copy for this installation, else from a child process."""
    payload = cache.recall("definitions", identity())
    if payload is None:
        from tfinspect.backends.tensorflow.engine.client import Engine
        from tfinspect.backends.tensorflow.engine.worker import Worker

        with notes.progress("Reading TensorFlow's definitions (first run only)"), closing(Engine()) as engine:
            payload = marshal.dumps(engine.call(Worker.definitions))
        cache.remember("definitions", identity(), payload)
    return Extract(*marshal.loads(payload))
