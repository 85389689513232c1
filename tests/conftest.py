import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["TFINSPECT_DEBUG"] = "1"  # a bug fails its test with a traceback

from engines import reuse_engines
from hypothesis import HealthCheck, settings

from tfinspect import cli, devices

settings.register_profile("quick", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.register_profile("long", parent=settings.get_profile("quick"), derandomize=False, max_examples=4_000)
settings.load_profile("quick")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 1), self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def values(self):
        return [record["value"] for record in self.json]

    @property
    def rows(self):
        return [line.split("\t") for line in self.out.splitlines()]

    def fails(self, status, *words):
        assert self.status == status, self.err
        assert [word for word in words if word.lower() not in self.err.lower()] == [], self.err
        assert "\x1b" not in self.err
        return True


@pytest.fixture(scope="session", autouse=True)
def private_folders():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", folder)
        patch.setenv("XDG_STATE_HOME", folder)
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def idle_engines():
    return []


@pytest.fixture(autouse=True)
def reused_engines(request, monkeypatch, idle_engines):
    if not (request.config.getoption("fresh_engines") or request.node.get_closest_marker("fresh_engines")):
        reuse_engines(monkeypatch, idle_engines)


@pytest.fixture
def run(capsys):
    """Run a command line in this process."""

    def call(*words):
        capsys.readouterr()
        status = cli.run([os.fspath(word) if isinstance(word, Path) else word for word in words])
        return Result(status, *capsys.readouterr())

    return call


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not any(device.type == "GPU" for device in devices()):
        pytest.skip("TensorFlow finds no GPU")


def pytest_addoption(parser):
    parser.addoption("--fresh-engines", action="store_true", help="start TensorFlow anew for each model, as users do")
    parser.addoption("--programs", type=int, default=12, help="how many random programs to hold against TensorFlow")


def pytest_generate_tests(metafunc):
    if metafunc.definition.path.parent.name == "programs" and "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("programs")))
