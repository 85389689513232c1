"""The options that several commands share."""

from dataclasses import dataclass
from typing import Annotated

from tfinspect.commands.declare import Param
from tfinspect.run.options import DEFAULT_ITERATIONS

Name = Annotated[
    str, Param(metavar="NAME", help="An op or output: its name, a signature key, or a unique ending.", complete="name")
]
Patterns = Annotated[
    tuple[str, ...], Param(metavar="PATTERN", help="A glob, or without wildcards a substring.", complete="name")
]
Regex = Annotated[bool, Param("--regex", help="Patterns are regular expressions.")]
Wanted = Annotated[
    tuple[str, ...], Param("--for", metavar="NAME", help="Only what this output needs.", complete="name")
]
Shapes = Annotated[
    tuple[str, ...],
    Param("--shape", metavar="NAME=2,3", help="The shape of an input, with ? for unknown.", complete="feed"),
]
Allow = Annotated[
    tuple[str, ...],
    Param(
        "--allow",
        metavar="TYPE",
        help="Accept an op type that touches files, the network or the process.",
        complete="type",
    ),
]
Target = Annotated[
    str | None, Param("--target", metavar="grpc://HOST:PORT", help="Use a TensorFlow server or cluster.")
]
Seed = Annotated[int, Param("--seed", metavar="N", help="The seed of random values.")]
PixelRange = Annotated[
    str | None, Param("--pixel-range", metavar="LOW,HIGH", help="Scale a picture's pixels to this range.")
]
Decimal = Annotated[
    str | None, Param("--decimal", choices=(".", ","), help="The decimal mark of a table, where it is ambiguous.")
]


@dataclass
class Loading:
    tags: Annotated[
        str | None, Param("--tags", metavar="A,B", help="Which MetaGraph. Default: the only one, or serve.")
    ] = None
    signature: Annotated[
        str | None,
        Param(
            "-s", "--signature", metavar="KEY", help="Default: serving_default, or the only one.", complete="signature"
        ),
    ] = None
    checkpoint: Annotated[
        str | None, Param("--checkpoint", metavar="PREFIX", help="Weights for an unfrozen graph.", complete="file")
    ] = None
    op_library: Annotated[
        tuple[str, ...],
        Param("--op-library", metavar="FILE", help="Custom ops to load into TensorFlow.", complete="file"),
    ] = ()
    verbose: Annotated[bool, Param("--verbose", help="Show TensorFlow's own log.")] = False


@dataclass
class Covering:
    types: Annotated[
        tuple[str, ...], Param("-t", "--type", metavar="TYPE", help="Only this op type.", complete="type")
    ] = ()
    everything: Annotated[bool, Param("-a", "--all", help="Every op, whatever the signature.")] = False
    wanted: Wanted = ()
    raw: Annotated[bool, Param("--raw", help="Calls stay closed: the top-level graph as stored.")] = False
    function: Annotated[
        str | None, Param("--function", metavar="NAME", help="One library function as stored.", complete="function")
    ] = None


@dataclass
class Feeding:
    feeds: Annotated[
        tuple[str, ...],
        Param(
            "-f",
            "--feed",
            metavar="NAME=VALUE",
            help="Feed any output: a literal, zeros, ones, random or @FILE.",
            complete="feed",
        ),
    ] = ()
    shapes: Shapes = ()
    fill: Annotated[
        str | None,
        Param("--fill", choices=("zeros", "ones", "random"), help="A value for each needed input that is not fed."),
    ] = None
    seed: Seed = 0
    pixel_range: PixelRange = None
    decimal: Decimal = None
    device: Annotated[
        str | None,
        Param(
            "--device",
            metavar="DEVICE",
            help="auto, cpu, gpu or gpu:N. Default: auto, a GPU if there is one.",
            complete="device",
        ),
    ] = None
    target: Target = None
    timeout: Annotated[float | None, Param("--timeout", metavar="SECONDS", help="Give up on a run.")] = None
    allow: Allow = ()
    max_iterations: Annotated[
        int, Param("--max-iterations", metavar="N", help="How many iterations of a loop to keep.")
    ] = DEFAULT_ITERATIONS


@dataclass
class Tolerances:
    rtol: Annotated[
        float | None, Param("--rtol", metavar="X", help="The relative tolerance. Default: 1e-5, and 0 for integers.")
    ] = None
    atol: Annotated[
        float | None, Param("--atol", metavar="X", help="The absolute tolerance. Default: 1e-8, and 0 for integers.")
    ] = None
