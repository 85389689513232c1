"""The backend for ONNX files. The `onnx` package reads them, and runs go to onnxruntime.

Start at `backend`. `stored` makes a model of the file, `bodies` turns its graphs into ops, and `protos` its tensors
and types into ours. `worker` infers types and runs the model in the child process. `package` loads only
those parts of `onnx` that they need.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tfinspect.base import extras
from tfinspect.base.errors import ReadError
from tfinspect.formats import wire
from tfinspect.formats.detect import Format

if TYPE_CHECKING:
    from tfinspect.backends.base import Backend


def _accepts(head: bytes) -> bool:
    """ONNX starts with a small version number and has its graph in field 7; a SavedModel has no such field."""
    with suppress(wire.WireError):
        return b"\x08\x01" <= head[:2] < b"\x08\x80" and any(
            f[:2] == (7, 2) for f in wire.fields(head, 0, len(head), clip=True)
        )
    return False


FORMAT = Format("ONNX", ".onnx", _accepts)


def open_model(path: Path, source: Path | None, verbose: bool) -> "Backend":
    if not extras.is_installed("onnx"):
        raise ReadError(f"{path} is an ONNX model, which needs an extra: {extras.install_command('onnx')}")
    from tfinspect.backends.onnx.backend import OnnxBackend

    return OnnxBackend(path, source, verbose)
