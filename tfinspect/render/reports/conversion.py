"""`diff` against a conversion, on a terminal: each pair with its signal-to-noise ratio, and where most is lost."""

import math
from collections import Counter
from collections.abc import Iterator

from tfinspect.api import ChangeList, Conversion, Pair, without_calls
from tfinspect.render.numbers import bar, number
from tfinspect.render.report import Column
from tfinspect.render.screen import BAD, GOOD, Line, Screen
from tfinspect.render.table import table
from tfinspect.text import some

_BAR = 12  # characters


def conversion_lines(found: Conversion, changes: ChangeList, screen: Screen) -> Iterator[Line]:
    shared = Counter(pair.layer for pair in found.pairs)
    ratios = sorted(pair.snr_db for pair in found.pairs if math.isfinite(pair.snr_db))
    full = 60 if ratios and ratios[len(ratios) * 9 // 10] < 60 else 150  # decibels, of a full bar

    def title(pair: Pair) -> str:
        plain = without_calls(pair.name.removesuffix(":0"))
        if pair.output or not pair.layer:
            return f"→ {pair.output}" if pair.output else "/".join(plain[-2:])
        return pair.layer if shared[pair.layer] == 1 or pair.layer.endswith(plain[-1]) else f"{pair.layer}/{plain[-1]}"

    def remark(pair: Pair) -> str:
        return ", ".join(filter(None, ["◀ most lost" * bool(found.fall and found.fall.pair is pair), pair.remark]))

    columns: list[Column[Pair]] = [
        Column("layer", title, kind="name"),
        Column("max error", lambda pair: number(pair.max_error, 2), kind="number"),
        Column("step", lambda pair: number(pair.step, 2), "dim", kind="number"),
        Column("dB", lambda pair: _decibels(pair.snr_db), kind="number"),
        Column("signal/noise", lambda pair: bar(pair.snr_db / full, _BAR), "blue"),
        Column("", remark, BAD, kind="prose"),
        Column("cosine", lambda p: None if p.cosine is None else f"{p.cosine:.4f}", "dim", kind="number", spare=True),
    ]
    yield from table(found.pairs, [*columns[:5], columns[6], columns[5]], screen)
    for change in changes:
        if change.kind == "signature":
            yield from screen.wrapped(f"The conversion lacks the output {change.name}.", BAD)
        elif change.output:
            yield from screen.wrapped(f"The output {change.output} differs: {change.detail}.")
    if not found.fall:
        worst = min(pair.snr_db for pair in found.pairs if pair.output)
        how = "are equal" if worst == math.inf else f"agree, at {_decibels(worst)} dB or more"
        yield from screen.wrapped(f"The outputs that both return {how}." if changes else f"The outputs {how}.", GOOD)
    elif len(found.pairs) > sum(bool(pair.output) for pair in found.pairs):
        yield from screen.wrapped(verdict(found), "bold")


def verdict(found: Conversion) -> str:
    """One sentence on where the ratio falls most."""
    assert found.fall
    pair, before, is_break, layers = found.fall
    place = f"in the layer {pair.layer}" if pair.layer else f"at {pair.name}"
    if earlier := [name for name in layers if name != pair.layer]:
        place += f", or just before it in {some(earlier, 3)}"
    start = f" from {_decibels(before)}" if math.isfinite(before) else ""
    remark = f" ({pair.remark})" if pair.remark else ""
    mild = "" if is_break or remark else "; no layer loses much more than the format costs"
    return f"Most is lost {place}, where the ratio falls{start} to {_decibels(pair.snr_db)} dB{remark}{mild}."


def _decibels(ratio: float) -> str:
    return f"{ratio:.0f}".replace("inf", "∞").replace("-0", "0")
