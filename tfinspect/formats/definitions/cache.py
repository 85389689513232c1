"""The definitions of one TensorFlow installation, extracted once and kept in the user's cache folder."""

import functools
import marshal
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tfinspect import cache, files, notes
from tfinspect.errors import Error, RunError
from tfinspect.formats.definitions import installation

_FORMAT = 2


class Extract(NamedTuple):
    """What `engine.worker.describe` takes from TensorFlow."""

    version: str
    descriptors: list[bytes]  # FileDescriptorProtos, each after those it imports
    op_list: bytes  # with the ops of the libraries that the wheel ships


@functools.cache
def extract() -> Extract:
    """From the cache if it has an undamaged copy for this very installation, else from a child process."""
    folder = installation.package_folder()
    libraries = installation.libraries_in(folder)
    status = os.stat(libraries[-1])
    identity = f"{_FORMAT} {marshal.version} {os.path.realpath(folder)} {status.st_size} {status.st_mtime_ns}"
    stamp = os.fsencode(identity)
    path = cache.folder() / f"definitions-{zlib.crc32(stamp):08x}"
    payload = _read(path, stamp)
    if payload is None:
        payload = _ask_tensorflow(folder, libraries)
        with suppress(OSError, Error):  # the cache is optional
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with files.write_whole(path) as file:
                file.write(_checksum(stamp, payload) + payload)
    return Extract(*marshal.loads(payload))


def _checksum(stamp: bytes, payload: bytes) -> bytes:
    return zlib.crc32(payload, zlib.adler32(stamp)).to_bytes(4, "big")


def _read(path: Path, stamp: bytes) -> bytes | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    return data[4:] if data[:4] == _checksum(stamp, data[4:]) else None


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
