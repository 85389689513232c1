"""Random programs, held against TensorFlow. `pytest tests/programs --programs 500` is the long profile."""

import random

import numpy as np
import tensorflow as tf
from graphs import session_values, write
from programs.generator import FREEZABLE, KINDS, Program
from tensorflow.python.saved_model.loader_impl import parse_saved_model

import tfinspect
from tfinspect.graph.iterations import Timeline
from tfinspect.graph.traits import ENTERS

FRESH = "cpu:1"  # a session of its own, which is quick to extend as it holds no trace


def assert_close(got, wanted, what):
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, err_msg=what)


def every_value(value):
    return [value.array] if value.iterations is None else value.iterations


def own_values(model, traces, feeds, seed):
    """A mark and another output that ran once, each with its value. Feeding the result itself would run nothing."""
    once = [each.output for each in traces[:-1] if len(each.runs) == 1 and not each.fed]
    marks = [output for output in once if "/mark" in f"/{output.name}"]
    chosen = list(dict.fromkeys(random.Random(seed).choice(among) for among in (marks, once) if among))
    return dict(zip(chosen, model.eval(chosen, feeds, device=FRESH), strict=True))


def assert_each_value_has_its_turn(traces):
    runs = {each.output: each.runs for each in traces}
    timeline = Timeline(lambda predicate: [int(stats.min) for stats in runs[predicate]])
    for each in traces:
        if each.output.op.type not in ENTERS:  # a loop variable enters in the first turn only
            assert len(timeline.moments(each.output)) == len(each.runs), each.name


def test_the_quick_profile_uses_every_kind_of_step(pytestconfig):
    assert set().union(*(Program(seed).used for seed in range(pytestconfig.getoption("programs")))) == set(KINDS)


def test_a_saved_program_gives_tensorflows_values_and_keeps_the_laws(seed):
    program = Program(seed)
    path, feeds = program.save(), {"x": program.x}
    loaded = tf.saved_model.load(path)
    served = loaded.signatures["serving_default"]
    first, state, second = served(x=program.x)["y"], loaded.state.numpy(), served(x=program.x)["y"]
    inner = program.inner_values()
    with tfinspect.load(path) as model:
        *values, result = model.run([*program.marks, "y"], feeds)
        for mark, value in zip(program.marks, values, strict=True):
            assert_close(every_value(value), inner[mark], mark)
        assert_close(result.array, first, "the first run")
        assert_close(model.eval("y", feeds), second, "the second run, on the state that the first left")

        reset = output_name(path, "reset", "was")
        model.eval(reset)
        traces = model.trace("y", feeds)
        assert_close(model.eval(reset), state, "trace leaves the state that eval does")
        assert_each_value_has_its_turn(traces)

        for output, value in own_values(model, traces, feeds, seed).items():
            model.eval(reset, device=FRESH)
            fed = f"{output.name} was fed its own value"
            assert_close(model.eval("y", {**feeds, output: value}, device=FRESH), first, fed)
            assert_close(model.eval(reset, device=FRESH), state, f"the state after {fed}")


def output_name(path, signature, key):
    return parse_saved_model(path).meta_graphs[0].signature_def[signature].outputs[key].name


def test_a_frozen_program_gives_tensorflows_values_and_keeps_the_laws(seed):
    program = Program(seed, FREEZABLE)
    graph, feeds = program.frozen(), {"x": program.x}
    wanted, inner = session_values(graph, "result:0", {"x:0": program.x}), program.inner_values()
    with tfinspect.load(write(graph)) as model:
        marks = [op.output(0) for op in model.operations if op.name.rpartition("/")[2] in inner]
        *values, result = model.run([*marks, "result"], feeds)
        assert_close(result.array, wanted, "the output")
        traces = model.trace("result", feeds)
        assert_each_value_has_its_turn(traces)
        for output, value in zip(marks, values, strict=True):
            assert_close(every_value(value), inner[output.op.name.rpartition("/")[2]], output.name)
        for output, value in own_values(model, traces, feeds, seed).items():
            result = model.eval("result", {**feeds, output: value}, device=FRESH)
            assert_close(result, wanted, f"{output.name} was fed its own value")
