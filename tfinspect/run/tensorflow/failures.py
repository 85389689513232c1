"""TensorFlow's reports of failed runs, put in the model's names and with a next step."""

import re
from collections.abc import Mapping

from tfinspect.errors import RunError
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.traits import RESTORES
from tfinspect.model import Operation
from tfinspect.notes import spelled
from tfinspect.rewrite.nodes import ADDED
from tfinspect.run.tensorflow.owners import owner_of
from tfinspect.text import brief, printable

_NODE = re.compile(r"\{\{node ([^}]+)\}\}|node '?([\w./-]*run\d+/[\w./-]+)", re.IGNORECASE)
_ADVICE = (  # a pattern in TensorFlow's report, and the advice for it
    (
        r"NHWC|NCHW|NDHWC|NCDHW|channels.last",
        "The op takes channels first (NCHW), which TensorFlow cannot run on this CPU. Use {gpu}, "
        "export the model with channels last, or step past it: {feed}",
    ),
    (
        r"<no registered kernels>",
        "This TensorFlow cannot run that op type on any device. Use the version that wrote the model, "
        "or step past it: {feed}",
    ),
    (r"No OpKernel|No registered", "This device cannot run the op. Use another device, or step past it: {feed}"),
    (r"OOM|out of memory|cannot allocate", "There is not enough memory. Try a smaller input."),
    (r"[Ii]terator|End of sequence|Queue", "Step past the input pipeline: {feed}"),
    (r"not initialized|uninitialized|Could not find variable", "Nothing in the model fills it. Step past it: {feed}"),
    (r"No such file|not found|does not exist", "Check that the file is there, and that a remote worker can read it."),
    (r"not available in GraphDef version", "This TensorFlow has dropped the op. Step past it: {feed}"),
    (r"", "Check the feeds' shapes and values, or step past it: {feed}"),
)


def explain(report: str, owners: Mapping[str, Operation], stored: StoredModel, remote: bool) -> RunError:
    nodes = [match[1] or match[2] for match in _NODE.finditer(report)]
    op = next(filter(None, (owner_of(node, owners) for node in nodes)), None)
    cause = _cause(report)
    if stored.checkpoint and (any(f"{ADDED}RestoreV2" in node for node in nodes) or (op and op.type in RESTORES)):
        advice = (
            "The worker must be able to read the checkpoint at this path." if remote else "Copy the checkpoint again."
        )
        return stored.checkpoint.corrupt(f"{cause}. {advice}")
    advice = next(text for pattern, text in _ADVICE if re.search(pattern, report))
    if op is None:
        return RunError(f"The run failed: {cause}. The check command may show what is wrong with the model.")
    advice = advice.format(feed=spelled().feed(printable(op.name)), gpu=spelled().option("device", "gpu"))
    return RunError(f"{printable(op.name)} ({op.type}) failed: {cause}. {advice}")


def _cause(report: str) -> str:
    first = re.search(r"\(0\) \w+: (.*)", report, re.DOTALL)
    text = re.split(
        r"\n\s*\[\[|\nRegistered (devices|kernels)|\s*\.?\s+Registered:|\n\s*\(1\) |\nAdditional GRPC",
        first[1] if first else report,
    )[0]
    text = re.sub(r"\{\{function_node [^}]*\}\} ?|From /job:\S+\n|(; | in )NodeDef: .*", "", text, flags=re.DOTALL)
    text = re.sub(r" used by \{\{node [^}]*\}\}", "", text)
    text = re.sub(r"\{\{node ([^}]*)\}\}", r"\1", text)
    return brief(" ".join(re.sub(r"(?<![/\w])(run\d+|state)/", "", text).split()), 500).rstrip(".")
