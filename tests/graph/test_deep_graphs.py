"""Long chains, and calls that nest deeply or without end."""

import pytest
from graphs import calling, graph_def, placeholder, write

from tfinspect.base import limits


@pytest.mark.parametrize(
    ("functions", "says"),
    [
        ({f"f{n}": [f"f{n + 1}"] * 2 * (n < 40) for n in range(41)}, "expand to more than"),
        ({f"f{n}": [f"f{n + 1}"] * (n < 3000) for n in range(3001)}, "nest more than"),
    ],
)
def test_calls_past_a_limit_are_refused_but_can_stay_closed(run, functions, says):
    path = write(calling(functions))
    for command in (["ls"], ["check"], ["eval", "call", "--fill", "ones"]):
        assert run(command[0], path, *command[1:]).fails(3, says, "--raw")
    assert [row[0] for row in run("ls", path, "--raw", "-l").rows] == ["x", "call"]
    assert run("info", path, "--json").json["functions"] == len(functions)
    assert sorted(run("functions", path, "-1").out.split()) == sorted(functions)


def test_calls_as_deep_as_the_limit_run(run):
    depth = limits.CALL_DEPTH
    path = write(calling({f"f{n}": [f"f{n + 1}"] * (n < depth - 1) for n in range(depth)}))
    assert run("eval", path, "call", "-f", "x=[1,2]", "--json").values == [[1, 2]]


def test_functions_that_call_each_other_list(run):
    names = run("ls", write(calling({"f0": ["f1"], "f1": ["f0", "f1"]})), "-1").out.split()
    assert names[-2:] == ["call/c0/c0", "call/c0/c1"]


def test_a_long_chain_meets_no_recursion_limit(run):
    graph = graph_def(lambda: placeholder((), "n0"))
    for number in range(1, 5001):
        graph.node.add(name=f"n{number}", op="Neg", input=[f"n{number - 1}"]).attr["T"].type = 1
    path = write(graph)
    names = [node.name for node in graph.node]
    assert [row[0] for row in run("path", path, "n0", "n5000").rows] == names
    assert [row[0] for row in run("producers", path, "n5000", "-d", "9999").rows] == names[-2::-1]
    assert run("eval", path, "-f", "n0=2", "--json").values == [2]
    assert (run("check", path).status, run("diff", path, path).status) == (0, 0)
