from pathlib import Path

import numpy as np
import tensorflow as tf
from graphs import chain, graph_def, net, session_values

import tfinspect


def logged(*builds, folder="logs"):
    """A log with each graph, and a scalar after it."""
    writer = tf.summary.create_file_writer(folder)
    with writer.as_default():
        for step, build in enumerate(builds):
            if build:
                tf.summary.graph(graph_def(build))
            tf.summary.write("loss", 1.0, step)
    writer.close()
    return max(Path(folder).iterdir())


def test_the_last_graph_runs_while_the_log_grows():
    path = logged(chain, net)
    with tfinspect.load(path) as model, path.open("ab", buffering=0) as file:
        file.write(b"\x10\0\0")
        wanted = session_values(graph_def(net), "y:0", {"x:0": [[1, 2, 3]]})
        assert model.kind == "graphdef" and np.array_equal(model.eval("y", {"x": [[1, 2, 3]]}), wanted)


def test_a_cut_last_record_is_left_out(run):
    path = logged(chain)
    path.write_bytes(path.read_bytes()[:-5])
    done = run("ls", path, "-1")
    assert done.out.split() == ["x", "middle", "y"] and "still being written" in done.err


def test_a_damaged_graph_is_refused(run):
    path = logged(chain)
    path.write_bytes(path.read_bytes().replace(b"middle", b"muddle"))
    assert run("ls", path).fails(3, "checksum")


def test_a_log_without_a_graph(run):
    assert run("ls", logged(None)).fails(3, "no graph")
    assert run("ls", "logs").fails(3, "no graph")


def test_a_folder_of_runs(run):
    logged(chain, folder="logs/train"), logged(None, folder="logs/train"), logged(None, folder="logs/validation")
    assert run("ls", "logs", "-1").out.split() == ["x", "middle", "y"]
    logged(net, folder="logs/other")
    assert run("ls", "logs").fails(2, "logs/other", "logs/train")


def test_a_traced_function(run):
    writer = tf.summary.create_file_writer("logs")
    tf.summary.trace_on()
    tf.function(lambda x: tf.tanh(x, "squash"))(tf.ones(2))
    with writer.as_default():
        tf.summary.trace_export("traced", 0)
    writer.close()
    assert run("ls", "logs", "-t", "Tanh", "-1").out == "squash\n"
