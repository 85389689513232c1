"""The report of `check`, also as GitHub annotations and as JUnit XML."""

from collections.abc import Iterator, Sequence

from tfinspect.backends.findings import Finding
from tfinspect.base.text import count, printable
from tfinspect.render import ci_formats
from tfinspect.render.report import Listing
from tfinspect.render.screen import BAD, GOOD, WARN, Column, Line, Screen

_COLUMNS: list[Column[Finding]] = [
    Column("model", lambda finding: finding.model),
    Column("tags", lambda finding: ",".join(finding.tags)),
    Column("rule", lambda finding: finding.rule),
    Column("level", lambda finding: finding.level),
    Column("op", lambda finding: finding.op),
    Column("message", lambda finding: finding.message),
]


class Findings(Listing[Finding]):
    def __init__(self, findings: Sequence[Finding], models: Sequence[str], strict: bool) -> None:
        super().__init__(findings, _COLUMNS, _record, name=lambda finding: finding.op or finding.model)
        self._by_model = {model: [each for each in findings if each.model == model] for model in models}
        self._strict = strict
        self.status = int(any(map(self._fails, findings)))

    def lines(self, screen: Screen) -> Iterator[Line]:
        yield from screen.share_prefix([finding.op for finding in self.items if finding.op])
        for model, findings in self._by_model.items():
            several = len({finding.tags for finding in findings}) > 1
            for finding in findings:
                tags = f"  [{printable(','.join(finding.tags))}]" if several else ""
                tags += f"  [{printable(finding.runtime)}]" if finding.runtime else ""
                style = BAD if finding.level == "error" else WARN
                where = f"  {screen.short(finding.op or '')}"
                yield [(f"{finding.level} {finding.rule}", style), (where, ""), (tags, "dim")]
                yield from screen.wrapped(finding.message, indent="  ")
            errors = sum(finding.level == "error" for finding in findings)
            warnings = len(findings) - errors
            totals = f"{count(errors, 'error')}, {count(warnings, 'warning')}" if findings else "no findings"
            verdict = ("✗ ", BAD) if any(map(self._fails, findings)) else ("✓ ", GOOD)
            yield [verdict, (printable(model), "bold"), (f": {totals}", "")]

    def text(self, format: str) -> str:
        if format == "junit":
            return ci_formats.junit("check", {model: [*map(self._case, own)] for model, own in self._by_model.items()})
        return "".join(ci_formats.annotation(each.level, each.model, each.rule, _sentence(each)) for each in self.items)

    def _fails(self, finding: Finding) -> bool:
        return self._strict or finding.level == "error"

    def _case(self, finding: Finding) -> ci_formats.Case:
        title = f"{finding.rule} {finding.op or ''}".strip() + (f" [{finding.runtime}]" if finding.runtime else "")
        return ci_formats.Case(title, finding.rule, _sentence(finding), self._fails(finding))


def _record(finding: Finding) -> dict[str, object]:
    return {column.title: getattr(finding, column.title) for column in _COLUMNS} | (
        {"runtime": finding.runtime} if finding.runtime else {}
    )


def _sentence(finding: Finding) -> str:
    return f"{finding.op}: {finding.message}" if finding.op else finding.message
