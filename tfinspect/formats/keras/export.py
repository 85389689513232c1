"""Having the real Keras export a file, and keeping the SavedModel in the cache."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tfinspect.base import cache, extras, files, limits, notes
from tfinspect.base.errors import Error, KerasError, LimitError, ReadError, RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, some
from tfinspect.formats.keras import dependencies, judge, own_names
from tfinspect.formats.keras.judge import OUTSIDE, Objection, UserCode, refusal
from tfinspect.formats.keras.source import Source, Staged
from tfinspect.formats.keras.tracing import Shapes
from tfinspect.formats.keras.worker import Failure, Task, Worker
from tfinspect.graph.stored import KerasCall
from tfinspect.process.client import Child
from tfinspect.process.spawn import Process

_CALLS = "calls.json"
_INSTALLED = re.compile(r"(tensorflow|tf_nightly|keras|tf_keras)\w*-.*-info")


class KerasExport(NamedTuple):
    folder: Path  # of the SavedModel, in the cache
    calls: Sequence[Sequence[KerasCall]]
    aliases: Mapping[str, str]  # the keys of a dict of inputs, each with its input's name
    code: Sequence[Path]  # the user's own Python files that the export read
    # Unsafe references in the losses, metrics and optimiser: each layer, with the reason.
    unsafe_training: Callable[[], Sequence[tuple[str | None, str]]]


class Export(NamedTuple):
    """A file that has passed `judge`, and how to export it."""

    source: Source
    allow_lambda: bool
    verbose: bool
    code: UserCode
    names: Sequence[str]  # of the objects that `code` gives
    shapes: Shapes  # of a subclassed model's inputs

    @property
    def uses_keras2(self) -> bool:
        return self.source.is_keras2 and extras.is_installed("keras2")


def export(source: Source, allow_lambda: bool, code_files: Sequence[str], verbose: bool, shapes: Shapes) -> KerasExport:
    """Raises UnsafeLayerError if the file names code or other files that the user has not allowed."""
    if source.version.startswith(("0.", "1.")):
        raise KerasError(
            f"{source.shown} was written by Keras {brief(source.version)}, and only Keras 2.2 or older reads Keras 1. "
            f"{spelled().weights_alone()} lists its weights. To run it, save it again in Keras 2.2."
        )
    code = UserCode(code_files)
    names = judge.judge(source.config, source.shown, allow_lambda, code)
    folder, read = _exported(Export(source, allow_lambda, verbose, code, names, shapes if source.is_subclass else {}))
    traces, aliases = json.loads((folder / _CALLS).read_bytes())
    calls = [[KerasCall(*each) for each in trace] for trace in traces]
    scripts = [*code.paths, *(path for path in read if path.suffix == ".py")]
    return KerasExport(
        folder, calls, aliases, scripts, lambda: judge.judge_training(source.training, allow_lambda, code)
    )


def _exported(export: Export) -> tuple[Path, list[Path]]:
    """The folder of the SavedModel, and the user's files on which it depends."""
    source = export.source
    if source.is_keras2 and not export.uses_keras2:
        _admit_to_keras3(source)
    try:
        names = [str(file.relative_to(source.path)) for file in source.files]
        base = cache.digest(
            *source.files, *names, *_versions(), *_users_code(export), repr((export.uses_keras2, export.shapes))
        )
        source.snapshot.verify()
        # Only an export shows what the user's code reads. The last export's list says what to fingerprint.
        read = {name: dependencies.fingerprint(name) for name in json.loads(cache.recall("imports", base) or "[]")}

        def fill(draft: Path) -> str:
            nonlocal read
            if read := _fill(draft, export):
                cache.remember("imports", base, json.dumps(list(read)).encode())
            return cache.digest(base, json.dumps(read))

        return cache.entry("keras", cache.digest(base, json.dumps(read)), fill), dependencies.files_among(read)
    except OSError as error:
        raise ReadError(
            f"Cannot export {source.shown}: {files.reason(error)}. Check its permissions, and the space in "
            f"{cache.folder()}."
        ) from None


def _admit_to_keras3(source: Source) -> None:
    """Keras 3 reads some files of Keras 2. Refuse those for which it is known to compute something else."""
    written = f"{source.shown} was written by Keras {brief(source.version)}"
    advice = f"Install Keras 2 beside it with: {extras.install_command('keras2')}"
    if '"hard_sigmoid"' in json.dumps(source.config):
        raise ReadError(f"{written}, and uses hard_sigmoid, to which Keras 3 gives another slope. {advice}")
    notes.note(f"{written}, but only Keras 3 is here to read it. {advice}")


def _versions() -> list[str | Path]:
    """What decides an export besides the file: the installed releases, and our own export code."""
    homes = {folder.parent for folder in map(own_names.package_folder, ("tensorflow", "keras", "tf_keras")) if folder}
    releases = sorted(name for home in homes for name in os.listdir(home) if _INSTALLED.fullmatch(name))
    return [
        *releases,
        *(
            Path(__file__).with_name(name)
            for name in ("worker.py", "calls.py", "tracing.py", "repairs.py", "dependencies.py")
        ),
    ]


def _users_code(export: Export) -> list[str]:
    """What decides which modules the user's code imports."""
    if not (export.code.paths or export.allow_lambda):
        return []
    return [*(str(path.absolute()) for path in export.code.paths), *dependencies.installations()]


def _fill(folder: Path, export: Export) -> dict[str, str]:
    """Export into a folder. Returns what the user's code read, each with its fingerprint."""
    label = f"Exporting {export.source.shown.name} with Keras"
    with notes.progress(label), tempfile.TemporaryDirectory(dir=folder) as scratch:
        return _run_child(export, export.source.stage(Path(scratch)), folder)


def _run_child(export: Export, staged: Staged, folder: Path) -> dict[str, str]:
    scratch = staged.path.parent
    settings = {
        "KERAS_BACKEND": "tensorflow",
        "KERAS_HOME": str(scratch),  # the user's keras.json must not decide what is cached
        "TF_USE_LEGACY_KERAS": str(int(export.uses_keras2)),
        "CUDA_VISIBLE_DEVICES": "-1",  # with a GPU, Keras would choose ops that run only there
        "TF_NUM_INTEROP_THREADS": "2",  # each thread's stack counts towards the limit on memory
        "TF_NUM_INTRAOP_THREADS": "2",
        "TMPDIR": str(scratch),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    code, names = [str(path.absolute()) for path in export.code.paths], list(export.names)
    task = Task(
        *(staged, folder, folder / _CALLS, export.uses_keras2, export.allow_lambda, code, names, list(settings)),
        *(export.source.backend, export.shapes, export.source.built_with),
    )
    child = Child[Worker]("Keras", lambda: Process(Worker.__module__, (), export.verbose, settings), "")
    late = f"It took more than {limits.READING_SECONDS // 60} minutes, the limit. Export it in Keras, and open that."
    try:
        with closing(child), child.time_limit(limits.READING_SECONDS, late):
            result = child.call(Worker.export, task)
    except RunError as error:
        hint = " A Lambda from another version of Python does that." if export.allow_lambda else ""
        raise ReadError(f"Cannot export {export.source.shown}. {error}{hint}") from None
    if isinstance(result, Failure):
        raise _failed(export, *result)
    return result


def _failed(export: Export, step: str, kind: str, text: str) -> Error:
    shown = export.source.shown
    text = re.sub(r"\x1b\[\d*m|Full object config:.*|\S*\.draft-\S+/", "", text, flags=re.S)
    cause = f"{kind}: {brief(' '.join(text.split()), 300).rstrip('.')}."
    if step == "import":
        wanted = extras.install_command("keras2") if export.uses_keras2 else "pip install --upgrade keras"
        return RunError(f"Keras cannot be imported to open {shown}. {cause} Install it with: {wanted}")
    if step == "code":
        return UsageError(f"Cannot use {some(export.code.paths)}. {cause} Correct the file.")
    if kind == "Refusal":
        why = f"makes Keras look up {brief(text, 100)}, which is not allowed"
        return refusal([Objection(None, OUTSIDE, why)], shown)
    if kind == "TooLarge":
        return LimitError(f"{shown} is not opened: {brief(text, 200)}. Check where it came from, or save it again.")
    if kind.endswith(("MemoryError", "ResourceExhaustedError")):
        return LimitError(
            f"{shown} is not opened: its layers ask for far more memory than the weights that it stores. If you trust "
            'the file, load it in Keras, and open the folder that model.export("folder") writes.'
        )
    if export.source.is_keras2 and not export.uses_keras2:
        wanted = extras.install_command("keras2")
        return KerasError(f"Keras 3 cannot open {shown}. {cause} Install Keras 2 beside it with: {wanted}")
    if kind == "UnknownInputsError":
        return KerasError(
            f"{shown} does not say what its inputs are: it is a subclassed model, or was saved before it was built. "
            f"Give each float input, as in {spelled().shape(text, '1,28,28')}. For other inputs, call the model once "
            'in Keras, and open the folder that model.export("folder") writes.'
        )
    advice = f"{spelled().option('verbose')} shows its whole report."
    if "is not defined" in text:
        advice = f"Import or define that name in a file, and pass {spelled().option('keras_code', 'FILE.py')}."
    elif "marshal" in text:
        advice = "A Lambda loads only in the version of Python that saved it. Use that one."
    return KerasError(f"Keras cannot {step} {shown}. {cause} {advice}")
