"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import io
import tokenize
import warnings
import zipfile
import zlib

import numpy as np

from tfinspect.feeds.slot import UnfitError
from tfinspect.tensors.arrays import Array

MAGIC = (b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")


def load(data: bytes) -> dict[str, Array]:
    """The arrays of an .npz by key, or that of an .npy under the empty key."""
    if not data.startswith(MAGIC):
        what = "a pickle, which is never loaded as it can run code" if data[:1] == b"\x80" else "not a NumPy file"
        raise UnfitError(f"it is {what}. Write it with numpy.save")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            loaded = np.load(io.BytesIO(data), allow_pickle=False)
            found = {"": loaded} if isinstance(loaded, np.ndarray) else {key: loaded[key] for key in loaded.files}
    except (ValueError, OSError, EOFError, SyntaxError, TypeError, RuntimeError, MemoryError, OverflowError,
            zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:  # fmt: skip
        if "pickle" in str(error):
            raise UnfitError(
                "it holds pickled objects, which are never loaded as they can run code. "
                "Save it again with a numeric or string dtype"
            ) from None
        raise UnfitError(f"it is damaged or truncated ({' '.join(str(error).split())[:100]}). Save it again") from None
    return {key: array for key, array in found.items() if isinstance(array, np.ndarray)}
