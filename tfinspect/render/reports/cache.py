"""What `cache` prints."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from tfinspect.api import CacheEntry
from tfinspect.render.report import Column, Listing
from tfinspect.text import size


def cache_listing(entries: Sequence[CacheEntry], folder: str, limit: int) -> Listing[CacheEntry]:
    def used(entry: CacheEntry) -> str:
        return datetime.fromtimestamp(entry.used).isoformat(" ", "seconds")

    columns: list[Column[CacheEntry]] = [
        Column("kind", lambda entry: entry.kind),
        Column("size", lambda entry: entry.bytes, kind="number", shown=lambda entry: size(entry.bytes)),
        Column("last used", used),
        Column("entry", lambda entry: entry.path, "dim", shown=lambda entry: Path(entry.path).name, spare=True),
    ]
    footer = f"{size(sum(entry.bytes for entry in entries))} of at most {size(limit)}, in {folder}"
    return Listing(entries, columns, CacheEntry._asdict, footer=footer, name=lambda entry: entry.path)
