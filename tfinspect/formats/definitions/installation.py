"""Finding TensorFlow's files, and starting a Python process that can load them."""

import functools
import importlib.machinery
import os
import sys

from tfinspect.errors import RunError

ADVICE = "Install TensorFlow 2.16 or later into this environment: pip install --upgrade --force-reinstall tensorflow"

# The files that hold the C API, in load order, as the Linux, macOS and Windows wheels lay them out.
_LAYOUTS = (
    ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2"),
    ("libtensorflow_framework.2.dylib", "libtensorflow_cc.2.dylib"),
    ("python/_pywrap_tensorflow_common.dll",),
)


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


def child_command(module: str, *args: str) -> list[str]:
    """A command that runs `module.main(*args)`. It sees our packages, but not the working folder."""
    ours = os.path.abspath(os.path.join(__file__, *[os.pardir] * (__name__.count(".") + 1)))
    path = [entry for entry in sys.path if entry and entry != os.getcwd()] + [ours]
    code = f"import sys; sys.path[:] = {path!r}; from {module} import main; main(*sys.argv[1:])"
    return [sys.executable, "-S", "-c", code, *args]


def child_environment(verbose: bool) -> dict[str, str]:
    """Our environment, with quiet logs and with the CUDA libraries of the `gpu` extra in reach."""
    environment = dict(os.environ)
    if not verbose:
        environment["TF_CPP_MIN_LOG_LEVEL"] = "2"
    nvidia = os.path.join(os.path.dirname(package_folder()), "nvidia")
    if os.path.isdir(nvidia):
        for variable, leaf in (("LD_LIBRARY_PATH", "lib"), ("PATH", "bin")):
            folders = [os.path.join(nvidia, name, leaf) for name in sorted(os.listdir(nvidia))]
            entries = [*filter(os.path.isdir, folders), environment.get(variable, "")]
            environment[variable] = os.pathsep.join(filter(None, entries))
    return environment
