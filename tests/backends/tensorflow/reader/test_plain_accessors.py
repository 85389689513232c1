"""What `formats/` tells the layers above it, without protobuf."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework.op_def_pb2 import OpDef, OpList

import tfinspect
from tfinspect.backends.tensorflow.definitions.registry import Registry
from tfinspect.backends.tensorflow.definitions.tensor_protos import parse_tensor
from tfinspect.base.errors import ReadError, UsageError
from tfinspect.feeds.examples import serialize_example
from tfinspect.tensors import dtypes


def stored(path, **options):
    return tfinspect.load(path, **options)._opened.stored


def test_a_saved_model_describes_itself():
    module = tf.Module()
    module.f = tf.function(lambda x: tf.sin(tf.sin(x)), input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(module, "saved")
    model = stored("saved")
    assert (model.kind, model.encoding, model.tag_sets) == ("savedmodel", "binary", [["serve"]])
    assert model.tensorflow_version == tf.__version__
    assert (model.op_counts()["Sin"], model.op_counts()["_Arg"]) == (2, 0)
    assert [model.is_registered(type) for type in ("Sin", model.function_names[0], "Absent")] == [True, True, False]
    with pytest.raises(UsageError, match="tags='serve'"):
        stored("saved", tags="train")


def test_a_checkpoint_without_a_graph_opens_only_for_its_weights():
    prefix = tf.train.Checkpoint(w=tf.Variable([1.0])).write("alone")
    model = stored(prefix, weights_only=True)
    assert (model.kind, model.path.name, model.graph.body.names) == ("checkpoint", "alone.index", ["w"])
    with pytest.raises(ReadError, match="checkpoint="):
        stored(prefix)


def test_the_registry_gives_a_types_rules():
    registry = Registry([OpList(op=[OpDef(name="Custom")]).SerializeToString()])
    assert "Custom" in registry.runnable
    assert registry.allowed_types("Softmax") == {"T": {"float16", "bfloat16", "float32", "float64"}}
    assert registry.allowed_types("Identity") == registry.allowed_types("Absent") == {}
    assert registry.required_attrs("MatMul") == ("T",)
    assert registry.unknown_attrs("MatMul", ["T", "new", "_class"]) == ("new",)
    assert (registry.removal("TopK").version, registry.removal("TopKV2")) == (7, None)


def test_tensorflow_parses_a_serialized_example():
    features = {"f": (dtypes.FLOAT32, [0.5]), "i": (dtypes.INT64, [1, 2]), "s": (dtypes.STRING, [b"a"])}
    data = serialize_example(features, {})
    parsed = tf.io.parse_single_example(data, {k: tf.io.VarLenFeature(str(t)) for k, (t, _) in features.items()})
    assert {k: v.values.numpy().tolist() for k, v in parsed.items()} == {k: v for k, (_, v) in features.items()}
    assert serialize_example(dict(reversed(features.items())), {}) == data


@pytest.mark.parametrize("array", [np.arange(6.0).reshape(2, 3), np.array([b"a", b""], object), np.array(True)])
def test_a_serialized_tensor_becomes_a_writable_array(array):
    parsed = parse_tensor(tf.io.serialize_tensor(array).numpy())
    assert (parsed.dtype, parsed.tolist(), parsed.flags.writeable) == (array.dtype, array.tolist(), True)
