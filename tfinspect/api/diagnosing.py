"""Giving a failed run the diagnosis of `check`, which stands above `run/`."""

from collections.abc import Iterator
from contextlib import contextmanager

from tfinspect.run.failed import FailedRunError
from tfinspect.run.opened import Opened


@contextmanager
def diagnosing(*models: Opened) -> Iterator[None]:
    """For a block that runs these models."""
    try:
        yield
    except FailedRunError as error:
        from tfinspect.check.diagnosis import diagnosed

        failed = next((each for each in models if each.stored is error.failure.stored), None)
        raise (diagnosed(failed, error) if failed else error) from None
