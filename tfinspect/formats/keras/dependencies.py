"""What the user's code read while a Keras file was exported: modules, data files and environment variables.

The child records each with a fingerprint, and a cached export is used only while every fingerprint is the same.
Installed packages are left out: `installations` covers them.
"""

import os
import site
import sys
import sysconfig
from collections.abc import Collection, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from tfinspect.base import cache, snapshot

_VARIABLE, _FILE = "variable:", "file:"


def fingerprint(name: str) -> str:
    """The state of one dependency now. A file that is absent has one too: it would be imported if it appeared."""
    if name.startswith(_VARIABLE):
        return cache.digest(repr(os.environ.get(name.removeprefix(_VARIABLE))))
    path = Path(name.removeprefix(_FILE))
    try:
        return cache.digest(path) if path.is_file() else "absent"
    except OSError:
        return "unreadable"


def files_among(names: Collection[str]) -> list[Path]:
    return [Path(name.removeprefix(_FILE)) for name in names if name.startswith(_FILE)]


def installations() -> list[str]:
    """What changes when a package is installed or removed, or when imports would search other folders."""
    stamps = [f"{folder} {os.stat(folder).st_mtime_ns}" for folder in _installed() if os.path.isdir(folder)]
    return [sys.version, *stamps, *(each for each in sys.path if each not in ("", os.getcwd()))]


def _installed() -> list[str]:
    folders = [*map(sysconfig.get_path, ("stdlib", "platstdlib")), *site.getsitepackages(), site.getusersitepackages()]
    return sorted({os.path.abspath(folder) for folder in folders})


class Recorder:
    """Watches this process from the time that it is made."""

    def __init__(self, scratch: str, own_variables: Collection[str]) -> None:
        """`scratch` is the export's own folder, and `own_variables` are those that the parent has set for it."""
        ours = str(Path(__file__).parents[2])
        folders = (*_installed(), ours, scratch, "/proc", "/sys", "/dev")
        self._skipped = tuple(os.path.join(each, "") for each in folders)
        self._found: dict[str, tuple[str, object]] = {}
        self._before = set(sys.modules)
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)
        self._compile_from_source()
        self._watch_variables(own_variables)

    def result(self) -> dict[str, str]:
        """Each dependency's fingerprint. A file that changed meanwhile gets a random one, which never matches."""
        for name in set(sys.modules) - self._before:  # compiled extensions are loaded without an `open`
            self._record_file(getattr(sys.modules[name], "__dict__", {}).get("__file__"))
        return {
            name: seen if stamp == _stamp(name) else os.urandom(8).hex()
            for name, (seen, stamp) in list(self._found.items())
        }

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        """As a finder it finds nothing, but records each place where the module could be."""
        leaf = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            self._record_file(os.path.join(folder, f"{leaf}.py"))
            self._record_file(os.path.join(folder, leaf, "__init__.py"))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_CREAT):
            self._record_file(arguments[0])

    def _is_users(self, path: str) -> bool:
        return not os.path.abspath(path).startswith(self._skipped)

    def _record_file(self, path: object) -> None:
        if isinstance(path, str | bytes | os.PathLike) and self._is_users(os.fsdecode(path)):
            self._record(_FILE + os.fsdecode(path))

    def _record(self, name: str) -> None:
        if name not in self._found:
            self._found[name] = "", (stamp := _stamp(name))  # fingerprinting re-enters this method
            self._found[name] = fingerprint(name), stamp

    def _compile_from_source(self) -> None:
        """Python trusts a .pyc if its source has the same size and the same mtime, to the second."""
        original = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if not self._is_users(loader.path):
                return original(loader, name)
            return loader.source_to_code(loader.get_data(loader.path), loader.path)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]

    def _watch_variables(self, own: Collection[str]) -> None:
        kind: Any = type(os.environ)
        original = kind.__getitem__

        def get(environ: object, key: str | bytes) -> object:
            if os.fsdecode(key) not in own and self._is_called_by_user():
                self._record(_VARIABLE + os.fsdecode(key))
            return original(environ, key)

        kind.__getitem__ = get

    def _is_called_by_user(self) -> bool:
        """Whether the nearest caller past `os.getenv` and the like is the user's code."""
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
            frame = frame.f_back
        return self._is_users(frame.f_code.co_filename)


def _stamp(name: str) -> object:
    return snapshot.stamp(Path(name.removeprefix(_FILE))) if name.startswith(_FILE) else None
