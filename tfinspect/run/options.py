"""How to run."""

from collections.abc import Collection
from typing import NamedTuple

from tfinspect.errors import UsageError

DEFAULT_ITERATIONS = 1000


class RunOptions(NamedTuple):
    device: str = "auto"
    target: str | None = None
    timeout: float | None = None
    allow: Collection[str] = ()
    max_iterations: int = DEFAULT_ITERATIONS
    optimize: bool = False  # let TensorFlow's graph optimiser work, as it does when a model is served
    seeded: bool = False  # random ops without a seed get one from their names, and start afresh

    def validated(self) -> "RunOptions":
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError(f"A timeout of {self.timeout} leaves no time to run. Give a positive number of seconds.")
        if not 0 < self.max_iterations < 2**62:
            raise UsageError(f"Cannot keep {self.max_iterations} iterations. Give a positive number.")
        return self._replace(allow=(self.allow,) if isinstance(self.allow, str) else tuple(self.allow))
