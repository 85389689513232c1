"""Telling from its first bytes what a file is, and describing files that are not models, with what to do instead."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tfinspect.base import files
from tfinspect.base.errors import ReadError
from tfinspect.base.notes import spelled
from tfinspect.formats import wire

HEAD = 1 << 16  # how many of a file's first bytes decide what it is
LFS_POINTER = "a Git LFS pointer, not the file itself. Fetch it with: git lfs install && git lfs pull"
_PIPED_KERAS = "a Keras file in a pipe or a gzip. Save it as a plain file, and open that"
_PIPED_TFJS = "a TensorFlow.js model in a pipe or a gzip, or a damaged one. Open its model.json, beside its shards"
_TFJS = rb'(?s)(\xef\xbb\xbf)?\s*\{.*"(modelTopology|weightsManifest|graph-model|layers-model)"'
MAPPED_GRAPH = (
    "a memory-mapped graph, a package that convert_graphdef_memmapped_format makes for mobile apps. "
    "Open the frozen graph that it was made from"
)
_PYTORCH = "a PyTorch file or another Python pickle. tfinspect reads TensorFlow graphs; Netron can view it"
_ONNX_TEXT = "an ONNX model as text. Save it in binary, with onnx.save, and open that"
_PIPED_ARCHIVE = "an archive in a pipe or a gzip, or one that is truncated. Save it whole as a file, and open that"
_FEED_IT = "not a model. To feed it to one:"  # `describe` adds how

# How TensorFlow's graphs start: the top-level fields of each message in text, and patterns for binary.
TEXT_FIELDS = {
    "GraphDef": b"node library versions",
    "SavedModel": b"saved_model_schema_version meta_graphs",
    "MetaGraphDef": b"meta_info_def graph_def saver_def collection_def signature_def",
}
NODE_START = rb"\n[\x80-\xff]{0,4}[\x01-\x7f]\n[\x80-\xff]?[\x01-\x7f][^\x00-\x1f]+(\x12|\Z)"
GRAPH_START = re.compile(
    rb"\x08\x01\x12|" + NODE_START + rb"|\n[\x80-\xff]{0,3}[\x01-\x7f](\n.v?[\d.]|\x12.{1,3}\n)", re.S
)


class Format(NamedTuple):
    """The files of a runtime other than TensorFlow. The registry of backends lists them."""

    name: str
    suffix: str
    accepts: Callable[[bytes], bool]  # by a file's first bytes


# A pattern for a file's first bytes, and what such a file is.
_SIGNS = (
    (rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)", LFS_POINTER),
    (rb"/annex/objects/", "a git-annex pointer, not the file itself. Fetch it with: git annex get"),
    (
        rb"(?is)(\xef\xbb\xbf)?\s*(<!--.*?-->\s*)?<(!doctype|html|head|body|\?xml)",
        "an HTML or XML page, not a model: the download saved a web page. Download it again from its raw link",
    ),
    (rb"\x89HDF\r\n", _PIPED_KERAS),
    (rb"(?s).{257}ustar", _PIPED_ARCHIVE),
    (
        rb"BZh[1-9]1AY|\xfd7zXZ",
        "a truncated or corrupt archive, or a compressed file that is not a tar. Fetch it again, or decompress it",
    ),
    (
        rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!",
        "compressed in a way that tfinspect does not read. Unpack it, and open what it holds",
    ),
    (
        rb"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f",
        "a Riegeli file, such as a chunked SavedModel (saved_model.cpb), which tf.saved_model.load cannot read either. "
        "Export the model as an ordinary SavedModel, with its weights in variables to keep the graph under 2 GiB",
    ),
    (rb"\x80[\x02-\x05][\x8a\x95c}\](]", _PYTORCH),
    (rb"\x93NUMPY", f"a NumPy array, {_FEED_IT}"),
    (rb"GGUF", "a GGUF model for llama.cpp. tfinspect reads TensorFlow graphs; Netron can view it"),
    (rb'(?s).{4}\0\0\0\0\{"', "a safetensors file: weights without a graph. Open a TensorFlow export of the model"),
    (rb"(?s).{12,40}brain\.Event", "a TensorBoard log in a pipe or a gzip. Save it as a plain file, and open that"),
    (rb"\x89PNG|\xff\xd8\xff", f"an image, {_FEED_IT}"),
    (_TFJS, _PIPED_TFJS),
    (
        rb'(?s)\s*\{.*"(class_name|keras_version)"',
        "a Keras configuration, without weights. Load both in Keras, and open the .keras file that model.save writes",
    ),
    (rb'\s*\{\s*"', "a JSON file, not a TensorFlow graph. Give a .pb, .pbtxt or .meta file, or a SavedModel folder"),
    (rb"(?s).{0,200}\bir_version\s*:", _ONNX_TEXT),
    (rb"(?s)(name:.{0,400})?\blayers?\s*\{.{0,200}\btop:", "a Caffe network. Netron can view it"),
    (
        rb"(?s)(\s*#[^\n]*\n)*\s*model\s*\{\s*(ssd|faster_rcnn|center_net)\b",
        "an Object Detection API configuration, not a graph. Open the exported model beside it",
    ),
)


class UnknownFormatError(ReadError):
    """A file is not a TensorFlow graph. `head` has its first bytes, after any gzip."""

    def __init__(self, message: str, head: bytes = b"") -> None:
        super().__init__(message)
        self.head = head


def refuse_foreign(head: bytes, path: Path) -> None:
    """Raise if a file that starts with `head` is empty, or is known to be something other than a TensorFlow graph."""
    if len(head) < HEAD and not head.strip():
        raise ReadError(f"{path} is empty. The export, copy or download did not finish; make the file again.")
    if what := describe(head, path):
        raise ReadError(f"{path} is {what}")


def describe(head: bytes, path: Path) -> str | None:
    """What a file that starts with `head` is, in words that follow "is", if it is known to be something else."""
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _describe_zip(path)
    what = next((text for pattern, text in _SIGNS if re.match(pattern, head)), None)
    if what and what.endswith(_FEED_IT):
        return f"{what} {spelled().command('eval', spelled().feed('NAME', '@FILE'))}"
    return what


def is_mapped_graph(data: wire.Data) -> bool:
    """Such a file starts with raw weights. Its last 8 bytes give the offset of a directory that names its parts."""
    directory = int.from_bytes(data[-8:], "little")
    if directory >= len(data) - 8:
        return False
    return bool(re.match(rb"(?s)\n.{1,14}\x12.{1,2}memmapped_package://", data[directory : directory + 64]))


def head_of(path: Path) -> bytes:
    """A plain file's first bytes. A pipe is left unread, and what cannot be read is for its reader to report."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(HEAD)
    return b""


def starts_like_graph(head: bytes) -> bool:
    """Whether a file's first bytes are those of a TensorFlow graph, for telling one from the files around it."""
    if not files.is_text(head):
        return bool(GRAPH_START.match(head)) and not describe(head, Path())
    fields = b"|".join(b" ".join(TEXT_FIELDS.values()).split())
    start = rb"(\s*#[^\n]*\n)*\s*((%s)\s*:?\s*[{<]|saved_model_schema_version\s*:)" % fields
    return bool(re.match(start, files.as_utf8(head)))


def is_tfjs(path: Path) -> bool:
    return bool(re.match(_TFJS, head_of(path)))


def keras_form(path: Path) -> str | None:
    """The form of a Keras file: "folder", "hdf5" or "zip". A pipe has none, and is left unread."""
    if path.is_dir():
        return "folder"
    head = head_of(path)
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        return "hdf5"
    return "zip" if head[:2] == b"PK" and is_keras_zip(path) else None


def is_keras_folder(folder: Path) -> bool:
    """Whether it is a .keras file, unzipped."""
    if not all((folder / name).is_file() for name in files.KERAS_FILES):
        return False
    with open(folder / "config.json", "rb") as config:
        return _is_keras([each.name for each in folder.iterdir()], config.read(HEAD))


def is_keras_zip(path: Path) -> bool:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(path) as archive:
            names, head = archive.namelist(), b'"class_name"'  # if it cannot be read, the Keras reader says why
            if "config.json" not in names:
                return False
            with suppress(zipfile.BadZipFile, zlib.error, RuntimeError, EOFError), archive.open("config.json") as file:
                head = file.read(HEAD)
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False
    return _is_keras(names, head)


def _is_keras(names: list[str], config: bytes) -> bool:
    """Other programs write a config.json and a metadata.json too, and people pack those beside a model."""
    has_others = any(not re.match(r"(config|metadata)\.json$|model(_\d+)?\.weights\.|assets/?", name) for name in names)
    return not has_others or ("model.weights.h5" in names and b'"class_name"' in config)


def _describe_zip(path: Path) -> str:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        names = set()
    if {"config.json", "metadata.json"} <= names or "model.weights.h5" in names:
        return _PIPED_KERAS
    if "data.pkl" in names:
        return _PYTORCH
    return _PIPED_ARCHIVE
