"""Files that commands write."""

import os
from pathlib import Path

from graphs import net, write


def test_an_output_file_never_replaces_the_model(run):
    path = write(net, "model.npz")
    before = Path(path).read_bytes()
    assert run("weights", path, "--save", path).fails(2, "never changes")
    assert run("weights", path, "--save", "no/where.npz").fails(2, "cannot write")
    assert (Path(path).read_bytes(), os.listdir()) == (before, [path])
