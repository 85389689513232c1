"""Running the rules over a model. None of the model's own ops runs."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tfinspect import notes
from tfinspect.check import contents, contract, structure, unsafe_ops
from tfinspect.check.coverage import Coverage
from tfinspect.check.findings import LEVELS, Finding, grouped
from tfinspect.errors import UsageError
from tfinspect.graph.calls import is_arg
from tfinspect.run.opened import Opened
from tfinspect.text import brief, did_you_mean


class Policy(NamedTuple):
    ignore: Collection[str] = ()
    allow: Collection[str] = ()
    io: contract.Record | None = None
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
        if not graphs[0].stored.registry.get(type):
            notes.note(
                f"TensorFlow has no op type {brief(type)}.{did_you_mean(type, graphs[0].stored.registry.runnable)}"
            )
    promised = _bound_by(policy.io, graphs)
    with notes.progress(f"Checking {model}"):
        found = [
            finding._replace(model=model, tags=tuple(opened.stored.tags))
            for opened in graphs
            for finding in _findings(opened, policy if opened in promised else policy._replace(io=None))
            if finding.rule not in policy.ignore
        ]
    return sorted(dict.fromkeys(found), key=lambda finding: finding.level)


def problems(opened: Opened) -> list[Finding]:
    """The findings that need neither TensorFlow nor the weights' values."""
    coverage = Coverage(opened.stored)
    found = [
        *structure.static_findings(coverage),
        *unsafe_ops.unsafe_findings(opened, coverage, ()),
        *contents.file_findings(opened),
        *contents.signature_findings(opened),
    ]
    return sorted(found, key=lambda finding: finding.level)


def _bound_by(saved: contract.Record | None, graphs: Sequence[Opened]) -> Sequence[Opened]:
    """The MetaGraphs that a contract is about: those with its signature, and of these the served ones."""
    having = [each for each in graphs if saved and saved.get("signature") in each.stored.signatures] or graphs
    return [each for each in having if "serve" in each.stored.tags] or having


def _findings(opened: Opened, policy: Policy) -> Iterator[Finding]:
    opened.engine.start()
    coverage = Coverage(opened.stored)
    static = list(structure.static_findings(coverage))
    yield from unsafe_ops.unsafe_findings(opened, coverage, policy.allow)
    yield from static
    yield from (absent := list(contents.file_findings(opened)))
    yield from contents.signature_findings(opened)
    yield from _promises(opened, coverage, policy)
    if not {"shape-conflict", "stale-shape", "invalid-op"} <= set(policy.ignore):
        broken = {finding.op for finding in static if finding.level == "error"}
        places = {(op.graph.body, op.position) for op in coverage.ops if op.name in broken}
        for root in coverage.roots:
            yield from structure.shape_findings(opened.shapes(root), places, opened.stored)
    if "non-finite-weight" not in policy.ignore:
        yield from contents.value_findings(opened, coverage, all(each.rule != "missing-weights" for each in absent))


def _promises(opened: Opened, coverage: Coverage, policy: Policy) -> Iterator[Finding]:
    if policy.io:
        yield from contract.broken_promises(opened, policy.io)
    ops = [op for op in (opened.names.covered if policy.signature_only else coverage.ops) if not is_arg(op)]
    ops = [op for op in ops if not opened.stored.library.is_function(op.type)]
    remedy = "Replace the op, or change the list"
    yield from grouped("denied-op", ((op, f"{op.type} is denied", remedy) for op in ops if op.type in policy.deny_ops))
    if policy.only_ops is not None:
        unlisted = (op for op in ops if op.type not in policy.only_ops and op.type not in policy.deny_ops)
        yield from grouped("denied-op", ((op, f"{op.type} is not among the permitted ops", remedy) for op in unlisted))
    if policy.max_params is not None and (total := opened.parameters()) > policy.max_params:
        message = (
            f"It has {total:,} parameters, over the {policy.max_params:,} promised. Shrink it, or raise --max-params."
        )
        yield Finding("too-large", None, message)
