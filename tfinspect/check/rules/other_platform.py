"""`other-platform`: ops and compiled modules that have no way to run on a CPU."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tfinspect.check.findings import Finding, Hit, grouped
from tfinspect.check.rules.invalid_ops import is_invalid
from tfinspect.formats.tensorflow.declared_attrs import disallowed_types
from tfinspect.formats.tensorflow.runtime_support import Kernel, read_kernels
from tfinspect.graph.calls import is_arg, origin, place
from tfinspect.graph.compiled import MUST_COMPILE
from tfinspect.graph.modules import MODULE
from tfinspect.model import BodyKind, Operation
from tfinspect.run.opened import Opened
from tfinspect.safety.hazards import PYTHON_OPS
from tfinspect.tensors.dtypes import DType
from tfinspect.text import some

_ON_CPU = ("CPU", "DEFAULT")  # a default kernel serves every device
_FOR_TPU = re.compile(r"TPU|^(Prelinearize|Infeed|Outfeed)")  # a CPU kernel of one of these only drives the TPU
# TensorFlow replaces AccumulateNV2 before it places any op, and its Python package brings the other kernels.
_NEED_NO_KERNEL = PYTHON_OPS | {"AccumulateNV2"}
_REMEDY = "Serve it on that hardware, or export it for a CPU"


def platform_findings(opened: Opened, ops: Iterable[Operation]) -> Iterator[Finding]:
    """`ops` should be those that a session loads: Keras keeps a GPU version of a layer in an uncalled function."""
    from tfinspect.engine.kernels import ListKernels
    from tfinspect.inference.remembered import remembered

    stored = opened.stored
    places = {place(op): op for op in reversed(list(ops)) if not _is_chosen_by_device(op)}
    known = [op for op in reversed(places.values()) if op.type in stored.registry.runnable and not is_arg(op)]
    message = ListKernels(sorted({op.type for op in known}))
    kernels = read_kernels(remembered(message, stored, opened.engine, lambda: opened.engine.ask(message)))
    hits = (hit for op in known if (hit := _hit(op, kernels.get(op.type, []))))
    sound = (hit for hit in hits if not is_invalid(hit.op, stored) and not disallowed_types(hit.op, stored))
    yield from grouped("other-platform", sound)


def _hit(op: Operation, kernels: Sequence[Kernel]) -> Hit | None:
    if op.type == MODULE:
        return _module_hit(op)
    if _FOR_TPU.search(op.type):
        return Hit(op, f"{op.type} needs a TPU", _REMEDY)
    devices = {kernel.device for kernel in kernels if not _unsupported(op, kernel)}
    if devices.intersection(_ON_CPU) or op.type in _NEED_NO_KERNEL or _is_compiled(op):
        return None
    if on_cpu := [_unsupported(op, kernel) for kernel in kernels if kernel.device in _ON_CPU]:
        dtypes = some(f"{name}={op.attrs[name]}" for name in min(on_cpu, key=len))
        return Hit(op, f"{op.type} has no CPU kernel for {dtypes}", "Cast to a dtype that it has one for")
    if devices := {device for device in devices if not device.startswith("XLA_")}:
        return Hit(op, f"{op.type} has no CPU kernel, only one for {some(sorted(devices))}", _REMEDY)
    return Hit(op, f"This TensorFlow has no CPU kernel for {op.type}", "Use the build that wrote the model")


def _module_hit(op: Operation) -> Hit | None:
    platforms = [str(each) for each in op.attrs.get("platforms") or ()]
    if not platforms or "CPU" in platforms or "platform" in (op.attrs.get("disabled_checks") or ()):
        return None
    remedy = "Serve it on that hardware, or export it with cpu among its platforms"
    return Hit(op, f"The module was compiled only for {some(platforms)}", remedy)


def _unsupported(op: Operation, kernel: Kernel) -> list[str]:
    """The attributes in which the op has a dtype that the kernel does not take."""
    found = []
    for name, taken in kernel.dtypes.items():
        given = op.attrs.get(name)
        if any(
            isinstance(each, DType) and each not in taken for each in (given if isinstance(given, list) else [given])
        ):
            found.append(name)
    return found


def _is_compiled(op: Operation) -> bool:
    """Whether XLA compiles the op, so that it needs no kernel."""
    return any(graph.caller.attrs.get(MUST_COMPILE) for graph in op.graph.lineage() if graph.caller)


def _is_chosen_by_device(op: Operation) -> bool:
    """Whether the op is in a branch that is taken on one kind of device only."""
    choosers = (graph.caller for graph in op.graph.lineage() if graph.kind == BodyKind.BRANCH and graph.caller)
    return any(each.num_inputs and origin(each.input(0)).op.type == "DeviceIndex" for each in choosers)
