"""TensorFlow's errors, reworded with the names of the model's ops. Advice is given only where it fits the fault."""

import re
from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import NamedTuple

from tfinspect.backends.tensorflow.checkpoint.checkpoint import Checkpoint, checkpoint_option
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.nodes import ADDED
from tfinspect.backends.tensorflow.sessions.owners import owner_of
from tfinspect.backends.tensorflow.sessions.refusals import with_step_past
from tfinspect.base.errors import RunError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, some
from tfinspect.graph.needs import Needs
from tfinspect.graph.ports import PIPELINES
from tfinspect.graph.traits import PLACEHOLDERS, RESTORES
from tfinspect.model import Operation, Output

_NODE = re.compile(r"\{\{node ([^}]+)\}\}|node '?([\w./-]*run\d+/[\w./-]+)", re.IGNORECASE)
_DAMAGE = re.compile(r"(?i)checksum|data loss|corrupt|bytes (than|but)|truncated")


class Fault(Enum):
    """The kinds of failure that have different remedies."""

    MEMORY = auto()
    COMPILATION = auto()  # XLA rejects a call
    VERSION = auto()  # the graph's version numbers exclude this TensorFlow
    NO_KERNEL = auto()
    LAYOUT = auto()  # channels first, on a CPU
    FILE = auto()
    PIPELINE = auto()
    EMPTY = auto()  # a variable or a table was never filled
    SHAPES = auto()  # or indices and other values that an op rejects
    OTHER = auto()


class Failure(NamedTuple):
    cause: str  # a sentence that gives no advice
    fault: Fault
    stored: TensorFlowModel
    op: Operation | None  # the one that failed, if the runtime names it
    ops: Collection[Operation]  # all those of the run
    fed_inside: bool  # a feed replaces a computed value, so the model's own shapes may not hold


class FailedRunError(RunError):
    """A run that started and then failed."""

    def __init__(self, message: str, failure: Failure) -> None:
        super().__init__(message)
        self.failure = failure

    def __reduce__(self) -> tuple[type[RunError], tuple[str]]:
        """Leave the model out when the error is pickled, as a process pool does."""
        return RunError, (str(self),)


_FAULTS = (  # the first pattern that is found in the cause decides
    (Fault.MEMORY, r"\bOOM when|[Oo]ut of memory|[Cc]annot allocate|[Ff]ailed to allocate|bad_alloc"),
    (Fault.COMPILATION, r"when trying to compile|must be a compile-time constant|XLA_\w+_JIT|XLA compilation"),
    (Fault.VERSION, r"GraphDef (min consumer|disallows consumer)"),
    (Fault.NO_KERNEL, r"No OpKernel|No registered '|platform \w+ is not among"),
    (Fault.FILE, r"No such file or directory|Permission denied|Failed to find any matching files"),
    (Fault.EMPTY, r"Table not initialized|uninitialized value|Could not find variable"),
    (Fault.OTHER, r"Node only has \d+ inputs|NodeDef |was passed \w+ from|\bcycle\b"),
    (Fault.SHAPES, r"(?i)shape|\bdim|\brank\b|\bsize|\bdepth\b|\bindex\b|\bindices\b|\d-D\b|matrix|vector|scalar"),
)


class Setting(NamedTuple):
    """Where a run took place, and what was fed."""

    remote: bool
    device: str  # the type, such as CPU
    fed: Collection[Output]


def explain(report: str, owners: Mapping[str, Operation], stored: TensorFlowModel, setting: Setting) -> RunError:
    nodes = [match[1] or match[2] for match in _NODE.finditer(report)]
    op = next(filter(None, (owner_of(node, owners) for node in nodes)), None)
    cause = _cause(report)
    fault = _fault(cause, op, setting)
    if stored.checkpoint and fault != Fault.MEMORY:
        is_ours = any(f"{ADDED}RestoreV2" in node for node in nodes)
        if is_ours or (op and op.type in RESTORES and stored.checkpoint.prefix.name in cause):
            return _unreadable(stored.checkpoint, cause, fault, setting)
    if fault == Fault.COMPILATION:
        what, advice = _not_compiled(report, cause, op), "Export the model without jit_compile=True."
    elif op and "Cannot deserialize computation" in cause:
        what = f"TensorFlow cannot read the StableHLO module of {op.name}: it is too new, or damaged."
        advice = "Upgrade TensorFlow, or export the model again."
    else:
        what = f"{op.name} ({op.type}) failed: {cause}." if op else f"The run failed: {cause}."
        advice = _memory_advice(setting) if fault == Fault.MEMORY else _advice(fault, op, setting) if op else ""
    fed_inside = any(not output.op.type.startswith("Placeholder") for output in setting.fed)
    failure = Failure(what, fault, stored, op, dict.fromkeys(owners.values()), fed_inside)
    return FailedRunError(f"{what} {advice}".rstrip(), failure)


def _fault(cause: str, op: Operation | None, setting: Setting) -> Fault:
    if op and op.type == "Assert":  # its text is the model's own, and may say anything
        return Fault.OTHER
    channels_first = op is not None and str(op.attrs.get("data_format")).startswith("NC")
    if channels_first and setting.device == "CPU" and re.search(r"NHWC|NCHW|NDHWC|NCDHW|channels.last", cause):
        return Fault.LAYOUT
    fault = next((fault for fault, pattern in _FAULTS if re.search(pattern, cause)), Fault.OTHER)
    is_pipeline = op is not None and op.type.startswith(PIPELINES)
    return Fault.PIPELINE if is_pipeline and fault != Fault.MEMORY else fault


def _unreadable(checkpoint: Checkpoint, cause: str, fault: Fault, setting: Setting) -> RunError:
    advice = ""
    if setting.remote and (fault == Fault.FILE or "not found" in cause.lower()):
        advice = " The worker must be able to read the checkpoint at this path."
    elif _DAMAGE.search(cause):
        advice = " Copy the checkpoint again."
    elif "not found in checkpoint" in cause:
        advice = f" Give the one that belongs to this graph with {checkpoint_option()}."
    return checkpoint.corrupt(f"{cause}.{advice}")


def _memory_advice(setting: Setting) -> str:
    smaller = "a smaller input" if setting.fed else ""
    if setting.device == "GPU":
        return f"The GPU has too little memory. Try {spelled().option('device', 'cpu')}{smaller and ', or '}{smaller}."
    return "There is not enough memory." + (smaller and f" Try {smaller}.")


def _advice(fault: Fault, op: Operation, setting: Setting) -> str:
    if fault == Fault.LAYOUT:
        remedy = f"Use {spelled().option('device', 'gpu')}, or export the model with channels last"
        cause = "The op takes channels first (NCHW), which TensorFlow cannot run on this CPU."
        return f"{cause} {with_step_past(op, remedy)}"
    if fault == Fault.FILE and op.type in RESTORES:
        return f"If it restores the model's weights, give them with {checkpoint_option()}."
    if fault == Fault.FILE:
        reader = "the worker" if setting.remote else "you"
        return with_step_past(op, f"Check that the file is there, and that {reader} can read it")
    if fault == Fault.SHAPES and (feeds := _feeds_behind(op, setting.fed)):
        return f"Its inputs come from what is fed to {some(feeds, 3)}. {with_step_past(op)}".rstrip()
    return with_step_past(op)


def _feeds_behind(op: Operation, fed: Collection[Output]) -> list[str]:
    reached = Needs(op.inputs, fed, effects=False).fed
    return [output.op.name if output.op.type in PLACEHOLDERS else output.name for output in reached]


def _not_compiled(report: str, cause: str, call: Operation | None) -> str:
    """XLA names the op by its name in the function, and adds pages of detail."""
    what = f"the call {call.name}" if call else "a call"
    if unsupported := re.search(r"_JIT: (\w+) \(.*?\{\{node ([^}]+)\}\}", report, re.DOTALL):
        why = f"it does not support {unsupported[2]} ({unsupported[1]})"
    elif varying := re.search(r"Input (\d+) to node `([^`]+)` with op (\w+) must be a compile-time constant", report):
        why = f"input {varying[1]} of {varying[2]} ({varying[3]}) must be known when it compiles"
    else:
        why = brief(cause, 200)
    return f"XLA cannot compile {what}: {why}."


def _cause(report: str) -> str:
    first = re.search(r"\(0\) \w+: (.*)", report, re.DOTALL)
    text = re.split(
        r"\n\s*\[\[|\nRegistered (devices|kernels)|\s*\.?\s+Registered:|\n\s*\(1\) |\nAdditional GRPC"
        r"|\s*Stack trace for op definition|\s*tf2xla conversion failed",
        first[1] if first else report,
    )[0]
    text = re.sub(r"\{\{function_node [^}]*\}\} ?|From /job:\S+\n|(; | in )NodeDef: .*", "", text, flags=re.DOTALL)
    text = re.sub(r" used by \{\{node [^}]*\}\}", "", text)
    text = re.sub(r"\{\{node ([^}]*)\}\}", r"\1", text)
    return brief(" ".join(re.sub(r"(?<![/\w])(run\d+|state)/", "", text).split()), 500).rstrip(".")
