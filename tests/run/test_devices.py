"""Devices and remote targets."""

import socket

import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, MOOD, saved_v1, scaled

WORDS = 'words=["good","bad","great"]'


def test_ops_run_on_the_chosen_one_of_several_devices(run):
    result = run("eval", MOOD, "running", "score", "-f", WORDS, "--device", "cpu:2", "--json")
    assert result.values == [1.75, 1.75]
    assert "on CPU:2." in result.err
    assert "CPU:0" not in result.err
    assert run("devices").rows[0][:2] == ["CPU:0", "CPU"]


def test_an_absent_gpu_is_never_a_quiet_cpu_run(run):
    assert run("eval", DIGITS, "--fill", "ones", "--device", "gpu:63").fails(4, "no device gpu:63", "CPU:0")
    assert run("eval", DIGITS, "--fill", "ones", "--device", "tpu").fails(2, "not a device")


@pytest.mark.gpu
@pytest.mark.parametrize("model", [DIGITS, KERAS])
def test_a_gpu_gives_the_cpus_values(run, model):
    assert run("eval", model, "--fill", "random", "--device", "cpu", "--save", "cpu.npz").status == 0
    result = run("eval", model, "--fill", "random", "--device", "gpu", "--expect", "cpu.npz", "--atol", "1e-3")
    assert result.fails(0, "on GPU:0")


@pytest.mark.gpu
def test_ops_without_a_gpu_kernel_fall_back_and_are_reported(run):
    result = run("eval", MOOD, "running", "-f", WORDS, "--device", "gpu", "--json")
    assert (result.values, result.fails(0, "on GPU:0", "on CPU:0")) == ([1.75], True)


def test_a_remote_target_restores_variables_and_fills_tables(run):
    server = tf.distribute.Server({"worker": ["127.0.0.1:0"]}, protocol="grpc")
    target = (
        "--target",
        server.target.replace("localhost", "127.0.0.1") if isinstance(server.target, str) else server.target.decode(),
    )
    result = run("eval", MOOD, "running", "-f", WORDS, *target, "--json")
    assert (result.json[0]["iterations"], "/job:worker" in result.err) == ([1, -0.5, 1.75], True)
    assert run("eval", saved_v1(scaled), "-f", "inp=[2]", *target, "--json").values == [[6]]
    assert run("devices", *target).rows[0][0].startswith("/job:worker")


def test_an_unreachable_or_silent_target_fails(run):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        target = f"grpc://127.0.0.1:{listener.getsockname()[1]}"
        assert run("eval", DIGITS, "--fill", "ones", "--target", target).fails(4, "cannot reach", target)
        listener.listen()
        assert run("devices", "--target", target).fails(4, "does not answer")
    assert run("devices", "--target", "localhost").fails(2, "grpc://HOST:PORT")
