"""The one module that imports Keras. It runs in a child process, on a file that has passed `judge`."""

import builtins
import gc
import importlib.util
import json
import sys
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from tfinspect.formats.keras import guards, tracing
from tfinspect.formats.keras.calls import recording
from tfinspect.formats.keras.dependencies import Recorder
from tfinspect.formats.keras.source import Staged

TFJS = "tfjs"  # as the backend of an .h5 that was made from a TF.js layers model


class Task(NamedTuple):
    staged: Staged
    folder: Path  # for the SavedModel
    calls: Path  # for the calls of the layers
    is_keras2: bool
    allow_lambda: bool
    code: list[str]  # the user's Python files
    names: list[str]  # of the objects that those must give
    own_variables: list[str]  # the environment variables that the parent has set
    backend: str  # that the file was made on
    shapes: tracing.Shapes  # of a subclassed model's inputs, from the user
    built_with: object  # the same, from the file


class Failure(NamedTuple):
    step: str  # "import", "code", "load" or "export"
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
            if task.backend == TFJS:
                model = _with_named_weights(keras, path, objects)
            else:
                model = keras.models.load_model(path, objects, compile=False, safe_mode=not task.allow_lambda)
            if task.backend == "theano":
                _flip_kernels(model)
            step = "export"
            with recording(keras, model) as calls:
                aliases = tracing.export(keras, model, task.folder, task.shapes, task.built_with)
            task.calls.write_text(json.dumps([calls, aliases]))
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


def _flip_kernels(model: Any) -> None:
    """Theano convolves where TensorFlow correlates. These are the layers that Keras converted while it ran on both."""
    for layer in model._flatten_layers():
        if type(layer).__name__ in ("Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose", "ConvLSTM2D"):
            for kernel in (each for each in layer.weights if len(each.shape) > 2):
                kernel.assign(kernel.numpy()[(slice(None, None, -1),) * (len(kernel.shape) - 2)])


def _with_named_weights(keras: Any, path: str, objects: dict[str, object]) -> Any:
    """TF.js keeps weights in no fixed order. Each is named after its layer, or after one that holds it."""
    import h5py

    with h5py.File(path, "r") as file:
        model = keras.models.model_from_json(file.attrs["model_config"], objects)
        stored = {each.attrs["name"]: each[()] for each in file.values()}
    holders: dict[int, list[str]] = {}
    for layer in model._flatten_layers(include_self=False):  # an outer one comes first
        for weight in layer.weights:
            holders.setdefault(id(weight), []).insert(0, layer.name)
    for weight in model.weights:
        own = weight.name.partition(":")[0].rpartition("/")[2]
        parts = [(name, name.split("/")) for name in stored]
        fitting = (
            [name for name, path in parts if path[-1] == own and layer in path[:-1]] for layer in holders[id(weight)]
        )
        if len(names := next(filter(None, fitting), [])) != 1:
            raise LookupError(f"{len(names)} of the stored weights fit {weight.name}")
        weight.assign(stored.pop(names[0]))
    return model
