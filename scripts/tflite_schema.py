"""Write tfinspect/formats/tflite/schema.json: the names of TFLite's builtin ops and options, from LiteRT's schema."""

import inspect
import json
import re
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

TARGET = Path(__file__).parent.parent / "tfinspect/formats/tflite/schema.json"
CODES = {"Bool": "?", "Int8": "b", "Uint8": "B", "Int32": "i", "Uint32": "I", "Int64": "q", "Uint64": "Q"}
CODES |= {"Float32": "f"}
# The generated code does not say which fields are enums.
ENUMS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "combiner": "CombinerType",
    "mode": "MirrorPadMode",
    "type": "LSHProjectionType",
    "reduce_function": "ReduceWindowFunction",
    "comparison_direction": "StablehloComparisonDirection",
    "compare_type": "StablehloComparisonType",
    "algorithm": "RngAlgorithm",
    **dict.fromkeys(("quantized_bias_type", "in_data_type", "out_data_type", "output_type"), "TensorType"),
    **dict.fromkeys(("out_type", "idx_out_type", "key_dtype", "value_dtype"), "TensorType"),
}
SOURCE = inspect.getsource(schema)


def members(enum: str) -> list[str]:
    by_number = {number: name for name, number in vars(getattr(schema, enum)).items() if not name.startswith("_")}
    return [by_number[number] for number in range(len(by_number))]


def fields(table: str) -> list[list[object]]:
    """Each field's name, slot, struct code (`s` for text, `[i` for a vector), default and enum."""
    found: list[list[object]] = []
    pattern = rf"def {table}Add(\w+)\(builder, \w+\):\s+builder.Prepend(\w+)Slot\((\d+), .*, (\S+)\)\n"
    for field, kind, slot, default in re.findall(pattern, SOURCE):
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", field).lower()
        if kind in CODES:
            value = default in ("1", "True") if kind == "Bool" else json.loads(default)
            found.append([name, int(slot), CODES[kind], value, ENUMS.get(name)])
        else:
            item = re.search(
                r"Get\(flatbuffers.number_types.(\w+)Flags", inspect.getsource(getattr(getattr(schema, table), field))
            )
            found.append([name, int(slot), f"[{CODES[item[1]]}" if item else "s", None, None])
    return found


def text() -> str:
    unions = {name: members(name) for name in ("BuiltinOptions", "BuiltinOptions2")}
    rows: dict[str, object] = {**unions, **{name: members(name) for name in ("BuiltinOperator", *ENUMS.values())}}
    rows |= {table: found for union in unions.values() for table in union if (found := fields(table))}
    return "{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rows.items()) + "\n}\n"


if __name__ == "__main__":
    TARGET.write_text(text())
