"""Writing a loaded Keras model as a SavedModel. It runs in Keras's process.

`model.export()` is used where it is enough. It forgets a fixed batch size and the keys of inputs, and takes no nested
outputs, no scalar input and no name with a space, so those models are traced here.
"""

import inspect
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Shapes = Mapping[str, Sequence[int | None]]
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class UnknownInputsError(Exception):
    """A subclassed model does not say what it takes."""


def export(keras: Any, model: Any, folder: Path, shapes: Shapes, built_with: object) -> dict[str, str]:
    """`shapes` and `built_with` are for a subclassed model. Returns other names for inputs, each with its key."""
    import tensorflow as tf

    if not getattr(model, "inputs", None):
        inputs, loaded = _guessed_inputs(model, shapes, built_with), len(model.weights)
        if not model.built:
            model(tf.nest.map_structure(lambda spec: tf.zeros([size or 1 for size in spec.shape], spec.dtype), inputs))
        if len(model.weights) > loaded:
            raise ValueError("it was saved before it was built, so the file lacks its weights")
        _trace(keras, model, folder, inputs, [each.name for each in tf.nest.flatten(inputs)])
        return {}
    inputs = _inputs_of(model)
    flat = tf.nest.flatten(inputs)
    names = [each.name.partition(":")[0] for each in flat]
    keys = list(map(str, sorted(inputs))) if isinstance(inputs, Mapping) and len(inputs) == len(flat) else names
    are_crossed = any(key != name and key in names for key, name in zip(keys, names, strict=True))
    outputs = model.outputs if isinstance(model, keras.Sequential) else model.output
    parts = outputs.values() if isinstance(outputs, Mapping) else outputs if isinstance(outputs, list | tuple) else ()
    is_plain = all(map(_PLAIN_NAME.fullmatch, names)) and all(
        len(each.shape) and each.shape[0] is None for each in flat
    )
    if is_plain and not are_crossed and not any(map(tf.nest.is_nested, parts)):
        model.export(str(folder))
    else:
        specs = [getattr(each, "type_spec", None) or _spec(each) for each in flat]
        _trace(keras, model, folder, tf.nest.pack_sequence_as(inputs, specs), keys if are_crossed else names)
    return {} if are_crossed else {key: name for key, name in zip(keys, names, strict=True) if key != name}


def _inputs_of(model: Any) -> Any:
    """In the structure that the model is called with."""
    return model.inputs[0] if type(model).__name__ == "Sequential" and len(model.inputs) == 1 else model.input


def _spec(tensor: Any) -> Any:
    import tensorflow as tf

    kind = (
        tf.SparseTensorSpec
        if tensor.sparse
        else tf.RaggedTensorSpec
        if getattr(tensor, "ragged", False)
        else tf.TensorSpec
    )
    return kind(tensor.shape, tensor.dtype)


def _guessed_inputs(model: Any, shapes: Shapes, built_with: object) -> Any:
    """Float inputs, named after the first parameter of `call`, or as the user has named them."""
    import tensorflow as tf

    def spec(shape: Sequence[int | None], name: str) -> Any:
        return tf.TensorSpec([None, *shape[1:]] if len(shape) > 1 else shape, model.compute_dtype, name)

    name = next(iter(inspect.signature(model.call).parameters), "inputs")
    if isinstance(built_with, dict):
        return {key: spec(shape, key) for key, shape in built_with.items()}
    if isinstance(built_with, list) and all(isinstance(each, list) for each in built_with):
        return [spec(shape, f"{name}_{at}") for at, shape in enumerate(built_with)]
    if isinstance(built_with, list):
        return spec(built_with, next(iter(shapes)) if len(shapes) == 1 else name)
    if not shapes:
        raise UnknownInputsError(name)
    specs = [spec(shape, key) for key, shape in shapes.items()]
    return specs[0] if len(specs) == 1 else specs


def _trace(keras: Any, model: Any, folder: Path, inputs: Any, keys: Sequence[str]) -> None:
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    names = [
        key
        if _PLAIN_NAME.fullmatch(key)
        else f"{re.sub(r'(?a)[^0-9A-Za-z_]', '_', key)}_{at}".lstrip("_0123456789") or f"input_{at}"
        for at, key in enumerate(keys)
    ]
    specs = [
        tf.TensorSpec(spec.shape, spec.dtype, name) if isinstance(spec, tf.TensorSpec) else spec
        for spec, name in zip(tf.nest.flatten(inputs), names, strict=True)
    ]

    def serve(*given: object) -> dict[str, object]:
        results = model(tf.nest.pack_sequence_as(inputs, list(given)))
        return (
            _flat(results)
            if isinstance(results, Mapping)
            else _flat(list(results) if isinstance(results, list | tuple) else [results], "output")
        )

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, specs)
    archive.write_out(str(folder))
    file = folder / "saved_model.pb"
    stored = SavedModel.FromString(file.read_bytes())
    for signature in stored.meta_graphs[0].signature_def.values():  # TensorFlow takes only Python's names as keys
        for name, key in zip(names, keys, strict=True):
            if name != key and name in signature.inputs:
                signature.inputs[key].CopyFrom(signature.inputs[name])
                del signature.inputs[name]
    file.write_bytes(stored.SerializeToString())


def _flat(results: object, prefix: str = "") -> dict[str, object]:
    """Each tensor under its path, as in `boxes_0`."""
    if not isinstance(results, Mapping | list | tuple):
        return {prefix: results}
    parts = results.items() if isinstance(results, Mapping) else enumerate(results)
    return {k: v for key, part in parts for k, v in _flat(part, f"{prefix}_{key}" if prefix else str(key)).items()}
