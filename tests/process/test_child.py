"""The child process, with a worker of the test's own."""

import importlib
import os
from contextlib import closing
from pathlib import Path

import pytest

from tfinspect import RunError
from tfinspect.process.client import Child, WorkerError
from tfinspect.process.spawn import Process

WORKER = """
import os, sys

class Worker:
    def __init__(self, module="os"):
        __import__(module)

    def settings(self):
        print("noise")
        return os.environ["ORT_DISABLE_TELEMETRY"], sys.flags.no_site, os.read(0, 1)

    def fail(self):
        raise ValueError("first\\nsecond")

    def crash(self):
        os.abort()
"""


@pytest.fixture
def worker(monkeypatch):
    Path("code").mkdir()
    Path("code/probe_worker.py").write_text(WORKER)
    monkeypatch.syspath_prepend(os.path.abspath("code"))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    return importlib.import_module("probe_worker").Worker


def test_calls_failures_and_a_crash(worker):
    with closing(Child("Probe", lambda: Process("probe_worker"), "")) as child:
        assert child.call(worker.settings) == ("1", 0, b"")  # telemetry is off, .pth files run, and stdin is free
        with pytest.raises(WorkerError, match="first second"):
            child.call(worker.fail)
        assert child.generation == 0
        with pytest.raises(RunError, match=r"Probe's process crashed \(Abort"):
            child.call(worker.crash)
        assert (child.call(worker.settings)[0], child.generation) == ("1", 1)


def test_a_runtime_that_does_not_load(worker):
    with pytest.raises(RunError, match=r"Probe does not load .*absent.*Install it"):
        Child("Probe", lambda: Process("probe_worker", ["absent"]), "Install it.").call(worker.settings)
