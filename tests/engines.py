"""Handing an idle engine's process on to the next model, as loading TensorFlow takes longer than most tests.

The process imports this module to read `Reset`, so it imports little.
"""

import os
import pickle
from typing import NamedTuple


class Reset(NamedTuple):
    """Close every session, and move to the folder of the test."""

    folder: str

    def answer(self, worker):
        os.chdir(self.folder)
        while worker.sessions:
            worker.sessions.popitem()[1].close()


def reuse_engines(patch, idle):
    """`idle` keeps the processes between tests. One that was killed, or was set up in any special way, is not kept."""
    from tfinspect.engine import process
    from tfinspect.engine.client import Engine

    stop, take, start_early = Engine.stop, process.take, process.start_early

    def stop_or_keep(engine):
        is_plain = type(engine) is Engine and not (engine.op_libraries or engine._verbose or engine._wants_tf32)
        if is_plain and engine._op_lists is not None and not engine._awaited and len(idle) < 2:
            idle.append(engine._process)
            engine._process, engine.generation = None, engine.generation + 1
        stop(engine)

    def take_idle(verbose):
        while idle and not verbose:
            child = (kept := idle.pop()).child
            if child.poll() is None:
                pickle.dump(Reset(os.getcwd()), child.stdin)
                child.stdin.flush()
                assert pickle.load(child.stdout) == (0, None)
                return kept
            kept.stop()
        return take(verbose)

    patch.setattr(Engine, "stop", stop_or_keep)
    patch.setattr(process, "take", take_idle)
    patch.setattr("tfinspect.api.start_early", lambda: None if idle else start_early())
