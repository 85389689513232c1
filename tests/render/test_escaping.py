"""Text from a model cannot act on the terminal."""

import re

import pytest
from graphs import ODD_NAMES, write_text

import tfinspect
from tfinspect.base import notes


@pytest.mark.parametrize(
    "command", ["ls", "shapes", "info", "io", "tree", "check", "draw", "trace --fill ones", "eval --fill ones"]
)
@pytest.mark.parametrize("form", ["table", "tsv"])
def test_text_from_a_model_stays_text(run, command, form):
    result = run(*command.split(), write_text(ODD_NAMES), "--format", form)
    assert result.status in (0, 1), result.err
    assert command in ("check", "tree") or "b\\x1b[2J" in result.out.replace("\\\\", "\\")  # shown, not dropped
    assert not re.search(r"[\x00-\x08\x0b-\x1f]", result.out + result.err)


@pytest.mark.parametrize("name", [r"x\n::error::fake\n", "::error::fake", "x ##[error]fake"])
@pytest.mark.parametrize("command", ["ls", "ls --json", "eval", "eval --fill ones", "consumers fake", "check"])
def test_no_name_is_a_command_to_a_ci_runner(run, name, command):
    shape = 'attr { key: "shape" value { shape { dim { size: -1 } } } }'
    path = write_text(
        f'node {{ name: "{name}" op: "Placeholder" attr {{ key: "dtype" value {{ type: 1 }} }} {shape} }}'
    )
    words = command.split()
    result = run(words[0], path, *words[1:])
    assert "fake" in result.out + result.err
    assert not re.search(r"(?m)^\s*::|##\[", result.out + result.err)


def test_errors_and_notes_escape_what_their_authors_did_not(caplog):
    notes.note("a\nb")
    assert (caplog.messages, str(tfinspect.ReadError("a\nb", "c"))) == (["a\\nb"], "a\\nb\nc")
