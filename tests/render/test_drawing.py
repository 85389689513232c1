"""Drawings of a graph."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from graphs import DIGITS, KERAS, ODD_NAMES, write_text


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_draw_through_graphviz(run):
    assert run("draw", write_text(ODD_NAMES), "-o", "odd.svg").status == 0
    assert r'[bold]a\t"<b>&amp;' in [each.text for each in ElementTree.parse("odd.svg").iter()]
    assert run("draw", KERAS, "conv1/Relu", "-o", "near.png").status == 0
    assert Path("near.png").read_bytes().startswith(b"\x89PNG")


def test_draw_closes_scopes_and_puts_shapes_on_edges(run, monkeypatch):
    edges = run("draw", KERAS, "--depth", "4", "--json").json["edges"]
    ends = {(edge["from"].rpartition("/")[2], edge["to"].rpartition("/")[2]): edge["shape"] for edge in edges}
    assert (ends["conv1", "pool1"], ends["serving_default_image", "scale"]) == ([None, 16, 16, 8], [None, 16, 16, 1])
    monkeypatch.setenv("PATH", "")
    assert run("draw", DIGITS, "-o", "a.svg").fails(4, "Graphviz", "install")
    assert not Path("a.svg").exists()
