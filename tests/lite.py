"""TFLite files for tests: made by the real converter, and run by the real LiteRT."""

from pathlib import Path

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from graphs import SAMPLES
from tensorflow.lite.tools import flatbuffer_utils

DIGITS = SAMPLES / "digits_int8.tflite"


def converted(path, module=None, flex=False, **signatures):
    """Each signature is a function and the specs of its arguments."""
    module = module or tf.Module()
    traced = {key: tf.function(each).get_concrete_function(*specs) for key, (each, *specs) in signatures.items()}
    tf.saved_model.save(module, folder := f"{path}.saved", traced)
    converter = tf.lite.TFLiteConverter.from_saved_model(folder)
    converter.allow_custom_ops = True
    if flex:
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    Path(path).write_bytes(converter.convert())
    return Path(path)


def edited(source, edit, path="edited.tflite"):
    model = flatbuffer_utils.read_model(str(source))
    edit(model)
    flatbuffer_utils.write_model(model, path)
    return path


def interpreter(path):
    found = Interpreter(
        str(path),
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    found.allocate_tensors()
    return found


def in_litert(path, *feeds):
    """The outputs of a file's first subgraph, from LiteRT with its default delegate."""
    interpreter = Interpreter(str(path))
    for details, array in zip(interpreter.get_input_details(), feeds, strict=True):
        interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), feeds, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]
