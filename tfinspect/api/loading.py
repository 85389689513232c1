"""`Model`, and the functions that need no model."""

from typing import TYPE_CHECKING

from tfinspect.api.browsing import Browsing
from tfinspect.api.comparing import Comparing
from tfinspect.api.extracting import Extracting
from tfinspect.api.judging import Judging
from tfinspect.api.layering import Layering
from tfinspect.api.overview import Overview
from tfinspect.api.walking import Walking
from tfinspect.arguments import PathLike, Paths, Texts, checked
from tfinspect.viewable import viewable

if TYPE_CHECKING:
    from tfinspect.engine.messages import Device


@viewable
class Model(Overview, Browsing, Walking, Layering, Judging, Comparing, Extracting):
    """One open model. Each command is a method. Close it, or use it in a `with` block, to end its TensorFlow."""


@checked
def load(
    path: PathLike,
    *,
    tags: Texts | None = None,
    signature: str | None = None,
    checkpoint: PathLike | None = None,
    op_libraries: Paths = (),
    verbose: bool = False,
    any_tags: bool = False,
    weights_only: bool = False,
    allow_lambda: bool = False,
    keras_code: Paths = (),
) -> Model:
    """Open a GraphDef, SavedModel, checkpoint, Keras or TFLite file. The engine starts only for a shape or a value.

    With `any_tags`, several MetaGraphs and no default are no error, which suits `info` and `check`.
    With `weights_only`, a checkpoint needs no graph, which suits `info` and `weights`.
    A Keras file may run its Lambda layers with `allow_lambda`, and use what the Python files `keras_code` define.
    """
    return Model(
        path,
        tags,
        signature,
        checkpoint,
        op_libraries,
        verbose,
        any_tags=any_tags,
        weights_only=weights_only,
        allow_lambda=allow_lambda,
        keras_code=keras_code,
    )


@checked
def devices(target: str | None = None, *, verbose: bool = False) -> "list[Device]":
    """The devices that TensorFlow offers here, or on the server at `target`."""
    from tfinspect.engine.client import Engine
    from tfinspect.run.tensorflow.placement import list_devices

    engine = Engine(verbose=verbose)
    try:
        return list_devices(engine, target)
    finally:
        engine.stop()
