"""The parent's side of LiteRT's process."""

import importlib.util
from typing import Any

from tfinspect import notes
from tfinspect.engine import process
from tfinspect.engine.client import Engine
from tfinspect.engine.litert.messages import Greet, Run, Time, TimeWhole
from tfinspect.errors import RunError

_INSTALL = (
    "Install it with: pip install ai-edge-litert. Where that has no wheel, as on an Intel Mac, run the model on Linux "
    "or in a container; the commands that only read it work here."
)


class LiteRtError(RunError):
    """LiteRT's own report of a failure."""


class LiteEngine(Engine):
    """LiteRT in a child process. It starts on first need, and again after a crash, a timeout or Ctrl-C."""

    def start(self) -> None:
        """Nothing: LiteRT loads quickly, and most commands never need it."""

    def ready(self) -> list[bytes]:
        with self._lock:
            if self._process and self._process.child.poll() is not None:
                self.stop()
            if self._process is None:
                if importlib.util.find_spec("ai_edge_litert") is None:
                    raise RunError(f"Running a TFLite model needs LiteRT, which is not installed. {_INSTALL}")
                self._process = process.Process(self._verbose, "tfinspect.engine.litert.child")
                self._exchange(Greet())  # type: ignore[arg-type]
            return []

    def send(self, message: Run | Time | TimeWhole) -> Any:
        """The reply has the type of the message's `answer`."""
        return self.ask(message)  # type: ignore[arg-type]

    def _refusal(self, code: int, report: str) -> RunError:
        return (
            RunError(f"LiteRT does not load ({report}). {_INSTALL}")
            if code < 0
            else LiteRtError(" ".join(report.split()))
        )

    def _death(self, running: process.Process, loading: bool) -> RunError:
        if running.child.wait() == -9:
            return RunError("LiteRT's process was killed, most likely for lack of memory. Try a smaller input.")
        return RunError(
            f"LiteRT crashed ({running.ending()}). The file may be damaged, or made for another runtime such as "
            f"TFLite Micro. Its log shows with {notes.spelled().option('verbose')}."
        )
