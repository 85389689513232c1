"""What every child process starts with."""

import os
import subprocess
import sys
from pathlib import Path

from tfinspect.formats.definitions import installation


def test_a_child_runs_pth_files_and_has_telemetry_off(monkeypatch):
    Path("code").mkdir()
    report = "print(os.environ['ORT_DISABLE_TELEMETRY'], sys.flags.no_site)"
    Path("code/probe.py").write_text(f"import os, sys\ndef main(): {report}")
    monkeypatch.setattr(sys, "path", [os.path.abspath("code"), *sys.path])
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    assert subprocess.check_output(installation.child_command("probe")).split() == [b"1", b"0"]
