"""The REPL without a terminal: `-c` and piped lines."""

import io
import sys
from pathlib import Path

import pytest
from graphs import DIGITS, KERAS, MOOD, net, placeholder, write

from tfinspect.shell import catalogue


def script(run, model, *lines):
    return run("repl", model, *(word for line in lines for word in ("-c", line)))


def test_feed_let_and_unquoted_expressions(run):
    result = script(
        run,
        write(net),
        "feed x = [[1, 2, 3]]  # a comment",
        "let h = `dense/Relu` * 2",
        "eval h * -1 + 1 x[0, :1] --json",
    )
    assert result.values == [[[-12, 1, -8, 1]], [1]]
    assert result.fails(0, "Feeding x", "h is float32 [?,4]")


def test_piped_input_stops_at_the_first_failure(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ufeffls ^\\w$ --regex -1\r\n\nshow nothing\nls\n"))
    result = run("repl", write(net))
    assert (result.status, result.out) == (2, "x\ny\n")


def test_cd_into_scopes_calls_and_functions(run):
    result = script(
        run, KERAS, "cd conv1", "ls -t Relu -1", "cd ../conv2", "consumers Relu -1", "cd /", "ls -t Placeholder -1"
    )
    assert [line.split("/")[-2:] for line in result.out.split()] == [
        ["conv1", "Relu"],
        ["pool2", "MaxPool2d"],
        ["serving_default_image"],
    ]
    [body] = [name for name in run("functions", MOOD, "-1").out.split() if "body" in name]
    assert script(run, MOOD, f"cd {body}").fails(0, "/loop/body/")
    assert script(run, KERAS, "cd conv9").fails(2, "did you mean conv")


def test_signature_device_unfeed_and_open(run):
    assert script(run, KERAS, "signature serve", "io --json").json["signature"] == "serve"
    assert script(run, DIGITS, "device cpu:1", "eval --fill ones").fails(0, "ops on CPU:1")
    assert script(run, DIGITS, "feed image").fails(2, "a name and a value")
    assert script(run, DIGITS, "feed image=ones", "unfeed image", "eval").fails(2, "feed image=zeros")
    assert script(run, DIGITS, "feed image=ones", f"open '{MOOD}'", "feed words=good", "feeds --json").json == [
        {"name": "serving_default_words:0", "dtype": "string", "shape": [1], "value": "good"}
    ]
    assert script(run, DIGITS, "check --json", "quit", "nonsense").json == []
    assert "Examples:\n  eval --fill random" in script(run, DIGITS, "help eval").out


def test_a_minus_sign_that_is_no_flag_belongs_to_the_expression(run):
    assert script(run, write(net), "eval -x x -2 -f x=[[1,2,3]] --json").values == [[[-1, -2, -3]], [[-1, 0, 1]]]


def test_a_script_with_any_line_ends(run, monkeypatch):
    piped = b"# gr\xf6\xdfe\rls -t MatMul -1\r\nls -t Relu -1\r"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped), "utf-8", newline="\n"))
    assert run("repl", write(net)).out == "dense/MatMul\ndense/Relu\n"
    assert script(run, write(net), "# list them\nls -t Relu -1").out == "dense/Relu\n"


def test_pwd_and_going_back(run):
    result = script(run, DIGITS, "pwd", "cd conv1", "cd /conv2", "cd -", "pwd", "cd -", "pwd")
    assert result.out.split() == ["/", "/conv1", "/conv2"]
    assert script(run, DIGITS, "cd conv1", f"open '{DIGITS}'", "cd -").fails(2, "none to go back to")


def test_output_goes_to_a_file_whole_or_not_at_all(run):
    path = write(net)
    result = script(run, path, "ls -t Relu -1 > 'my ops'", "ls -t MatMul -1 >>my\\ ops # more", "ls '>' -1")
    assert (result.status, result.out) == (0, "")
    assert script(run, path, "show nothing > 'my ops'").fails(2, "no op")
    assert script(run, path, "cd dense > 'my ops'").fails(2, "no output")
    assert Path("my ops").read_text() == "dense/Relu\ndense/MatMul\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ls > graph.pb", "part of the model"),
        ("diff other.pb > other.pb", "part of the model"),
        ("ls > no/folder", "no folder"),
        ("ls >", "one file's name"),
        ("ls > a b", "one file's name"),
        ("eval x > 0", "no comparisons"),
        ("eval x >= 0", "no comparisons"),
        ("eval x > y", "no comparisons"),
    ],
)
def test_files_that_are_refused(run, line, message):
    before = {path: Path(path).read_bytes() for path in (write(net), write(net, "other.pb"))}
    assert script(run, "graph.pb", line).fails(2, message)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("topic", ["", *catalogue.HOMES])
def test_help_keeps_its_words_whole_in_80_columns(run, monkeypatch, topic):
    def page(columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        return script(run, DIGITS, f"help {topic}").out

    assert page(80).split() == page(120).split()
    assert max(map(len, page(80).splitlines())) < 80


@pytest.mark.parametrize(
    ("expression", "value"),
    [("-x ** 2", -9), ("2 * -x+1", -5), ("-x", -3), ("-x + 1", -2), ("x -x ** 2", -6), ("x ** -x ** 0", 1 / 3)],
)
def test_a_sign_binds_as_in_python(run, expression, value):
    result = script(run, write(lambda: placeholder(())), "feed x=3", f"eval {expression} --json")
    assert result.values == [pytest.approx(value)]


def test_an_alias_is_a_command_whatever_follows_it(run):
    assert script(run, DIGITS, "freeze -o ./frozen.pb").status == 0
    assert Path("frozen.pb").is_file()
