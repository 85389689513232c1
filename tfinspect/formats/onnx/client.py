"""Asking the child about one ONNX file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from tfinspect import extras, notes
from tfinspect.errors import Error, ReadError, RunError
from tfinspect.formats import detect
from tfinspect.formats.definitions import installation
from tfinspect.formats.onnx.records import OnnxGraph
from tfinspect.notes import spelled
from tfinspect.tensors.arrays import Array
from tfinspect.text import brief


def is_onnx(path: str | os.PathLike[str]) -> bool:
    path = os.path.expanduser(path)
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return detect.is_onnx(file.read(detect.HEAD))
    return False


def describe(path: str) -> OnnxGraph:
    if not extras.is_installed("onnx"):
        raise ReadError(f"{path} is an ONNX model, which needs an extra: {extras.install_command('onnx')}")
    failure = ReadError(f"Cannot read the ONNX model {path}, which may be truncated: {{}}. Copy or convert it again.")
    return cast(OnnxGraph, _ask("describe", (os.path.expanduser(path),), None, failure))


def run(path: str, feeds: Mapping[str, Array], fetches: Sequence[str], timeout: float | None) -> list[Array | None]:
    failure = RunError(f"onnxruntime cannot run {path}: {{}}. Check the feeds, or convert it with another opset.")
    with notes.progress("Running the ONNX model"):
        return list(_ask("run", (os.path.expanduser(path), feeds, fetches), timeout, failure))


def _ask(name: str, arguments: tuple[object, ...], timeout: float | None, failure: Error) -> Any:
    """`failure` is raised with the cause in the place of its braces."""
    import pickle
    import subprocess

    command = installation.child_command("tfinspect.formats.onnx.child")
    try:
        done = subprocess.run(command, input=pickle.dumps((name, arguments)), capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise RunError(f"The ONNX model timed out after {timeout:g} s. Raise {spelled().name('timeout')}.") from None
    is_good, reply = (
        (False, f"it crashed with status {done.returncode}") if done.returncode else pickle.loads(done.stdout)
    )
    if not is_good:
        before, _, after = str(failure).rpartition("{}")
        raise type(failure)(before + brief(" ".join(reply.split()), 300).rstrip(".") + after)
    return reply
