"""Findings in the formats that CI systems read."""

from xml.etree import ElementTree

import tensorflow as tf
from graphs import (
    DIGITS,
    write,
)


def test_github_and_junit(run):
    bad = write(lambda: tf.io.read_file("a\n::error 100%"), "a,b.pb")
    [line] = run("check", bad, "--format", "github").out.splitlines()
    assert line.startswith(r"::error file=a%2Cb.pb,title=unsafe-op::ReadFile: ReadFile reads files (a\n::error 100%25)")
    suites = ElementTree.fromstring(run("check", bad, DIGITS, "--format", "junit").out)
    assert [(suite.get("failures"), len(suite.findall("*/failure"))) for suite in suites] == [("1", 1), ("0", 0)]
