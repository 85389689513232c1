"""What a user would run without tfinspect: python benchmarks/peers.py JOB GRAPH [INPUT.npy]"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any


def imported(path: str) -> Any:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(path).read_bytes()), name="")
    return graph


def ls(path: str) -> None:
    for op in imported(path).get_operations():
        print(op.name, op.type, [output.dtype.name for output in op.outputs])


def ls_long(path: str) -> None:
    for op in imported(path).get_operations():
        print(op.name, op.type, [(output.dtype.name, output.shape) for output in op.outputs])


def run(path: str, feed: str, repeats: int = 0) -> None:
    import numpy as np
    import tensorflow as tf

    feeds = {"x:0": np.load(feed)}
    with tf.compat.v1.Session(graph=imported(path)) as session:
        result, times = session.run("Identity:0", feeds), []
        for _ in range(repeats):
            start = time.perf_counter()
            session.run("Identity:0", feeds)
            times.append(time.perf_counter() - start)
    print(statistics.median(times) if times else result)


def warm(path: str, feed: str) -> None:
    """Prints the median seconds of a warm Session.run."""
    run(path, feed, repeats=30)


def profiled(path: str, feed: str) -> None:
    """Prints the seconds that tfinspect's profile reports for a run."""
    import tfinspect

    with tfinspect.load(path) as model:
        print(model.profile(None, {"x": Path(feed)}, runs=30).run_microseconds / 1e6)


def freeze(path: str, out: str) -> None:
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = tf.saved_model.load(path)
    graph = convert_variables_to_constants_v2(model.signatures["serving_default"]).graph.as_graph_def()
    Path(out).write_bytes(graph.SerializeToString())


def predict(path: str, feed: str) -> None:
    import keras
    import numpy as np

    print(keras.models.load_model(path).predict(np.load(feed)))


def analyze(path: str) -> None:
    import tensorflow as tf

    tf.lite.experimental.Analyzer.analyze(model_path=path)


def litert_ls(path: str) -> None:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path)
    tensors = {each["index"]: each for each in interpreter.get_tensor_details()}
    for op in interpreter._get_ops_details():
        print(op["op_name"], [(tensors[index]["name"], tensors[index]["shape"]) for index in op["outputs"]])


def litert(path: str, feed: str) -> None:
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter

    print(Interpreter(path).get_signature_runner()(x=np.load(feed)))


def onnx(path: str, feed: str) -> None:
    import numpy as np
    import onnxruntime

    print(onnxruntime.InferenceSession(path).run(None, {"x": np.load(feed)}))


def score(path: str, folder: str) -> None:
    import keras
    import tensorflow as tf

    model = tf.saved_model.load(path)
    batches = keras.utils.image_dataset_from_directory(folder, image_size=(96, 96), shuffle=False)
    print(sum(int((model.serve(x).numpy().argmax(1) == y.numpy()).sum()) for x, y in batches))


def numpy_pass(path: str) -> None:
    """The file's bytes as floats: what `weights --stats` gives, were they one tensor."""
    import numpy as np

    values = np.fromfile(path, np.float32)
    with np.errstate(all="ignore"):
        print(values.min(), values.max(), values.mean(), values.std())


def parse_text(path: str) -> None:
    """Prints the seconds of text_format.Parse alone, without the import."""
    import tensorflow as tf
    from google.protobuf import text_format

    text, start = Path(path).read_text(), time.perf_counter()
    text_format.Parse(text, tf.compat.v1.GraphDef())
    print(time.perf_counter() - start)


def names(path: str) -> None:
    from tensorboard.compat.proto.graph_pb2 import GraphDef

    for node in GraphDef.FromString(Path(path).read_bytes()).node:
        print(node.name)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
