"""Finding TensorFlow's files, and starting a Python process that can load them."""

import functools
import importlib.machinery
import os
import sys

from tfinspect.errors import RunError
from tfinspect.formats.definitions import cuda

ADVICE = "Install TensorFlow 2.16 or later into this environment: pip install --upgrade --force-reinstall tensorflow"

# The files that hold the C API, in load order, as the Linux, macOS and Windows wheels lay them out.
_LAYOUTS = (
    ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2"),
    ("libtensorflow_framework.2.dylib", "libtensorflow_cc.2.dylib"),
    ("python/_pywrap_tensorflow_common.dll",),
    ("python/_pywrap_tensorflow_internal.pyd",),  # Windows, before 2.20
)

# The op types that the wheel keeps outside those files, with the library that `import tensorflow` loads for each.
# Its `_xla_ops.so` is not among them: the C libraries have those ops already, and loading it ends the process.
_SHIPPED_OPS = {"AudioMicrofrontend": "lite/experimental/microfrontend/python/ops/_audio_microfrontend_op.so"}


@functools.cache
def package_folder() -> str:
    """The folder of the `tensorflow` package, found without importing it."""
    spec = importlib.machinery.PathFinder.find_spec("tensorflow", [entry for entry in sys.path if entry])
    if spec is None or not spec.submodule_search_locations:
        raise RunError(f"TensorFlow is not installed for {sys.executable}. {ADVICE}")
    return next(iter(spec.submodule_search_locations))


def libraries_in(folder: str) -> list[str]:
    """The paths of TensorFlow's C libraries, in load order."""
    for layout in _LAYOUTS:
        paths = [os.path.join(folder, name) for name in layout]
        if all(map(os.path.exists, paths)):
            return paths
    raise RunError(f"The TensorFlow in {folder} has no C library. {ADVICE}")


def shipped_ops(folder: str) -> dict[str, str]:
    """The paths of the op libraries that this TensorFlow comes with, by op type."""
    paths = {type: os.path.join(folder, name) for type, name in _SHIPPED_OPS.items()}
    return {type: path for type, path in paths.items() if os.path.exists(path)}


def child_command(module: str, *args: str) -> list[str]:
    """A command that runs `module.main(*args)`. It sees our packages, but not the working folder."""
    ours = os.path.abspath(os.path.join(__file__, *[os.pardir] * (__name__.count(".") + 1)))
    entries = [entry or os.getcwd() for entry in sys.path]  # ours keeps its place, ahead of any other copy of us
    path = [entry for entry in entries if entry != os.getcwd() or entry == ours] + [ours]
    code = (
        f"import os, sys; sys.path[:] = {path!r}; "
        "os.environ['ORT_DISABLE_TELEMETRY'] = '1'; "  # or onnxruntime reports to its makers once it is imported
        f"from {module} import main; main(*sys.argv[1:])"
    )
    return [sys.executable, "-c", code, *args]


def child_environment(verbose: bool) -> dict[str, str]:
    """Our environment, with quiet logs and with the CUDA libraries of the `gpu` extra in reach."""
    environment = dict(os.environ)
    if not verbose:
        environment["TF_CPP_MIN_LOG_LEVEL"] = "2"
    if nvidia := cuda.nvidia_folders(os.path.dirname(package_folder())):
        for variable, leaf in (("LD_LIBRARY_PATH", "lib"), ("PATH", "bin")):
            folders = [os.path.join(folder, leaf) for folder in nvidia]
            entries = [*filter(os.path.isdir, folders), environment.get(variable, "")]
            environment[variable] = os.pathsep.join(filter(None, entries))
    return environment
