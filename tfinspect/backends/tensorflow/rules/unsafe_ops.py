"""`unsafe-op`: ops that reach outside the model, other than its saver and those that read its own assets."""

from collections.abc import Collection, Iterator

from tfinspect.backends.findings import Finding, Hit, grouped
from tfinspect.backends.tensorflow.rules.subject import Subject
from tfinspect.backends.tensorflow.safety import hazards
from tfinspect.backends.tensorflow.safety.own_files import OwnFiles
from tfinspect.base.notes import spelled
from tfinspect.base.text import printable
from tfinspect.graph.calls import is_arg, place
from tfinspect.graph.coverage import Coverage
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import PLACEHOLDERS
from tfinspect.model import Constant, Operation, Output

# The ops with which a saver builds the names of its shards from the path that it is fed.
_NAMING = frozenset(("StringJoin", "ShardedFilename", "Pack", "Select", "SelectV2", "Const"))


def unsafe_findings(subject: Subject, coverage: Coverage, allow: Collection[str]) -> Iterator[Finding]:
    risky = [(op, effect) for op in coverage.instances if op.type not in allow and (effect := hazards.effect(op))]
    if not risky:
        return
    stored = subject.stored
    own = OwnFiles(stored, subject.state)
    served = Needs([*subject.stored.every_output(), *stored.init_ops])
    hits: dict[object, Hit] = {}
    for op, effect in risky:
        if op.type in hazards.SAVER_OPS:
            is_own = op not in served and _belongs_to_saver(op, own)
        else:
            is_own = _reads_asset(op, own, subject)
        if not is_own:
            path = own.stated_path(op)
            cause = f"{op.type} {effect}" + (f" ({printable(str(path))})" if path else "")
            remedy = f"Remove it from the export, or accept it with {spelled().option('allow', op.type)}"
            hits.setdefault(place(op), Hit(op, cause, remedy))
    yield from grouped("unsafe-op", hits.values())


def _belongs_to_saver(op: Operation, own: OwnFiles) -> bool:
    """Whether every path of a save or restore op starts with the one that the saver is fed."""
    paths = op.inputs[:2] if op.type == "MergeV2Checkpoints" else op.inputs[:1]
    return bool(paths) and all(_starts_with_fed_path(path, own, 0) for path in paths)


def _starts_with_fed_path(value: Output, own: OwnFiles, depth: int) -> bool:
    source = own.source(value)
    op = source.op
    if own.is_saver_name(source) or op.type in PLACEHOLDERS or (is_arg(op) and op.graph.caller is None):
        return True
    if op.type not in _NAMING or not op.num_inputs or depth > 8:
        return False
    if op.type == "StringJoin" and not all(_is_suffix(each, own, 0) for each in op.inputs[1:]):
        return False
    parts = op.inputs if op.type == "Pack" else op.inputs[1:] if op.type.startswith("Select") else op.inputs[:1]
    return all(_starts_with_fed_path(part, own, depth + 1) for part in parts)


def _is_suffix(value: Output, own: OwnFiles, depth: int) -> bool:
    """Whether a value is fixed text that cannot lead out of a folder."""
    op = own.source(value).op
    if op.type.startswith("Select") and depth < 4:
        return all(_is_suffix(each, own, depth + 1) for each in op.inputs[1:])
    constant = op.attrs.get("value") if op.type == "Const" else None
    return isinstance(constant, Constant) and not any(b".." in text for text in constant.strings())


def _reads_asset(op: Operation, own: OwnFiles, subject: Subject) -> bool:
    if op.type not in hazards.PATH_INPUTS or op.num_inputs <= hazards.PATH_INPUTS[op.type]:
        return False
    if path := own.stated_path(op):
        return path.is_absolute() and own.is_asset(path)
    arg = own.source(op.input(hazards.PATH_INPUTS[op.type])).op
    if not is_arg(arg) or arg.graph.caller:
        return False
    # Only Python calls this function, and it passes the objects that the function captured as its last arguments.
    meta = subject.stored.meta
    captured = meta.captures.get(arg.graph.body.function or "")
    if captured is None:
        return op.type in hazards.TABLE_FILES  # a leftover initialiser, which nothing can call
    index = arg.position - (arg.graph.body.num_args - len(captured))
    return index >= 0 and captured[index] in meta.asset_objects
