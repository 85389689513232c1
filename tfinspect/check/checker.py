"""Running the rules over a model. None of the model's own ops runs."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tfinspect import notes
from tfinspect.check.contract import Contract
from tfinspect.check.coverage import Coverage
from tfinspect.check.findings import LEVELS, Finding
from tfinspect.check.rules import (
    broken_wiring,
    invalid_ops,
    io_changed,
    lite,
    loading,
    missing_files,
    non_finite,
    other_platform,
    portability,
    serving,
    shape_conflicts,
    type_mismatch,
    unfilled,
    unsafe_ops,
    user_limits,
)
from tfinspect.errors import UsageError
from tfinspect.graph.calls import is_arg, place
from tfinspect.run.opened import Opened
from tfinspect.text import brief, did_you_mean


class Policy(NamedTuple):
    """What the caller asks of a model beyond the standing rules, and what it lets pass."""

    ignore: Collection[str] = ()  # rules
    allow: Collection[str] = ()  # op types that do not count as unsafe
    io: Contract | None = None
    deny_ops: Collection[str] = ()
    only_ops: Collection[str] | None = None
    max_params: int | None = None
    signature_only: bool = False  # the op lists apply only to what the chosen signature needs

    def validate(self) -> None:
        for rule in self.ignore:
            if rule not in LEVELS:
                raise UsageError(
                    f"There is no rule '{brief(rule)}'.{did_you_mean(rule, LEVELS) or ' Rules: ' + ', '.join(LEVELS)}"
                )


def check(graphs: Sequence[Opened], model: str, policy: Policy) -> list[Finding]:
    """The findings for some MetaGraphs of one model, errors first."""
    policy.validate()
    for type in policy.deny_ops:
        if graphs[0].stored.kind == "tflite":
            lite.note_unknown_type(type, graphs[0].stored)
        elif not graphs[0].stored.registry.is_defined(type):
            notes.note(
                f"TensorFlow has no op type {brief(type)}.{did_you_mean(type, graphs[0].stored.registry.runnable)}"
            )
    under_contract = _under_contract(policy.io, graphs)
    with notes.progress(f"Checking {model}"):
        in_text = [] if "invalid-text" in policy.ignore else loading.text_findings(graphs[0].stored)
        in_training = [] if "unsafe-layer" in policy.ignore else graphs[0].stored.file.unsafe_training()
        found = [Finding("unsafe-layer", layer, message, model) for layer, message in in_training]
        found += [finding._replace(model=model) for finding in in_text]
        found += [
            finding._replace(model=model, tags=tuple(opened.stored.tags))
            for opened in graphs
            for finding in _findings(opened, policy if opened in under_contract else policy._replace(io=None))
            if finding.rule not in policy.ignore
        ]
    return sorted(dict.fromkeys(found), key=lambda finding: finding.level)


def problems(opened: Opened) -> list[Finding]:
    """The findings that need neither TensorFlow nor the weights' values."""
    coverage = Coverage(opened.stored)
    found = [
        *_graph_findings(coverage),
        *unsafe_ops.unsafe_findings(opened, coverage, ()),
        *missing_files.file_findings(opened),
        *_serving_findings(opened),
    ]
    return sorted(found, key=lambda finding: finding.level)


def _under_contract(saved: Contract | None, graphs: Sequence[Opened]) -> Sequence[Opened]:
    """The MetaGraphs that a contract is about: those with its signature, and of these the served ones."""
    having = [each for each in graphs if saved and saved.get("signature") in each.stored.signatures] or graphs
    return [each for each in having if "serve" in each.stored.tags] or having


def _findings(opened: Opened, policy: Policy) -> Iterator[Finding]:
    """Every rule, on one MetaGraph. Those that are slow or need TensorFlow are skipped if the policy ignores them."""
    coverage = Coverage(opened.stored)
    in_graph = list(_graph_findings(coverage))
    yield from unsafe_ops.unsafe_findings(opened, coverage, policy.allow)
    yield from in_graph
    yield from (absent := list(missing_files.file_findings(opened)))
    yield from _serving_findings(opened)
    yield from _policy_findings(opened, coverage, policy)
    ignored = {*policy.ignore, *(lite.RULES_OF_TENSORFLOW if opened.stored.kind == "tflite" else ())}
    if "too-new" not in ignored:
        yield from loading.version_findings(opened)
    if "other-platform" not in ignored:
        yield from other_platform.platform_findings(opened, opened.stored.graph.expanded())
    if not {"shape-conflict", "stale-shape", "invalid-op"} <= ignored:
        broken = {finding.op for finding in in_graph if finding.level == "error"}
        places = {place(op) for op in coverage.ops if op.name in broken}
        for root in coverage.roots:
            yield from shape_conflicts.shape_findings(opened.shapes(root), places, opened.stored)
    if "non-finite-weight" not in policy.ignore:
        yield from non_finite.value_findings(opened, coverage, all(each.rule != "missing-weights" for each in absent))


def _graph_findings(coverage: Coverage) -> Iterator[Finding]:
    """The rules that need only the ops, their edges and their definitions."""
    stored, ops = coverage.stored, [op for op in coverage.ops if not is_arg(op)]
    for graph in coverage.graphs:
        yield from broken_wiring.wiring_findings(graph)
    if stored.kind == "tflite":
        yield from lite.op_findings(ops)
        return
    for op in ops:
        yield from type_mismatch.type_findings(op, stored)
    yield from invalid_ops.validity_findings(ops, coverage)
    yield from portability.portability_findings(ops, stored)


def _serving_findings(opened: Opened) -> Iterator[Finding]:
    """The rules about what a server does: find the MetaGraph, fill its state, and call its signatures."""
    yield from loading.tag_findings(opened.stored)
    yield from serving.signature_findings(opened)
    yield from unfilled.input_findings(opened.stored)
    yield from unfilled.table_findings(opened)


def _policy_findings(opened: Opened, coverage: Coverage, policy: Policy) -> Iterator[Finding]:
    """The rules that apply only when the caller asks for them."""
    if policy.io:
        yield from io_changed.contract_findings(opened, policy.io)
    ops = opened.names.covered if policy.signature_only else coverage.ops
    yield from user_limits.denied_findings(ops, opened.stored, policy.deny_ops, policy.only_ops)
    if policy.max_params is not None:
        yield from user_limits.size_findings(opened, policy.max_params)
