"""What jax2tf exports, held against JAX itself."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from jax.experimental import jax2tf

import tfinspect
from tfinspect.backends.tensorflow.stablehlo.module import Module
from tfinspect.base.errors import RunError

KERNEL = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")
HEAD = np.random.default_rng(1).normal(size=(3, 2)).astype("float32")
X = np.random.default_rng(2).normal(size=(5, 4)).astype("float32")
NAMES_EACH_CALL = pytest.mark.skipif(jax.__version_info__ < (0, 7), reason="it names every call as the first")


@jax.jit
def squash(h):
    return jnp.log(h + 0.5)


def steps(kernel, x):
    with jax.named_scope("dense"):
        hidden = jnp.tanh(x @ kernel)
    with jax.named_scope("first"):
        first = squash(hidden + 1)
    with jax.named_scope("second"):
        second = squash(jnp.where(hidden > 2, jnp.nan, x[:, :3]))
    looped, _ = jax.lax.scan(lambda carry, _: (jnp.sin(carry) + first, None), second, None, length=3)
    with jax.named_scope("head"):
        return hidden, first, second, looped @ HEAD


def graph_of(function, *shape, **options):
    converted = jax2tf.convert(function, with_gradient=False, **options)
    traced = tf.function(converted, autograph=False).get_concrete_function(tf.TensorSpec(shape, name="x"))
    return traced.graph.as_graph_def()


def written(graph, name="graph.pb"):
    with open(name, "wb") as file:
        file.write(graph.SerializeToString())
    return name


def module_node(graph):
    return next(node for node in graph.node if node.op == "XlaCallModule")


def custom(target):
    def call(x):
        return jax.ffi.ffi_call(target, jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

    return graph_of(call, 2, native_serialization_disabled_checks=[jax2tf.DisabledSafetyCheck.custom_call(target)])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """For two platforms, so that the module has an argument which its op does not pass."""
    holder = tf.Module()
    holder.kernel = tf.Variable(KERNEL, name="kernel")
    converted = jax2tf.convert(
        lambda kernel, x: steps(kernel, x)[-1],
        polymorphic_shapes=[None, "b, 4"],
        native_serialization_platforms=["cuda", "cpu"],
        with_gradient=False,
    )
    spec = [tf.TensorSpec([None, 4], name="x")]
    holder.serve = tf.function(lambda x: converted(holder.kernel, x), input_signature=spec, autograph=False)
    path = tmp_path_factory.mktemp("jax")
    tf.saved_model.save(holder, str(path), signatures=holder.serve)
    with tfinspect.load(path) as opened:
        yield opened


@pytest.fixture(scope="module")
def small():
    return graph_of(lambda x: jnp.log(jnp.tanh(x)).sum(), 2)


@NAMES_EACH_CALL
def test_values_through_nested_calls_with_a_symbolic_batch(model):
    names = ["dense/tanh", "first/squash/log", "second/squash/log", "head/dot_general"]
    for x in (abs(X), abs(X[:2])):
        for value, expected in zip(model.run(names, {"x": x}), steps(KERNEL, x), strict=True):
            np.testing.assert_allclose(value.array, expected, rtol=1e-4, atol=1e-5)


def test_a_module_is_untouched_when_nothing_inside_is_fetched(model, monkeypatch):
    monkeypatch.delattr(Module, "returning")
    [value] = model.run(None, {"x": abs(X)})
    np.testing.assert_allclose(value.array, steps(KERNEL, abs(X))[-1], rtol=1e-4, atol=1e-5)


@NAMES_EACH_CALL
def test_types_shapes_and_walks(model):
    tanh = model.op("dense/tanh")
    assert (tanh.type, tanh[0].dtype, tanh[0].shape) == ("stablehlo.tanh", "float32", (None, 3))
    assert [each.shape for each in model.shapes("*second/squash/log", {"x": (7, 4)})] == [(7, 3)]
    assert tanh in [step.op for step in model.path("x", "first/squash/log")]
    assert "stablehlo.tanh" in model.op("XlaCallModule").module_text
    assert "CPU" in model.info().platforms


@NAMES_EACH_CALL
def test_first_bad_passes_over_a_nan_that_is_never_chosen(model, caplog):
    assert model.first_bad(None, {"x": abs(X)}) is None
    assert "Left out the ops inside" in caplog.text
    assert model.first_bad(["first/squash/log"], {"x": -abs(X) - 1}) is None
    assert model.first_bad(None, {"x": -abs(X) - 1}).output.op is model.op("second/squash/log")


def test_what_is_out_of_reach_is_refused_by_name(model):
    [sine] = model.ls(types=["stablehlo.sine"])
    with pytest.raises(RunError, match=r"sin:0 cannot be reached.*stablehlo\.while"):
        model.run([sine.name], {"x": X})
    with pytest.raises(RunError, match="dense/tanh:0 cannot be given a value"):
        model.run(None, {"x": X, "dense/tanh": X[:, :3]})


def test_scopes_are_layers(model):
    rows = {row.name: (row.parameters, row.macs) for row in model.summary()}
    assert (rows["dense"], rows["head"][1]) == ((12, 12), 6)
    assert model.check() == []


def test_extract_of_an_inner_value_runs_in_tensorflow(run, small):
    assert run("extract", written(small), "tanh", "-o", "part.pb").status == 0
    with open("part.pb", "rb") as file, tf.Graph().as_default():
        graph = tf.compat.v1.GraphDef.FromString(file.read())
        tf.import_graph_def(graph, name="")
        value = tf.compat.v1.Session().run(f"{graph.node[-1].name}:0", {"x:0": [1, 2]})
    np.testing.assert_allclose(value, np.tanh([1, 2]), rtol=1e-6)


def test_a_given_shape_passes_through_a_composite(run):
    path = written(graph_of(lambda x: jax.scipy.special.erf(x) * 2, None, 4, polymorphic_shapes=["b, 4"]))
    assert run("shapes", path, "Identity", "--shape", "x=3,4", "--json").json[0]["shape"] == [3, 4]


def test_diff_sees_a_changed_reduction(run, small):
    other = written(graph_of(lambda x: jnp.log(jnp.tanh(x)).max(), 2), "other.pb")
    result = run("diff", written(small), other)
    assert result.status == 1
    assert "reduce" in result.out
    assert "tanh\t" not in result.out


def test_constants_of_each_dtype():
    kinds = ("bfloat16", "float16", "bool", "complex64", "uint8")
    arrays = [(np.arange(size) % 3).astype(jnp.dtype(kind)) for kind in kinds for size in (5, 200)]
    graph = graph_of(lambda x: [jnp.where(jnp.tanh(x) > 0, each, each[::-1]) for each in arrays], 1)
    with tfinspect.load(written(graph)) as opened:
        constants = opened.ls(types=["stablehlo.constant"])
        stored = [op.attrs["value"].numpy().tobytes() for op in constants]
        assert stored == [value.array.tobytes() for value in opened.run([op.name for op in constants], {"x": [1]})]
    assert all(each.tobytes() in stored for each in arrays)


def test_without_jaxlib_it_runs_and_says_how_to_see_inside(run, small, monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxlib", None)
    result = run("eval", written(small), "-f", "x=[1,2]", "--json")
    assert result.values == [pytest.approx(np.log(np.tanh([1, 2])).sum(), rel=1e-5)]
    assert "pip install jaxlib" in result.err


@pytest.mark.parametrize("spoil", [lambda b: b[: len(b) // 2], lambda b: b.replace(b"StableHLO_v1", b"StableHLO_v9")])
def test_a_module_that_cannot_be_read_stays_closed(run, small, spoil):
    graph = tf.compat.v1.GraphDef.FromString(small.SerializeToString())
    module_node(graph).attr["module"].s = spoil(module_node(graph).attr["module"].s)
    result = run("ls", written(graph))
    assert (result.status, "stablehlo." in result.out, "stays closed" in result.err) == (0, False, True)


def test_a_module_that_tensorflow_cannot_read(run, small):
    graph = tf.compat.v1.GraphDef.FromString(small.SerializeToString())
    module_node(graph).attr["module"].s = module_node(graph).attr["module"].s[:99]
    assert run("eval", written(graph), "--fill", "ones").fails(4, "too new, or damaged", "Upgrade TensorFlow")


def test_check_lists_an_unknown_custom_call(run):
    [finding] = run("check", written(custom("my_kernel")), "--json").json
    assert (finding["level"], "my_kernel" in finding["message"]) == ("warning", True)


def test_check_warns_of_a_kernel_that_only_jaxlib_has(run):
    path = written(graph_of(jnp.linalg.cholesky, 1, 1))
    assert "jaxlib" in run("check", path).out
    assert run("eval", path, "-f", "x=[[4]]").fails(4, "lapack")


def test_a_module_in_a_tensorflow_loop_gives_each_turn(run):
    step = jax2tf.convert(lambda x: jnp.tanh(x) * 2, with_gradient=False)
    loop = tf.function(
        lambda x: tf.while_loop(lambda i, _: i < 2, lambda i, v: (i + 1, step(v)), (0, x))[1], autograph=False
    )
    graph = loop.get_concrete_function(tf.TensorSpec([], name="x")).graph.as_graph_def()
    [found] = run("eval", written(graph), "tanh", "-f", "x=1", "--json").json
    assert found["iterations"] == pytest.approx([np.tanh(1), np.tanh(2 * np.tanh(1))], rel=1e-5)


def test_a_python_callback_is_refused_even_without_jaxlib(run, monkeypatch):
    path = written(custom("xla_ffi_python_cpu_callback"))
    monkeypatch.setitem(sys.modules, "jaxlib", None)
    assert run("eval", path, "-f", "x=[1,2]").fails(4, "Refused", "Python")


def test_the_functions_that_a_module_calls_are_gated(run, tmp_path):
    def writes(x):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "text")]):
            return tf.identity(x)

    path = written(graph_of(lambda x: jax2tf.call_tf(writes, call_tf_graph=True)(jnp.tanh(x)), 2))
    assert run("eval", path, "tanh", "-f", "x=[1,2]").fails(4, "Refused", "WriteFile")
    assert not (tmp_path / "written").exists()
