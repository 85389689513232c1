"""The groups of keywords that several methods share. Those of a run are in `run.options`."""

from typing import Annotated, TypedDict

from tfinspect.arguments import Option, Texts
from tfinspect.run.options import RunOptions


class Selection(TypedDict, total=False):
    """Which ops a listing covers. By default: those that the signature needs, with calls opened."""

    types: Annotated[
        Texts, Option("-t", "--type", metavar="TYPE", help="Only this op type.", complete="type", default=())
    ]
    everything: Annotated[bool, Option("-a", "--all", help="Every op, whatever the signature.", default=False)]
    wanted: Annotated[
        Texts, Option("--for", metavar="NAME", help="Only what this output needs.", complete="name", default=())
    ]
    raw: Annotated[bool, Option("--raw", help="Calls stay closed: the top-level graph as stored.", default=False)]
    function: Annotated[
        str | None, Option("--function", metavar="NAME", help="One library function as stored.", complete="function")
    ]


class TraceOptions(RunOptions, Selection, total=False):
    """A trace both runs and lists."""
