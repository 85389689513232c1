"""The options of runs, listings and `load`. Each `Option` is both a method's keyword and a command's flag."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypedDict

from tfinspect.base.arguments import Option, PathLike, Texts

Named = Any  # a name, an Output, an Operation or a Tensor. As a mapping's key, a union would reject dict[str, …]
GivenShapes = Mapping[Named, Sequence[int | None] | str]
Sources = Any  # a path, an array, an iterable of samples, or a mapping from inputs to those


class FeedOptions(TypedDict, total=False):
    """The options that decide how a feed is read or generated."""

    shapes: Annotated[
        GivenShapes,
        Option(
            "--shape",
            metavar="NAME=2,3",
            help="The shape of an input, with ? for unknown.",
            complete="feed",
            default={},
        ),
    ]
    seed: Annotated[int, Option("--seed", metavar="N", help="The seed of random values.", default=0)]
    pixel_range: Annotated[
        tuple[float, float] | str | None,
        Option("--pixel-range", metavar="LOW,HIGH", help="Scale a picture's pixels to this range."),
    ]
    pixel_mean: Annotated[
        Sequence[float] | float | str | None,
        Option("--pixel-mean", metavar="M[,M,M]", help="Subtract this from the pixels, after --pixel-range."),
    ]
    pixel_std: Annotated[
        Sequence[float] | float | str | None,
        Option("--pixel-std", metavar="S[,S,S]", help="Then divide them by this."),
    ]
    channels: Annotated[
        str, Option("--channels", choices=("rgb", "bgr"), help="The order of a picture's channels.", default="rgb")
    ]
    resize: Annotated[
        str,
        Option(
            "--resize", choices=("stretch", "crop", "pad"), help="How a picture meets a fixed size.", default="stretch"
        ),
    ]
    resizer: Annotated[
        str,
        Option(
            "--resizer",
            choices=("pillow", "tensorflow"),
            help="Whose bilinear resizing to use: Pillow's smooths, and tf.image.resize does not.",
            default="pillow",
        ),
    ]
    decimal: Annotated[
        str | None, Option("--decimal", choices=(".", ","), help="The decimal mark of a table, where it is ambiguous.")
    ]
    real: Annotated[bool, Option("--real", help="Quantized feeds and results are real numbers.", default=False)]


class RunOptions(FeedOptions, total=False):
    """The keywords of every method that runs the model."""

    fill: Annotated[
        str | None,
        Option("--fill", choices=("zeros", "ones", "random"), help="A value for each needed input that is not fed."),
    ]
    device: Annotated[
        str,
        Option(
            "--device",
            metavar="DEVICE",
            help="auto (a GPU if there is one), cpu, gpu or gpu:N.",
            complete="device",
            default="auto",
        ),
    ]
    target: Annotated[
        str | None, Option("--target", metavar="grpc://HOST:PORT", help="Use a TensorFlow server or cluster.")
    ]
    timeout: Annotated[float | None, Option("--timeout", metavar="SECONDS", help="Give up on a run.")]
    allow: Annotated[
        Texts,
        Option(
            "--allow",
            metavar="TYPE",
            help="Accept an op type that touches files, the network or the process.",
            complete="type",
            default=(),
        ),
    ]
    max_iterations: Annotated[
        int, Option("--max-iterations", metavar="N", help="How many iterations of a loop to keep.", default=1000)
    ]


class DataOptions(TypedDict, total=False):
    """The keywords of a run over a data set."""

    data: Annotated[
        Sources,
        Option(
            "--data",
            metavar="[INPUT=]SOURCE",
            help="Samples: a folder or glob, .npy, .npz[:KEY], a table, or TFRecords[:FEATURE].",
            complete="file",
        ),
    ]
    batch: Annotated[int | None, Option("--batch", metavar="N", help="How many samples run at once.")]
    limit: Annotated[int | None, Option("--limit", metavar="N", help="Take only the first samples.")]
    hop: Annotated[
        int | None, Option("--hop", metavar="N", help="Cut one sound into windows, this many samples apart.")
    ]
    skip_bad: Annotated[
        bool, Option("--skip-bad", help="Go on past samples that cannot be read or run.", default=False)
    ]
    stream: Annotated[bool, Option("--stream", help="State lasts from one sample to the next.", default=False)]
    carry: Annotated[
        Mapping[Named, Named],
        Option(
            "--carry", metavar="OUTPUT=INPUT", help="Feed an output to the next sample's run, from zeros.", default={}
        ),
    ]


class SampledOptions(RunOptions, DataOptions, total=False):
    """A run on one feed, or over a data set."""


class Selection(TypedDict, total=False):
    """Which ops a listing covers. By default: those that the signature needs, with calls opened."""

    types: Annotated[
        Texts, Option("-t", "--type", metavar="TYPE", help="Only this op type.", complete="type", default=())
    ]
    everything: Annotated[bool, Option("-a", "--all", help="Every op, whatever the signature.", default=False)]
    wanted: Annotated[
        Texts, Option("--for", metavar="NAME", help="Only what this output needs.", complete="name", default=())
    ]
    raw: Annotated[bool, Option("--raw", help="Calls stay closed: the top-level graph as stored.", default=False)]
    function: Annotated[
        str | None, Option("--function", metavar="NAME", help="One library function as stored.", complete="function")
    ]


class TraceOptions(SampledOptions, Selection, total=False):
    """A trace both runs and lists."""


class LoadOptions(NamedTuple):
    """The keywords of `load` that a backend acts on."""

    tags: str | None = None
    checkpoint: PathLike | None = None
    op_libraries: Sequence[str] = ()
    verbose: bool = False
    any_tags: bool = False
    weights_only: bool = False
    allow_lambda: bool = False
    keras_code: Sequence[str] = ()
    shapes: Mapping[str, Sequence[int | None]] = {}
    raw_weights: bool = False
