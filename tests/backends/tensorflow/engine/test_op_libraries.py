"""Custom ops, with and without their library."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import chain_with_custom_op, graph_def, node, placeholder, session_values, write

import tfinspect

pytestmark = pytest.mark.fresh_engines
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


def test_all_unknown_ops_are_named_with_their_packages(run):
    graph = chain_with_custom_op("SentencepieceTokenizeOp")
    node(graph, "y").op = "Addons>Gelu"
    path = write(graph)
    assert run("eval", path, "y", "-f", "x=[1,2]").fails(4, "tensorflow-text", "tensorflow-addons", "--op-library")
    assert run("eval", write(chain_with_custom_op("Vendor")), "y", "-f", "middle=[1,2]", "--json").values == [[-1, -2]]


def compile_doubler(source):
    """The linker needs half a minute for TensorFlow's library, so it gets an empty one of that name to depend on."""
    Path("doubler.cc").write_text(source)
    named = "-Wl,-soname,libtensorflow_framework.so.2"
    subprocess.run(["g++", "-shared", named, "-x", "c++", "/dev/null", "-o", "empty.so"], check=True)
    flags = [*tf.sysconfig.get_compile_flags(), "-Wl,--no-as-needed", "empty.so"]
    subprocess.run(["g++", "-w", "-shared", "-fPIC", "doubler.cc", "-o", "doubler.so", *flags], check=True)


@pytest.mark.skipif(not shutil.which("g++"), reason="no C++ compiler")
def test_a_real_op_library_and_another_in_its_place(run, monkeypatch):
    compile_doubler(DOUBLER)
    path, library = write(chain_with_custom_op("Doubler")), ("--op-library", "doubler.so")
    assert run("eval", path, "y", "-f", "x=[2,3]", *library, "--json").values == [[-4, -6]]
    assert run("shapes", path, "middle", *library).rows == [["middle:0", "float32", "[2]"]]
    assert run("ls", path, "--op-library", "doubler.cc").fails(4, "cannot load the op library")
    with tfinspect.load(os.path.abspath(path), op_libraries="doubler.so") as model, monkeypatch.context() as patch:
        os.symlink("doubler.so", "linked.pb")
        patch.chdir("..")
        for write_to in (model.extract, model.writable):  # it is still the library, from another folder
            with pytest.raises(tfinspect.UsageError, match="part of the model"):
                write_to(os.path.join(os.path.dirname(model.file), "linked.pb"))
    compile_doubler(DOUBLER.replace("(op, same_shape)", "(op, TF_ShapeInferenceContextSetUnknownShape)"))
    assert run("shapes", path, "middle", *library, "--json").json[0]["shape"] is None


def test_an_op_library_of_the_wheel_loads_by_itself(run):
    from tensorflow.lite.experimental.microfrontend.python.ops.audio_microfrontend_op import audio_microfrontend

    graph = graph_def(lambda: tf.identity(audio_microfrontend(placeholder((800,), dtype=tf.int16)), "y"))
    sound = np.random.default_rng(0).integers(-9000, 9000, 800, np.int16)
    np.save("sound.npy", sound)
    path, wanted = write(graph), session_values(graph, "y:0", {"x:0": sound})
    assert run("shapes", path, "AudioMicrofrontend").rows == [["AudioMicrofrontend:0", "uint16", "[3,32]"]]
    assert run("eval", path, "y", "-f", "x=@sound.npy", "--json").values == [wanted.tolist()]
    assert run("check", path, "--json").json == []
