"""What changed from one model to another."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from graphs import (
    KERNEL,
    checkpointed,
    graph_def,
    keras_mlp,
    net,
    node,
    placeholder,
    saved_v1,
    saved_v2,
    scaled,
    v1,
    write,
    write_text,
)
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tfinspect

FEED = ("-f", "x=[[1,2,3]]")


def changes(result):
    return [(each["kind"], each["change"], each["name"]) for each in result.json]


def test_text_and_binary_and_default_attributes_are_equal(run):
    stripped = graph_def(net)
    del node(stripped, "dense/MatMul").attr["transpose_a"]
    result = run("diff", write(net), write_text(text_format.MessageToString(stripped)), "--json")
    assert (result.json, result.status) == ([], 0)


def test_two_exports_are_equal_whatever_numbers_their_functions_got(run):
    def serve(module, x):
        looped = tf.while_loop(lambda v: v[0] < 9, lambda v: [v * module.w], [x])[0]
        return tf.cond(x[0] > 0, lambda: tf.function(tf.square)(looped), lambda: x)

    first, second = (saved_v2(serve, path=path, w=tf.Variable(2.0)) for path in "ab")
    assert run("functions", first, "-1").out != run("functions", second, "-1").out
    assert run("diff", first, second, "--values", "-f", "x=[1]", "--json").json == []
    third = saved_v2(serve, path="c", w=tf.Variable(3.0))
    assert changes(run("diff", first, third, "--json")) == [("weight", "changed", "Variable")]


@pytest.mark.parametrize("loaded", [False, True])
def test_a_saved_model_equals_its_frozen_graph(run, loaded):
    model = keras_mlp()
    model.export("saved")
    saved = tf.saved_model.load("saved")
    traced = tf.function(lambda inputs: model(inputs)).get_concrete_function(tf.TensorSpec((None, 3)))
    frozen = convert_variables_to_constants_v2(
        saved.signatures["serving_default"] if loaded else traced
    ).graph.as_graph_def()
    result = run("diff", "saved", write(frozen), "--values", *FEED, "--json")
    assert (result.json, "All agree" in result.err) == ([], True)
    kernel = next(
        each for each in frozen.node if each.op == "Const" and len(each.attr["value"].tensor.tensor_content) == 48
    )
    kernel.attr["value"].tensor.tensor_content = bytes(48)
    [change] = run("diff", "saved", write(frozen), "--json").json
    assert (change["kind"], change["detail"].split(",")[0]) == ("weight", "12 of 12 values differ")


def test_weights_and_tolerances(run):
    nudged = KERNEL.copy()
    nudged[1, 3] += 0.25
    paths = write(net), write(lambda: net(nudged), "other.pb")
    result = run("diff", *paths, "--json")
    assert (changes(result), result.status) == ([("weight", "changed", "dense/kernel")], 1)
    assert "by up to 0.25 absolute and 0.0833 relative; worst at [1,3]: 3.0 became 3.25" in result.json[0]["detail"]
    assert [
        run("diff", *paths, *flags).status for flags in (["--atol", "0.3"], ["--rtol", "0.1"], ["--rtol", "0.05"])
    ] == [0, 0, 1]


def test_ops_and_signatures(run):
    graph = graph_def(net)
    node(graph, "twice").input[0] = "split:0"
    node(graph, "dense/MatMul").attr["transpose_b"].b = True
    graph.node.add(name="new", op="NoOp")
    assert {each["name"]: each["detail"] for each in run("diff", write(net), write(graph, "b.pb"), "--json").json} == {
        "dense/MatMul": "transpose_b was False, and is True",
        "twice": "input 0 was split:1, and is split:0",
        "new": "NoOp",
    }
    first, second = saved_v2(lambda _, x: {"y": x}, path="a"), saved_v2(lambda _, x: {"z": x}, path="b")
    assert changes(run("diff", first, second, "--json")) == [
        ("signature", "removed", "serving_default/y"),
        ("signature", "added", "serving_default/z"),
    ]


def test_values_are_listed_from_where_the_models_part(run):
    result = run(
        "diff",
        write(net),
        write(lambda: net(activation=tf.nn.elu), "elu.pb"),
        "--values",
        *FEED,
        "--save",
        "d.npz",
        "--json",
    )
    assert changes(result)[:2] == [("op", "changed", "dense/Relu"), ("value", "changed", "dense/Relu:0")]
    assert changes(result)[-1][2] == "y:0"
    assert np.load("d.npz")["other/dense/Relu:0"].min() < np.load("d.npz")["model/dense/Relu:0"].min() == 0


def frozen_copy(path, **options):
    loaded = tf.saved_model.load(path)
    return write(
        convert_variables_to_constants_v2(loaded.signatures["serving_default"], **options).graph.as_graph_def()
    )


def looping(activation):
    def serve(module, x):
        def body(index, value, rows):
            value = tf.identity(activation(value * module.w - 1, name="act"))
            return index + 1, value, rows.write(index, value)

        rows = tf.while_loop(lambda index, *_: index < 3, body, (0, x, tf.TensorArray(tf.float32, 3)))[2].stack()
        return tf.cond(x[0] > 0, lambda: rows * 2, lambda: -rows)

    return serve


@pytest.mark.parametrize("lowered", [True, False])
def test_a_model_with_a_loop_equals_its_frozen_graph(run, lowered):
    path = saved_v2(looping(tf.nn.relu), w=tf.Variable([1.0, 1.0]))
    frozen = frozen_copy(path, lower_control_flow=lowered)
    assert run("diff", path, frozen, "--values", "-f", "x=[1,5]", "--json").json == []
    assert [port["name"] for port in run("io", frozen, "--json").json["outputs"]] == ["Identity:0"]
    other = saved_v2(looping(tf.nn.elu), path="other", w=tf.Variable([1.0, 1.0]))
    assert [each["detail"] for each in run("diff", other, frozen, "--json").json] == ["Elu became Relu"]


def test_in_a_loop_the_earliest_iteration_is_where_models_part(run):
    paths = [saved_v2(looping(f), path=f.__name__, w=tf.Variable([1.0, 1.0])) for f in (tf.nn.relu, tf.nn.elu)]
    first = run("diff", *paths, "--values", "-f", "x=[1,5]", "--json").json[1]
    assert (first["name"].endswith("/act:0"), first["detail"].startswith("in iteration 1")) == (True, True)


@pytest.mark.parametrize("mutable", [False, True])
def test_tables_are_compared_by_their_contents(run, mutable):
    def export(path, values):
        keys, values = tf.constant(["a", "b"]), tf.constant(values, tf.int64)
        if mutable:
            table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
            table.insert(keys, values)
        else:
            table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), 0)
        return saved_v2(lambda m, x: m.table.lookup(x), tf.TensorSpec([None], tf.string, "x"), path=path, table=table)

    first = export("a", [1, 2])
    assert run("diff", first, export("b", [1, 2]), "--json").json == []
    [change] = run("diff", first, export("c", [1, 5]), "--json").json
    assert (change["kind"], "2 became 5" in change["detail"]) == ("weight", True)


def test_random_ops_draw_alike_in_both_models():
    path = write(lambda: tf.add(placeholder((4,)), tf.random.uniform((4,)), "y"))
    with tfinspect.load(path) as model:
        for _ in range(2):
            assert model.diff(tfinspect.load(path), values=True, fill="ones") == []
        assert model.eval("y", fill="ones").tolist() != model.eval("y", fill="ones").tolist()


def differing_values(run, *words):
    """Both sides of the first output that differs."""
    result = run("diff", *words, "--values", "--save", "sides.npz", "--json")
    name = next(change["name"] for change in result.json if change["kind"] == "value")
    with np.load("sides.npz") as sides:
        return [sides[f"{side}/{name}"].tolist() for side in ("model", "other")]


def test_other_tags_choose_the_other_models_meta_graph(run):
    builder = v1.saved_model.Builder("saved")
    for tag, activation in (("serve", tf.nn.relu), ("train", tf.nn.elu)):
        with tf.Graph().as_default(), v1.Session() as session:
            net(activation=activation)
            builder.add_meta_graph([tag]) if tag == "train" else builder.add_meta_graph_and_variables(session, [tag])
    builder.save()
    words = ("saved", "saved", "--tags", "serve", "--other-tags")
    assert run("diff", *words, "serve", "--json").json == []
    assert [change["detail"] for change in run("diff", *words, "train", "--json").json] == ["Relu became Elu"]
    hidden = np.float32([[1, 2, 3]]) @ KERNEL
    np.testing.assert_allclose(
        differing_values(run, *words, "train", *FEED), [tf.nn.relu(hidden), tf.nn.elu(hidden)], 1e-6
    )


def test_other_signature_chooses_what_the_other_model_runs(run):
    def signature(function):
        traced = tf.function(lambda x: {"y": function(x)}, autograph=False)
        return traced.get_concrete_function(tf.TensorSpec([None], name="x"))

    tf.saved_model.save(tf.Module(), "saved", {"square": signature(tf.square), "negate": signature(tf.negative)})
    words = ("saved", "saved", "-s", "square", "-f", "x=[2,3]", "--other-signature")
    assert run("diff", *words, "square", "--values", "--json").json == []
    theirs = tf.saved_model.load("saved").signatures
    wanted = [theirs[key](x=tf.constant([2.0, 3.0]))["y"].numpy().tolist() for key in ("square", "negate")]
    assert differing_values(run, *words, "negate") == wanted == [[4, 9], [-2, -3]]
    assert run("diff", *words, "negat", "--values").fails(2, "did you mean negate")


def test_other_checkpoint_gives_the_other_model_its_weights(run):
    first = checkpointed(scaled)
    second = checkpointed(lambda: v1.Variable(9.0, name="scale"), "later/model")
    scales = [tf.train.load_variable(prefix, "scale") for prefix in (first, second)]
    words = (write(scaled), write(scaled), "--checkpoint", first, "--other-checkpoint")
    assert run("diff", *words, first, "--json").json == []
    [change] = run("diff", *words, second, "--json").json
    assert (change["kind"], change["name"]) == ("weight", "scale")
    assert change["detail"].endswith("{} became {}".format(*scales))
    assert run("diff", *words, second, "--values", "-f", "x=[2]", "--save", "sides.npz").status == 1
    assert [np.load("sides.npz")[f"{side}/scaled:0"] for side in ("model", "other")] == [2 * each for each in scales]


def test_the_initial_value_of_a_local_variable(run):
    def save(start):
        def build():
            scale = v1.Variable(start, name="scale", collections=[v1.GraphKeys.LOCAL_VARIABLES])
            return {"x": (x := placeholder((None,)))}, {"y": x * scale}

        return saved_v1(build, f"from_{start}", main_op=v1.local_variables_initializer)

    assert changes(run("diff", save(1.0), save(2.0), "--json")) == [
        ("weight", "changed", "scale/Initializer/initial_value")
    ]


def with_two_vocabularies(version, path, order):
    def tables():
        made = (tf.lookup.TextFileInitializer(f"{name}.txt", tf.string, -2, tf.int64, -1) for name in order)
        return [tf.lookup.StaticHashTable(each, -1) for each in made]

    def look_up(first, second, x):
        return {"y": first.lookup(x) * 10 + second.lookup(x)}

    def build():
        return {"x": (x := placeholder((None,), dtype=tf.string))}, look_up(*tables(), x)

    if version == 1:
        assets = lambda: v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)  # noqa: E731
        return saved_v1(build, path, main_op=v1.tables_initializer, assets_collection=assets)
    spec = tf.TensorSpec([None], tf.string, "x")
    return saved_v2(lambda module, x: look_up(*module.tables, x), spec, path=path, tables=tables())


@pytest.mark.parametrize("version", [1, 2])
def test_tables_that_have_swapped_their_files(run, tmp_path, version):
    (tmp_path / "a.txt").write_text("p\nq\n")
    (tmp_path / "b.txt").write_text("q\np\n")
    old, same, new = (with_two_vocabularies(version, *each) for each in (("old", "ab"), ("same", "ab"), ("new", "ba")))
    assert [run("eval", each, "-f", 'x=["p"]', "--json").values for each in (old, new)] == [[[1]], [[10]]]
    assert run("diff", old, same, "--json").json == []
    assert run("diff", old, new).status == 1
