"""The optional parts of an installation."""

import importlib.util

_MODULES = {"keras2": ["tf_keras"], "jax": ["jaxlib"], "onnx": ["onnx", "onnxruntime"]}  # that each extra brings


def is_installed(extra: str) -> bool:
    """It imports nothing."""
    return all(map(importlib.util.find_spec, _MODULES[extra]))


def install_command(extra: str) -> str:
    return f'pip install "tfinspect[{extra}]"'
