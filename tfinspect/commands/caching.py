"""The command that shows and clears the cache."""

from typing import Annotated

from tfinspect import api, notes
from tfinspect.arguments import Option
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.render.report import Report
from tfinspect.render.reports.cache import cache_listing
from tfinspect.text import count, size


@command("cache", "cache --clear", columns="kind, bytes, used, path", models="none")
def cache(
    context: Context,
    clear: Annotated[bool, Option("--clear", help="Remove the entries, but for those that are in use.")],
    action: Annotated[str | None, Option(choices=("clear",), help="The same as --clear.")] = None,
) -> Report:
    """What is kept between commands: unpacked archives, exported Keras files, shapes and TensorFlow's definitions.

    All of it can be made again. TFINSPECT_CACHE_GB sets its size, past which the oldest entries go.
    """
    if clear or action:
        removed = api.clear_cache()
        notes.note(f"Removed {count(len(removed), 'item')}, {size(sum(each.bytes for each in removed))}.")
    return cache_listing(api.cache_entries(), api.cache_folder(), api.cache_limit())
