"""What works only with the TensorFlow or the machine that wrote the model.

The rules are `unknown-op`, `unknown-attr`, `device-pin` and `other-platform`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfinspect.backends.findings import Finding, Hit, grouped
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.providers import provider_of
from tfinspect.backends.tensorflow.engine.worker import Worker
from tfinspect.backends.tensorflow.inference.remembered import remembered
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.nodes import is_foreign_pin
from tfinspect.backends.tensorflow.rules.invalid_ops import disallowed_types, is_invalid
from tfinspect.backends.tensorflow.rules.subject import Subject
from tfinspect.backends.tensorflow.safety.hazards import PYTHON_OPS, is_jaxlib_target, is_known_target
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, some
from tfinspect.graph.calls import is_arg, origin, place
from tfinspect.graph.modules import MODULE, MUST_COMPILE
from tfinspect.model import BodyKind, Operation
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType

_ON_CPU = ("CPU", "DEFAULT")  # a default kernel serves every device
_FOR_TPU = re.compile(r"TPU|^(Prelinearize|Infeed|Outfeed)")  # a CPU kernel of one of these only drives the TPU
# TensorFlow replaces AccumulateNV2 before it places any op, and its Python package brings the other kernels.
_NEED_NO_KERNEL = PYTHON_OPS | {"AccumulateNV2"}
_NEED_CHANNELS_LAST = re.compile(r"Conv[23]D|DepthwiseConv2d|(Max|Avg)Pool|DepthToSpace|SpaceToDepth")
_REMEDY = "Serve it on that hardware, or export it for a CPU"


class _Kernel(NamedTuple):
    """One implementation of an op type."""

    device: str
    dtypes: dict[str, list[DType | None]]  # those that it takes, for each attribute that it restricts


def portability_findings(ops: Sequence[Operation], stored: TensorFlowModel) -> Iterator[Finding]:
    yield from grouped("unknown-op", _unknown_ops(ops))
    yield from grouped("unknown-attr", _unknown_attrs(ops, stored))
    yield from grouped("device-pin", _pins(ops))


def _unknown_ops(ops: Sequence[Operation]) -> Iterator[Hit]:
    remedy = f"Load its library with {spelled().name('op_libraries')}, and ship that library with the model"
    for op in ops:
        if not op.registered:
            yield Hit(op, f"This TensorFlow does not know {op.type}: {provider_of(op.type)}", remedy)
        elif op.type == "stablehlo.custom_call" and not is_known_target(target := op.attrs["call_target_name"]):
            why = "is a kernel of jaxlib, not of TensorFlow" if is_jaxlib_target(target) else "is unknown"
            cause = f"The custom call {brief(target)} {why}"
            yield Hit(op, cause, "Make sure that the runtime which serves the model registers it")


def _unknown_attrs(ops: Sequence[Operation], stored: TensorFlowModel) -> Iterator[Hit]:
    remedy = "Upgrade TensorFlow to the version that wrote the model"
    for op in ops:
        for name in stored.registry.unknown_attrs(op.type, op.attrs):
            yield Hit(op, f"This TensorFlow's {op.type} has no attribute '{name}'", remedy)


def _pins(ops: Sequence[Operation]) -> Iterator[Hit]:
    for op in ops:
        if op.device and is_foreign_pin(op.device):
            yield Hit(op, f"It is pinned to {op.device}, which a server may lack", "Export with clear_devices=True")


def platform_findings(subject: Subject, ops: Iterable[Operation]) -> Iterator[Finding]:
    """`ops` should be those that a session loads: Keras keeps a GPU version of a layer in an uncalled function."""
    stored = subject.stored
    places = {place(op): op for op in reversed(list(ops)) if not _is_chosen_by_device(op)}
    known = [op for op in reversed(places.values()) if op.type in stored.registry.runnable and not is_arg(op)]
    types, engine = sorted({op.type for op in known}), subject.engine()
    kernels = _read_kernels(remembered(("kernels", types), stored, engine, lambda: engine.call(Worker.kernels, types)))
    hits = (hit for op in known if (hit := _hit(op, kernels.get(op.type, []))))
    valid = (hit for hit in hits if not is_invalid(hit.op, stored) and not disallowed_types(hit.op, stored.registry))
    yield from grouped("other-platform", valid)


def _read_kernels(kernel_list: bytes) -> dict[str, list[_Kernel]]:
    """The kernels in a serialized KernelList, by op type."""
    found: dict[str, list[_Kernel]] = {}
    for kernel in protos.KernelList.FromString(kernel_list).kernel:
        allowed = {each.name: each.allowed_values.list.type for each in kernel.constraint}
        taken = {name: list(map(dtypes.from_number, numbers)) for name, numbers in allowed.items() if numbers}
        found.setdefault(kernel.op, []).append(_Kernel(kernel.device_type, taken))
    return found


def _hit(op: Operation, kernels: Sequence[_Kernel]) -> Hit | None:
    if op.type == MODULE:
        return _module_hit(op)
    if _FOR_TPU.search(op.type):
        return Hit(op, f"{op.type} needs a TPU", _REMEDY)
    if (
        _NEED_CHANNELS_LAST.match(op.type)
        and str(op.attrs.get("data_format")).startswith("NC")
        and not _is_compiled(op)
    ):
        cause = f"{op.type} has its channels first, which TensorFlow runs on a CPU only in some builds, with oneDNN"
        return Hit(op, cause, "Serve it on a GPU, or export it with channels_last")
    devices = {kernel.device for kernel in kernels if not _unsupported(op, kernel)}
    if devices.intersection(_ON_CPU) or op.type in _NEED_NO_KERNEL or _is_compiled(op):
        return None
    if on_cpu := [_unsupported(op, kernel) for kernel in kernels if kernel.device in _ON_CPU]:
        unsupported = some(f"{name}={op.attrs[name]}" for name in min(on_cpu, key=len))
        return Hit(op, f"{op.type} has no CPU kernel for {unsupported}", "Cast to a dtype that it has one for")
    if devices := {device for device in devices if not device.startswith("XLA_")}:
        return Hit(op, f"{op.type} has no CPU kernel, only one for {some(sorted(devices))}", _REMEDY)
    return Hit(op, f"This TensorFlow has no CPU kernel for {op.type}", "Use the build that wrote the model")


def _module_hit(op: Operation) -> Hit | None:
    platforms = [str(each) for each in op.attrs.get("platforms") or ()]
    if not platforms or "CPU" in platforms or "platform" in (op.attrs.get("disabled_checks") or ()):
        return None
    remedy = "Serve it on that hardware, or export it with cpu among its platforms"
    return Hit(op, f"The module was compiled only for {some(platforms)}", remedy)


def _unsupported(op: Operation, kernel: _Kernel) -> list[str]:
    """The attributes in which the op has a dtype that the kernel does not take."""
    found = []
    for name, taken in kernel.dtypes.items():
        given = op.attrs.get(name)
        listed = given if isinstance(given, list) else [given]
        if any(isinstance(each, DType) and each not in taken for each in listed):
            found.append(name)
    return found


def _is_compiled(op: Operation) -> bool:
    """Whether XLA compiles the op, so that it needs no kernel."""
    return any(graph.caller.attrs.get(MUST_COMPILE) for graph in op.graph.lineage() if graph.caller)


def _is_chosen_by_device(op: Operation) -> bool:
    """Whether the op is in a branch that is taken on one kind of device only."""
    choosers = (graph.caller for graph in op.graph.lineage() if graph.kind == BodyKind.BRANCH and graph.caller)
    return any(each.num_inputs and origin(each.input(0)).op.type == "DeviceIndex" for each in choosers)
