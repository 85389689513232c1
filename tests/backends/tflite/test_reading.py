"""What a TFLite file says, held against LiteRT's own reading of it."""

import random
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lite import DIGITS, edited, interpreter

import tfinspect


def test_every_tensor_has_its_stored_type_shape_and_quantization(run):
    theirs = {each["index"]: each for each in interpreter(DIGITS).get_tensor_details()}
    outputs = [output for op in run("ls", "-l", "--all", DIGITS, "--json").json for output in op["outputs"]]
    assert len(outputs) > 10
    for output in outputs:
        tensor = theirs[output["tensor"]]
        assert output["dtype"] == np.dtype(tensor["dtype"]).name
        assert output["shape"] == [None if size < 0 else size for size in tensor["shape_signature"]]
        scales = tensor["quantization_parameters"]["scales"].tolist()
        assert (output["quantization"] or {"scale": []})["scale"] == pytest.approx(scales)
    assert max(len(each["quantization"]["scale"]) for each in outputs if each["quantization"]) > 1


def test_options_have_the_names_of_the_schema():
    first = next(op for op in tfinspect.load(DIGITS).ls() if op.type == "CONV_2D")
    assert (first.attrs["stride_w"], first.attrs["fused_activation_function"]) == (1, "RELU")


def constants(path):
    return {op[0].tensor: op.attrs["value"].numpy() for op in tfinspect.load(path).ls() if op.type == "Const"}


def test_weights_are_those_that_litert_reads():
    theirs, ours = interpreter(DIGITS), constants(DIGITS)
    assert len(ours) > 3 and all(np.array_equal(array, theirs.get_tensor(index)) for index, array in ours.items())


def test_buffers_after_the_flatbuffer():
    start, tail = 1 << 16, bytearray()

    def move_out(model):
        for buffer in model.buffers:
            if buffer.data is not None and len(buffer.data):
                buffer.offset, buffer.size = start + len(tail), len(buffer.data)
                tail.extend(bytes(buffer.data) + bytes(-len(buffer.data) % 16))
                buffer.data = None

    path = Path(edited(DIGITS, move_out))
    path.write_bytes(path.read_bytes().ljust(start, b"\0") + tail)
    np.testing.assert_equal(constants(path), constants(DIGITS))
    with tfinspect.load(path) as moved, tfinspect.load(DIGITS) as original:
        np.testing.assert_equal(*(each.run(fill="ones")[0].array for each in (moved, original)))


def test_reading_loads_no_runtime():
    script = f"import sys, tfinspect; tfinspect.load({str(DIGITS)!r}).summary(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "tfinspect.backends.tflite.stored" in loaded and not {"ai_edge_litert", "tensorflow"} & {*loaded}


@pytest.mark.parametrize("command", ["info", "io", "types", "shapes", "weights --stats", "summary", "draw", "tree"])
def test_the_commands_that_read(run, command):
    name, *options = command.split()
    result = run(name, DIGITS, *options)
    assert result.status == 0 and any(word in result.out for word in ("tflite", "int8", "CONV_2D", "conv1", "image"))


@pytest.mark.parametrize("kept", [0.01, 0.3, 0.6, 0.99])
def test_a_cut_file(run, kept):
    content = DIGITS.read_bytes()
    Path("cut.tflite").write_bytes(content[: int(len(content) * kept)])
    assert run("ls", "cut.tflite").fails(3, "cut.tflite", "truncated")


@pytest.mark.parametrize("seed", range(4))
def test_a_mutated_file_opens_or_is_refused(run, seed):
    chance, statuses = random.Random(seed), set()
    for _ in range(60):
        content = bytearray(DIGITS.read_bytes())
        for _ in range(chance.randint(1, 6)):
            number = chance.choice([0, 1, 2, 7, 255, 2**31 - 1, 2**32 - 1, chance.getrandbits(32)])
            struct.pack_into("<I", content, 4 * chance.randrange(2, len(content) // 4), number)
        Path("mutated.tflite").write_bytes(content)
        name, *options = chance.choice(["ls -l", "summary", "weights --stats", "io", "info", "draw", "check"]).split()
        statuses.add(run(name, "mutated.tflite", *options).status)
    assert {0, 3} <= statuses <= {0, 1, 3}


def test_diff_names_a_changed_weight_and_option(run):
    def spoil(model):
        convolution = next(each for each in model.subgraphs[0].operators if hasattr(each.builtinOptions, "strideW"))
        convolution.builtinOptions.fusedActivationFunction = 0
        buffer = model.buffers[model.subgraphs[0].tensors[convolution.inputs[1]].buffer]
        buffer.data = buffer.data[::-1].copy()

    assert run("diff", DIGITS, DIGITS, "--json").json == []
    result = run("diff", DIGITS, edited(DIGITS, spoil), "--json")
    assert result.status == 1 and {row["kind"] for row in result.json} == {"op", "weight"}


def test_diff_names_a_changed_scale(run):
    def spoil(model):
        convolution = next(each for each in model.subgraphs[0].operators if hasattr(each.builtinOptions, "strideW"))
        scheme = model.subgraphs[0].tensors[convolution.outputs[0]].quantization
        scheme.scale = scheme.scale * 2

    result = run("diff", DIGITS, edited(DIGITS, spoil))
    assert result.status == 1 and "quantization" in result.out
