"""The child process that calls TensorFlow's TFLite converter and tf2onnx."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from tfinspect.convert.messages import Converted, Quantizing, Rejected

_WITH_WEIGHTS = re.compile("CONV|FULLY_CONNECTED|MATMUL|LSTM|RNN")


class Worker:
    def __init__(self, *op_libraries: str) -> None:
        import tensorflow as tf

        for path in op_libraries:
            tf.load_op_library(path)

    def to_tflite(self, saved_model: str, how: Quantizing, is_single: bool) -> Converted:
        """With builtin ops only. `is_single` says that the batch is fixed at 1."""
        from tensorflow.lite.python.convert_phase import ConverterError

        try:
            return Converted(_tflite(_converter(saved_model, is_single), how))
        except ConverterError as error:
            rejected = list(_rejected_by_tflite(error))
        if any(each.type.startswith("TensorList") for each in rejected):  # it stops at those, and sees no other op
            try:
                converter = _converter(saved_model, is_single)
                converter._experimental_lower_tensor_list_ops = False
                converter.convert()
            except ConverterError as error:
                rejected += [each for each in _rejected_by_tflite(error) if not each.type.startswith("TensorList")]
        # After a failed step it also lists constants, which a later step would have converted.
        return Converted(rejected=[each for each in rejected if each.type != "Const"] or rejected)

    def to_onnx(
        self, graph: str, inputs: Mapping[str, str], outputs: Mapping[str, str], opset: int | None
    ) -> Converted:
        """`inputs` and `outputs` give the key for each port's name in the graph."""
        import onnx
        import tensorflow as tf
        import tf2onnx

        newest = max(tf2onnx.constants.OPSET_TO_IR_VERSION)
        if opset is not None and not 7 <= opset <= newest:
            raise ValueError(f"it writes the opsets 7 to {newest}, not {opset}")
        graph_def = tf.compat.v1.GraphDef.FromString(Path(graph).read_bytes())
        for node in (*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)):
            node.attr.pop("_lower_using_switch_merge", None)  # tf2onnx knows a recurrent layer only as a whole loop
        logging.getLogger("tf2onnx").addHandler(failures := _Failures(logging.ERROR))
        model, _ = tf2onnx.convert.from_graph_def(
            graph_def,
            input_names=list(inputs),
            output_names=list(outputs),
            opset=opset,
            tensors_to_rename={**outputs, **inputs},
        )
        logging.getLogger("tf2onnx").removeHandler(failures)
        # It goes on past an op that it cannot convert, and leaves that in the file under TensorFlow's type.
        found = {each.name: each for each in failures.found}
        for node in model.graph.node:
            if not node.domain and not onnx.defs.has(node.op_type):
                found.setdefault(node.name, Rejected(node.name, node.op_type))
        return Converted(rejected=list(found.values())) if found else Converted(model.SerializeToString())


class _Failures(logging.Handler):
    def __init__(self, level: int) -> None:
        super().__init__(level)
        self.found: list[Rejected] = []

    def emit(self, record: logging.LogRecord) -> None:
        if match := re.match(r"Tensorflow op \[(.*): (\w+)\] is not supported", record.getMessage()):
            self.found.append(Rejected(match[1], match[2]))
        elif match := re.match(r"Failed to convert node '(.*?)'", record.getMessage()):
            self.found.append(Rejected(match[1], "", str(record.exc_info[1]) if record.exc_info else ""))


def _converter(saved_model: str, is_single: bool) -> Any:
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_saved_model(saved_model)
    # A loop that was traced for any batch keeps an unknown size in its lists, even once the inputs have a fixed one.
    converter._experimental_default_to_single_batch_in_tensor_list_ops = is_single
    return converter


def _tflite(converter: Any, how: Quantizing) -> bytes:
    import tensorflow as tf
    from tensorflow.lite.python.convert import mlir_quantize

    ports = tf.int8 if how.integer_ports else tf.float32
    if how.kind:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if how.kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if how.kind == "int8":
        converter.representative_dataset = lambda: iter(how.samples)
    if not how.in_float:
        converter.inference_input_type = converter.inference_output_type = ports
        return bytes(converter.convert())
    # These are the two steps of QuantizationDebugger, which cannot choose the type of the ports.
    converter._experimental_calibrate_only = True
    calibrated = converter.convert()
    kept = _in_float(calibrated, how.in_float)
    return bytes(mlir_quantize(calibrated, input_data_type=ports, output_data_type=ports, denylisted_nodes=kept))


def _in_float(content: bytes, layers: Mapping[str, Collection[str]]) -> list[str]:
    """The output tensors of the layers' operators, and of their readers: a value stays float only if those do.

    An op that only passes a value on, such as pooling, would round it the same way, so its readers are taken too.
    """
    from tensorflow.lite.python import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(content, 0)
    types = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}
    kept, seen = [], set()
    for subgraph in model.subgraphs:
        names = [tensor.name.decode() for tensor in subgraph.tensors]
        computed = {*subgraph.inputs, *(index for operator in subgraph.operators for index in operator.outputs)}
        wide: set[int] = set()  # the tensors whose readers stay in float
        for operator in subgraph.operators:
            type = types.get(model.operatorCodes[operator.opcodeIndex].builtinCode, "")
            read = [index for index in operator.inputs if index in computed]
            weights = [i for i in operator.inputs[1:2] if i not in computed and _WITH_WEIGHTS.search(type)]
            parts = {re.sub(r":\d+$", "", part) for i in (*operator.outputs, *weights) for part in names[i].split(";")}
            own = {layer for layer, ops in layers.items() if not parts.isdisjoint(ops)}
            seen |= own
            if own or not wide.isdisjoint(read):
                kept += [names[index] for index in operator.outputs]
                if own or (not _WITH_WEIGHTS.search(type) and (len(read) == 1 or type in ("CONCATENATION", "RESHAPE"))):
                    wide.update(operator.outputs)
    if lost := [layer for layer in layers if layer not in seen]:
        raise ValueError(f"it leaves no op of the layer {lost[0]}, so keep the layer before or after that in float")
    return kept


def _rejected_by_tflite(error: Any) -> Iterator[Rejected]:
    ops = [each for each in error.errors if each.operator.name]
    for each in ops:
        reason = each.error_message.splitlines()[0].partition("' op ")[2]
        names = [call.name.partition("@")[0] for call in each.location.call]
        is_absent = "neither a custom op nor a flex op" in reason
        yield Rejected(next(iter(names), ""), each.operator.name.partition(".")[2], "" if is_absent else reason)
    if not ops:
        first = re.search(r"error: (?:loc\(.*\): )?(.+)", str(error))
        yield Rejected("", "", first[1] if first else str(error).partition("\n")[0])
