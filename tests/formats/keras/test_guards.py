"""What holds in the child, where the judge has been got past or has nothing to object to."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tf_keras
from graphs import PROGRAM


def edited(k, change, path="model.keras"):
    """A small model, saved with its configuration changed."""
    model = k.Sequential([k.Input((3,), name="x"), k.layers.Dense(2, name="head")])
    model.compile("sgd", "mse")
    model.save("plain.keras")
    with zipfile.ZipFile("plain.keras") as plain, zipfile.ZipFile(path, "w") as archive:
        config = json.loads(plain.read("config.json"))
        change(config)
        for name in plain.namelist():
            archive.writestr(name, json.dumps(config) if name == "config.json" else plain.read(name))
    return path


@pytest.fixture
def no_judge(monkeypatch):
    monkeypatch.setattr("tfinspect.formats.keras.judge.judge", lambda *_: [])


@pytest.mark.usefixtures("no_judge")
def test_the_loader_imports_no_module_that_the_file_names(run, monkeypatch):
    Path("modules").mkdir()
    Path("modules/marker.py").write_text("open('IMPORTED', 'w')")
    monkeypatch.syspath_prepend("modules")
    path = edited(tf_keras, lambda config: config.update(module="marker", class_name="TensorShape"))
    assert run("ls", path).fails(3, "marker.TensorShape")
    assert not Path("IMPORTED").exists()


@pytest.mark.usefixtures("no_judge")
def test_the_loader_runs_no_stored_function(run):
    """The loader of Keras 2 has no safe mode for an .h5."""
    cell = tf_keras.src.layers.rnn.cell_wrappers.ResidualWrapper(
        tf_keras.layers.SimpleRNNCell(3), lambda x, y: (open("RAN", "w").close(), x + y)[1]
    )
    tf_keras.Sequential([tf_keras.Input((2, 3)), tf_keras.layers.RNN(cell)]).save("old.h5")
    os.remove("RAN")
    assert run("ls", "old.h5").fails(3, "stored Python function")
    assert not Path("RAN").exists()


def test_code_in_a_loss_fails_check_alone(run):
    loss = {"class_name": "__lambda__", "config": {"value": ["AAAA", None, None]}}
    path = edited(keras, lambda config: config["compile_config"].update(loss=loss))
    checked = run("check", path, "--json")
    assert (checked.status, [each["rule"] for each in checked.json]) == (1, ["unsafe-layer"])
    assert run("check", path, "--ignore", "unsafe-layer").status == run("io", path).status == 0


def with_units(config):
    config["config"]["layers"][1]["config"]["units"] = 150_000_000


def with_long_strings(config):
    value = {"class_name": "__numpy__", "config": {"value": ["a"] * 5, "dtype": "S1000000000"}}
    config["config"]["layers"][1]["config"]["bias_initializer"] = {
        "module": "keras.initializers",
        "class_name": "Constant",
        "config": {"value": value},
    }


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on memory is Linux's")
@pytest.mark.parametrize(("change", "words"), [(with_units, "450,000,000"), (with_long_strings, "far more memory")])
def test_an_export_allocates_by_what_the_file_stores(change, words):
    limited = ["sh", "-c", 'ulimit -v 12000000; exec "$@"', "sh", *PROGRAM]
    done = subprocess.run([*limited, "check", edited(keras, change)], capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (3, True), done.stderr


LAYERS = """
import os
import keras
from helper import FACTOR

try:
    from local import FACTOR
except ImportError:
    pass
FACTOR *= float(open(os.path.join(os.path.dirname(__file__), "factor.txt")).read()) * float(os.getenv("FACTOR", 1))
if os.path.exists("SAVE"):  # as an editor might, just after the import
    os.remove("SAVE")
    open(os.path.join(os.path.dirname(__file__), "helper.py"), "w").write("FACTOR = 7")

class Scale(keras.layers.Layer):
    def call(self, x):
        return x * FACTOR
"""


def test_an_export_is_kept_only_while_all_that_the_code_read_is_the_same(run, monkeypatch):
    class Scale(keras.layers.Layer):
        def call(self, x):
            return x

    def factor(folder):
        return np.ravel(
            run("eval", "model.keras", "--keras-code", f"{folder}/layers.py", "-f", "x=ones", "--json").values
        )[0]

    keras.Sequential([keras.Input((1,), name="x"), Scale()]).save("model.keras")
    for folder, value in (("one", 1), ("two", 2)):
        Path(folder).mkdir()
        Path(folder, "layers.py").write_text(LAYERS)
        Path(folder, "helper.py").write_text(f"FACTOR = {value}")
        Path(folder, "factor.txt").write_text("1")
    Path("SAVE").touch()
    assert [factor("one"), factor("two"), factor("one")] == [1, 2, 7]

    class ExportedError(BaseException):
        pass

    def export(*_):
        raise ExportedError

    monkeypatch.setattr("tfinspect.formats.keras.export._run_child", export)
    assert [factor("two"), factor("one")] == [2, 7]
    for name, text in {"helper.py": "FACTOR = 3", "factor.txt": "3", "local.py": "FACTOR = 3"}.items():
        path = Path("two", name)
        before = path.read_text() if path.exists() else None
        path.write_text(text)
        with pytest.raises(ExportedError):
            factor("two")
        path.write_text(before) if before else path.unlink()
    assert factor("two") == 2
    monkeypatch.setenv("FACTOR", "3")
    with pytest.raises(ExportedError):
        factor("two")
