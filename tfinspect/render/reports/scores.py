"""The report of `score`."""

from collections.abc import Iterator, Sequence

from tfinspect.base import notes
from tfinspect.base.text import count, printable
from tfinspect.data.score import ClassScore, Miss, Score
from tfinspect.render.numbers import bar, number
from tfinspect.render.plain import compact, plain
from tfinspect.render.report import Report
from tfinspect.render.screen import BAD, GOOD, WARN, Column, Line, Screen, cell_text, numeric
from tfinspect.render.table import table

_SHOWN = 5


class ScoreReport(Report):
    def __init__(self, score: Score, least: float | None) -> None:
        """`least` is the accuracy that passes."""
        self._score, self._least = score, least
        self.status = int(least is not None and (score.accuracy or 0) < least - 1e-12)

    def document(self) -> object:
        score = self._score
        lists = {
            "classes": [each._asdict() for each in score.classes],
            "confusions": [each._asdict() for each in score.confusions],
        }
        worst = [{key: value for key, value in each._asdict().items() if key != "path"} for each in score.worst]
        return plain(self._figures() | ({} if score.accuracy is None else lists) | {"worst": worst})

    def rows(self) -> Iterator[Sequence[str]]:
        score = self._score
        if self.status:
            notes.note(f"The accuracy of {score.accuracy:.2%} is below the {self._least:.2%} that is required.")
        yield from ((name, cell_text(value)) for name, value in self._figures().items())
        for kind, listed in (("class", score.classes), ("confusion", score.confusions), ("worst", score.worst)):
            yield from (
                (kind, *(compact(v) if isinstance(v, list) else cell_text(v) for v in each[:4])) for each in listed
            )

    def lines(self, screen: Screen) -> Iterator[Line]:
        score = self._score
        scope = (
            f" over {'the first ' * score.partial}{count(score.samples, 'sample')}"
            + f", {score.skipped:,} skipped" * bool(score.skipped)
        )
        if score.accuracy is None:
            figures = f"Mean absolute error {score.mae:.4g}, RMSE {score.rmse:.4g}"
        else:
            has_top5 = score.top5 is not None and len(score.classes) > 5
            figures = f"Accuracy {score.accuracy:.2%}" + (f", top 5 {score.top5:.2%}" if has_top5 else "")
        yield [("Partial: " * score.partial, WARN), (figures, "bold"), (scope, "dim")]
        if score.confusions:
            yield []
            yield from self._confusions(screen)
            yield []
            weakest = sorted((each for each in score.classes if each.correct < each.samples), key=_share)[:_SHOWN]
            columns: list[Column[ClassScore]] = [
                Column("worst classes", lambda each: each.name, kind="name"),
                numeric("right", lambda each: f"{each.correct:,} of {each.samples:,}"),
                numeric("", lambda each: f"{_share(each):.0%}"),
                Column("", lambda each: bar(_share(each), 12), "blue"),
            ]
            yield from table(weakest, columns, screen)
        if score.worst:
            yield []
            misses: list[Column[Miss]] = [
                Column("worst samples", lambda each: each.path or each.sample, kind="name"),
                Column("truth", lambda each: _short(each.truth), GOOD),
                Column("predicted", lambda each: _short(each.predicted), BAD),
                numeric("error" if score.accuracy is None else "score", lambda each: number(each.score, 3)),
            ]
            yield from table(score.worst[:_SHOWN], misses, screen)
        if self._least is not None:
            yield [
                (f"It is {'below' if self.status else 'not below'} {self._least:.2%}.", BAD if self.status else GOOD)
            ]

    def _figures(self) -> dict[str, object]:
        score = self._score
        names = ("mae", "rmse") if score.accuracy is None else ("accuracy", "top5")
        extra = [name for name in ("skipped", "partial") if getattr(score, name)]
        return {name: getattr(score, name) for name in ("samples", *names, *extra)}

    def _confusions(self, screen: Screen) -> Iterator[Line]:
        """A matrix if it fits, and else the commonest confusions."""
        score = self._score
        counts = {(each.name, each.name): each.correct for each in score.classes} | {
            each[:2]: each[2] for each in score.confusions
        }
        names = list(dict.fromkeys(name for pair in counts for name in pair[::-1]))
        shown = [printable(name) for name in names]
        left, width = (
            max(map(len, [*shown, "truth"])),
            max(len(f"{max(counts.values()):,}"), min(max(map(len, shown)), 8)) + 2,
        )
        if left + width * len(names) > screen.width or len({each[: width - 2] for each in shown}) < len(shown):
            yield [("commonest confusions", "dim")]
            for each in score.confusions[:8]:
                yield from screen.wrapped(f"{each.count:,} × {each.truth} taken for {each.predicted}")
            return
        yield [("truth".ljust(left) + "".join(each[: width - 2].rjust(width) for each in shown), "dim")]
        for truth in (each.name for each in score.classes):
            cells = [(counts.get((truth, name), 0), name == truth) for name in names]
            yield [
                (printable(truth).ljust(left), ""),
                *((f"{f'{n:,}' if n else '·':>{width}}", GOOD if right else BAD if n else "dim") for n, right in cells),
            ]


def _share(each: ClassScore) -> float:
    return each.correct / each.samples


def _short(value: object) -> str:
    if isinstance(value, list):
        return " ".join(f"{each:.3g}" for each in value[:3]) + " …" * (len(value) > 3)
    return f"{value:.4g}" if isinstance(value, float) else cell_text(value)
