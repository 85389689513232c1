"""The report of `check`, also as GitHub annotations and as JUnit XML."""

from collections.abc import Iterator, Sequence

from tfinspect.api import Finding
from tfinspect.render.report import Column, Listing
from tfinspect.render.screen import BAD, GOOD, WARN, Line, Screen
from tfinspect.text import count, printable

_COLUMNS: list[Column[Finding]] = [
    Column("model", lambda finding: finding.model),
    Column("tags", lambda finding: ",".join(finding.tags)),
    Column("rule", lambda finding: finding.rule),
    Column("level", lambda finding: finding.level),
    Column("op", lambda finding: finding.op),
    Column("message", lambda finding: finding.message),
]


def finding_record(finding: Finding) -> dict[str, object]:
    return {field: getattr(finding, field) for field in ("model", "tags", "rule", "level", "op", "message")}


class Findings(Listing[Finding]):
    def __init__(self, findings: Sequence[Finding], models: Sequence[str], strict: bool) -> None:
        super().__init__(findings, _COLUMNS, finding_record, name=lambda finding: finding.op or finding.model)
        self._by_model = {model: [each for each in findings if each.model == model] for model in models}
        self._strict = strict
        self.status = int(any(map(self._fails, findings)))

    def lines(self, screen: Screen) -> Iterator[Line]:
        yield from screen.share_prefix([finding.op for finding in self.items if finding.op])
        for model, findings in self._by_model.items():
            several = len({finding.tags for finding in findings}) > 1
            for finding in findings:
                tags = f"  [{printable(','.join(finding.tags))}]" if several else ""
                style = BAD if finding.level == "error" else WARN
                yield [
                    (f"{finding.level} {finding.rule}", style),
                    (f"  {screen.short(finding.op or '')}", ""),
                    (tags, "dim"),
                ]
                yield from screen.wrapped(finding.message, indent="  ")
            errors = sum(finding.level == "error" for finding in findings)
            totals = (
                f"{count(errors, 'error')}, {count(len(findings) - errors, 'warning')}" if findings else "no findings"
            )
            verdict = ("✗ ", BAD) if any(map(self._fails, findings)) else ("✓ ", GOOD)
            yield [verdict, (printable(model), "bold"), (f": {totals}", "")]

    def text(self, format: str) -> str:
        return self._junit() if format == "junit" else "".join(map(self._annotation, self.items))

    def _fails(self, finding: Finding) -> bool:
        return self._strict or finding.level == "error"

    def _annotation(self, finding: Finding) -> str:
        def data(text: str) -> str:
            return printable(text).replace("%", "%25")

        def field(text: str) -> str:
            return data(text).replace(":", "%3A").replace(",", "%2C")

        return f"::{finding.level} file={field(finding.model)},title={finding.rule}::{data(_sentence(finding))}\n"

    def _junit(self) -> str:
        from xml.etree import ElementTree

        suites = ElementTree.Element("testsuites", name="tfinspect check")
        for model, findings in self._by_model.items():
            name, failures = printable(model), str(sum(map(self._fails, findings)))
            suite = ElementTree.SubElement(
                suites, "testsuite", name=name, tests=str(len(findings) or 1), failures=failures
            )
            if not findings:
                ElementTree.SubElement(suite, "testcase", classname=name, name="check")
            for finding in findings:
                title, sentence = printable(f"{finding.rule} {finding.op or ''}".strip()), printable(_sentence(finding))
                case = ElementTree.SubElement(suite, "testcase", classname=name, name=title)
                if self._fails(finding):
                    ElementTree.SubElement(case, "failure", type=finding.rule, message=sentence).text = sentence
                else:
                    ElementTree.SubElement(case, "system-out").text = f"warning: {sentence}"
        ElementTree.indent(suites)
        return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(suites).decode("ascii") + "\n"


def _sentence(finding: Finding) -> str:
    return f"{finding.op}: {finding.message}" if finding.op else finding.message
