"""What each sample should give: a class, or real values."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import TypeAlias
from unicodedata import normalize

import numpy as np

from tfinspect.base import files, notes
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, count, did_you_mean, some
from tfinspect.data.sources import Source, source_for
from tfinspect.data.stream import Sample, Stream
from tfinspect.feeds import tables
from tfinspect.feeds.convert import convert
from tfinspect.feeds.slot import Slot, UnfitError
from tfinspect.run.inputs import reading_of
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array

Entry: TypeAlias = "str | Array"  # a class's name, or numbers


class Truth:
    """It is read in step with the samples. `exists` is false if there is neither a source nor class folders."""

    def __init__(self, given: object, stream: Stream, labels: Sequence[str]) -> None:
        self._labels, self._shown = labels, "the truth"
        self._source = source = _source(given, stream)
        self.exists = source is not None
        if source:
            stream.refuse_other_count(source)
            self._shown = source.shown
        self._entries: Iterator[tuple[int, object]] = enumerate(source.values() if source else ())
        self._numbers: dict[str, int] = {}
        self.names: Sequence[str] = labels  # of the classes, by number, where they have any
        self.is_real: bool | None = None  # known once `settle` has seen the model's output

    def of(self, sample: Sample) -> Entry:
        """Samples must come in their order."""
        if not self._source:
            if sample.truth is None:
                raise UsageError(
                    "The samples are in no class folders, so nothing says what is right. Give "
                    f"{spelled().name('truth')}."
                )
            return self._entry(sample.truth)
        for number, value in self._entries:
            if number == sample.number:
                return self._entry(value)
        raise UsageError(f"{self._shown} ends before the sample {sample.name}. Give one entry for each sample.")

    def settle(self, first: Entry, output: Array) -> None:
        """Decide between classes and real values, and give names their numbers. `output` is one sample's."""
        is_repeatable = self._source and self._source.total is not None
        entries: Iterable[Entry] = (
            map(self._entry, self._source.values()) if self._source and is_repeatable else [first]
        )
        size = (
            2 if output.size == 1 and output.dtype.kind in "fb" else output.size if output.dtype.kind == "f" else None
        )
        names, self.is_real = set(), False
        for entry in entries:
            if isinstance(entry, str):
                names.add(entry)
            elif not _is_class(entry, output):
                self.is_real = True
                break
        if self.is_real or not (names or self._labels):
            return
        if self._labels and size and len(self._labels) != size and output.size > 1:
            raise UsageError(
                f"There are {count(len(self._labels), 'label')}, but the output has {size:,} classes. Give one for "
                "each."
            )
        if names:
            self._number(names, size, bool(is_repeatable))

    def class_of(self, entry: Entry, sample: str, size: int | None) -> int:
        if isinstance(entry, str) and entry not in self._numbers:
            self._number({entry}, size, False)
        number = (
            self._numbers[entry] if isinstance(entry, str) else int(entry.argmax() if entry.size > 1 else entry.item())
        )
        if number < 0 or (size and number >= size):
            raise UsageError(
                f"The sample {sample} has the class {number}, but the output has {size or 'no such'} classes, from 0. "
                f"Number them from 0, or name them with {spelled().name('labels')}."
            )
        return number

    def _number(self, names: set[str], size: int | None, is_complete: bool) -> None:
        is_first = not self._numbers
        if self._labels and not (all(map(str.isdecimal, names)) and names.isdisjoint(self._labels)):
            known = {
                _plain(label): [n for n, each in enumerate(self._labels) if _plain(each) == _plain(label)]
                for label in names
            }
            for name in names:
                if (
                    len(found := [n for n in known[_plain(name)] if self._labels[n] == name] or known[_plain(name)])
                    != 1
                ):
                    advice = did_you_mean(name, self._labels) or " Name the classes as the labels do."
                    raise UsageError(
                        f"The class {brief(name)} is among the labels {count(len(found), 'time')}.{advice}"
                    )
                self._numbers[name] = found[0]
            how = "by the labels"
        elif all(map(str.isdecimal, names)):
            self._numbers |= {name: int(name) for name in names}
            how = "by their own numbers"
        elif not is_complete or (size and len(names) != size):
            raise UsageError(
                f"{self._shown} names {len(names):,} classes ({some(sorted(names))}), and the output has "
                f"{size or 'an unknown number'}, so their order is not known. Give it with {spelled().name('labels')}."
            )
        else:
            self.names = sorted(names)
            self._numbers = {name: number for number, name in enumerate(self.names)}
            how = f"in sorted order: {some(self.names)}"
        if is_first:
            notes.note(f"The classes are numbered {how}.")

    def _entry(self, value: object) -> Entry:
        try:
            value = value() if callable(value) else value
            array = np.asarray(value)
            if array.size == 1 and isinstance(item := array.item(), str | bytes):
                return item.decode(errors="replace").strip() if isinstance(item, bytes) else item.strip()
            return convert(array, dtypes.FLOAT64)
        except UnfitError as error:
            raise UsageError(f"Cannot use {self._shown} as the truth: {error}.") from None


def _is_class(entry: Array, output: Array) -> bool:
    if entry.size > 1:
        return entry.size == output.size and entry.ndim == 1 and np.count_nonzero(entry) == 1 == entry.sum()
    is_whole = bool(entry.size and float(entry.item()).is_integer())
    return is_whole and (output.size > 1 or output.dtype.kind != "f" or entry.item() in (0, 1))


def _plain(name: str) -> str:
    return normalize("NFC", name).casefold().replace("_", " ")


def _source(given: object, stream: Stream) -> Source | None:
    names = stream.first.names or ()
    if given is None:
        if not any("/" in name for name in names):
            return None
        if loose := [name for name in names if "/" not in name]:
            raise UsageError(
                f"{some(loose, 3)} is in no class folder. Move it into one, or give {spelled().name('truth')}."
            )
        return Source(lambda: (name.partition("/")[0] for name in names), len(names), stream.first.shown)
    if isinstance(given, str | os.PathLike) and os.fspath(given).lower().endswith((".csv", ".tsv", ".txt")):
        path = os.path.expanduser(os.fspath(given))
        try:
            entries = _from_table(path, stream)
        except UnfitError as error:
            raise UsageError(f"Cannot read {path}: {str(error).rstrip('.')}.") from None
        return Source(lambda: entries, len(entries), path)
    is_text = isinstance(given, str | os.PathLike) and not os.fspath(given).lower().endswith(".jsonl")
    return source_for(
        given, Slot("label", dtypes.STRING if is_text else dtypes.FLOAT64, None), reading_of(stream.request.options)
    )


def _from_table(path: str, stream: Stream) -> Sequence[object]:
    """A column of classes, rows of numbers, or the names of samples with their classes."""
    lines = tables.lines_of(text := files.read_text(path))
    is_list = path.lower().endswith(".txt") and not stream.first.names
    rows = [
        [cell.strip() for cell in row.cells] for row in tables.split_rows(lines, tables.delimiter_of(lines, None))[0]
    ]
    used = [at for at in range(max(map(len, rows))) if any(at < len(row) and row[at] for row in rows)]
    rows = [[row[at] if at < len(row) else "" for at in used] for row in rows]
    if len(used) > 1 and stream.first.names and (entries := _by_name(rows, stream.first.names, path)):
        return entries
    if any(map(_is_number, rows[-1])) and not (is_list and not all(map(_is_number, rows[-1]))):
        return tables.numbers(text, path, None if len(used) > 1 else 1, stream.request.options["decimal"])
    names = [" ".join(filter(None, row)) for row in rows]
    if stream.first.total == len(names) - 1 and names.count(names[0]) == 1:
        notes.note(f"{path}: took '{brief(names[0])}' as a heading.")
        return names[1:]
    return names


def _by_name(rows: Sequence[Sequence[str]], names: Sequence[str], path: str) -> list[object]:
    """Empty if no column has the samples' names. One may be a path, or lack its folder or its suffix."""
    known: dict[str, list[int]] = {}
    for number, name in enumerate(normalize("NFC", each) for each in names):
        for form in {name, PurePosixPath(name).name, str(PurePosixPath(name).with_suffix("")), Path(name).stem}:
            known.setdefault(form, []).append(number)

    def samples_of(cell: str) -> list[int]:
        parts = normalize("NFC", cell).replace("\\", "/").split("/")
        return next((known[form] for at in range(len(parts)) if (form := "/".join(parts[at:])) in known), [])

    column = max(range(len(rows[0])), key=lambda at: len({tuple(samples_of(row[at])) for row in rows} - {()}))
    matched = [(samples_of(row[column]), row) for row in rows if samples_of(row[column])]
    if not matched or (len(matched) < len(rows) / 2 and all(_is_number(row[column]) for _, row in matched)):
        return []
    others = [at for at in range(len(rows[0])) if at != column and any(row[at] for _, row in matched)]
    heading = [] if samples_of(rows[0][column]) else [cell.lower() for cell in rows[0]]
    titled = [at for at in others if heading and heading[at] in ("label", "class", "target", "category", "truth", "y")]
    others = titled if len(titled) == 1 else [at for at in others if not heading or heading[at]]
    if len(others) != 1 and not (others and all(_is_number(row[at]) for _, row in matched for at in others)):
        raise UnfitError("it is not clear which column has the classes. Head that one 'label'")
    found: dict[int, list[str]] = {}
    for numbers, row in matched:
        if len(numbers) > 1:
            raise UnfitError(f"{brief(row[column])} fits {some(names[each] for each in numbers)}. Write its folder too")
        if found.setdefault(numbers[0], cells := [row[at] for at in others]) != cells or not all(cells):
            raise UnfitError(
                f"it gives {brief(row[column])} {'two classes' if all(cells) else 'no class'}. Give it one"
            )
    if missing := list(itertools.islice((name for at, name in enumerate(names) if at not in found), 4)):
        raise UnfitError(
            f"it names {len(found):,} of the {len(names):,} samples, and lacks {some(missing, 3)}. Add a row for each"
        )
    is_numeric = all(_is_number(cell) for cells in found.values() for cell in cells)
    return [[float(c.replace(",", ".")) for c in found[at]] if is_numeric else found[at][0] for at in range(len(names))]


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True
