"""From the names of runtimes to their findings."""

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cache

from tfinspect.backends.findings import Finding
from tfinspect.backends.options import LoadOptions
from tfinspect.backends.request import Request
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, did_you_mean
from tfinspect.convert.converters import require
from tfinspect.run.opened import Opened
from tfinspect.runtimes import other_python
from tfinspect.runtimes.lite import LiteFile
from tfinspect.runtimes.subject import Subject

_FOR_TFLITE = ("litert", "litert-gpu", "micro")
_NAMES = (*_FOR_TFLITE, "onnx", "opencv", "tensorflow=PYTHON", "litert=PYTHON")
_EXTRAS = {"micro": "micro", "onnx": "onnx-export", "opencv": "opencv"}


def ask(
    model: Opened, request: Request, names: Sequence[str], ram: int | str | None, options: LoadOptions
) -> list[Finding]:
    if ram is not None and "micro" not in names:
        raise UsageError(
            f"{spelled().name('ram')} is TFLite Micro's arena. Add {spelled().option('runtimes', 'micro')}."
        )
    arena, pythons = _bytes(ram), {name: _validated(model, name) for name in names}
    with ExitStack() as stack:
        subject = Subject(model, request, options, stack)
        lite = cache(lambda: LiteFile(subject))

        def findings(kind: str, python: str) -> Iterable[Finding]:
            if kind not in _FOR_TFLITE:
                return _of_graph(subject, kind, python)
            if lite().refusal:
                return lite().refusal
            if kind == "litert":
                return lite().on_other_litert(python) if python else lite().on_litert()
            return lite().on_micro(arena) if kind == "micro" else lite().on_gpu()

        found: list[Finding] = []
        for name, python in pythons.items():
            with notes.progress(f"Asking {name}"):
                found += (each._replace(runtime=name) for each in findings(name.partition("=")[0], python))
        return found


def _of_graph(subject: Subject, kind: str, python: str) -> Iterable[Finding]:
    if subject.model.stored.kind == "onnx":  # `check` has had onnxruntime load it already
        return ()
    from tfinspect.runtimes import graphs  # it needs TensorFlow, which asking about a TFLite file does not

    if kind == "tensorflow":
        return graphs.on_other_tensorflow(subject, python)
    return graphs.on_onnxruntime(subject) if kind == "onnx" else graphs.on_opencv(subject)


def _validated(model: Opened, name: str) -> str:
    """Raise unless a runtime can be asked. Returns its Python, which is empty for our own."""
    kind, equals, python = name.partition("=")
    if (f"{kind}=PYTHON" if equals else name) not in _NAMES:
        raise UsageError(
            f"There is no runtime '{brief(name)}'.{did_you_mean(name, _NAMES)} Runtimes: {', '.join(_NAMES)}"
        )
    takes = {"tflite": _FOR_TFLITE, "onnx": ("onnx",)}.get(model.stored.kind)
    if takes and kind not in takes:
        raise UsageError(
            f"{kind} is not asked about this {model.stored.title}. Give the model that it was converted from."
        )
    if kind in _EXTRAS and model.stored.kind != "onnx":
        require(_EXTRAS[kind], f"Asking {kind}")
    return other_python.find(python) if equals else ""


def _bytes(size: int | str | None) -> int | None:
    if size is None:
        return None
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG]?)(?:I?B)?", str(size).upper().strip())
    if not (match and (total := int(float(match[1]) * 1024 ** " KMG".index(match[2] or " ")))):
        raise UsageError(f"'{brief(str(size))}' is no size. Write bytes, or a size such as 256K, where K is 1,024.")
    return total
