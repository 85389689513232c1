"""One thread for all work that may wait for a backend, so that the screen never blocks."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from tfinspect.base import notes
from tfinspect.base.errors import Error
from tfinspect.commands.spelling import ExplorerSpelling


class Work(NamedTuple):
    label: str  # shown while it runs. Later work with the same label replaces any that is queued
    do: Callable[[], Any]
    then: Callable[[Any], object]  # takes what `do` returns
    failed: Callable[[Error], object]
    can_cancel: bool = True


class Background(notes.Listener):
    """`deliver` calls a function on the UI thread. `interrupt` ends what the model is running."""

    spelling = ExplorerSpelling()

    def __init__(
        self,
        deliver: Callable[[Callable[[], object]], object],
        interrupt: Callable[[], None],
        noted: Callable[[str], object],
    ) -> None:
        self._deliver, self._interrupt, self._noted = deliver, interrupt, noted
        self._waiting: dict[str, Work] = {}
        self._current: Work | None = None
        self._cancelled: Work | None = None
        self._is_closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, daemon=True).start()

    @property
    def busy_with(self) -> Work | None:
        with self._changed:
            return self._current or next(iter(self._waiting.values()), None)

    def note(self, text: str) -> None:
        self._deliver(partial(self._noted, text))

    def submit(self, work: Work) -> None:
        with self._changed:
            self._waiting[work.label] = work
            self._changed.notify_all()

    def cancel(self) -> bool:
        """Drop the queued work, and interrupt the running work. False if there was none."""
        with self._changed:
            dropped = [self._waiting.pop(label) for label, work in list(self._waiting.items()) if work.can_cancel]
            if (work := self._current) and work.can_cancel and work is not self._cancelled:
                self._cancelled = work
                dropped.append(work)
                threading.Thread(target=self._end, args=(work,), daemon=True).start()
        return bool(dropped)

    def close(self, wait: bool) -> None:
        """With `wait`, it returns once no run is under way, so that the model can be used again."""
        self.cancel()
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not (wait and self._current and self._current.can_cancel))

    def _end(self, work: Work) -> None:
        """Interrupts repeatedly, as the work may not have reached the backend yet, or may call it again."""
        with self._changed:
            while self._current is work:
                self._interrupt()
                self._changed.wait(0.05)

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                if self._is_closed:
                    return
                work = self._current = self._waiting.pop(next(iter(self._waiting)))
            outcome = self._attempt(work)
            with self._changed:
                if work is not self._cancelled and not self._is_closed:
                    self._deliver(outcome)
                self._current = None
                self._changed.notify_all()

    def _attempt(self, work: Work) -> Callable[[], object]:
        try:
            with notes.listening(self):
                return partial(work.then, work.do())
        except Error as error:
            return partial(work.failed, error)
        except MemoryError:
            return partial(work.failed, Error("Out of memory. Use a smaller input."))
        except Exception as error:  # the screen outlives a bug in one run
            return partial(work.failed, Error(f"This is a bug in tfinspect: {type(error).__name__}: {error}."))
