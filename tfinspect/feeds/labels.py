"""Files of class names."""

import json

from tfinspect.base import files
from tfinspect.base.errors import UsageError


def read_labels(path: str) -> list[str]:
    """Lines, a JSON list, or a JSON object whose keys are the indices."""
    text = files.read_text(path)
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict):
        indices = list(map(str, range(len(parsed))))
        if missing := [index for index in indices if index not in parsed]:
            raise UsageError(
                f'{path} is a JSON object without the key "{missing[0]}". '
                "Give one whose keys count the classes from 0, a JSON list, or one label on each line."
            )
        parsed = [parsed[index] for index in indices]
    if not isinstance(parsed, list):
        return [line.strip() for line in text.splitlines() if line.strip()]
    return [str(entry[-1] if isinstance(entry, list) and entry else entry) for entry in parsed]
