"""The options that choose how a value is shown, which `eval` and `explore` share."""

import json
from typing import Annotated

from tfinspect.base import files
from tfinspect.base.arguments import Option
from tfinspect.base.errors import UsageError
from tfinspect.commands.options import file_option

Full = Annotated[bool, Option("--full", help="Show every value.")]
View = Annotated[
    str | None, Option("--view", choices=("hist", "heatmap", "image", "topk"), help="Another way to see the values.")
]
PictureAxes = Annotated[
    str | None,
    Option(
        "--axes",
        metavar="ROWS,COLS[,TILES]",
        help="The axes that a picture shows: 2,3 for attention weights of the shape batch, heads, q, k.",
    ),
]
Labels = Annotated[str | None, file_option("--labels", "FILE", "Class names for topk, one a line.")]
Top = Annotated[int, Option("-k", "--top", metavar="N", help="How many entries topk shows.")]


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
        return text.rstrip("\r\n").splitlines()
    return [str(entry[-1] if isinstance(entry, list) and entry else entry) for entry in parsed]
