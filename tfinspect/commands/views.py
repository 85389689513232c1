"""The options that choose how a value is shown, which `eval` and `explore` share."""

from typing import Annotated

from tfinspect.base.arguments import Option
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
