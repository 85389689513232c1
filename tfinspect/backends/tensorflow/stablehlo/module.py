"""One serialized module, and the questions that jaxlib answers about it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from typing import TypeVar

from tfinspect.backends.tensorflow.stablehlo.blocks import Block, Place
from tfinspect.backends.tensorflow.stablehlo.worker import Worker
from tfinspect.base import extras, limits
from tfinspect.base.errors import ReadError, RunError
from tfinspect.base.text import brief
from tfinspect.process.client import Child
from tfinspect.process.spawn import Process
from tfinspect.tensors.shapes import Shape

Answer = TypeVar("Answer")


class ModuleError(ReadError):
    """jaxlib cannot do what was asked with a module."""


def how_to_open() -> str:
    """A sentence on why a module is closed, with the next step."""
    if not extras.is_installed("jax"):
        return f"To see inside, install jaxlib: {extras.install_command('jax')}"
    return "It is damaged, or newer than this jaxlib. Upgrade jaxlib, or export the model again."


class Module:
    def __init__(self, content: bytes) -> None:
        self._content = content

    @cached_property
    def functions(self) -> dict[str, Block] | None:
        """None without jaxlib, or if that cannot read the module."""
        if not (self._content and extras.is_installed("jax")):
            return None
        try:
            return self._ask(Worker.functions)
        except ModuleError:
            return None

    @cached_property
    def text(self) -> str:
        """The module in MLIR's syntax, without the elements of large constants."""
        return self._ask(Worker.text)

    def returning(self, places: Sequence[Place]) -> bytes:
        """A copy, in the module's own version, that returns these values after its own results."""
        return self._ask(Worker.returning, places)

    def shapes(self, places: Sequence[Place], inputs: Sequence[Shape]) -> list[Shape]:
        """The shapes of some values when the last arguments have the shapes `inputs`, which are fully known."""
        return self._ask(Worker.shapes, places, inputs)

    def _ask(self, method: Callable[..., Answer], *details: object) -> Answer:
        """Each question gets a process of its own, so that none holds memory afterwards."""
        advice = "Upgrade jaxlib, or use only the module's own outputs."
        child = Child[Worker]("jaxlib", lambda: Process(Worker.__module__), advice)
        try:
            with closing(child), child.time_limit(limits.READING_SECONDS, "it timed out"):
                return child.call(method, self._content, *details)
        except RunError as error:
            cause = brief(str(error).partition(". ")[0], 300)
            raise ModuleError(f"jaxlib failed on a StableHLO module: {cause}. {advice}") from None
