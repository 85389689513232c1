"""Handing an idle engine's process on to the next model, as loading TensorFlow takes longer than most tests.

The process imports this module to call `reset`, so it imports little.
"""

import os
import pickle


def reset(worker, folder):
    """Close every session, and move to the folder of the test."""
    os.chdir(folder)
    while worker.sessions:
        worker.sessions.popitem()[1].close()


def reuse_engines(patch, idle):
    """`idle` keeps the processes between tests. One that was killed, or was set up in any special way, is not kept."""
    from tfinspect.backends.tensorflow.engine import installation
    from tfinspect.backends.tensorflow.engine.client import Engine

    close, launch, start_early = Engine.close, installation.launch, installation.start_early

    def close_or_keep(engine):
        is_plain = not (engine.op_libraries or engine._verbose or engine._wants_tf32)
        if is_plain and engine._is_ready and not engine._awaited and len(idle) < 2:
            idle.append(engine._process)
            engine._process, engine.generation = None, engine.generation + 1
        close(engine)

    def launch_or_reuse(verbose):
        while idle and not verbose:
            child = (kept := idle.pop()).child
            if child.poll() is None:
                pickle.dump((reset, (os.getcwd(),)), child.stdin)
                child.stdin.flush()
                assert pickle.load(child.stdout) == (0, None)
                return kept
            kept.stop()
        return launch(verbose)

    patch.setattr(Engine, "close", close_or_keep)
    patch.setattr(installation, "launch", launch_or_reuse)
    patch.setattr(installation, "start_early", lambda: None if idle else start_early())
