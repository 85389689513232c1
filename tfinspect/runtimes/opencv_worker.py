"""OpenCV's child process."""

import importlib
from collections.abc import Mapping, Sequence

import numpy as np

from tfinspect.tensors.arrays import Array


class Worker:
    def __init__(self) -> None:
        self._cv2 = importlib.import_module("cv2")

    def run(self, graph_def: bytes, feeds: Mapping[str, Array] | None, outputs: Sequence[Sequence[str]]) -> list[Array]:
        """Without feeds it only imports. OpenCV takes pictures with their channels first.

        It drops an Identity, and fuses a bias into the op before it, so each output has the names of earlier ops too.
        """
        net = self._cv2.dnn.readNetFromTensorflow(np.frombuffer(graph_def, np.uint8))
        if feeds is None:
            return []
        for name, array in feeds.items():
            net.setInput(np.ascontiguousarray(np.moveaxis(array, -1, 1) if array.ndim in (4, 5) else array), name)
        layers = net.getLayerNames()
        return list(net.forward([next((name for name in names if name in layers), names[0]) for names in outputs]))
