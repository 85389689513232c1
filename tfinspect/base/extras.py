"""The optional parts of an installation."""

import importlib.util

_PACKAGES = {  # for each purpose, the package that brings each module
    "keras2": {"tf_keras": "tf-keras"},
    "jax": {"jaxlib": "jaxlib"},
    "onnx": {"onnx": "onnx", "onnxruntime": "onnxruntime"},
    "onnx-export": {"onnx": "onnx", "onnxruntime": "onnxruntime", "tf2onnx": "tf2onnx"},
    "opencv": {"cv2": '"opencv-python-headless<5"'},
    "micro": {"tflite_micro": "--pre tflite-micro"},
}


def is_installed(purpose: str) -> bool:
    """It imports nothing."""
    return all(map(importlib.util.find_spec, _PACKAGES[purpose]))


def install_command(purpose: str) -> str:
    """It names the packages themselves: tfinspect is not on PyPI, so its name there may be anyone's."""
    return f"pip install {' '.join(_PACKAGES[purpose].values())}"
