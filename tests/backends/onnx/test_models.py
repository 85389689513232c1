"""ONNX files as models, against onnxruntime and the onnx package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from onnx_models import DENSE, KERNEL, described, saved

import tfinspect

X = np.array([[1, 2, 3]], "f4")
FEED = ("-f", "x=[[1,2,3]]")


def random_model(seed):
    """Ops on [?,4] values. Some nodes have names, and some have two outputs or a branch that reads from outside."""
    rng, values, nodes, weights = np.random.default_rng(seed), ["x"], [], {"zero": np.float32(0)}
    for step in range(10):
        a, b, out = str(rng.choice(values)), str(rng.choice(values)), f"v{step}"
        name, kind = f"scope{step % 3}/op{step}" * int(rng.integers(2)), rng.integers(6)
        if kind == 0:
            weights[f"w{step}"] = rng.normal(size=(4, 4)).astype("f4")
            nodes.append(node("Gemm", [a, f"w{step}"], [out], name, transB=int(rng.integers(2))))
        elif kind == 1:
            nodes.append(node("Split", [a], [f"l{step}", f"r{step}"], name, axis=1, num_outputs=2))
            nodes.append(node("Concat", [f"r{step}", f"l{step}"], [out], axis=1))
        elif kind == 2:
            sides = {
                f"{side}_branch": helper.make_graph([node(op, [a, b], ["inner"])], side, [], [described("inner", None)])
                for side, op in (("then", "Add"), ("else", "Sub"))
            }
            nodes.append(node("ReduceSum", [a], [f"s{step}"], keepdims=0))
            nodes.append(node("Less", [f"s{step}", "zero"], [f"c{step}"]))
            nodes.append(node("If", [f"c{step}"], [out], name, **sides))
        elif kind == 3:
            nodes.append(node("Clip", [a, "", "zero"], [out], name))
        else:
            nodes.append(node("Tanh", [a], [out], name) if kind == 4 else node("Mul", [a, b], [out], name))
        values.append(out)
    return saved(nodes, {"x": [None, 4]}, {values[-1]: [None, 4]}, weights), values


@pytest.mark.parametrize("seed", range(8))
def test_every_value_and_shape_is_the_runtimes_own(seed):
    path, values = random_model(seed)
    whole = onnx.load(path)
    names = [name for each in whole.graph.node for name in each.output]
    del whole.graph.output[:]
    whole.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    x = np.random.default_rng(seed).normal(size=(3, 4)).astype("f4")
    wanted = dict(zip(names, onnxruntime.InferenceSession(whole.SerializeToString()).run(names, {"x": x}), strict=True))
    with tfinspect.load(path) as model:
        shapes = model.infer({"x": (3, 4)})
        for name, array in wanted.items():
            np.testing.assert_allclose(model.eval(name, {"x": x}), array, rtol=1e-5, atol=1e-6)
            assert (model.output(name).dtype, shapes[model.output(name)]) == (array.dtype.name, array.shape)
        inner = values[5]
        again = model.eval(values[-1], {"x": x, inner: wanted[inner]})
        np.testing.assert_allclose(again, wanted[values[-1]], rtol=1e-5, atol=1e-6)
        assert model.check() == model.diff(path) == model.diff(path, values=True, fill="random") == []


def test_the_browsing_commands(run):
    path = saved(*DENSE)
    info = run("info", path, "--json").json
    assert (info["kind"], info["parameters"], info["problems"]) == ("onnx", 12, [])
    assert [(p["key"], p["name"], p["shape"]) for p in info["outputs"]] == [("y", "dense/Relu:0", [None, 4])]
    assert [row[:2] for row in run("ls", path).rows] == [
        *(["x", "Placeholder"], ["w", "Const"], ["dense/MatMul", "MatMul"], ["dense/Relu", "Relu"])
    ]
    assert [(row["name"], row["kind"], row["macs"]) for row in run("summary", path, "--json").json] == [
        ("dense", "Dense", 12)
    ]
    assert run("weights", path, "--stats", "--json").json[0]["stats"]["max"] == KERNEL.max()
    assert {row["name"] for row in run("profile", path, *FEED, "--runs", "1", "--json").json} == {
        *("dense/MatMul", "dense/Relu")
    }
    assert run("trace", path, "--first-bad", "-f", "x=[[1,2,3e38]]", "--json").json[0]["name"] == "dense/MatMul:0"
    assert run("extract", path, "-o", "a.pb").fails(2, "ONNX model")
    assert run("eval", path, *FEED, "--device", "gpu").fails(2, "only on the CPU")
    assert run("ls", shutil.make_archive("packed", "zip", ".", path), "-1").out == run("ls", path, "-1").out


def test_an_initialiser_that_is_an_input_too(run):
    for version in (3, 9):
        path = saved(DENSE[0], {"x": [None, 3], "w": [3, 4]}, *DENSE[2:], ir_version=version, opset=9)
        assert [port["key"] for port in run("io", path, "--json").json["inputs"]] == ["x"]
        assert run("eval", path, *FEED, "--json").values == [np.maximum(X @ KERNEL, 0).tolist()]
        assert run("eval", path, *FEED, "-f", "w=ones", "--json").values == [[[6] * 4]]


@pytest.mark.parametrize("type", ["INT4", "UINT4", "FLOAT8E4M3FN", "FLOAT8E5M2", "INT8"])
def test_small_types_and_their_zero_points(run, type):
    number, zero = getattr(TensorProto, type), 0 if "FLOAT" in type else 1
    weights = {"scale": np.float32(0.5), "zero": helper.make_tensor("zero", number, [], [zero])}
    nodes = [
        node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
    ]
    path = saved(nodes, {"x": [1, 3]}, {"y": [1, 3]}, weights)
    assert run("eval", path, "q", "y", *FEED, "--json").values == [(2 * X + zero).tolist(), X.tolist()]
    assert run("eval", path, "q", *FEED, "--json", "--real").values == [(X if zero else 2 * X).tolist()]
    plain = saved([node("Identity", ["x"], ["y"])], {"x": [1, 3]}, {"y": [1, 3]}, {}, path="plain.onnx")
    assert run("diff", plain, path, "--values", *FEED).status == run("check", path).status == 0


def with_external(tensor, location, offset=0):
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value=str(offset))
    return tensor


def test_external_data_past_two_gib(run):
    """The file is sparse, and only the last row of the table is written."""
    rows = (2 << 30) // 16 + 8
    with open("data.bin", "wb") as file:
        file.seek((rows - 1) * 16)
        file.write(np.arange(4, dtype="f4").tobytes())
    table = with_external(TensorProto(name="table", data_type=TensorProto.FLOAT, dims=[rows, 4]), "data.bin")
    weights = {"table": table, "last": np.int64(rows - 1)}
    path = saved([node("Gather", ["table", "last"], ["y"])], {}, {"y": [4]}, weights)
    assert run("info", path, "--json").json["parameters"] == rows * 4
    assert run("eval", path, "--json").values == [[0, 1, 2, 3]]
    assert run("eval", path, "--save", "data.bin").fails(2, "never changes")
    os.truncate("data.bin", 100)
    assert run("eval", path).fails(4, "data.bin", "truncated")
    assert [each["rule"] for each in run("check", path, "--json").json] == ["missing-weights"]


@pytest.mark.parametrize("location", ["../secret", "link", "absolute"])
def test_external_data_stays_in_the_folder(run, location):
    Path("secret").write_bytes(KERNEL.tobytes())
    Path("model").mkdir()
    Path("model/link").symlink_to("../secret")
    kernel = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3, 4])
    weights = {"w": with_external(kernel, os.path.abspath("secret") if location == "absolute" else location)}
    path = saved(*DENSE[:3], weights, path="model/a.onnx")
    assert run("eval", path, *FEED).fails(3, "outside")
    assert run("weights", path, "--stats").fails(3, "outside")
    assert run("check", path).status == 1


def test_check_and_damage(run):
    def rules(nodes, weights=DENSE[3]):
        return [each["rule"] for each in run("check", saved(nodes, *DENSE[1:3], weights), "--json").json]

    assert rules(DENSE[0], {"w": KERNEL * np.float32("nan")}) == ["non-finite-weight"]
    assert rules(DENSE[0], {}) == ["dangling-input"]
    assert rules(DENSE[0], {"w": KERNEL.astype("i4")}) == ["invalid-op"]
    assert rules([*DENSE[0][:1], node("Mine", ["product"], ["y"], domain="mine")]) == ["unknown-op"]
    assert run("eval", "model.onnx", "product", *FEED, "--json").values == [(X @ KERNEL).tolist()]
    Path("cut.onnx").write_bytes(Path("model.onnx").read_bytes()[:90])
    assert run("ls", "cut.onnx").fails(3, "truncated")
    assert run("check", "--changed", "cut.onnx").status == 3


def test_a_value_that_only_the_runtime_can_type(run):
    nodes = [node("Gelu", ["x"], ["g"], domain="com.microsoft"), node("Log", ["g"], ["l"]), node("Abs", ["l"], ["y"])]
    path = saved(nodes, {"x": [1, 3]}, {"y": [1, 3]}, {})
    assert run("trace", path, "--first-bad", "-f", "x=[[1,-1,1]]", "--json").json[0]["name"] == "l:0"


def test_strings_and_a_name_that_means_two_things(run):
    nodes = [node("Identity", ["x"], ["first"], "y"), node("StringConcat", ["first", "x"], ["y"], "join")]
    path = saved(nodes, {"x": [1]}, {"y": [1]}, {}, type=TensorProto.STRING)
    assert run("eval", path, "y", "-f", 'x=["é"]').fails(2, "key:y")
    assert run("eval", path, "key:y", "y:0", "-f", 'x=["é"]', "--json").values == [["éé"], ["é"]]


def test_two_files_differ_in_weights_attributes_and_branches(run):
    def branching(op="Neg", axis=0, scale=1, path="model.onnx"):
        sides = {
            f"{side}_branch": helper.make_graph([node(each, ["s"], ["inner"])], side, [], [described("inner", None)])
            for side, each in (("then", "Abs"), ("else", op))
        }
        nodes = [DENSE[0][0], node("Softmax", ["product"], ["s"], axis=axis), node("If", ["flag"], ["y"], **sides)]
        return saved(nodes, *DENSE[1:3], {"w": KERNEL * np.float32(scale), "flag": np.True_}, path=path)

    for change, row in (({"op": "Exp"}, "y/else/inner"), ({"axis": 1}, "s"), ({"scale": 2}, "w")):
        assert [
            each["name"] for each in run("diff", branching(), branching(**change, path="b.onnx"), "--json").json
        ] == [row]


def test_a_sparse_initialiser(run):
    model = onnx.load(saved(*DENSE[:3], {}))
    parts = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([6]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [3, 4]))
    onnx.save(model, "model.onnx")
    product, dense = run("eval", "model.onnx", "y", "w", *FEED, "--json").values
    assert product == (X @ dense).tolist() == [[0, 0, 10, 0]]


def test_names_that_start_with_a_slash_and_constant_nodes(run):
    weight = node("Constant", [], ["w"], "/a/w", value=numpy_helper.from_array(KERNEL))
    path = saved([weight, node("MatMul", ["x", "w"], ["y"], "/a/MatMul")], {"x": [1, 3]}, {"y": [1, 4]}, {})
    assert run("tree", path).rows[1] == ["/a", "1", "2", "12"]


def test_a_branch_knows_the_shapes_that_it_captures():
    side = helper.make_graph([node("Neg", ["x"], ["inner"])], "side", [], [described("inner", None)])
    branch = node("If", ["c"], ["y"], "if", then_branch=side, else_branch=side)
    with tfinspect.load(saved([branch], {"x": [None, 3]}, {"y": [None, 3]}, {"c": True})) as model:
        assert model.output("if/then/x:0").shape == (None, 3)


def test_profile_names_the_ops_that_onnxruntime_expands(run):
    path = saved([node("Mish", ["x"], ["m"], "mish"), node("Relu", ["m"], ["y"])], {"x": [3]}, {"y": [3]}, {})
    assert run("profile", path, "--fill", "ones").fails(0, "expands mish")


def test_products_that_are_not_counted_have_unknown_macs(run):
    product = node("QGemm", ["x", "s", "z", "w", "s", "z"], ["y"], domain="com.microsoft")
    weights = {"s": np.float32(1), "z": np.uint8(0), "w": np.ones((3, 4), np.uint8)}
    with tfinspect.load(saved([product], {"x": [1, 3]}, {"y": [1, 4]}, weights, type=TensorProto.UINT8)) as model:
        assert model.summary()[0].macs is None


@pytest.mark.parametrize("raw", [False, True])
def test_weights_of_every_type_are_read_as_onnx_reads_them(raw):
    rng, tensors = np.random.default_rng(0), []
    for type in [
        "FLOAT",
        "DOUBLE",
        "FLOAT16",
        "BFLOAT16",
        "BOOL",
        "INT8",
        "UINT8",
        "INT16",
        "UINT16",
        "INT32",
        "UINT32",
        "INT64",
        "UINT64",
    ]:
        number = getattr(TensorProto, type)
        dtype = helper.tensor_dtype_to_np_dtype(number)
        for shape in ((), (0, 2), (3, 5)):
            if dtype.kind in "iu":
                values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
            else:
                values = np.asarray(rng.normal(size=shape).round(1)).astype(dtype)
            content = values.tobytes() if raw else values.ravel().tolist()
            tensors.append(helper.make_tensor(f"w{len(tensors)}", number, shape, content, raw))
    onnx.save(helper.make_model(helper.make_graph([], "weights", [], [], tensors)), "weights.onnx")
    with tfinspect.load("weights.onnx") as model:
        for tensor in tensors:
            np.testing.assert_array_equal(model.eval(tensor.name), numpy_helper.to_array(tensor), strict=True)


def test_attributes_of_every_type_are_read_as_onnx_reads_them():
    attrs = {"f": 1.5, "i": -3, "s": "text", "fs": [0.5, 2.0], "ints": [1, 2], "ss": ["a", "b"]}
    tensor = numpy_helper.from_array(X)
    path = saved(
        [node("Mine", ["x"], ["y"], domain="mine", t=tensor, ts=[tensor], **attrs)], {"x": [3]}, {"y": [3]}, {}
    )
    with tfinspect.load(path) as model:
        found = model.op("y").attrs
        assert {name: found[name] for name in attrs} == attrs
        assert found["t"].numpy().tolist() == found["ts"][0].numpy().tolist() == X.tolist()


@pytest.mark.parametrize("protobuf", ["upb", "python"])
def test_a_run_does_not_import_onnx_and_leaves_it_working(protobuf):
    path, _ = random_model(0)
    script = f"""
import sys, tfinspect
model = tfinspect.load({path!r})
model.eval(feeds={{"x": "ones"}})
assert not {{"onnx", "ml_dtypes"}} & set(sys.modules)
import onnx
onnx.checker.check_model(onnx.load({path!r}))
assert onnx.onnx_ml_pb2.ModelProto is onnx.ModelProto and not model.diff({path!r})
"""
    variables = os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": protobuf}
    subprocess.run([sys.executable, "-c", script], env=variables, check=True)
