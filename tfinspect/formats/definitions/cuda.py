"""Which of the CUDA libraries that pip has installed are the ones for this TensorFlow."""

import os
import re


def nvidia_folders(site_packages: str) -> list[str]:
    """The folders under `nvidia/` to search, in order. Each may have a `lib` and a `bin`.

    Up to CUDA 12 each library has a folder of its own. From 13 on they share one, such as `cu13`, which another
    framework may have brought. Some of its files have the names of CUDA 12's, so it serves only its own version.
    """
    nvidia = os.path.join(site_packages, "nvidia")
    names = sorted(os.listdir(nvidia)) if os.path.isdir(nvidia) else []
    shared = [name for name in names if re.fullmatch(r"cu\d+", name)]
    own = [name for name in names if name not in shared]
    wanted = _built_for(site_packages) if shared else None
    chosen = own + shared if wanted is None else [name for name in shared if name == wanted] + own
    return [os.path.join(nvidia, name) for name in chosen]


def _built_for(site_packages: str) -> str | None:
    """The CUDA of TensorFlow's wheel, such as `cu12`. Its requirements say so; its `build_info` does not always."""
    from importlib import metadata

    for name in ("tensorflow", "tf-nightly"):
        for wheel in metadata.distributions(name=name, path=[site_packages]):
            if match := re.search(r"nvidia-cudnn-(cu\d+)", " ".join(wheel.requires or ())):
                return match[1]
    return None
