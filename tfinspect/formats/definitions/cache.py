"""The definitions of one TensorFlow installation, extracted once and kept in the user's cache folder."""

import functools
import marshal
import os
from typing import NamedTuple

from tfinspect import cache, notes
from tfinspect.errors import RunError
from tfinspect.formats.definitions import installation

_FORMAT = 3


class Extract(NamedTuple):
    """What `engine.worker.describe` takes from TensorFlow."""

    version: str
    descriptors: list[bytes]  # FileDescriptorProtos, each after those it imports
    op_list: bytes  # with the ops of the libraries that the wheel ships


@functools.cache
def identity() -> str:
    """What tells this installation from any other, and from itself before an upgrade."""
    folder = installation.package_folder()
    files = [(s.st_size, s.st_mtime_ns) for s in map(os.stat, installation.libraries_in(folder))]
    return ascii((_FORMAT, marshal.version, os.path.realpath(folder), files))


@functools.cache
def extract() -> Extract:
    """From the cache if it has an undamaged copy for this very installation, else from a child process."""
    payload = cache.recall("definitions", identity())
    if payload is None:
        folder = installation.package_folder()
        payload = _ask_tensorflow(folder, installation.libraries_in(folder))
        cache.remember("definitions", identity(), payload)
    return Extract(*marshal.loads(payload))


def _ask_tensorflow(folder: str, libraries: list[str]) -> bytes:
    import subprocess

    command = installation.child_command("tfinspect.engine.worker.describe", folder, *libraries)
    with notes.progress("Reading TensorFlow's definitions (first run only)"):
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=installation.child_environment(verbose=False)
        )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"]
        raise RunError(f"The TensorFlow in {folder} does not load ({lines[-1]}). {installation.ADVICE}")
    return done.stdout
