"""The file that lists the permitted op types."""

import json
import os
import re

from tfinspect import files
from tfinspect.arguments import PathLike
from tfinspect.errors import UsageError


def read_op_types(path: PathLike) -> set[str]:
    """Type names, apart by lines, commas or spaces, or as the `types` command prints them."""
    text = files.read_text(os.fspath(path))
    try:
        return {entry["type"] if isinstance(entry, dict) else str(entry) for entry in json.loads(text)}
    except (ValueError, KeyError, TypeError, RecursionError):
        words = set(re.findall(r"[A-Za-z_][\w>]*", re.sub(r"#.*", "", text)))
    if not words:
        raise UsageError(f"{path} lists no op types. Make a list with: tfinspect types MODEL -1 > FILE")
    return words
