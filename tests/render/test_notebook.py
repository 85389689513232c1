"""Records in a notebook: one-line reprs, and HTML that is bounded, inert and free of hidden work."""

import copy
import dataclasses
import io
import pickle
import shutil
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser

import numpy as np
import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, KERNEL, ROOT, net, placeholder, write, write_text
from PIL import Image

import tfinspect
from tfinspect import Change, ChangeList, DType, Value, ValueList
from tfinspect.render.notebook import figures

LARGEST = 400_000  # characters of HTML
X = {"x": [[1.0, 2.0, 3.0]]}
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


class View(HTMLParser):
    """A record's view, or the HTML of one, as a browser takes it apart."""

    def __init__(self, record):
        super().__init__()
        self.html = record if isinstance(record, str) else record._repr_html_()
        self.text, self.tags, self.attributes, self.rows, self.images = "", set(), set(), [], []
        self._in_cell = False
        self.feed(self.html)
        assert len(self.html) < LARGEST

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= dict(attrs).keys()
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True
        elif tag == "img":
            self.images.append(Image.open(io.BytesIO(b64decode(dict(attrs)["src"].partition(",")[2]))))

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data

    def row(self, name):
        return dict(zip(self.rows[0], next(row for row in self.rows if name in row), strict=True))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with tfinspect.load(write(net, str(tmp_path_factory.mktemp("net") / "net.pb"))) as opened:
        yield opened


def value(array, **fields):
    array = np.asarray(array)
    return Value("v:0", DType("string" if array.dtype == object else array.dtype.name), array, **fields)


def test_a_real_notebook(tmp_path, monkeypatch):
    import nbclient
    import nbformat

    for setting in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # not the user's own profile and kernels
        monkeypatch.setenv(setting, str(tmp_path))
    cells = {
        f"import tfinspect; model = tfinspect.load({str(KERAS)!r}); model": ("<Model ", "3,818"),
        "model.op('conv1/Relu')": ("<Operation ", "[?,16,16,8]"),
        "model.layer('conv1')": ("<Layer 'conv1' ", "80 parameters"),
        "model.layers()": ("<LayerList ", "pool1"),
        "model.summary()": ("<Summary ", "3,818 parameters"),
        "model.run('conv1', fill='random')": ("<ValueList 1 value", "0 to 7 of 8"),
        "model.run(fill='random')[0]": ("<Value 'output_0' float32 [1,10] ", "[1,10]"),
        "model.trace(fill='random')": ("<TraceList ", "conv1/Relu:0"),
        "model.profile(fill='random', runs=1)": ("<Profile ", "A run takes"),
        "model.diff(model)": ("<ChangeList no differences>", "No differences."),
        "model.draw('conv1/Relu', 1)": ("<Sketch 3 nodes, 2 edges", "MaxPool2d"),
    }
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, kernel_name="python3").execute()
    for cell, (start, words) in zip(notebook.cells, cells.values(), strict=True):
        shown = cell.outputs[-1].data
        assert shown["text/plain"].startswith(start) and "\n" not in shown["text/plain"]
        assert words in View(shown["text/html"]).text


def test_views_hold_the_values_of_the_run(model):
    hidden = np.maximum(np.array(X["x"]) @ KERNEL, 0)
    assert hidden.tolist() == [[6.5, 0, 4.5, 0]]
    values, traces = model.run("dense/Relu", X), model.trace(None, X)
    assert repr(values[0]) == "<Value 'dense/Relu:0' float32 [1,4] 0 … 6.5>"
    assert "6.5  0.0  4.5  0.0" in View(values).text
    row = View(traces).row("dense/Relu:0")
    assert (row["shape"], row["max"], row["mean"], row["zeros"]) == ("[1,4]", "6.5", "2.75", "50%")
    assert repr(traces) == f"<TraceList {len(traces)} outputs, none with NaN or Inf>"


def test_layers_and_their_summary(model):
    summary = model.summary()
    row = View(summary).row("dense")
    assert (row["output"], row["params"], row["MACs"]) == ("[?,4]", "12", "12")
    assert repr(summary) == f"<Summary {len(summary)} layers, 12 parameters, 12 MACs>"
    assert repr(summary[:0]) == "<Summary 0 layers, 0 parameters, 0 MACs>"
    assert View(model.layers()).row("dense")["params"] == "12"
    assert "dense/kernel  float32 [3,4]" in View(model.layer("dense")).text


def test_bad_values_are_named(model):
    huge = {"x": [[3e38, 3e38, 0]]}
    assert "with NaN or Inf, from 'dense/MatMul:0'" in repr(model.trace(None, huge))
    bad = model.first_bad(None, huge)
    assert "Inf" in repr(bad) and "dense/MatMul:0 (MatMul) first makes" in View(bad).text


def test_a_profile_and_its_groups(model):
    profile = model.profile(None, X, runs=1, optimize=False)
    assert len(repr(profile)) < 100 and View(profile).row("dense/MatMul")["type"] == "MatMul"
    assert View(profile.by("type")).row("MatMul")["output"] == "16 B"


def test_a_diff(model):
    changes = model.diff(write(lambda: net(KERNEL + 1)))
    assert repr(changes) == "<ChangeList 1 difference: 1 weight>"
    assert View(changes).row("dense/kernel") == View(changes[0]).row("dense/kernel")
    assert repr(changes[0]).startswith("<Change weight 'dense/kernel' changed: ")


def test_results_are_plain_lists_and_records():
    change = Change("op", "added", "a", "Relu")
    changes = ChangeList([change, dataclasses.replace(change, name="b", layer="b")])
    assert isinstance(changes, list) and changes == list(changes) and ChangeList() == []
    assert change != dataclasses.replace(change, snr_db=1)
    for same in (changes[:], copy.deepcopy(changes), pickle.loads(pickle.dumps(changes))):
        assert same == changes and type(same) is ChangeList


@pytest.mark.parametrize("kind", [name for name in tfinspect.__all__ if name.endswith("List")])
def test_an_empty_list_says_so(kind):
    empty = getattr(tfinspect, kind)()
    assert repr(empty).startswith(f"<{kind} ") and View(empty).text


@pytest.mark.parametrize(
    ("shown", "line"),
    [
        (value(np.int64(2**62 + 1)), f"int64 [] {2**62 + 1}"),
        (value(np.float32("nan")), "float32 [], 1 NaN"),
        (value(np.array([b"a\nb"], object)), r"string [1] b'a\nb'"),
        (value(np.zeros((0, 3), "f")), "float32 [0,3]"),
        (value(np.complex64([3 + 4j])), "complex64 [1] magnitude 5"),
        (value(np.int32(2), iterations=[np.array(1), np.array(2)]), "int32 [] 2, the last of 2"),
        (Value("v:0", DType("float32"), None, []), "float32, never ran"),
        (Value("v:0", DType("resource"), None, handle="the resource t"), "resource, the resource t"),
    ],
)
def test_values_of_every_kind(shown, line):
    assert repr(shown) == f"<Value 'v:0' {line}>"
    assert "v:0" in View(shown).text


@pytest.mark.parametrize("shape", [(3000, 3000), (1, 600, 600, 3), (2, 28, 28, 512), (2, 500_000), (1_000_000,)])
def test_a_huge_tensor(shape):
    view = View(value(np.random.default_rng(0).random(shape, "f")))
    assert f"{np.prod(shape):,} values; .array shows them all" in view.text
    assert bool(view.images) == (len(shape) > 1 and shape != (3000, 3000))


def test_long_strings_and_many_values():
    View(value(np.array([b"<" * 100_000] * 200, object)))
    noise = np.random.default_rng(0).random((500, 500, 3), "f")
    assert "998 more values; [2:]" in View(ValueList([value(noise)] * 1000)).text
    assert "988 more values; [12:]" in View(ValueList([value(1.0)] * 1000)).text


def test_a_picture_is_of_the_tensor():
    array = np.zeros((20, 30), "f")
    array[3, 7] = np.nan
    (image,) = View(value(array)).images
    assert image.size == (30, 20) and np.argwhere((np.asarray(image) == (255, 0, 255)).all(-1)).tolist() == [[3, 7]]


@pytest.mark.parametrize(
    ("shape", "axes"), [((1, 4, 10, 10), "2 down, axis 3"), ((1, 8, 8, 8), "1 down, axis 2"), ((2, 9, 16), "1 down")]
)
def test_a_picture_names_its_axes(shape, axes):
    assert f"axis {axes}" in View(value(np.ones(shape, "f"))).text


def test_a_hundred_thousand_ops():
    graph = tf.compat.v1.GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = 1
    names = [f"n{number}" for number in range(100_000)]
    for name in names:
        graph.node.add(name=name, op="Neg", input=["x"]).attr["T"].type = 1
    total = graph.node.add(name="total", op="AddN", input=names)
    total.attr["T"].type, total.attr["N"].i = 1, len(names)
    with tfinspect.load(write(graph)) as model:
        assert "100,002 ops" in View(model).text
        ops = model.ls()
        assert repr(ops) == "<OperationList 100,002 ops: 'x', …, 'total'>"
        rows = View(ops).rows
        assert (rows[1][0], rows[-1][0]) == ("x", "total")
        assert rows[151] == ["⋮ 99,802 more rows; [150:350] shows the next"]
        assert View(ops[150:350]).rows[1][0] == "n149"
        assert "attributes" in View(model.op("total")).text


def test_a_graph_too_large_to_draw():
    with tfinspect.load(write(lambda: tf.add_n([placeholder() for _ in range(400)], "total"))) as model:
        view = View(model.draw("total", 1))
    assert "too large to draw" in view.text and ["x_1", "total", "?"] in view.rows


def test_text_from_a_model_stays_text():
    name = "</td></pre><script>a()</script><img src=x onerror=a()>$x$ &amp;\x1b[31m\n"
    quoted = name.replace("\n", "\\n").replace("\x1b", "\\033")
    text = f"""
        node {{ name: "{quoted}" op: "{quoted}" device: "{quoted}"
               attr {{ key: "{quoted}" value {{ s: "{quoted}" }} }} }}
        node {{ name: "y" op: "Identity" input: "{quoted}" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
    """
    with tfinspect.load(write_text(text)) as model:
        op = model.op("y").input(0).op
        strings = Value(name, DType("string"), np.array([name.encode()], object))
        for record in (
            model,
            model.info(),
            op,
            model.ls(),
            model.draw(),
            strings,
            ChangeList([Change("op", "added", name, name)]),
        ):
            view = View(record)
            assert repr(record).isprintable()
            assert not view.tags & {"script", "img"} and "onerror" not in view.attributes
            assert "<script>a()</script>" in view.text and "&amp;" in view.text and "\x1b" not in view.html
            assert "tex2jax_ignore" in view.html


def test_a_view_starts_no_tensorflow():
    with tfinspect.load(DIGITS) as model:
        op = model.op("dense/MatMul")
        views = [View(record) for record in (model, op, model.ls(), model.draw(), model.layer("dense"))]
        assert "child" not in vars(model._opened.backend)
        assert "[?,10]" not in views[1].text and "model.shapes()" in views[1].text
        model.shapes()
        assert "[?,10]" in View(op).text and "model.shapes()" not in View(op).text


def test_a_command_does_not_import_the_views():
    script = f"import sys, tfinspect.cli; tfinspect.cli.run(['ls', {str(DIGITS)!r}]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True).stdout.split()
    assert "tfinspect.base.viewable" in modules and "tfinspect.render.notebook" not in modules


@needs_graphviz
def test_a_drawing_is_inline(model):
    view = View(model.draw("dense/Relu", 1))
    assert "svg" in view.tags and "<?xml" not in view.html and "dense/MatMul" in view.text


def test_without_graphviz_the_edges_are_a_table(monkeypatch):
    with tfinspect.load(write(lambda: tf.negative(placeholder((2,)), "y"))) as model:
        monkeypatch.setenv("PATH", "")
        view = View(model.draw())
    assert "apt install graphviz" in view.text and view.rows[1] == ["x", "y", "[2]"]


@needs_graphviz
def test_a_slow_drawing_is_given_up(model, monkeypatch):
    monkeypatch.setattr(figures, "_PATIENCE", 0)
    view = View(model.draw())
    assert "Graphviz took more than" in view.text and view.rows
