"""`extract`, which writes a part of a model as a new one."""

from collections.abc import Mapping
from typing import Annotated

from tfinspect.backends.options import DataOptions, RunOptions
from tfinspect.base.arguments import Option
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import (
    ClassNames,
    Feeds,
    MaxDrop,
    MinAgreement,
    MinSnr,
    Tolerances,
    Truth,
    as_sources,
    as_typed,
    name_argument,
    share_of,
)
from tfinspect.render.report import Report
from tfinspect.render.reports.model_facts import ExtractedReport


@command(
    "extract MODEL -o frozen.pb",
    "extract MODEL -o half.tflite --quantize float16",
    "extract MODEL features=pool2 --shape image=1,16,16,1 -o backbone",
    columns="those of `io`",
)
def extract(
    context: Context,
    names: Annotated[tuple[str, ...], name_argument("[NEW=]NAME", "An output to keep. Default: those that io shows.")],
    path: Annotated[
        str,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .tflite or .onnx file, a .pb or .pbtxt for a frozen graph, or a new folder for a SavedModel.",
            complete="file",
        ),
    ],
    inputs: Annotated[
        tuple[str, ...],
        Option("--input", metavar="[NEW=]NAME", help="Cut here, and make it an input.", complete="name"),
    ],
    const: Annotated[
        Mapping[str, str],
        Option(
            "--const",
            metavar="NAME=VALUE",
            help="Build a value in, and drop the branches that it rules out.",
            complete="feed",
        ),
    ],
    no_fold: Annotated[bool, Option("--no-fold", help="Keep the ops that compute constants.")],
    no_verify: Annotated[bool, Option("--no-verify", help="Do not run the result beside the model.")],
    drop_asserts: Annotated[bool, Option("--drop-asserts", help="Leave out Assert ops, which OpenCV rejects.")],
    keep_float: Annotated[
        tuple[str, ...],
        Option("--keep-float", metavar="LAYER", help="With int8: do not quantize this layer.", complete="scope"),
    ],
    integer_ports: Annotated[bool, Option("--integer-ports", help="With int8: the inputs and outputs are int8 too.")],
    tolerances: Tolerances,
    feeds: Feeds,
    how: RunOptions,
    sampled: DataOptions,
    quantize: Annotated[
        str | None,
        Option("--quantize", choices=("float16", "weights", "int8"), help="For a .tflite file. int8 needs --data."),
    ] = None,
    opset: Annotated[int | None, Option("--opset", metavar="N", help="For an .onnx file. Default: tf2onnx's.")] = None,
    min_snr: MinSnr = None,
    truth: Truth = None,
    labels: ClassNames = None,
    max_accuracy_drop: MaxDrop = None,
    min_agreement: MinAgreement = None,
) -> Report:
    """Convert a model, or write the part that computes some outputs. `freeze` is the same.

    Before OUT appears, it is run beside the model: on --data, on the feeds, or on random input.
    A conversion takes the gates of `diff`. Without one it must reach 80 dB, or 10 dB if it is quantized.
    --shape fixes an input's shape.
    """
    made = context.model.extract(
        path,
        names or None,
        inputs=inputs,
        const=as_typed(const),
        feeds=as_typed(feeds),
        fold=not no_fold,
        verify=not no_verify,
        drop_asserts=drop_asserts,
        quantize=quantize,
        keep_float=keep_float,
        integer_ports=integer_ports,
        opset=opset,
        min_snr=min_snr,
        truth=truth,
        labels=labels,
        max_accuracy_drop=share_of(max_accuracy_drop, "--max-accuracy-drop"),
        min_agreement=share_of(min_agreement, "--min-agreement"),
        **tolerances,
        **as_sources(sampled),
        **how,
    )
    return ExtractedReport(made)
