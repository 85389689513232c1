"""The report of `diff`, also as GitHub annotations and as JUnit XML."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tfinspect.base import notes
from tfinspect.base.text import count, printable, some
from tfinspect.compare.results import Change, ChangeList, Conversion, Pair
from tfinspect.graph.calls import without_calls
from tfinspect.render import ci_formats
from tfinspect.render.numbers import bar, number
from tfinspect.render.plain import plain
from tfinspect.render.report import Listing
from tfinspect.render.screen import BAD, GOOD, Column, Line, Screen
from tfinspect.render.table import ALARMS, table

_BAR = 12  # characters

_COLUMNS: list[Column[Change]] = [
    Column("kind", lambda change: change.kind, "dim"),
    Column("change", lambda change: change.change, "alarm"),
    Column("name", lambda change: change.name, kind="name"),
    Column("detail", lambda change: change.detail, kind="prose"),
]
_CALLS = re.compile(r"(?<![^ ])((Stateful)?PartitionedCall(_\d+)?/)+")
_MOST_CAUSES = 5
_MOST_SHOWN = 8  # of one kind, on a terminal


class Changes(Listing[Change]):
    def __init__(
        self,
        changes: Sequence[Change],
        models: tuple[str, str] = ("", ""),
        *,
        by_layer: bool = False,
        outputs_only: bool = False,
        unfolded: bool = False,
        remedy: str = "",
    ) -> None:
        """`remedy` is a command that mends the causes among the changes."""
        total = sum(change.is_difference for change in changes)
        footer = count(total, "difference") if total else "No differences."
        super().__init__(changes, _COLUMNS, self._record, footer=footer, name=lambda change: change.name)
        self._models, self._by_layer, self._outputs_only, self._unfolded = models, by_layer, outputs_only, unfolded
        self.status, self._remedy = int(changes.differs if isinstance(changes, ChangeList) else bool(total)), remedy

    def rows(self) -> Iterator[Sequence[str]]:
        yield from super().rows()
        if self._remedy:
            notes.note(f"To keep the worst in float: {self._remedy}")

    def lines(self, screen: Screen) -> Iterator[Line]:
        """A terminal gets the first difference, how far the outputs moved, and the first few changes of each kind."""
        if isinstance(self.items, ChangeList) and self.items.conversion:
            yield from _conversion_lines(self.items.conversion, self.items, screen)
            yield from _sampled_lines(self.items, screen)
            yield from _cause_lines([each for each in self.items if each.kind == "cause"], self._remedy, screen)
            return
        if not (screen.terminal and self.items):
            yield from super().lines(screen)
            return
        values = [change for change in self.items if change.kind == "value" and change.change != "same"]
        outputs = [change for change in values if change.output]
        first = [] if self._outputs_only else values[:1]
        sections = [("Outputs that moved", outputs)] + [
            (f"{kind.capitalize()}s", [change for change in self.items if change.kind == kind])
            for kind in ("signature", "op", "weight")
        ]
        sections[-1][1].sort(key=lambda change: -math.inf if change.relative is None else -change.relative)
        inner = [change for change in values[len(first) :] if not change.output]
        if self._unfolded:
            sections.append(("Other values", inner))
        most = None if self._unfolded else _MOST_SHOWN
        shown = first + [change for _, changes in sections for change in changes[:most] if not change.output]
        shown = [change for change in shown if change.change != "added"]
        yield from screen.share_prefix([change.name for change in shown])
        for change in first:
            where = f"  in the layer {printable(change.layer)}" if change.layer not in (None, change.name) else ""
            yield [("The first difference is at ", "bold"), (screen.short(change.name), BAD), (where, "dim")]
            yield from screen.wrapped(change.detail, indent="  ")
            if not outputs:
                yield [("No output that both return has moved.", GOOD)]
        for title, changes in sections:
            if changes:
                yield [(title, "bold")]
                yield from _entries(changes[:most], screen)
            if folded := len(changes) - len(changes[:most]):
                yield [(f"  and {folded:,} more", "dim")]
        for change in (change for change in self.items if change.change == "same"):
            yield from screen.wrapped(f"The output {change.output} agrees: {change.detail}.", GOOD)
        yield from _sampled_lines(self.items, screen)
        yield from screen.wrapped(self._ending(sections, inner), "dim")

    def text(self, format: str) -> str:
        failing = [change for change in self.items if self.status and change.is_difference]
        failing = failing or [change for change in self.items if self.status and change.output]  # a gate has failed
        if format == "junit":
            cases = [
                ci_formats.Case(f"{_title(change)} {change.name}", change.kind, _sentence(change), fails=True)
                for change in failing
            ]
            return ci_formats.junit("diff", {" against ".join(self._models): cases})
        # GitHub shows only a step's first annotations, so the first value and the outputs come before other values.
        first = next((change for change in self.items if change.kind == "value"), None)
        ordered = sorted(failing, key=lambda c: 0 if c is first or c.output else 2 if c.kind == "value" else 1)
        return "".join(ci_formats.annotation("error", self._models[1], _title(c), _sentence(c)) for c in ordered)

    def _record(self, change: Change) -> dict[str, object]:
        record = {column.title: column.cell(change) for column in _COLUMNS}
        if self._by_layer:
            record["layer"] = change.layer
        if change.other is not None:
            record |= {key: plain(getattr(change, key)) for key in ("layer", "other", "max_error", "snr_db", "cosine")}
        if change.kind == "cause":
            record |= {"layer": change.layer, "snr_db": plain(change.snr_db)}
        added = {
            **{key: getattr(change, key) for key in ("samples", "flipped", "accuracy", "other_accuracy")},
            "relative": change.relative,
            "output": change.output,
            "top_class_agreement": change.top_class_agreement,
        }
        return record | {key: value for key, value in added.items() if value is not None}

    def _ending(self, sections: list[tuple[str, list[Change]]], inner: list[Change]) -> str:
        if self._unfolded or not (inner or any(len(changes) > _MOST_SHOWN for _, changes in sections)):
            return self.footer
        among = f", counting {count(len(inner), 'other value')}" if inner else ""
        grouping = "" if self._by_layer or self._outputs_only else ", and --by layer groups them"
        return f"{self.footer}{among}. --all lists them all{grouping}."


def _entries(changes: Sequence[Change], screen: Screen) -> Iterator[Line]:
    """Details stand beside the names if they all fit there, and else under them, across the whole width."""
    names = [_shown_name(change, screen) for change in changes]
    details = [printable(_CALLS.sub("", change.detail)) for change in changes]
    width = max(map(len, names))
    beside = len("  removed  ") + width + 2 + max(map(len, details)) <= screen.width
    for change, name, detail in zip(changes, names, details, strict=True):
        line = [(f"  {change.change:<7}  ", ALARMS[change.change]), (name, "")]
        if beside:
            yield [*line, (" " * (width - len(name) + 2) + detail, "")]
        else:
            yield line
            yield from screen.wrapped(detail, indent="    ") if detail else ()


def _shown_name(change: Change, screen: Screen) -> str:
    """An added op is not in the model that the screen uses to shorten names."""
    if change.change == "added":
        return printable(_CALLS.sub("", change.name))
    return printable(change.output) if change.output else screen.short(change.name)


def _title(change: Change) -> str:
    return f"{change.kind} {change.change}"


def _sentence(change: Change) -> str:
    return f"{change.output or change.name}: {change.detail or _title(change)}"


def _conversion_lines(found: Conversion, changes: ChangeList, screen: Screen) -> Iterator[Line]:
    shared = Counter(pair.layer for pair in found.pairs)
    ratios = sorted(pair.snr_db for pair in found.pairs if math.isfinite(pair.snr_db))
    full = 60 if ratios and ratios[len(ratios) * 9 // 10] < 60 else 150  # decibels, of a full bar

    def title(pair: Pair) -> str:
        plain = without_calls(pair.name.removesuffix(":0"))
        if pair.output or not pair.layer:
            return f"→ {pair.output}" if pair.output else "/".join(plain[-2:])
        return pair.layer if shared[pair.layer] == 1 or pair.layer.endswith(plain[-1]) else f"{pair.layer}/{plain[-1]}"

    def remark(pair: Pair) -> str:
        return ", ".join(
            filter(
                None,
                [
                    "◀ falls most"
                    * bool(
                        found.fall and (found.fall.pair is pair or pair.output == found.fall.pair.output is not None)
                    ),
                    pair.remark,
                ],
            )
        )

    columns: list[Column[Pair]] = [
        Column("layer", title, kind="name"),
        Column("max error", lambda pair: number(pair.max_error, 2), kind="number"),
        Column("step", lambda pair: number(pair.step, 2), "dim", kind="number"),
        Column("dB", lambda pair: _decibels(pair.snr_db), kind="number"),
        Column("signal/noise", lambda pair: bar(pair.snr_db / full, _BAR), "blue"),
        Column("cosine", lambda p: None if p.cosine is None else f"{p.cosine:.4f}", "dim", kind="number", spare=True),
        Column("", remark, BAD, kind="prose"),
    ]
    yield from table(found.pairs, columns, screen)
    for change in changes:
        if change.kind == "signature":
            yield from screen.wrapped(f"The other model lacks the output {change.name}.", BAD)
        elif change.output:
            yield from screen.wrapped(
                f"The output {change.output} {'agrees' if change.change == 'same' else 'differs'}: {change.detail}."
            )
    is_sampled = any(change.samples for change in changes)
    if not found.fall and not is_sampled:
        worst = min(pair.snr_db for pair in found.pairs if pair.output)
        how = "are equal" if worst == math.inf else f"agree, at {_decibels(worst)} dB or more"
        yield from screen.wrapped(
            f"The outputs that both return {how}." if changes.differs else f"The outputs {how}.", GOOD
        )
    elif found.fall and not any(change.kind == "cause" for change in changes):
        if found.fall.has_other_weights or len(found.pairs) > sum(bool(pair.output) for pair in found.pairs):
            yield from screen.wrapped(_verdict(found), "bold")
        if not found.fall.has_other_weights and any(pair.step for pair in found.pairs):
            yield from screen.wrapped("The cause may lie earlier. --causes finds it by experiment.", "dim")


def _sampled_lines(changes: Sequence[Change], screen: Screen) -> Iterator[Line]:
    for change in (change for change in changes if change.flipped):
        flipped = change.flipped or ()
        yield from screen.wrapped(
            f"In {change.output}, {len(flipped):,} of {change.samples:,} samples flip: {some(flipped)}."
        )
    if isinstance(changes, ChangeList) and changes.passes is not None:
        yield [("It meets the gates.", GOOD) if changes.passes else ("It fails the gates.", BAD)]


def _cause_lines(causes: Sequence[Change], remedy: str, screen: Screen) -> Iterator[Line]:
    columns: list[Column[Change]] = [
        Column("cause", lambda change: change.name, "bold", "name"),
        Column("dB", lambda change: _decibels(change.snr_db or 0), kind="number"),
        Column(
            "with this rounding alone", lambda change: re.sub(r" alone leaves \S+ dB", "", change.detail), kind="prose"
        ),
    ]
    if causes:
        yield []
        yield from table(causes[:_MOST_CAUSES], columns, screen)
    if remedy:
        yield [("To keep the worst in float:", "bold")]
        yield [(printable(remedy), "")]


def _verdict(found: Conversion) -> str:
    """One sentence on where the ratio falls most."""
    assert found.fall
    pair, before, is_break, layers, has_other_weights = found.fall
    place = f"in the layer {pair.layer}" if pair.layer else f"at {pair.name}"
    if earlier := [name for name in layers if name != pair.layer]:
        place += f", or just before it in {some(earlier, 3)}"
    if has_other_weights:
        return f"The two have other weights {place}, which no rounding explains. Check which model was converted."
    start = f" from {_decibels(before)}" if math.isfinite(before) else ""
    remark = f" ({pair.remark})" if pair.remark else ""
    mild = "" if is_break or remark else "; no layer loses much more than the format costs"
    return f"The error shows {place}, where the ratio falls{start} to {_decibels(pair.snr_db)} dB{remark}{mild}."


def _decibels(ratio: float) -> str:
    return f"{ratio:.0f}".replace("inf", "∞").replace("-0", "0")
