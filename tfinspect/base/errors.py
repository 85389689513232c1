"""The errors that tfinspect raises, each with its exit status."""

from collections.abc import Sequence

from tfinspect.base.text import printable


class Error(Exception):
    """The base of every error. Its message names the cause and the next step.

    Each argument is one line of the message. It is escaped, so text from a model cannot begin another line.
    """

    status = 70

    def __init__(self, *lines: str) -> None:
        super().__init__(*map(printable, lines))

    def __str__(self) -> str:
        return "\n".join(self.args)


class UsageError(Error):
    """The call is wrong: a flag, a name, a feed that is missing or does not fit."""

    status = 2


class OutOfRangeError(UsageError, IndexError):
    """An op has no input or output at this index."""


class MissingFeedsError(UsageError):
    """A run lacks feeds. `names` are the inputs that need one."""

    def __init__(self, *lines: str, names: Sequence[str] = ()) -> None:
        super().__init__(*lines)
        self.names = list(names)

    @property
    def flags(self) -> list[str]:
        """Command-line options that would supply them."""
        return [word for name in self.names for word in ("-f", f"{name}=zeros")]


class ReadError(Error):
    """The model's graph cannot be read."""

    status = 3


class LimitError(ReadError):
    """The model is past one of the documented limits."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run over a data set. `partial` is the result for the samples so far."""

    def __init__(self, partial: object) -> None:
        super().__init__()
        self.partial = partial


class KerasError(ReadError):
    """Keras does not, or may not, make a model of a file. Its weights may still be read."""


class UnsafeLayerError(KerasError):
    """A Keras file names code or other files. `layers` has each layer at fault, if there is one, with the reason."""

    def __init__(self, message: str, layers: Sequence[tuple[str | None, str]] = ()) -> None:
        super().__init__(message)
        self.layers = list(layers)


class RunError(Error):
    """A run failed, timed out, was refused, or lacks its weights, its device or TensorFlow."""

    status = 4


class MissingWeightsError(RunError):
    """The file that holds a model's weights, such as its checkpoint, is missing or damaged, or does not fit it."""
