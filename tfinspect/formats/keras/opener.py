"""The `Reader` of Keras files. Every model is asked about here, so the rest of the package is imported late."""

from pathlib import Path

from tfinspect import notes
from tfinspect.formats import detect
from tfinspect.formats.locate import Location
from tfinspect.formats.reader import KerasOptions, ModelFile
from tfinspect.formats.tensorflow import graph_file


class KerasReader:
    def __init__(self, options: KerasOptions, weights_only: bool) -> None:
        self._options, self._weights_only = options, weights_only

    def accepts(self, location: Location) -> bool:
        return location.graph is not None and _form_of(location.graph) is not None

    def read(self, location: Location) -> ModelFile:
        import json

        from tfinspect.formats.keras import exporting, judge
        from tfinspect.formats.keras.source import Source
        from tfinspect.formats.keras.user_code import UserCode

        assert location.graph
        source = Source(location.graph, location.source or location.graph, _form_of(location.graph) or "zip")
        if source.config is None:
            from tfinspect.formats.keras import weights_file

            return weights_file.read(source, self._weights_only)
        code = UserCode(self._options.code)
        names = judge.judge(source.config, source.shown, self._options.allow_lambda, code)
        folder, read = exporting.exported(exporting.Export(source, self._options, code, names))
        with notes.silenced():
            file = graph_file.read(Location(folder / "saved_model.pb"))
        classes = json.loads((folder / exporting.CLASSES).read_bytes())
        return file._replace(
            size=source.size,
            source=source.path,
            keras_classes=classes,
            code=[*code.paths, *(path for path in read if path.suffix == ".py")],
            unsafe_training=lambda: judge.judge_training(source.training, self._options.allow_lambda, code),
        )


def _form_of(path: Path) -> str | None:
    """The form of a Keras file: "folder", "hdf5" or "zip". A pipe has none, and is left unread."""
    if not path.is_file():
        return "folder" if (path / "config.json").is_file() else None
    try:
        with path.open("rb") as file:
            head = file.read(8)
    except OSError:
        return None
    if head.startswith(b"PK\x03\x04"):
        return "zip" if detect.is_keras_zip(path) else None
    return "hdf5" if head == b"\x89HDF\r\n\x1a\n" else None
