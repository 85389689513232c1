"""Running the rules over a model: those for every backend, and the backend's own. None of the model's ops runs.

The rules here are `duplicate-name`, `dangling-input`, `no-signature` for one without outputs, `denied-op` and
`too-large`.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from tfinspect.backends.findings import EXPORT_AGAIN, LEVELS, Finding, Hit, grouped
from tfinspect.base import files, notes
from tfinspect.base.arguments import PathLike
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, did_you_mean, some
from tfinspect.check import io_changed, non_finite
from tfinspect.check.io_changed import Contract
from tfinspect.graph.calls import is_arg
from tfinspect.graph.coverage import Coverage
from tfinspect.graph.modules import in_module
from tfinspect.graph.stored import StoredModel
from tfinspect.model import BodyKind, Graph, Operation
from tfinspect.run.opened import Opened

NOT_RUNNABLE = (
    "dangling-input",
    "duplicate-name",
    "type-mismatch",
    "shape-conflict",
    "missing-weights",
    "missing-asset",
)
_OF_THE_FILE = ("invalid-text", "unsafe-layer")  # the rules about the whole file, not one MetaGraph


class Policy(NamedTuple):
    """What the caller asks of a model beyond the default rules, and what it allows."""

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
                advice = did_you_mean(rule, LEVELS) or f" Rules: {', '.join(LEVELS)}"
                raise UsageError(f"There is no rule '{brief(rule)}'.{advice}")


def check(graphs: Sequence[Opened], model: str, policy: Policy) -> list[Finding]:
    """The findings for some MetaGraphs of one model, errors first."""
    policy.validate()
    backend = graphs[0].backend
    for type in policy.deny_ops:
        if (known := backend.op_types()) and type not in known and type not in backend.stored.op_counts():
            notes.note(f"{backend.runtime} has no op type {brief(type)}.{did_you_mean(type, known)}")
    under_contract = _under_contract(policy.io, graphs)
    with notes.progress(f"Checking {model}"):
        found = [
            finding._replace(model=model, tags=() if finding.rule in _OF_THE_FILE else tuple(opened.stored.tags))
            for opened in graphs
            for finding in _findings(opened, policy if opened in under_contract else policy._replace(io=None))
            if finding.rule not in policy.ignore
        ]
    return sorted(dict.fromkeys(found), key=lambda finding: finding.level)


def problems(opened: Opened) -> list[Finding]:
    """The findings that need neither the runtime nor the weights' values."""
    return sorted(_static_findings(opened, Coverage(opened.stored), ()), key=lambda finding: finding.level)


def read_op_types(path: PathLike) -> set[str]:
    """Type names, separated by lines, commas or spaces, or as the `types` command prints them."""
    text = files.read_text(os.fspath(path))
    try:
        return {entry["type"] if isinstance(entry, dict) else str(entry) for entry in json.loads(text)}
    except (ValueError, KeyError, TypeError, RecursionError):
        words = set(re.findall(r"[A-Za-z_][\w>]*", re.sub(r"#.*", "", text)))
    if not words:
        raise UsageError(f"{path} lists no op types. Make a list with: tfinspect types MODEL -1 > FILE")
    return words


def _under_contract(saved: Contract | None, graphs: Sequence[Opened]) -> Sequence[Opened]:
    """The MetaGraphs that a contract is about: those with its signature, and of these the served ones."""
    having = [each for each in graphs if saved and saved.get("signature") in each.stored.signatures] or graphs
    return [each for each in having if "serve" in each.stored.tags] or having


def _static_findings(opened: Opened, coverage: Coverage, allow: Collection[str]) -> list[Finding]:
    wiring = [finding for graph in coverage.graphs for finding in _wiring_findings(graph)]
    return [*wiring, *_signature_findings(opened.stored), *opened.backend.findings(coverage, allow)]


def _findings(opened: Opened, policy: Policy) -> Iterator[Finding]:
    """Every rule, on one MetaGraph. Those that are slow are skipped if the policy ignores them."""
    coverage = Coverage(opened.stored)
    yield from (static := _static_findings(opened, coverage, policy.allow))
    yield from _policy_findings(opened, coverage, policy)
    yield from opened.backend.runtime_findings(coverage, static, policy.ignore)
    if "non-finite-weight" not in policy.ignore:
        has_weights = all(each.rule != "missing-weights" for each in static)
        yield from non_finite.value_findings(opened.backend, coverage, has_weights)


def _policy_findings(opened: Opened, coverage: Coverage, policy: Policy) -> Iterator[Finding]:
    """The rules that apply only when the caller asks for them."""
    if policy.io:
        yield from io_changed.contract_findings(opened, policy.io)
    ops = opened.names.covered if policy.signature_only else coverage.ops
    yield from _denied_findings(ops, opened.stored, policy.deny_ops, policy.only_ops)
    if (most := policy.max_params) is not None and (total := opened.parameters()) > most:
        remedy = f"Shrink it, or raise {spelled().name('max_params')}"
        yield Finding("too-large", None, f"It has {total:,} parameters, over the {most:,} promised. {remedy}.")


def _wiring_findings(graph: Graph) -> Iterator[Finding]:
    for name, times in Counter(graph.body.names).items():
        if times > 1:
            message = f"{times} ops have this name, so edges to it are ambiguous. Rename all but one."
            yield Finding("duplicate-name", graph.prefix + name, message)
    for op in graph.operations:
        absent = [value.name for value in op.inputs if not value.exists]
        absent += [f"^{other.name}" for other in op.control_inputs if not other.exists]
        if absent:
            message = f"It reads {some(absent)}, which the graph lacks. Restore what was cut out, or remove the edge."
            yield Finding("dangling-input", op.name, message)
        for call in op.calls:
            if call.kind != BodyKind.OTHER and call.body() is None:
                problem = f"It calls the function {call.function}, which the file lacks"
                yield Finding("dangling-input", op.name, f"{problem}. {EXPORT_AGAIN}, with its library.")
    if absent := [value.name for value in graph.results if not value.exists]:
        message = f"The function {graph.body.function} returns {some(absent)}, which it lacks. {EXPORT_AGAIN}."
        yield Finding("dangling-input", graph.prefix.rstrip("/"), message)


def _signature_findings(stored: StoredModel) -> Iterator[Finding]:
    for key, signature in stored.signatures.items():
        if not signature.outputs:
            problem = f"Signature '{key}' has no outputs, so a call gives nothing"
            yield Finding("no-signature", None, f"{problem}. Export it with what it should return.")
        specs = [*signature.inputs.values(), *signature.outputs.values()]
        for name in (spec.name for spec in specs if stored.output(spec.name) is None):
            yield Finding("dangling-input", name, f"Signature '{key}' names it, but the graph lacks it. Export again.")


def _denied_findings(
    ops: Iterable[Operation], stored: StoredModel, denied: Collection[str], permitted: Collection[str] | None
) -> Iterator[Finding]:
    """`permitted` is None if every type that is not denied may be used."""
    ops = [op for op in ops if not is_arg(op) and not stored.is_function(op.type)]
    remedy = "Replace the op, or change the list"
    yield from grouped("denied-op", (Hit(op, f"{op.type} is denied", remedy) for op in ops if op.type in denied))
    if permitted is not None:
        unlisted = (op for op in ops if op.type not in permitted and op.type not in denied and not in_module(op))
        hits = (Hit(op, f"{op.type} is not among the permitted ops", remedy) for op in unlisted)
        yield from grouped("denied-op", hits)
