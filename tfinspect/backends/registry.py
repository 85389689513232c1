"""The one place that names the runtimes. A new one gets a row in `_OPENERS`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfinspect.backends import onnx, tflite
from tfinspect.base.errors import ReadError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.formats import detect

if TYPE_CHECKING:
    from tfinspect.backends.base import Backend
    from tfinspect.backends.options import LoadOptions
    from tfinspect.backends.request import Device

# Each opener takes the file, the archive that held it, and `verbose`. TensorFlow gets whatever none of these accepts.
_OPENERS: "dict[detect.Format, Callable[[Path, Path | None, bool], Backend]]" = {
    tflite.FORMAT: tflite.open_model,
    onnx.FORMAT: onnx.open_model,
}
FORMATS = tuple(_OPENERS)


def open_model(given: "str | os.PathLike[str]", options: "LoadOptions", is_second: bool = False) -> "Sequence[Backend]":
    """A backend for the chosen MetaGraph, and then for the others if no tags were given.

    The second model of a comparison inherits the first one's op libraries, so they need not apply to it.
    """
    from tfinspect.formats import locate

    location = locate.locate(given, FORMATS)
    with locate.shown_as(location.unpacked, location.source):
        if location.graph and (format := _format_of(detect.head_of(location.graph))):
            for name in ("tags", "checkpoint") if is_second else ("tags", "checkpoint", "op_libraries"):
                if getattr(options, name):
                    raise UsageError(f"{spelled().name(name)} does not apply to {format.name} models. Leave it out.")
            return [_OPENERS[format](location.graph, location.source, options.verbose)]
        from tfinspect.backends.tensorflow.backend import open_models

        try:
            return open_models(location, options)
        except detect.UnknownFormatError as error:
            if format := _format_of(error.head):
                raise ReadError(
                    f"{location.graph} is in {format.name} format, in a pipe or a gzip. Save it as a plain file, and "
                    "open that."
                ) from None
            raise


def start_early(words: Sequence[str], only_shapes: bool) -> None:
    """Let the runtime load while a command line is parsed, unless a word is a model that will not need it."""
    for word in words:
        if format := _format_of(detect.head_of(Path(word))):
            if format is onnx.FORMAT or not only_shapes:
                from tfinspect.process import spawn

                runtime, arguments = (onnx, [os.path.abspath(word)]) if format is onnx.FORMAT else (tflite, [])
                spawn.start_early(f"{runtime.__name__}.worker", arguments)
            return
    from tfinspect.backends.tensorflow import seen
    from tfinspect.backends.tensorflow.engine import installation

    if not (only_shapes and any(map(seen.was_seen, words))):
        installation.start_early()


def list_devices(target: str | None, verbose: bool) -> "list[Device]":
    from contextlib import closing

    from tfinspect.backends.tensorflow.engine.client import Engine
    from tfinspect.backends.tensorflow.sessions import placement

    with closing(Engine(verbose=verbose)) as engine:
        return placement.list_devices(engine, target)


def _format_of(head: bytes) -> detect.Format | None:
    return next((each for each in FORMATS if each.accepts(head)), None)
