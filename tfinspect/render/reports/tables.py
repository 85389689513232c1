"""The reports that are one plain table: `types`, `functions`, `shapes`, `devices`, `feeds` and `cache`."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from tfinspect.api.records import Feed, Function, OutputShape, TypeCount
from tfinspect.backends.request import Device
from tfinspect.base.cache import CacheEntry
from tfinspect.base.text import brief, count, size, some
from tfinspect.render.report import Listing
from tfinspect.render.screen import DTYPE, SHAPE, TYPE, WARN, Column, numeric
from tfinspect.tensors.shapes import shape_text


def type_listing(counts: Sequence[TypeCount]) -> Listing[TypeCount]:
    columns: list[Column[TypeCount]] = [
        Column("type", lambda row: row.type, TYPE),
        Column("count", lambda row: row.count, kind="number"),
        Column("", lambda row: row.registered, WARN, shown=lambda row: "" if row.registered else "not registered"),
    ]
    footer = f"{count(sum(row.count for row in counts), 'op')} of {count(len(counts), 'type')}"
    return Listing(counts, columns, lambda row: row._asdict(), footer=footer)


def function_listing(functions: Sequence[Function]) -> Listing[Function]:
    def record(function: Function) -> dict[str, object]:
        return function._asdict() | {
            "arguments": [{"name": name, "dtype": dtype} for name, dtype in function.arguments.items()],
            "results": [{"dtype": dtype} for dtype in function.results],
        }

    def joined(types: Iterable[str | None]) -> str:
        return ",".join(dtype or "?" for dtype in types)

    columns: list[Column[Function]] = [
        Column("name", lambda row: row.name, kind="name"),
        numeric("arguments", lambda row: joined(row.arguments.values()), lambda row: len(row.arguments), DTYPE),
        numeric("results", lambda row: joined(row.results), lambda row: len(row.results), DTYPE),
        Column("ops", lambda row: row.ops, kind="number"),
        Column("callers", lambda row: ",".join(row.callers), "dim", shown=lambda row: some(row.callers, 1)),
    ]
    return Listing(functions, columns, record)


def shape_listing(shapes: Sequence[OutputShape]) -> Listing[OutputShape]:
    columns: list[Column[OutputShape]] = [
        Column("name", lambda row: row.name, kind="name"),
        Column("dtype", lambda row: row.dtype or "?", DTYPE),
        Column("shape", lambda row: shape_text(row.shape), SHAPE),
    ]
    return Listing(shapes, columns, lambda row: row._asdict())


def device_listing(devices: Sequence[Device]) -> Listing[Device]:
    columns: list[Column[Device]] = [
        Column("name", lambda row: row.short_name),
        Column("type", lambda row: row.type),
        Column("memory", lambda row: row.memory, kind="number", shown=lambda r: size(r.memory) * (r.type != "CPU")),
        Column("full name", lambda row: row.name, "dim"),
    ]
    return Listing(devices, columns, lambda row: row._asdict() | {"name": row.short_name, "full_name": row.name})


def feed_listing(feeds: Sequence[Feed]) -> Listing[Feed]:
    def record(feed: Feed) -> dict[str, object]:
        return {"name": feed.output.name, "dtype": feed.dtype, "shape": feed.array.shape, "value": feed.source}

    columns: list[Column[Feed]] = [
        Column("name", lambda row: row.output.name, kind="name"),
        Column("dtype", lambda row: row.dtype, DTYPE),
        Column("shape", lambda row: shape_text(row.array.shape), SHAPE),
        Column("value", lambda row: row.source, shown=lambda row: brief(row.source, 40)),
    ]
    return Listing(feeds, columns, record)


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
