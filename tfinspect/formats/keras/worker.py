"""The one module that imports Keras. It runs in a child process, on a file that has passed `judge`."""

import builtins
import gc
import importlib.util
import json
import sys
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from tfinspect.formats.keras import guards
from tfinspect.formats.keras.calls import recording
from tfinspect.formats.keras.dependencies import Recorder
from tfinspect.formats.keras.source import Staged


class Task(NamedTuple):
    staged: Staged
    folder: Path  # for the SavedModel
    calls: Path  # for the calls of the layers
    is_keras2: bool
    allow_lambda: bool
    code: list[str]  # the user's Python files
    names: list[str]  # of the objects that those must give
    own_variables: list[str]  # the environment variables that the parent has set


class Failure(NamedTuple):
    step: str  # "import", "code", "load", "inputs" or "export"
    kind: str  # the exception's class
    text: str


class Worker:
    def export(self, task: Task) -> dict[str, str] | Failure:
        """Write the SavedModel and the calls of its layers. Returns what the user's code read, with fingerprints."""
        gc.enable()  # tracing makes many cycles
        step = "import"
        try:
            keras = _keras(task.is_keras2)
            step = "code"
            recorder = Recorder(str(task.folder), task.own_variables) if task.code or task.allow_lambda else None
            objects = _user_objects(keras, task.code, task.names)
            step = "load"
            guards.restrict_lookups(keras, objects.values(), task.allow_lambda)
            guards.restrict_memory(keras, task.staged.elements, task.staged.bytes)
            path = str(task.staged.path)
            model = keras.models.load_model(path, objects, compile=False, safe_mode=not task.allow_lambda)
            step = "export" if getattr(model, "inputs", None) else "inputs"
            with recording(keras, model) as calls:
                _export(model, str(task.folder), task.is_keras2)
            task.calls.write_text(json.dumps(calls))
            return recorder.result() if recorder else {}
        except BaseException as error:
            traceback.print_exc()
            while not isinstance(error, guards.Refusal):
                if not (cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__)):
                    break
                error = cause
            return Failure(step, type(error).__name__, str(error))


def _keras(is_keras2: bool) -> Any:
    if is_keras2:
        import tf_keras

        return tf_keras
    import keras

    return keras


def _user_objects(keras: Any, paths: list[str], names: list[str]) -> dict[str, object]:
    """Import the user's files, and find each name in them, so that Keras never has to import a module for one."""
    defined: dict[str, object] = {}
    if paths and keras.__name__ != "keras":  # code that was written for Keras 2 knows it by that name
        for name in [name for name in sys.modules if name.partition(".")[0] == "keras"]:
            del sys.modules[name]
        sys.modules["keras"] = keras
    for path in map(Path, paths):
        sys.path.insert(0, str(path.parent))  # as for a script: its own neighbours come first
        spec = importlib.util.spec_from_file_location(path.stem, path.with_suffix(".py"))
        assert spec
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(path.stem, module)
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        defined |= vars(module)
    for name, value in defined.items():  # a stored lambda has lost its globals
        vars(builtins).setdefault(name, value)
    registered = keras.utils.get_custom_objects()
    plain = {name.rpartition(">")[2]: value for name, value in registered.items()} | defined
    found = {name: registered.get(name) or plain.get(name.rpartition(">")[2]) for name in names}
    if missing := [name for name, value in found.items() if not callable(value)]:
        raise LookupError(f"it does not define {', '.join(missing)} at its top level")
    return found


def _export(model: Any, folder: str, is_keras2: bool) -> None:
    if is_keras2 or not any(getattr(layer, "stateful", False) for layer in model._flatten_layers()):
        model.export(folder)
        return
    import keras

    # Keras would make the batch size unknown, which a stateful layer has fixed.
    inputs = getattr(model, "_inputs_struct", model.inputs[0])
    specs = keras.tree.map_structure(lambda x: keras.InputSpec(dtype=x.dtype, shape=x.shape, name=x.name), inputs)
    model.export(folder, input_signature=[specs])
