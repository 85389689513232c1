"""In LiteRT's child process: a file on the GPU accelerator, with the ops that it lacks on the CPU."""

import math
import re
from collections.abc import Mapping

from ai_edge_litert.compiled_model import CompiledModel, GpuOptions, HardwareAccelerator, Options

from tfinspect.backends.tflite.messages import NO_GPU, Placement
from tfinspect.process import native_log
from tfinspect.tensors.arrays import Array


class GpuSession:
    def __init__(self, content: bytes) -> None:
        self._content = content  # LiteRT does not copy it
        both = HardwareAccelerator.GPU | HardwareAccelerator.CPU
        try:
            with native_log.captured() as log:
                self._model = CompiledModel.from_buffer(
                    content, options=Options(both, None, GpuOptions(enforce_f32=True))
                )
        except RuntimeError:
            text = "\n".join(log)
            if re.search(r"No adapters found|Failed to initialize \w+ environment", text):
                raise RuntimeError(NO_GPU) from None
            reasons = re.findall(r"^(?:ERROR|WARNING): (?!\[|Logging)(.+)", text, re.M)
            raise RuntimeError(" ".join(dict.fromkeys(reasons)) or "it gives no reason") from None
        text = "\n".join(log)
        listed = re.search(r"not supported by GPU delegate:\n(.*?)\n(\d+|No) operations will run", text, re.S)
        adapter = re.search(r"Selected adapter: ([^,]+)", text)
        is_whole = self._model.is_fully_accelerated()
        if not (adapter or listed or re.search(r"GPU accelerator.* registered", text)):
            raise RuntimeError(NO_GPU)
        on_cpu = dict(line.partition(": ")[::2] for line in listed[1].splitlines()) if listed else {}
        self.placement = Placement(adapter[1] if adapter else "the GPU", on_cpu, is_whole and not on_cpu)

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """Both are by the keys of the first signature."""
        signature = self._model.get_signature_by_index(0)
        inputs, outputs = self._model.create_input_buffers(0), self._model.create_output_buffers(0)
        for key, buffer in zip(signature["inputs"], inputs, strict=True):
            buffer.write(feeds[key])
        self._model.run_by_index(0, inputs, outputs)
        found = {}
        for key, buffer in zip(signature["outputs"], outputs, strict=True):
            details = buffer.get_tensor_details()
            found[key] = buffer.read(math.prod(details["shape"]), details["dtype"]).reshape(details["shape"])
        return found
