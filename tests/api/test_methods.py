"""Each command as a method, and what the methods do with what a person passes."""

import inspect
from pathlib import Path

import numpy as np
import pytest
from graphs import DIGITS, KERAS, KERNEL, MOOD, net, write

import tfinspect
from tfinspect.backends.options import FeedOptions, RunOptions, Selection
from tfinspect.shell import catalogue


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with tfinspect.load(write(net, tmp_path_factory.mktemp("model") / "net.pb")) as opened:
        yield opened


def test_every_command_is_a_method_or_a_function():
    elsewhere = {
        "devices": tfinspect.devices,
        "open": tfinspect.load,
        "pwd": tfinspect.Model.scope,
        "cache": tfinspect.cache_entries,
    }
    missing = [name for name in catalogue.HOMES if not hasattr(tfinspect.Model, name) and name not in elsewhere]
    assert missing == ["explore"]  # a front end, as the REPL is


def test_every_public_name_can_be_imported_and_is_known_to_type_checkers():
    source = inspect.getsource(tfinspect)
    assert [name for name in tfinspect.__all__ if not getattr(tfinspect, name) or f" as {name}\n" not in source] == []


def test_browsing_gives_records(model):
    info = model.info()
    assert (info.kind, info.ops, info.parameters, info.ports.inputs[0].name) == ("graphdef", 10, 12, "x:0")
    assert [op.name for op in model.ls("dense", types="MatMul")] == ["dense/MatMul"]
    assert model.show("split").output_shapes == ((None, 2), (None, 2))
    assert model.shapes("Relu", {"x": "5,3"}) == [("dense/Relu:0", "float32", (5, 4))]
    assert model.tree() == [("", 0, 10, 12), ("dense", 1, 3, 12), ("split", 1, 1, 0), ("y", 1, 1, 0)]
    assert model.types()[0] == ("Const", 3, True)
    assert [box.name for box in model.draw("dense/Relu", 1).boxes] == ["dense/Relu", "dense/MatMul", "split"]
    [loop] = tfinspect.load(MOOD).functions("body")
    assert loop.callers[0].endswith("/loop")


def test_walks_give_records(model):
    assert [(each.op.name, each.index) for each in model.consumers("split:1")] == [("twice", 0), ("twice", 1)]
    assert [each.output.name for each in model.producers(model.op("dense/Relu"))] == ["dense/MatMul:0"]
    assert model.controls("twice") == ((model.op("guard"),), ())
    assert [each.op.name for each in model.path("x", "split")] == ["x", "dense/MatMul", "dense/Relu", "split"]
    assert Path(model.file).name == "net.pb"


def test_a_weight_is_taken_by_its_name(model):
    assert np.array_equal(model.weight_value("kernel"), KERNEL)
    [weight] = model.weights("kernel")
    assert model.read_weights([weight])[weight].max == 3
    assert tfinspect.load(KERAS).weight_value("conv1/kernel").shape == (3, 3, 1, 8)


def test_the_other_model_may_be_a_path(model):
    changes = model.diff(write(lambda: net(KERNEL * 2)), {"x": [[1, 2, 3]]}, values=True)
    assert [(change.kind, change.name) for change in changes[:2]] == [
        ("weight", "dense/kernel"),
        ("value", "dense/MatMul:0"),
    ]


def test_one_string_is_one_item():
    with tfinspect.load(DIGITS) as model:
        assert model.check(deny_ops="Conv2DBackpropInput") == []
        assert {finding.rule for finding in model.check(deny_ops="Conv2D")} == {"denied-op"}
        assert model.check(only_ops="Conv2D", ignore="denied-op") == []


def test_the_state_of_the_repl_is_the_models():
    with tfinspect.load(write(net)) as model:
        model.feed({"x": [[1, 2, 3]]})
        assert model.cd("dense") == "dense"
        model.let("h", "Relu * 2")
        assert model.eval("h").tolist() == [[13, 0, 9, 0]]
        assert [op.name for op in model.ls()] == ["dense/kernel", "dense/MatMul", "dense/Relu"]
        assert [feed.name for feed in model.unfeed("x")] == ["x"]
        with pytest.raises(tfinspect.MissingFeedsError) as missing:
            model.eval("h")
        assert missing.value.names == ["x"]


def test_advice_is_spelled_for_whoever_asked(run):
    with pytest.raises(tfinspect.RunError, match="device='cpu'"):
        tfinspect.load(DIGITS).eval(fill="ones", device="gpu:63")
    assert run("eval", DIGITS, "--fill", "ones", "--device", "gpu:63").fails(4, "--device cpu")


WRONG = [None, 3, -1.5, True, "?\0", b"x", object(), [object()], {"x": object()}, {1: 2}, np.zeros((2, 2)), Path("no")]
FIT = {"name": "y", "first": "x", "last": "y", "what": "x", "value": 1, "weight": "kernel", "expression": "x"}
FIT |= {
    "ops": [],
    "weights": [],
    "values": [],
    "path": "out.npz",
    "ending": "y",
    "feeds": {"x": [[1, 2, 3]]},
    "shapes": {},
}
GROUPS = {"RunOptions": RunOptions, "FeedOptions": FeedOptions, "Selection": Selection}
METHODS = [name for name, member in inspect.getmembers(tfinspect.Model, callable) if name[0] != "_" and name != "close"]


@pytest.mark.parametrize("name", [*METHODS, "path", "load"])
def test_a_wrong_argument_raises_our_error_and_no_other(model, name):
    method = tfinspect.load if name == "load" else getattr(model, name)
    parameters = inspect.signature(method).parameters
    fit = (
        FIT | {"other": model, "values": True}
        if name == "diff"
        else FIT | {"path": model.file}
        if name == "load"
        else FIT
    )
    base = {key: fit[key] for key in parameters if key in fit} | ({"name": "cpu"} if name == "use_device" else {})
    keywords = [key for key, each in parameters.items() if each.kind is not each.VAR_KEYWORD]
    for each in parameters.values():
        keywords += [
            key for title, group in GROUPS.items() if title in str(each.annotation) for key in group.__annotations__
        ]
    escaped = []
    for keyword, value in ((keyword, value) for keyword in keywords for value in WRONG):
        try:
            method(**base | {keyword: value})
        except tfinspect.Error:
            pass
        except Exception as error:
            escaped.append((keyword, value, error))
    assert escaped == []
    with pytest.raises(tfinspect.UsageError):
        method(**base, nonsense=1)
