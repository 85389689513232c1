"""The explorer, driven through Textual's pilot."""

import asyncio
import functools
import re
import shlex
import time
from contextlib import asynccontextmanager

import numpy as np
import psutil
import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, KERNEL, MOOD, ROOT, SAMPLES, checkpointed, net, placeholder, saved_v2, v1, write
from lite import interpreter

import tfinspect
from tfinspect.explorer.app import Explorer
from tfinspect.explorer.outline import Outline
from tfinspect.explorer.runs import Result, Runs
from tfinspect.explorer.samples import Samples
from tfinspect.explorer.viewpoint import Viewpoint
from tfinspect.explorer.widgets.dialogs import KEYS
from tfinspect.explorer.widgets.value import value_lines
from tfinspect.render.screen import Screen
from tfinspect.run.evaluation import Value

ORIGINAL = tf.saved_model.load(str(KERAS))
PICTURE = {"image": f"@{SAMPLES / 'digit.png'}"}


def piloted(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


class Person:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def array(self):
        return self.app.value.viewpoint.array_of(self.app.value.result.value)

    async def presses(self, *keys):
        await self.pilot.press(*keys)

    async def finds(self, text):
        await self.presses("slash", *text, "enter")

    async def waits(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline and not self.app._bug, self.text
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.waits(lambda: all(text in self.text for text in texts))

    async def gets_a_value(self):
        await self.waits(lambda: self.app.value.result.value)
        return self.array


@asynccontextmanager
async def exploring(model, name=None, feeds=None, size=(140, 40), **how):
    with model if isinstance(model, tfinspect.Model) else tfinspect.load(model, weights_only=True) as opened:
        outline, runs = Outline(opened), Runs(opened, how, is_shared=opened is model)
        runs.feed(feeds or {})
        app = Explorer(outline, runs, Viewpoint(), {}, name and outline.named(name))
        async with app.run_test(size=size) as pilot:
            yield Person(app, pilot)
        app.background.close(wait=True)
        assert app._bug is None


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
@piloted
async def test_it_opens_on_the_layers_with_a_weight(size):
    async with exploring(KERAS, size=size) as person:
        await person.sees("conv2", "[?,8,8,16]", "1,168", "Press f to feed", "Stored weight")
        np.testing.assert_array_equal(person.array, ORIGINAL.variables[0])
        await person.presses("question_mark")
        await person.sees("first NaN", "copy the name")


@piloted
async def test_a_value_its_channel_and_the_command_line_that_gives_it(run):
    x = np.random.default_rng(0).random((1, 16, 16, 1), np.float32)
    np.save("x.npy", x)
    async with exploring(KERAS, "dense") as person:
        await person.presses("f", *"@x.npy", "enter")
        await person.sees("image=@x.npy", "float32 [1,10]")
        np.testing.assert_allclose(person.array, ORIGINAL.serve(x), atol=1e-6)
        await person.finds("conv2")
        whole = await person.gets_a_value()
        await person.presses("]", "]", "v")
        await person.sees("channel 1 of 16")
        await person.presses("s")
        await person.sees("# the value")
        program, *words = shlex.split(person.app.clipboard)
    assert program == "tfinspect" and run(*words, "--json").values == [whole[0, :, :, 1].tolist()]


@piloted
async def test_walking_the_graph_and_going_back():
    async with exploring(write(net), "dense/MatMul") as person:
        await person.presses("g", "right", "up")
        assert person.app.item.name == "dense/kernel"
        np.testing.assert_array_equal(await person.gets_a_value(), KERNEL)
        await person.presses("backspace", "down", "down", "y")
        assert person.app.clipboard == "split"
        await person.presses("backspace", "backspace")
        assert person.app.item.name == "dense/MatMul"


@piloted
async def test_search_by_type_and_the_mouse():
    async with exploring(KERAS) as person:
        await person.presses("slash", *"maxpool")
        await person.sees(" found")
        await person.presses("escape")
        assert person.app.item.name == "conv1"
        await person.finds("pool2 maxpool2d")
        assert (person.app.item.type, person.app.outline_tree.node.parent.label) == ("MaxPool", "pool2")
        await person.pilot.click("#tree", (1, 3))
        assert person.app.item.name == "conv1" and person.app.outline_tree.node.is_open
        await person.finds("no such name")
        assert person.app.item.name == "conv1"


def rooted(_, x):
    return tf.while_loop(lambda turn, _: turn < 4, lambda turn, x: (turn + 1, tf.sqrt(x, "root") - 2), (0, x))[1]


@piloted
async def test_the_turns_of_a_loop_and_the_first_nan():
    async with exploring(saved_v2(rooted, tf.TensorSpec([2], name="x")), feeds={"x": "[121,9]"}) as person:
        await person.presses("n")
        await person.sees("1 NaN", "iteration 2 of 4")
        assert person.app.item.name.endswith("/root")
        np.testing.assert_array_equal(person.array, [1, np.nan])
        await person.presses("comma")
        np.testing.assert_array_equal(person.array, [3, 1])


@piloted
async def test_colours():
    async with exploring(write(net), feeds={"x": "[[1,2,3]]"}) as person:
        tree = person.app.outline_tree
        dense = next(node for node in tree.rows if node.label == "dense")
        await person.presses("c")
        assert tree.measure.of(dense) == KERNEL.size
        await person.presses("c")
        await person.sees(" time ")
        assert tree.measure.of(dense) > 0
        await person.presses("c")
        await person.sees("largest magnitude")
        assert tree.measure.of(dense) == tf.nn.relu(np.array([[1, 2, 3]]) @ KERNEL).numpy().max()


@piloted
async def test_a_variable_changes_only_when_asked():
    module = tf.Variable(1.0)
    model = tfinspect.load(saved_v2(lambda _, x: module.assign_add(x) * 1, tf.TensorSpec([], name="x"), total=module))
    model.feed({"x": 10})
    assert model.eval()[0] == 11
    async with exploring(model, model.io().outputs[0].output.op.name) as person:
        await person.sees("Press r to run")
        await person.presses("r")
        assert await person.gets_a_value() == 21


@pytest.mark.fresh_engines
@piloted
async def test_a_run_is_cancelled_or_crashes_and_the_next_one_works():
    endless = lambda _, x: tf.while_loop(lambda x: x > 0, lambda x: [x * 1], [x])[0]  # noqa: E731
    path = saved_v2(endless, tf.TensorSpec([], name="x"))
    others = {each.pid for each in psutil.Process().children()}
    async with exploring(path, "output_0", {"x": "1"}) as person:
        await person.sees("Running", "Esc cancels")
        await person.presses("escape")
        await person.sees("Cancelled. Press r")
        await person.waits(lambda: not person.app.background.busy_with)
        await person.presses("r")

        def has_crashed():
            for child in psutil.Process().children():
                if child.pid not in others:
                    child.send_signal(11)
            return "crashed" in person.text

        await person.waits(has_crashed)
        await person.presses("f", *"-3", "enter")
        assert await person.gets_a_value() == -3


@piloted
async def test_a_bad_feed_is_a_line_and_keeps_the_last_one():
    async with exploring(DIGITS, "conv1", PICTURE) as person:
        before = await person.gets_a_value()
        await person.presses("f", *"@absent.npy", "enter")
        await person.sees("Cannot read absent.npy")
        assert person.array is before


@piloted
async def test_names_stay_text():
    graph = v1.GraphDef()
    graph.node.add(name="[b]x[/]\x1b[31m", op="Odd", device="[@click=app.quit]")
    async with exploring(write(graph), "[b]x[/]\x1b[31m") as person:
        await person.sees("[b]x[/]\\x1b[31m", "[@click=app.quit]")
        await person.presses("y", "s")
        await person.sees("tfinspect show")
        assert "\x1b" not in person.text + person.app.clipboard


@piloted
async def test_a_tflite_file_and_a_bare_checkpoint():
    async with exploring(SAMPLES / "digits_int8.tflite", "conv1", PICTURE) as person:
        assert (await person.gets_a_value()).dtype == np.int8
    prefix = checkpointed(lambda: v1.get_variable("w", initializer=KERNEL) + placeholder())
    tf.io.gfile.remove(f"{prefix}.meta")
    async with exploring(prefix) as person:
        np.testing.assert_array_equal(await person.gets_a_value(), tf.train.load_variable(str(prefix), "w"))


@pytest.mark.parametrize("path", [DIGITS, KERAS, MOOD, SAMPLES / "digits_int8.tflite"])
def test_every_op_has_a_row(path):
    outline = Outline(tfinspect.load(path))
    assert all(outline.row_of(op).item is op for op in outline.ops)


def test_the_manual_has_the_keys():
    page = (ROOT / "docs/understand.md").read_text(encoding="utf-8")
    assert [keys for keys, meaning in KEYS if f"| `{keys}` | {meaning} |" not in page] == []


@piloted
async def test_a_second_model_on_flipped_samples():
    images, lite = np.load(SAMPLES / "digits.npz")["images"][:8], SAMPLES / "uneven_int8.tflite"
    original = tf.saved_model.load(str(SAMPLES / "uneven"))
    ours = original.serve(images).numpy()
    builtin = interpreter(lite).get_signature_runner("serving_default")
    theirs = builtin(image=images.astype("f4"))["output_0"]
    flipped = np.flatnonzero(ours.argmax(1) != theirs.argmax(1))
    with tfinspect.load(SAMPLES / "uneven") as model, tfinspect.load(lite) as other:
        outline, runs = Outline(model), Runs(model, {}, other=other)
        samples = Samples(runs, {"data": {"": images}})
        samples.put_flipped_first(other)
        samples.step(0)
        app = Explorer(outline, runs, Viewpoint(), {}, outline.named("dense"), samples)
        async with app.run_test(size=(160, 48)) as pilot:
            person = Person(app, pilot)
            for number in flipped[:2]:
                await person.sees(
                    f"sample {number} (one of {len(flipped)} flipped", "error: signal/noise", "the other's"
                )
                np.testing.assert_allclose(await person.gets_a_value(), ours[[number]], atol=1e-5)
                np.testing.assert_allclose(app.value.result.other.array, theirs[[number]], atol=0.01)
                await person.presses("greater_than_sign")
            app.background.close(wait=True)


def test_pictures_and_labels_fit_their_pane():
    def text(array, width, height, **view):
        lines = value_lines(Result(Value("x", None, array)), Viewpoint(**view), Screen(width, True, True), height)
        return "\n".join("".join(part for part, _ in line) for line in lines)

    rng = np.random.default_rng(0)
    assert "black 0 to white 1" in text(rng.random((1, 48, 48, 3)), 37, 12)
    assert re.findall(r"┌(\d+)", text(rng.random((1, 48, 48, 8)), 89, 28)) == list("01234567")
    assert "golden retriever" in text(np.array([[0.9, 0.1]]), 37, 12, labels=["golden retriever", "cat"])
