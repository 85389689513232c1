"""Remarks and progress, for whoever is listening. The library logs them; the command line shows them on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager


class Task:
    """Work in progress. Set `fraction` when the share that is done is known."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.fraction: float | None = None


class Listener:
    """Sends notes to the `tfinspect` logger, and ignores progress."""

    def note(self, text: str) -> None:
        import logging

        logging.getLogger("tfinspect").warning(text)

    def begin(self, task: Task) -> None:
        pass

    def end(self, task: Task) -> None:
        pass


_listener = Listener()


def note(text: str) -> None:
    _listener.note(text)


@contextmanager
def progress(label: str) -> Iterator[Task]:
    task, listener = Task(label), _listener
    listener.begin(task)
    try:
        yield task
    finally:
        listener.end(task)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _listener
    previous, _listener = _listener, listener
    try:
        yield
    finally:
        _listener = previous
