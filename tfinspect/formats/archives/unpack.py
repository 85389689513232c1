"""Unpacking an archive into the cache, once for each content."""

import errno
import lzma
import stat
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from tfinspect.base import cache, files, limits, notes
from tfinspect.base.errors import LimitError, ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.base.text import brief, printable, size
from tfinspect.formats import detect

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)
_BY_HAND = "If you trust it, unpack it yourself and open what it holds."


def is_archive(path: Path) -> bool:
    """A zip that is itself a model of some library, such as a .keras file, does not count."""
    with path.open("rb") as file:
        head = file.read(4)
    try:
        if not head.startswith(b"PK"):  # a zip may have bytes in front, as a MediaPipe .task has
            return tarfile.is_tarfile(path) or zipfile.is_zipfile(path)
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (*_DAMAGE, NotImplementedError):
        return not head.startswith(b"\x1f\x8b")  # unpacking says what is wrong. A gzip may be a graph instead
    return not detect.is_keras_zip(path) and not any(name.endswith("/data.pkl") for name in names)


def unpacked(path: Path) -> Path:
    """The folder with the archive's members."""

    def fill(entry: Path) -> None:
        (target := entry / "members").mkdir()
        try:
            with notes.progress(f"Unpacking {printable(path.name)}"), path.open("rb") as file:
                is_zip = file.read(2) == b"PK" or (not tarfile.is_tarfile(path) and zipfile.is_zipfile(path))
                (_unzip if is_zip else _untar)(path, target, _Gate(path))
        except _DAMAGE as error:
            raise _explained(path, error) from None
        except (RuntimeError, NotImplementedError) as error:  # a password, or a rare kind of compression
            raise ReadError(f"Cannot unpack {path}: {brief(str(error), 120)}. {_BY_HAND}") from None
        snapshot.verify()

    snapshot = Snapshot([path])
    return cache.entry("archive", cache.digest(path), fill) / "members"


def refuse_deep(archive: Path, member: str) -> None:
    if len(PureWindowsPath(member).parts) - 1 > limits.ARCHIVE_DEPTH:
        raise LimitError(f"{archive} has folders nested more than {limits.ARCHIVE_DEPTH} deep, the limit. {_BY_HAND}")


class _Gate:
    """Refuses a member before it is written."""

    def __init__(self, path: Path) -> None:
        self._path, self._members, self._bytes = path, 0, 0
        plausible = max(limits.UNPACKED_FREELY, limits.UNPACKED_RATIO * path.stat().st_size)
        self._most = min(plausible, limits.UNPACKED_BYTES)

    def admit(self, name: str, length: int, is_plain: bool) -> None:
        place = PureWindowsPath(name)  # it knows both kinds of slash
        # `a:b` is a plain name, except on Windows, where it is `b` on drive A.
        if place.root or (place.drive and sys.platform == "win32") or ".." in place.parts or not is_plain:
            why = "would land outside its folder" if is_plain else "is a link or a device"
            raise ReadError(f"{self._path} is not unpacked, as its member {brief(name, 200)} {why}. {_BY_HAND}")
        refuse_deep(self._path, name)
        self._members += 1
        if self._members > limits.ARCHIVE_MEMBERS:
            raise LimitError(f"{self._path} has more than {limits.ARCHIVE_MEMBERS:,} members, the limit. {_BY_HAND}")
        self.count(length)

    def count(self, length: int) -> None:
        self._bytes += length
        if self._bytes > self._most:
            most = size(self._most)
            raise LimitError(f"{self._path} unpacks to more than {most}, the limit for its size. {_BY_HAND}")


def _unzip(path: Path, target: Path, gate: _Gate) -> None:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            member.filename = member.filename.replace("\\", "/")  # as Windows PowerShell writes them
            gate.admit(member.filename, member.file_size, not stat.S_ISLNK(member.external_attr >> 16))
        archive.extractall(target, archive.infolist())


def _untar(path: Path, target: Path, gate: _Gate) -> None:
    if not hasattr(tarfile, "data_filter"):
        raise ReadError(f"{path} is not unpacked: that is safe only from Python 3.10.12 and 3.11.4 on. {_BY_HAND}")
    with tarfile.open(path) as archive:
        for member in archive:
            gate.admit(member.name, member.size, member.isfile() or member.isdir())
            archive.extract(member, target, filter="data")
        # tarfile takes a damaged header for the end, and never reads as far as the compression's checksum.
        assert archive.fileobj
        archive.fileobj.seek(archive.offset)
        end = archive.fileobj.read(tarfile.BLOCKSIZE)
        if len(end) < tarfile.BLOCKSIZE:
            raise EOFError
        if any(end):
            raise tarfile.ReadError("a member's header is damaged")
        while rest := archive.fileobj.read(1 << 20):
            gate.count(len(rest))


def _explained(path: Path, error: Exception) -> ReadError:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ReadError(
            f"Cannot unpack {path} into {cache.folder()}: {files.reason(error)}. "
            "Make room there, or set XDG_CACHE_HOME to a folder on another disk."
        )
    has_no_directory = isinstance(error, zipfile.BadZipFile) and "not a zip" in str(error)
    if isinstance(error, EOFError) or has_no_directory or "end of data" in str(error) or "truncated" in str(error):
        return ReadError(f"{path} is truncated: the archive stops at byte {path.stat().st_size:,}. Fetch it again.")
    return ReadError(f"{path} is a corrupt archive: {brief(str(error).splitlines()[0], 120)}. Fetch it again.")
