"""What a command works on: the model that the command line names, or the one that the REPL has open."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar, cast

from tfinspect.api.model import Model, load
from tfinspect.base.errors import Interrupted
from tfinspect.commands.options import Loading

Result = TypeVar("Result")


class Context:
    def __init__(self, paths: Sequence[str] = (), loading: Loading | None = None, in_repl: bool = False) -> None:
        self.paths, self.in_repl = list(paths), in_repl
        self.loading: Loading = loading or {}
        self.format: str | None = None  # of the command that is running
        self.shapes: Mapping[str, str] = {}  # that it was given, which a subclassed Keras model needs in order to open
        self.is_partial = False  # its result is that of an interrupted run
        self.loaded: Model | None = None
        self.last_scope: str | None = None  # where `cd -` goes

    def open(self, any_tags: bool = False, weights_only: bool = False, raw_weights: bool = False) -> Model:
        """The model, which is read on first use. The arguments are those of `load`."""
        if self.loaded is None:
            kinds = {"any_tags": any_tags, "weights_only": weights_only, "raw_weights": raw_weights}
            self.loaded = load(self.paths[0], **self.loading, **kinds, shapes=self.shapes)
        return self.loaded

    def so_far(self, work: Callable[[], Result]) -> Result:
        """What `work` gives. After Ctrl-C during a data set, that is its result so far, and the status is 130."""
        try:
            return work()
        except Interrupted as stop:
            self.is_partial = True
            return cast(Result, stop.partial)

    def close(self) -> None:
        if self.loaded:
            self.loaded.close()

    @property
    def model(self) -> Model:
        return self.open()
