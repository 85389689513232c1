"""A script for another Python environment, which may be old and has no tfinspect: what does its runtime make of this?

It takes a folder with `question.json`, and writes `answer.json` there. Arrays go in `feeds.npz` and `results.npz`.
"""

from __future__ import annotations

import importlib
import json
import sys
from pathlib import Path
from typing import Any


def litert(folder: Path, question: Any) -> Any:
    """The error of each file, which is empty if it loads. The first one is run too, if there are feeds."""
    import numpy as np

    for name in ("ai_edge_litert", "tflite_runtime", "tensorflow"):
        try:
            package = importlib.import_module(name)
            break
        except ImportError:
            continue
    else:
        raise ImportError("no LiteRT")
    module = package.lite if name == "tensorflow" else importlib.import_module(name + ".interpreter")
    errors: list[str] = []
    for path in question["files"]:
        try:
            interpreter = module.Interpreter(model_path=path)
            interpreter.allocate_tensors()
            if not errors and question["inputs"] is not None:
                feeds = np.load(folder / "feeds.npz", allow_pickle=False)
                for key, index in zip(feeds.files, question["inputs"]):  # noqa: B905 - an old Python lacks `strict`
                    interpreter.resize_tensor_input(index, feeds[key].shape)
                interpreter.allocate_tensors()
                for key, index in zip(feeds.files, question["inputs"]):  # noqa: B905
                    interpreter.set_tensor(index, feeds[key])
                interpreter.invoke()
                np.savez(folder / "results.npz", *map(interpreter.get_tensor, question["outputs"]))
            errors.append("")
        except (RuntimeError, ValueError) as error:
            errors.append(str(error))
    return {"release": f"{name} {package.__version__}", "errors": errors}


def tensorflow(folder: Path, question: Any) -> Any:
    """The attributes of each op type, the error of importing the graph, and that of running the extracted model."""
    import numpy as np
    import tensorflow as tf
    from tensorflow.python.framework import op_def_registry

    definitions = {type: op_def_registry.get(type) for type in question["types"]}
    attrs = {type: [attr.name for attr in found.attr] for type, found in definitions.items() if found}
    answer = {"release": f"TensorFlow {tf.__version__}", "attrs": attrs, "error": ""}
    v1 = tf.compat.v1
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(v1.GraphDef.FromString((folder / "graph.pb").read_bytes()), name="")
        if question["inputs"] is not None:
            with v1.Session(graph=tf.Graph()) as session:
                v1.saved_model.load(session, ["serve"], question["extracted"])
                feeds = np.load(folder / "feeds.npz", allow_pickle=False)
                given = {name: feeds[key] for key, name in zip(feeds.files, question["inputs"])}  # noqa: B905
                np.savez(folder / "results.npz", *session.run(question["outputs"], given))
    except (ValueError, TypeError, RuntimeError, tf.errors.OpError) as error:
        answer["error"] = str(getattr(error, "message", error))
    return answer


if __name__ == "__main__":
    place = Path(sys.argv[2])
    try:
        reply = {"litert": litert, "tensorflow": tensorflow}[sys.argv[1]](
            place, json.loads((place / "question.json").read_text())
        )
    except ImportError as missing:
        reply = {"missing": str(missing)}
    (place / "answer.json").write_text(json.dumps(reply))
