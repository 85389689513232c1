"""The user's cache folder: unpacked archives, exports and computed results, keyed by content.

It holds users' models, so only the user may read it. Several processes may use it at once: an entry is a folder that
appears whole, by a rename, and each process holds a shared lock on the entries that it uses. Nothing depends on it.
"""

import atexit
import os
import stat
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from tfinspect.base import files, limits
from tfinspect.base.errors import Error, UsageError

if sys.platform != "win32":
    import fcntl

LIMIT_VARIABLE = "TFINSPECT_CACHE_GB"
_DRAFT = ".draft-"
_RECORD = ".record"  # the file in which an entry lists its others
_YOUNG_DRAFT = 60  # seconds, within which the process that made it may not have locked it yet

_held: dict[Path, int] = {}  # the descriptor that holds the lock on each entry in use
_temporary: dict[str, Path] = {}  # the entries that could not go into the cache


class CacheEntry(NamedTuple):
    kind: str  # "definitions", "archive", "keras", "imports" or "shapes"
    path: str
    bytes: int
    used: float  # when it was last used, in seconds since 1970


def folder() -> Path:
    return platformdirs.user_cache_path("tfinspect")


def limit() -> int:
    """In bytes."""
    text = os.environ.get(LIMIT_VARIABLE)
    try:
        return max(0, int(float(text) * 1e9)) if text else limits.CACHE_BYTES
    except (ValueError, OverflowError):
        raise UsageError(f"{LIMIT_VARIABLE} is not a number. Set it to the cache's size in GB, such as 20.") from None


def digest(*parts: Path | bytes | str) -> str:
    """A key for some files' contents and some other facts."""
    import hashlib

    total = hashlib.sha256()
    for part in parts:
        own = hashlib.sha256()
        if isinstance(part, Path):
            with part.open("rb") as file:
                while block := file.read(1 << 20):
                    own.update(block)
        else:
            own.update(os.fsencode(part))
        total.update(own.digest())
    return total.hexdigest()[:32]


def find(kind: str, key: str) -> Path | None:
    """An entry's folder, if there is one. It is not removed while this process lives."""
    path = folder() / f"{kind}-{key}"
    with suppress(OSError):
        if _is_private(path.parent):
            _hold(path)
            if _is_whole(path):
                with suppress(OSError):
                    os.utime(path)
                return path
            discard(path)
    return _temporary.get(path.name)


def entry(kind: str, key: str, fill: Callable[[Path], str | None]) -> Path:
    """As `find`, but `fill` makes a missing entry, in the empty folder that it is given. Its errors pass through.

    If the entry's dependencies are known only once it is made, `fill` returns the key under which to keep it.
    Where the cache cannot be written, the entry is in a temporary folder that goes when the process ends.
    """
    if found := find(kind, key):
        return found
    root, most = folder(), limit()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=root)) if _is_private(root) else None
    except OSError:
        draft = None
    if draft is None:
        draft = Path(tempfile.mkdtemp(prefix="tfinspect-"))
        atexit.register(_remove, draft)
        return _temporary.setdefault(f"{kind}-{fill(draft) or key}", draft)
    try:
        _hold(draft)
        key = fill(draft) or key
    except BaseException:
        discard(draft)
        raise
    path = root / f"{kind}-{key}"
    try:
        (draft / _RECORD).write_bytes(_listing(draft))
        draft.rename(path)
        if draft in _held:
            _held[path] = _held.pop(draft)
    except OSError:  # another process was first, or still uses a damaged one
        if not (found := find(kind, key)):
            atexit.register(discard, draft)
            return _temporary.setdefault(path.name, draft)
        discard(draft)
    trim(most)
    return path


def recall(kind: str, key: str) -> bytes | None:
    """What `remember` was given, if it is still there and undamaged."""
    path = _small_file(kind, key)
    try:
        data = path.read_bytes() if _is_private(path.parent) and path.is_file() else b""
    except OSError:
        return None
    return data[4:] if data[:4] == _checksum(key, data[4:]) else None


def remember(kind: str, key: str, payload: bytes, most: int | None = None) -> None:
    """Keep some bytes as an entry of one file, if the cache can be written. Only the newest `most` of a kind stay."""
    path = _small_file(kind, key)
    with suppress(OSError, Error):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(path.parent):
            with files.write_whole(path) as file:
                file.write(_checksum(key, payload) + payload)
            others = sorted(path.parent.glob(f"{kind}-*"), key=os.path.getmtime)[:-most] if most else []
            for old in others:
                old.unlink()


def _small_file(kind: str, key: str) -> Path:
    return folder() / f"{kind}-{key if key.isalnum() else format(zlib.crc32(key.encode()), '08x')}"


def _checksum(key: str, payload: bytes) -> bytes:
    return zlib.crc32(payload, zlib.adler32(key.encode())).to_bytes(4, "big")


def discard(path: Path) -> None:
    """Remove an entry that has proved damaged, so that it is made anew."""
    _release(path)
    _temporary.pop(path.name, None)
    _remove(path)


def entries() -> list[CacheEntry]:
    """The one that was used longest ago comes first."""
    found = []
    for path in folder().iterdir() if os.access(folder(), os.R_OK) else ():
        with suppress(OSError):  # another process has just removed it
            kind = path.name.lstrip(".").partition("-")[0]
            found.append(CacheEntry(kind, str(path), _bytes_in(path), path.lstat().st_mtime))
    return sorted(found, key=lambda each: each.used)


def trim(most: int) -> list[CacheEntry]:
    """Remove the oldest entries until the rest have at most so many bytes, and return them. Those in use stay."""
    listed, removed = entries(), []
    total = sum(each.bytes for each in listed)
    for each in listed:
        is_draft = each.kind == "draft"
        is_due = time.time() - each.used > _YOUNG_DRAFT if is_draft else total > most or not most
        if is_due and _remove(Path(each.path)):
            total -= each.bytes
            removed.append(each)
    return removed


def _bytes_in(path: Path) -> int:
    return sum(status.st_size for _, status in _files_in(path))


def _listing(path: Path) -> bytes:
    found = sorted((os.path.relpath(name, path), s.st_size, s.st_mtime_ns) for name, s in _files_in(path))
    return ascii([each for each in found if each[0] != _RECORD]).encode()


def _files_in(path: Path) -> Iterator[tuple[str, os.stat_result]]:
    """All but the folders, at any depth. It follows no link, and leaves out what cannot be read."""
    waiting = [str(path)]
    while waiting:
        with suppress(OSError):
            status = os.lstat(name := waiting.pop())
            if stat.S_ISDIR(status.st_mode):
                waiting += [os.path.join(name, inner) for inner in os.listdir(name)]
            else:
                yield name, status


def _is_whole(path: Path) -> bool:
    """A tool that cleans up disks may have removed or changed some of its files."""
    record = path / _RECORD
    return record.is_file() and record.read_bytes() == _listing(path)


def _is_private(root: Path) -> bool:
    """Whether the folder is this user's alone, or could be made so. Another user could plant a model in it."""
    status = root.stat()
    if sys.platform != "win32":
        if status.st_uid != os.getuid():
            return False
        if status.st_mode & 0o077:
            root.chmod(status.st_mode & 0o700)
    return True


def _hold(path: Path) -> None:
    """Raises OSError if the entry is not there."""
    if path in _held and not _is_same(path, _held[path]):
        _release(path)
    if sys.platform == "win32":  # it cannot lock a folder
        path.stat()
    elif path not in _held:
        _held[path] = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(_held[path], fcntl.LOCK_SH)
        if not _is_same(path, _held[path]):
            _release(path)
            raise FileNotFoundError(path)


def _is_same(path: Path, descriptor: int) -> bool:
    return path.exists() and os.path.samestat(path.stat(), os.fstat(descriptor))


def _release(path: Path) -> None:
    if path in _held:
        os.close(_held.pop(path))


def _remove(path: Path) -> bool:
    """False if it is in use. It is renamed first, so that no process finds half of it."""
    try:
        with ExitStack() as cleanup:
            if path.is_symlink() or not path.is_dir():
                path.unlink()
                return True
            path.chmod(0o700)
            if sys.platform != "win32":
                cleanup.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove_tree(path.rename(path.with_name(f"{_DRAFT}{os.urandom(6).hex()}")))
    except OSError:
        return False
    return True


def _remove_tree(root: Path) -> None:
    """`shutil.rmtree` recurses, and fails on deep folders. Here each is first moved to the top."""
    waiting = list(root.iterdir())
    while waiting:
        path = waiting.pop()
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            continue
        path.chmod(0o700)
        for inner in path.iterdir():
            if inner.is_dir() and not inner.is_symlink():
                inner.chmod(0o700)  # a folder that is moved must be writable
            waiting.append(inner.rename(root / os.urandom(8).hex()))
        path.rmdir()
    root.rmdir()
