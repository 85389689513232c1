"""Listings on a terminal."""

import pytest
from graphs import KERAS, PROGRAM
from terminal import Terminal

import tfinspect


@pytest.mark.parametrize("columns", [80, 160])
def test_a_shared_prefix_is_shown_once_and_each_name_can_be_pasted(run, columns):
    terminal = Terminal(*PROGRAM, "ls", KERAS, columns=columns, rows=120, NO_COLOR="1")
    assert terminal.status() == 0
    assert terminal.shows("…/ is StatefulPartitionedCall_1/", "…/digits/conv1/Relu", " ops\x20")
    assert b"\x1b[3" not in terminal.raw
    lines = terminal.screen.display
    first = next(number for number, line in enumerate(lines) if line.startswith("name "))
    shown = [line.split()[0] for line in lines[first + 1 :] if line[0] != " "][:-1]
    model, gap = tfinspect.load(KERAS), shown.index("Variables,")
    computing, supporting = ([model.op(name) for name in part] for part in (shown[:gap], shown[gap + 2 :]))
    assert {op.type for op in supporting} == {"VarHandleOp", "ReadVariableOp", "Const", "_Arg", "NoOp"}
    assert not {op.type for op in computing} & {op.type for op in supporting}
    piped = run("ls", KERAS, "-1").out.split()
    assert [op.name for op in computing + supporting] == sorted(piped, key=lambda name: model.op(name) in supporting)


def test_long_output_goes_to_the_pager(run):
    terminal = Terminal(*PROGRAM, "ls", KERAS, rows=20, PAGER="sed -n '$s/^/paged /p'")
    assert terminal.status() == 0
    assert terminal.shows(f"paged {len(run('ls', KERAS).rows)} ops")
