"""Findings and changes as GitHub annotations and as JUnit XML."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfinspect.base.text import printable


class Case(NamedTuple):
    """One JUnit test case. With a sentence it is a failure, or a warning if it does not fail."""

    title: str
    type: str = ""
    sentence: str = ""
    fails: bool = False


def annotation(level: str, file: str, title: str, sentence: str) -> str:
    def data(text: str) -> str:
        return printable(text).replace("%", "%25")

    def field(text: str) -> str:
        return data(text).replace(":", "%3A").replace(",", "%2C")

    return f"::{level} file={field(file)},title={field(title)}::{data(sentence)}\n"


def junit(command: str, by_suite: Mapping[str, Sequence[Case]]) -> str:
    """A suite without cases gets one that passes, named after the command."""
    from xml.etree import ElementTree

    suites = ElementTree.Element("testsuites", name=f"tfinspect {command}")
    for title, cases in by_suite.items():
        name, failures = printable(title), str(sum(case.fails for case in cases))
        suite = ElementTree.SubElement(suites, "testsuite", name=name, tests=str(len(cases) or 1), failures=failures)
        for case in cases or [Case(command)]:
            element = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(case.title))
            sentence = printable(case.sentence)
            if case.fails:
                ElementTree.SubElement(element, "failure", type=case.type, message=sentence).text = sentence
            elif sentence:
                ElementTree.SubElement(element, "system-out").text = f"warning: {sentence}"
    ElementTree.indent(suites)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(suites).decode("ascii") + "\n"
