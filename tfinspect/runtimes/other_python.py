"""Asking the runtime that another Python environment has, through the script `probe`."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfinspect.base import notes
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.text import brief
from tfinspect.tensors.arrays import Array

_PACKAGES = {"litert": "ai-edge-litert", "tensorflow": "tensorflow"}
_SECONDS = 600


def find(python: str) -> str:
    """The program, from its name, its path, or its environment's folder."""
    path = os.path.expanduser(python)
    inside = os.pathsep.join(os.path.join(path, name) for name in ("bin", "Scripts"))
    if found := shutil.which("python", path=inside) if os.path.isdir(path) else shutil.which(path):
        return found
    raise UsageError(f"'{brief(python, 200)}' is no Python program or environment. Give a path such as old/bin/python.")


def can_carry(arrays: Sequence[Array]) -> bool:
    """Strings would need a pickle, and another NumPy may lack bfloat16."""
    if not (can := all(array.dtype.kind in "biufc" for array in arrays)):
        notes.note("The other environment is asked only to load the model, as a port has strings or a rare dtype.")
    return can


def ask(
    python: str, runtime: str, folder: Path, question: Mapping[str, object], feeds: Sequence[Array], verbose: bool
) -> tuple[Any, list[Array] | None]:
    """The answer, and the results of the run if there was one."""
    (folder / "question.json").write_text(json.dumps(question))
    np.savez(folder / "feeds.npz", *feeds)
    command = [python, "-I", str(Path(__file__).with_name("probe.py")), runtime, str(folder)]
    log = {} if verbose else {"stderr": subprocess.DEVNULL}
    try:
        with notes.progress(f"Asking {python}"):
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, timeout=_SECONDS, **log)  # type: ignore[call-overload]
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"{python} gives no answer ({brief(str(error), 200)}). Check that it runs.") from None
    if not (folder / "answer.json").exists():
        advice = f"Its log shows with {notes.spelled().option('verbose')}."
        raise RunError(f"{python} gives no answer, and ends with the status {done.returncode}. {advice}")
    answer = json.loads((folder / "answer.json").read_text())
    if "missing" in answer:
        command = [python, "-m", "pip", "install", _PACKAGES[runtime]]
        raise RunError(f"{python} has no runtime to ask ({answer['missing']}). Install one with: {shlex.join(command)}")
    if not (folder / "results.npz").exists():
        return answer, None
    with np.load(folder / "results.npz") as results:
        return answer, [results[key] for key in results.files]
