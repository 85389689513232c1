"""Text from a model cannot act on the terminal."""

import re

import pytest
from graphs import ODD_NAMES, write_text


@pytest.mark.parametrize(
    "command", ["ls", "shapes", "info", "io", "tree", "check", "draw", "trace --fill ones", "eval --fill ones"]
)
@pytest.mark.parametrize("form", ["table", "tsv"])
def test_text_from_a_model_stays_text(run, command, form):
    result = run(*command.split(), write_text(ODD_NAMES), "--format", form)
    assert result.status in (0, 1), result.err
    assert command in ("check", "tree") or "b\\x1b[2J" in result.out.replace("\\\\", "\\")  # shown, not dropped
    assert not re.search(r"[\x00-\x08\x0b-\x1f]", result.out + result.err)
