"""In LiteRT's child process: a new TFLite file from a part of one, written with the schema's own classes."""

import copy
from collections.abc import Iterator
from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from tfinspect.backends.tflite.messages import Part

_ALIGNMENT = 16  # of a weight's bytes, as the schema asks


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    def CreateNumpyVector(self, array: Any) -> int:
        if array.itemsize == 1:
            self.Prep(_ALIGNMENT, array.nbytes)
        return int(super().CreateNumpyVector(array))


class Editor:
    def __init__(self, content: bytes) -> None:
        self._model = schema.ModelT.InitFromPackedBuf(content, 0)
        for buffer in self._model.buffers:
            if buffer.offset > 1:  # a large file keeps its weights after the flatbuffer
                buffer.data = memoryview(content)[buffer.offset : buffer.offset + buffer.size]
                buffer.offset = buffer.size = 0

    def write(self, part: Part) -> bytes:
        """A file with one signature, and with only the tensors, weights and op codes that the part uses."""
        model = copy.copy(self._model)
        main, numbers = self._main(part)
        # An op calls a subgraph by its number, so each that is left out keeps its place.
        later = range(1, max(part.called, default=0) + 1)
        model.subgraphs = [main, *(_copy(model.subgraphs[n]) if n in part.called else _empty() for n in later)]
        buffers, codes = {0: 0}, dict[int, int]()
        for subgraph in model.subgraphs:
            for tensor in subgraph.tensors:
                tensor.buffer = buffers.setdefault(tensor.buffer, len(buffers))
            for operator in subgraph.operators:
                operator.opcodeIndex = codes.setdefault(operator.opcodeIndex, len(codes))
        model.buffers = [model.buffers[number] for number in buffers]
        model.operatorCodes = [model.operatorCodes[number] for number in codes]
        model.metadata = model.metadataBuffer = None  # it describes the old ports and tensors
        signature = schema.SignatureDefT()
        signature.signatureKey = "serving_default"
        signature.inputs, signature.outputs = (
            [schema.TensorMapT(key, numbers[index]) for key, index in side.items()]
            for side in (part.inputs, part.outputs)
        )
        model.signatureDefs = [signature]
        builder = _AligningBuilder(1024)
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _main(self, part: Part) -> tuple[Any, dict[int, int]]:
        """The part as a subgraph, and the new number of each tensor."""
        whole, main = self._model.subgraphs[part.subgraph], _empty()
        main.name, main.operators = whole.name, [copy.copy(whole.operators[number]) for number in part.operators]
        main.inputs, main.outputs = (list(dict.fromkeys(side.values())) for side in (part.inputs, part.outputs))
        lists = list(_tensor_lists(main))
        used = dict.fromkeys(int(index) for owner, field in lists for index in getattr(owner, field) if index >= 0)
        numbers = {index: number for number, index in enumerate(used)}
        main.tensors = [copy.copy(whole.tensors[index]) for index in used]
        for owner, field in lists:
            setattr(owner, field, [numbers.get(int(index), -1) for index in getattr(owner, field)])
        for index, shape in part.shapes.items():
            main.tensors[numbers[index]].shape, main.tensors[numbers[index]].shapeSignature = list(shape), None
        return main, numbers


def _tensor_lists(subgraph: Any) -> Iterator[tuple[Any, str]]:
    for owner in (subgraph, *subgraph.operators):
        for field in ("inputs", "outputs", "intermediates"):
            if getattr(owner, field, None) is not None:
                yield owner, field


def _copy(subgraph: Any) -> Any:
    made = copy.copy(subgraph)
    made.tensors, made.operators = (list(map(copy.copy, items or ())) for items in (made.tensors, made.operators))
    return made


def _empty() -> Any:
    made = schema.SubGraphT()
    made.tensors, made.operators, made.inputs, made.outputs = [], [], [], []
    return made
