"""Names as people read them."""

from tfinspect.api import without_calls


def plain_name(name: str) -> str:
    """A name without the calls around it. A call itself keeps its name."""
    return "/".join(without_calls(name)) or name
