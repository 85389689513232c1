"""Finding TensorFlow's files, and starting a Python process that can load them."""

import functools
import importlib.machinery
import os
import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from tfinspect.base.errors import Error, RunError

if TYPE_CHECKING:
    from tfinspect.process.spawn import Process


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


_WORKER = f"{__package__}.worker"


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


def start_early() -> None:
    """Let TensorFlow load while the caller does other work. A failure is reported when the engine is needed."""
    from tfinspect.process import spawn

    with suppress(Error):
        spawn.start_early(_WORKER, *_setting(verbose=False))


def launch(verbose: bool) -> "Process":
    from tfinspect.process import spawn

    arguments, variables = _setting(verbose)
    return spawn.launched(_WORKER, arguments, verbose, variables)


def _setting(verbose: bool) -> tuple[list[str], dict[str, str]]:
    """The worker's arguments, and its variables: for quiet logs, huge pages and the `gpu` extra's CUDA libraries."""
    folder, variables = package_folder(), {} if verbose else {"TF_CPP_MIN_LOG_LEVEL": "2"}
    # Each large tensor is new memory. In small pages, faulting it in is a fifth of a large batch's time.
    variables["GLIBC_TUNABLES"] = os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    if nvidia := nvidia_folders(os.path.dirname(folder)):
        for variable, leaf in (("LD_LIBRARY_PATH", "lib"), ("PATH", "bin")):
            folders = [os.path.join(each, leaf) for each in nvidia]
            entries = [*filter(os.path.isdir, folders), os.environ.get(variable, "")]
            variables[variable] = os.pathsep.join(filter(None, entries))
    return [folder, *libraries_in(folder)], variables


def nvidia_folders(site_packages: str) -> list[str]:
    """The folders under `nvidia/` to search, in order. Each may have a `lib` and a `bin`.

    Up to CUDA 12 each library has a folder of its own. From 13 on they share one, such as `cu13`, which another
    framework may have brought. Some of its files are named like CUDA 12's, so it serves only its own version.
    """
    nvidia = os.path.join(site_packages, "nvidia")
    names = sorted(os.listdir(nvidia)) if os.path.isdir(nvidia) else []
    shared = [name for name in names if re.fullmatch(r"cu\d+", name)]
    own = [name for name in names if name not in shared]
    wanted = _built_for(site_packages) if shared else None
    chosen = own + shared if wanted is None else [name for name in shared if name == wanted] + own
    return [os.path.join(nvidia, name) for name in chosen]


def _built_for(site_packages: str) -> str | None:
    """The CUDA version of TensorFlow's wheel, such as `cu12`, from its requirements: `build_info` is unreliable."""
    from importlib import metadata

    for name in ("tensorflow", "tf-nightly"):
        for wheel in metadata.distributions(name=name, path=[site_packages]):
            if match := re.search(r"nvidia-cudnn-(cu\d+)", " ".join(wheel.requires or ())):
                return match[1]
    return None
