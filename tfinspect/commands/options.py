"""The arguments that several commands share. Those of runs and listings are the library's own declarations."""

from collections.abc import Mapping
from typing import Annotated, TypedDict, cast, get_args

from tfinspect.base.arguments import Option
from tfinspect.feeds.slot import FeedText

Name = Annotated[
    str, Option(metavar="NAME", help="An op, output or layer: its name, key or a unique ending.", complete="name")
]
Patterns = Annotated[
    tuple[str, ...], Option(metavar="PATTERN", help="A glob, or without wildcards a substring.", complete="name")
]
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


def option_of(group: type, keyword: str) -> Option:
    """One option of a group, for a command that takes it without the rest."""
    return cast(Option, get_args(group.__annotations__[keyword])[1])


def as_typed(feeds: Mapping[str, str]) -> dict[str, object]:
    """Feeds marked as command-line text, so that `zeros` or `@FILE` is not taken for a string input's value."""
    return {name: FeedText(text) for name, text in feeds.items()}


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
    checkpoint: Annotated[
        str | None, Option("--checkpoint", metavar="PREFIX", help="Weights for an unfrozen graph.", complete="file")
    ]
    op_libraries: Annotated[
        tuple[str, ...],
        Option("--op-library", metavar="FILE", help="Custom ops to load into TensorFlow.", complete="file"),
    ]
    allow_lambda: Annotated[bool, Option("--allow-lambda", help="Let a Keras file run the code in its Lambda layers.")]
    keras_code: Annotated[
        tuple[str, ...],
        Option("--keras-code", metavar="FILE.py", help="Import the custom layers of a Keras file.", complete="file"),
    ]
    verbose: Annotated[bool, Option("--verbose", help="Show TensorFlow's own log.")]


class Tolerances(TypedDict, total=False):
    rtol: Annotated[
        float | None, Option("--rtol", metavar="X", help="The relative tolerance. Default: 1e-5, and 0 for integers.")
    ]
    atol: Annotated[
        float | None, Option("--atol", metavar="X", help="The absolute tolerance. Default: 1e-8, and 0 for integers.")
    ]
