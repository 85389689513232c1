"""Ops that reach outside the model never run unasked."""

import os
import re
import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from graphs import checkpointed, graph_def, node, placeholder, saved_v1, saved_v2, scaled, v1, write
from tensorflow.core.protobuf import saved_model_pb2

from tfinspect.backends.tensorflow.definitions.registry import Registry
from tfinspect.backends.tensorflow.safety.hazards import EFFECTS


def rules(run, *words):
    return [finding["rule"] for finding in run("check", *words, "--json").json]


def edit(path, change):
    file = Path(path, "saved_model.pb")
    model = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    change(model.meta_graphs[0])
    file.write_bytes(model.SerializeToString())


def test_a_write_in_a_branch_of_a_function_needs_allow(run):
    def serve(_, x):
        tf.cond(x[0] > 0, lambda: tf.io.write_file("written.txt", "hi"), tf.no_op)
        return x + 1

    path = saved_v2(serve)
    for command in ("eval", "trace", "profile"):
        assert run(command, path, "-f", "x=[1]").fails(4, "WriteFile", "--allow WriteFile")
    assert (rules(run, path), rules(run, path, "--allow", "WriteFile")) == (["unsafe-op"], [])
    assert not Path("written.txt").exists()
    assert run("eval", path, "-f", "x=[1]", "--allow", "WriteFile", "--json").values == [[2]]
    assert Path("written.txt").read_text() == "hi"


@pytest.mark.parametrize(
    "wrap", [lambda f: f(), lambda f: tf.function(f)(), lambda f: tf.cond(tf.constant(True), f, f)]
)
def test_inference_reads_no_file(run, wrap):
    graph = graph_def(
        lambda: tf.fill([wrap(lambda: tf.strings.to_number(tf.io.read_file("size.txt"), tf.int32))], 0, "y")
    )
    for each in [*graph.node, *(n for f in graph.library.function for n in f.node_def)]:
        each.attr.pop("_output_shapes", None)
    Path("size.txt").write_text("7")
    assert run("shapes", write(graph), "y").rows[-1] == ["y:0", "int32", "[?]"]


def test_an_initialiser_may_not_read_other_files(run):
    Path("secret.txt").write_text("secret")

    def build():
        held = v1.Variable("", collections=["local_variables"], name="held")
        tf.group(held.assign(tf.io.read_file("secret.txt")), name="main")
        return {"x": placeholder()}, {"y": tf.identity(held)}

    path = saved_v1(build, main_op=lambda: v1.get_default_graph().get_operation_by_name("main"))
    assert run("eval", path).fails(4, "ReadFile", "--allow")
    assert run("eval", path, "--allow", "ReadFile", "--json").values == ["secret"]


def test_the_restore_op_reads_only_the_models_own_checkpoint(run):
    other = checkpointed(scaled, "other/model")
    path = saved_v1(scaled)

    def redirect(meta):
        meta.graph_def.node.extend(graph_def(lambda: tf.constant(other, name="elsewhere")).node)
        next(each for each in meta.graph_def.node if each.op == "RestoreV2").input[0] = "elsewhere"

    edit(path, redirect)
    assert run("eval", path, "-f", "inp=[1]", "--json").values == [[3]]
    assert rules(run, path) == ["unsafe-op"]


def test_a_write_hidden_in_the_saver_is_found(run):
    path = saved_v1(scaled)
    assert rules(run, path, "--strict") == []

    def escape(meta):
        suffix = next(each for each in meta.graph_def.node if each.op == "StringJoin").input[1]
        node(meta.graph_def, suffix).CopyFrom(graph_def(lambda: tf.constant("/../../x", name=suffix)).node[0])

    edit(path, escape)
    assert set(rules(run, path)) == {"unsafe-op"}


@pytest.mark.parametrize("trick", ["none", "link", "dots"])
def test_an_asset_is_judged_by_the_path_that_it_really_opens(run, trick):
    for name in ("own", "secret"):
        Path(f"{name}.txt").write_text(name)
    path = saved_v2(lambda module, _: tf.io.read_file(module.asset), asset=tf.saved_model.Asset("own.txt"))
    if trick == "link":
        Path(path, "assets/own.txt").unlink()
        Path(path, "assets/own.txt").symlink_to(Path("secret.txt").absolute())
    if trick == "dots":
        edit(path, lambda meta: setattr(meta.asset_file_def[0], "filename", "../../secret.txt"))
    result = run("eval", path, "--fill", "ones", "--json")
    assert result.values == ["own"] if trick == "none" else result.fails(4, "ReadFile", "--allow")
    assert rules(run, path) == ([] if trick == "none" else ["unsafe-op"])


def test_a_model_whose_files_are_all_links_into_one_store_reads_its_assets(run):
    Path("own.txt").write_text("own")
    path = saved_v2(lambda module, _: tf.io.read_file(module.asset), asset=tf.saved_model.Asset("own.txt"))
    os.mkdir("store")
    for number, file in enumerate([file for file in Path(path).rglob("*") if file.is_file()]):
        file.symlink_to(Path(shutil.move(file, f"store/{number}")).absolute())
    assert run("eval", path, "--fill", "ones", "--json").values == ["own"]


def test_printing_is_unsafe_only_to_a_file(run):
    for stream, found in (("stderr", []), ("file://log.txt", ["unsafe-op"])):
        assert rules(run, write(lambda: tf.raw_ops.PrintV2(input="a", output_stream=stream))) == found  # noqa: B023


def test_every_op_that_takes_a_path_or_an_address_is_listed():
    telling = re.compile(r"file(name|_pattern|_path)?s?$|_?path$|dir$|_urls$|_uri$|address$")
    takes_one = {
        name
        for name, definition in Registry().runnable.items()
        if any(telling.search(each.name) for each in [*definition.attr, *definition.input_arg] if each.type != "bool")
    }
    assert len(takes_one) > 50
    assert takes_one - EFFECTS.keys() == set()


@pytest.mark.parametrize("type", ["Copy", "DebugIdentity", "DebugIdentityV2", "DebugNanCount"])
def test_a_debug_op_is_unsafe_only_with_somewhere_to_write(run, type):
    def graph(**attrs):
        attrs |= {"op_name": "x"} if type.endswith("V2") else {"tensor_name": "x:0"}
        return write(lambda: getattr(tf.raw_ops, type)(input=placeholder(), name="y", **attrs))

    assert rules(run, graph(), "--strict") == []
    assert run("eval", graph(), "y", "-f", "x=[2]", "--json").values == [[0 if type == "DebugNanCount" else 2]]
    url = f"file://{Path('dump').absolute()}"
    writing = graph(**({"debug_ops_spec": [f"DebugIdentity;{url};0"]} if "Copy" in type else {"debug_urls": [url]}))
    assert rules(run, writing) == ["unsafe-op"]
    assert run("eval", writing, "y", "-f", "x=[2]").fails(4, f"--allow {type}")
