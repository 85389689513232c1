"""What `extract` wrote, as stock TensorFlow sees it."""

from pathlib import Path

from graphs import session_values, v1

import tfinspect


def extracted(model, outputs=None, path="out.pb", **how):
    with tfinspect.load(model) as opened:
        assert opened.extract(path, outputs, **how).verified
    return v1.GraphDef.FromString(Path(path).read_bytes()) if path.endswith(".pb") else path


def types_in(graph):
    return {node.op for nodes in (graph.node, *(f.node_def for f in graph.library.function)) for node in nodes}


def value_of(graph, fetch="y", **feeds):
    return session_values(graph, f"{fetch}:0", {f"{name}:0": value for name, value in feeds.items()})
