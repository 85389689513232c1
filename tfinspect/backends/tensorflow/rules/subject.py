"""What TensorFlow's rules look at."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from tfinspect.backends.base import Shapes
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.variables.state import State
from tfinspect.model import Graph

if TYPE_CHECKING:
    from tfinspect.backends.tensorflow.engine.client import Engine


class Subject(NamedTuple):
    stored: TensorFlowModel
    state: State
    engine: "Callable[[], Engine]"
    shapes: Callable[[Graph], Shapes]
