"""The backend for TFLite files. Reading needs no runtime and loads no weight; runs go to LiteRT.

Start at `backend`. `parsing` turns the bytes into records through `flatbuffer`, `bodies` turns those into ops, and
`stored` into a model. `constants`, `shapes`, `macs` and `metadata` read what they are named for. `plans` builds the
`messages` that tell `worker` what to run in the child process. There, `editing` writes `parts` of a file, and
`accelerator` runs one on the GPU. `schema` names the builtin ops and their
options, from `schema.json`, which `scripts/tflite_schema.py` writes.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from tfinspect.formats.detect import Format

if TYPE_CHECKING:
    from tfinspect.backends.base import Backend

FORMAT = Format("TFLite", ".tflite", lambda head: head[4:8] == b"TFL3")


def open_model(path: Path, source: Path | None, verbose: bool) -> "Backend":
    from tfinspect.backends.tflite.backend import LiteBackend
    from tfinspect.backends.tflite.stored import read

    return LiteBackend(read(path, source), verbose)
