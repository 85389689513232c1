"""The arguments that several commands share. Those of runs and listings are declared in `backends/options.py`."""

import os
from collections.abc import Mapping
from typing import Annotated, TypedDict, cast, get_args

from tfinspect.backends.options import DataOptions
from tfinspect.base.arguments import Option
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief
from tfinspect.feeds.slot import FeedText


def file_option(flag: str, metavar: str, help: str) -> Option:
    """An option whose value is a path."""
    return Option(flag, metavar=metavar, help=help, complete="file")


def depth_option(help: str) -> Option:
    return Option("-d", "--depth", metavar="N", help=help)


def name_argument(metavar: str, help: str) -> Option:
    """A positional argument that names an op, an output or a layer."""
    return Option(metavar=metavar, help=help, complete="name")


def option_of(group: type, keyword: str) -> Option:
    """One option of a group, for a command that takes it without the rest."""
    return cast(Option, get_args(group.__annotations__[keyword])[1])


def as_typed(feeds: Mapping[str, str]) -> dict[str, object]:
    """Feeds marked as command-line text, so that `zeros` or `@FILE` is not taken for a string input's value."""
    return {name: FeedText(text) for name, text in feeds.items()}


def as_sources(given: DataOptions) -> DataOptions:
    """`--data [INPUT=]SOURCE` as a mapping, in which a source without an input has the empty name."""
    sources: dict[str, str] = {}
    for text in given.get("data", ()):
        name, equals, rest = text.partition("=")
        name, source = (name, rest) if equals and not os.path.exists(text) else ("", text)
        if sources.setdefault(name, source) != source:
            raise UsageError(
                "Each input takes one --data. Write --data INPUT=SOURCE for each, or join files with a glob."
            )
    return {**given, "data": sources} if sources else given


def share_of(text: str | None, flag: str) -> float | None:
    """A share from 0 to 1, which may be typed as a percentage."""
    try:
        share = None if text is None else float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if share is not None and not 0 <= share <= 1:
        raise UsageError(f"{flag} takes a share, such as 95% or 0.95, not '{brief(text or '')}'.")
    return share


Truth = Annotated[
    str | None,
    file_option(
        "--truth", "SOURCE", "The true classes or values, or a table of names and classes. Default: the folders."
    ),
]
MinSnr = Annotated[
    float | None,
    Option(
        "--min-snr",
        metavar="DB",
        help="The signal-to-noise ratio at which values agree. Default: 80 with a .tflite or .onnx file.",
    ),
]
MaxDrop = Annotated[
    str | None,
    Option("--max-accuracy-drop", metavar="1%", help="With --data: fail only if the accuracy falls by more."),
]
MinAgreement = Annotated[
    str | None,
    Option("--min-agreement", metavar="99%", help="With --data: fail only if the top class agrees less often."),
]
ClassNames = Annotated[str | None, file_option("--labels", "FILE", "The name of each class, one a line.")]
Name = Annotated[str, name_argument("NAME", "An op, output or layer: its name, key or a unique ending.")]
Patterns = Annotated[tuple[str, ...], name_argument("PATTERN", "A glob, or without wildcards a substring.")]
Regex = Annotated[bool, Option("--regex", help="Patterns are regular expressions.")]
AsStored = Annotated[
    bool, Option("--as-stored", help="Turn TensorFlow's graph optimiser off, so that fewer ops are fused or folded.")
]
Runs = Annotated[int, Option("--runs", metavar="N", help="How many runs to measure.")]
Warmup = Annotated[int, Option("--warmup", metavar="N", help="How many runs come first, unmeasured.")]
Feeds = Annotated[
    Mapping[str, str],
    Option(
        "-f",
        "--feed",
        metavar="NAME=VALUE",
        help="Feed any output: a literal, zeros, ones, random, random:LOW..HIGH or @FILE.",
        complete="feed",
    ),
]


class Loading(TypedDict, total=False):
    """The keywords of `load`."""

    tags: Annotated[
        str | None, Option("--tags", metavar="A,B", help="Which MetaGraph. Default: the only one, or serve.")
    ]
    signature: Annotated[
        str | None,
        Option(
            "-s", "--signature", metavar="KEY", help="Default: serving_default, or the only one.", complete="signature"
        ),
    ]
    checkpoint: Annotated[str | None, file_option("--checkpoint", "PREFIX", "Weights for an unfrozen graph.")]
    op_libraries: Annotated[tuple[str, ...], file_option("--op-library", "FILE", "Custom ops to load into TensorFlow.")]
    allow_lambda: Annotated[bool, Option("--allow-lambda", help="Let a Keras file run the code in its Lambda layers.")]
    keras_code: Annotated[
        tuple[str, ...], file_option("--keras-code", "FILE.py", "Import the custom layers of a Keras file.")
    ]
    verbose: Annotated[bool, Option("--verbose", help="Show TensorFlow's own log.")]


class Tolerances(TypedDict, total=False):
    rtol: Annotated[
        float | None, Option("--rtol", metavar="X", help="The relative tolerance. Default: 1e-5, and 0 for integers.")
    ]
    atol: Annotated[
        float | None, Option("--atol", metavar="X", help="The absolute tolerance. Default: 1e-8, and 0 for integers.")
    ]
