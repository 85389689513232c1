"""Having the real Keras export a file, and keeping the SavedModel in the cache."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfinspect import cache, extras, files, notes
from tfinspect.errors import Error, LimitError, ReadError, RunError, UsageError
from tfinspect.formats.definitions import installation
from tfinspect.formats.keras import dependencies, own_names
from tfinspect.formats.keras.judge import OUTSIDE, Objection, refusal
from tfinspect.formats.keras.source import Source, Staged
from tfinspect.formats.keras.user_code import UserCode
from tfinspect.formats.reader import KerasOptions
from tfinspect.notes import spelled
from tfinspect.text import brief, some

CLASSES = "classes.json"
_INSTALLED = re.compile(r"(tensorflow|tf_nightly|keras|tf_keras)\w*-.*-info")


class Export(NamedTuple):
    """A file that has been judged, and how to export it."""

    source: Source
    options: KerasOptions
    code: UserCode
    names: Sequence[str]  # of the objects that `code` gives

    @property
    def uses_keras2(self) -> bool:
        return self.source.is_keras2 and extras.is_installed("keras2")


def exported(export: Export) -> tuple[Path, list[Path]]:
    """The folder of the SavedModel, and the user's files on which it depends."""
    source = export.source
    if source.is_keras2 and not export.uses_keras2:
        _admit_to_keras3(source)
    try:
        names = [str(file.relative_to(source.path)) for file in source.files]
        base = cache.digest(*source.files, *names, *_versions(), *_users_code(export), str(export.uses_keras2))
        source.snapshot.verify()
        # Only an export shows what the user's code reads. The last one's list says what to look at now.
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
    """Keras 3 reads some files of Keras 2. Where it is known to compute something else, it must not."""
    written = f"{source.shown} was written by Keras {brief(source.version)}"
    advice = f"Install Keras 2 beside it with: {extras.install_command('keras2')}"
    if '"hard_sigmoid"' in json.dumps(source.config):
        raise ReadError(f"{written}, and uses hard_sigmoid, to which Keras 3 gives another slope. {advice}")
    notes.note(f"{written}, but only Keras 3 is here to read it. {advice}")


def _versions() -> list[str | Path]:
    """What decides an export besides the file: the installed releases, and our own part in it."""
    homes = {
        folder.parent for name in ("tensorflow", "keras", "tf_keras") if (folder := own_names.package_folder(name))
    }
    releases = sorted(name for home in homes for name in os.listdir(home) if _INSTALLED.fullmatch(name))
    return [*releases, *(Path(__file__).with_name(name) for name in ("child.py", "dependencies.py"))]


def _users_code(export: Export) -> list[str]:
    """What decides which modules the user's code imports."""
    if not (export.code.paths or export.options.allow_lambda):
        return []
    return [*(str(path.absolute()) for path in export.code.paths), *dependencies.installations()]


def _fill(folder: Path, export: Export) -> dict[str, str]:
    """Export into a folder. Returns what the user's code read, each with its fingerprint."""
    import tempfile

    label = f"Exporting {export.source.shown.name} with Keras"
    with notes.progress(label), tempfile.TemporaryDirectory(dir=folder) as scratch:
        return _run_child(export, export.source.stage(Path(scratch)), folder)


def _run_child(export: Export, staged: Staged, folder: Path) -> dict[str, str]:
    import subprocess

    scratch, verbose = staged.path.parent, export.options.verbose
    failure, read = scratch / "failure.json", scratch / "dependencies.json"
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
    request = {
        "file": str(staged.path),
        "elements": staged.elements,
        "bytes": staged.bytes,
        "folder": str(folder),
        "classes": CLASSES,
        "failure": str(failure),
        "dependencies": str(read),
        "settings": list(settings),
        "keras2": export.uses_keras2,
        "allow_lambda": export.options.allow_lambda,
        "code": [str(path.absolute()) for path in export.code.paths],
        "names": export.names,
    }
    log = 2 if verbose else subprocess.DEVNULL
    with subprocess.Popen(
        installation.child_command("tfinspect.formats.keras.child"),
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        env=installation.child_environment(verbose) | settings,
        start_new_session=True,  # Ctrl-C is for the parent to act on
    ) as child:
        try:
            assert child.stdin
            child.stdin.write(json.dumps(request).encode() + b"\n")
            child.stdin.flush()
            status = child.wait()
        finally:
            child.kill()
            child.wait()
    if failure.exists():
        raise _failed(export, *json.loads(failure.read_text()))
    if status or not read.exists():
        raise ReadError(
            f"Keras ended with status {status} while it exported {export.source.shown}. It may have run out of "
            f"memory, or met a Lambda from another version of Python. {spelled().option('verbose')} shows its log."
        )
    return dict(json.loads(read.read_text()))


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
        return refusal(
            [Objection(None, OUTSIDE, f"makes Keras look up {brief(text, 100)}, which is not allowed")], shown
        )
    if kind == "TooLarge":
        return LimitError(f"{shown} is not opened: {brief(text, 200)}. Check where it came from, or save it again.")
    if kind.endswith(("MemoryError", "ResourceExhaustedError")):
        return LimitError(
            f"{shown} is not opened: its layers ask for far more memory than the weights that it stores. If you trust "
            'the file, load it in Keras, and open the folder that model.export("folder") writes.'
        )
    if export.source.is_keras2 and not export.uses_keras2:
        wanted = extras.install_command("keras2")
        return ReadError(f"Keras 3 cannot open {shown}. {cause} Install Keras 2 beside it with: {wanted}")
    if step == "inputs":
        return ReadError(
            f"{shown} does not say what its inputs are: it is a subclassed model, or was saved before it was built. "
            'Call the model once in Keras, and open the folder that model.export("folder") writes.'
        )
    advice = f"{spelled().option('verbose')} shows its whole report."
    if "is not defined" in text:
        advice = f"Import or define that name in a file, and pass {spelled().option('keras_code', 'FILE.py')}."
    elif "marshal" in text:
        advice = "A Lambda loads only in the version of Python that saved it. Use that one."
    return ReadError(f"Keras cannot {step} {shown}. {cause} {advice}")
