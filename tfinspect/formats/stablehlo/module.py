"""One serialized module, and the questions that jaxlib answers about it."""

import pickle
import subprocess
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tfinspect import extras
from tfinspect.errors import ReadError
from tfinspect.formats.definitions import installation
from tfinspect.formats.stablehlo.records import Block, Place
from tfinspect.tensors.shapes import Shape
from tfinspect.text import brief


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
            found: dict[str, Block] = self._ask("functions")
        except ModuleError:
            return None
        return found

    @cached_property
    def text(self) -> str:
        """The module in MLIR's syntax, without the elements of large constants."""
        return str(self._ask("text"))

    def returning(self, places: Sequence[Place]) -> bytes:
        """A copy, in the module's own version, that returns these values after its own results."""
        return bytes(self._ask("returning", places))

    def shapes(self, places: Sequence[Place], inputs: Sequence[Shape]) -> list[Shape]:
        """The shapes of some values when the last arguments have the shapes `inputs`, which are fully known."""
        return list(self._ask("shapes", places, inputs))

    def _ask(self, question: str, *details: object) -> Any:
        """MLIR aborts on some damaged bytecode, and writes to stderr, so each question gets a process."""
        done = subprocess.run(
            installation.child_command("tfinspect.formats.stablehlo.child.answering"),
            input=pickle.dumps((question, self._content, details)),
            capture_output=True,
            check=False,
        )
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it crashed"
            raise ModuleError(
                f"jaxlib failed on a StableHLO module: {brief(cause, 300)}. "
                "Upgrade jaxlib, or use only the module's own outputs."
            )
        return pickle.loads(done.stdout)
