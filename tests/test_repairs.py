"""Damaged graphs, custom ops, and stepping past what cannot run."""

import shutil
import subprocess
from pathlib import Path

import pytest
import tensorflow as tf
from graphs import graph_def, node, placeholder, saved_v2, v1, write

DOUBLER = """
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"
static void same_shape(TF_ShapeInferenceContext* context, TF_Status* status) {
  TF_ShapeHandle* shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, 0, shape, status);
  TF_ShapeInferenceContextSetOutput(context, 0, shape, status);
  TF_DeleteShapeHandle(shape);
}
static void compute(void*, TF_OpKernelContext* context) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor* in;
  TF_GetInput(context, 0, &in, status);
  int64_t count = TF_TensorElementCount(in);
  TF_Tensor* out = TF_AllocateOutput(context, 0, TF_FLOAT, &count, 1, 4 * count, status);
  for (int i = 0; i < count; i++) ((float*)TF_TensorData(out))[i] = 2 * ((float*)TF_TensorData(in))[i];
  TF_DeleteTensor(in), TF_DeleteTensor(out), TF_DeleteStatus(status);
}
static bool registered = [] {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Doubler");
  TF_OpDefinitionBuilderAddInput(op, "x: float");
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, same_shape);
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder("Doubler", TF_NewKernelBuilder("Doubler", "CPU", nullptr, compute, nullptr), status);
  return true;
}();
"""


def chain():
    tf.negative(tf.square(placeholder((2,)), "middle"), "y")


def custom(type):
    graph = graph_def(chain)
    node(graph, "middle").op = type
    node(graph, "middle").ClearField("attr")
    return graph


def test_pins_colocation_attributes_and_names_are_repaired_aloud(run):
    graph = graph_def(chain)
    middle = node(graph, "middle")
    middle.device, middle.attr["from_the_future"].b = "/job:worker/device:GPU:3", True
    middle.attr["_class"].list.s.append(b"loc:@gone")
    middle.attr["_output_shapes"].list.shape.add().dim.add(size=7)
    middle.name = node(graph, "y").input[0] = "mid dle é"
    middle.input.append("^lost")
    result = run("eval", write(graph), "y", "-f", "x=[2,3]", "--json")
    assert result.values == [[-4, -9]]
    assert result.fails(0, "GPU:3", "gone", "from_the_future", "mid dle é", "lost")
    assert run("shapes", write(graph), "y").rows == [["y:0", "float32", "[2]"]]


def test_ref_ops_on_frozen_weights(run):
    def build():
        mean = v1.Variable([1.0, 1.0], name="mean", use_resource=False)
        taken = tf.raw_ops.RefSwitch(data=mean._variable, pred=True)[1]
        tf.identity(tf.raw_ops.AssignSub(ref=taken, value=placeholder((2,))), "y")

    graph = graph_def(build)
    frozen = node(graph, "mean")
    frozen.CopyFrom(node(graph, "mean/initial_value"))
    frozen.name = "mean"
    result = run("eval", write(graph), "y", "-f", "x=[3,5]", "--json")
    assert (result.values, "Repaired in memory" in result.err) == ([[-2, -4]], True)
    assert run("shapes", write(graph), "y").rows[-1] == ["y:0", "float32", "[2]"]


def test_a_stale_shape_that_trips_a_later_op_is_dropped(run):
    graph = graph_def(lambda: tf.raw_ops.MatMul(a=tf.squeeze(placeholder(), name="loose"), b=tf.ones((3, 4)), name="y"))
    node(graph, "loose").attr["_output_shapes"].list.shape.add().dim.add(size=7)
    assert run("shapes", write(graph), "y").rows == [["y:0", "float32", "[?,4]"]]
    assert [finding["rule"] for finding in run("check", write(graph), "--json").json] == ["stale-shape"]


def test_all_unknown_ops_are_named_with_their_packages(run):
    graph = custom("SentencepieceTokenizeOp")
    node(graph, "y").op = "Addons>Gelu"
    path = write(graph)
    assert run("eval", path, "y", "-f", "x=[1,2]").fails(4, "tensorflow-text", "tensorflow-addons", "--op-library")
    assert run("eval", write(custom("Vendor")), "y", "-f", "middle=[1,2]", "--json").values == [[-1, -2]]


@pytest.mark.skipif(not shutil.which("g++"), reason="no C++ compiler")
def test_a_real_op_library(run):
    Path("doubler.cc").write_text(DOUBLER)
    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    subprocess.run(["g++", "-w", "-shared", "-fPIC", "doubler.cc", "-o", "doubler.so", *flags], check=True)
    path, library = write(custom("Doubler")), ("--op-library", "doubler.so")
    assert run("eval", path, "y", "-f", "x=[2,3]", *library, "--json").values == [[-4, -6]]
    assert run("shapes", path, "middle", *library).rows == [["middle:0", "float32", "[2]"]]
    assert run("ls", path, "--op-library", "doubler.cc").fails(4, "cannot load the op library")


def test_stepping_past_python_code_inside_a_call(run):
    def serve(module, x):
        looked_up = tf.gather(module.table, tf.cast(x, tf.int32))
        return tf.negative(tf.py_function(lambda v: v, [looked_up], tf.float32, name="python"))

    path = saved_v2(serve, table=tf.Variable([1.0, 2.0]))
    assert run("eval", path, "-f", "x=[0]").fails(4, "Python code", "-f")
    assert run("eval", path, "-f", "python=[5]", "--json").values == [[-5]]


def test_a_dangling_input_can_be_stepped_past(run):
    graph = graph_def(chain)
    node(graph, "middle").input[0] = "gone"
    assert run("eval", write(graph), "y").fails(4, "gone:0", "-f middle=")


def test_channels_first_on_a_cpu_gets_a_clear_message(run, monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    path = write(lambda: tf.nn.max_pool2d(placeholder((1, 2, 4, 4)), 2, 2, "VALID", "NCHW", "pool"))
    assert run("eval", path, "--fill", "ones", "--device", "cpu").fails(4, "pool", "channels first", "--device gpu")


def test_a_failed_op_is_named_as_the_model_names_it(run):
    path = saved_v2(lambda _, x: tf.reshape(x, [5], "five"))
    result = run("eval", path, "-f", "x=[1,2]")
    assert result.fails(4, "PartitionedCall/five (Reshape) failed")
    assert "run1" not in result.err
