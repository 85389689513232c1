"""The paths whose shapes are likely to be in the cache. This only decides whether to start TensorFlow early."""

import os

from tfinspect.base import cache

_KIND, _KEY = "shapes", "seen"
_MOST = 100


def was_seen(path: str) -> bool:
    return _stamp(path) in _stamps()


def mark_seen(path: os.PathLike[str]) -> None:
    if (stamp := _stamp(path)) and stamp not in (stamps := _stamps()):
        cache.remember(_KIND, _KEY, b" ".join([*stamps[-_MOST:], stamp]))


def _stamps() -> list[bytes]:
    return (cache.recall(_KIND, _KEY) or b"").split()


def _stamp(path: str | os.PathLike[str]) -> bytes | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return b"%x-%x" % (status.st_ino, status.st_ctime_ns)
