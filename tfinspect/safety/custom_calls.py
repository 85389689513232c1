"""The custom calls of StableHLO modules: those that only compute, and those that run code from elsewhere."""

import re

from tfinspect.model import Operation

_OF_JAXLIB = re.compile(r"(lapack|blas|(cu|hip)(solver|blas|sparse)?)_\w+")
_KNOWN = re.compile(
    r"(stablehlo|mhlo|chlo|xla\.sdy)\.\w+|shape_assertion|tf\.call_tf_function"
    r"|Sharding|SPMDFullToShardShape|SPMDShardToFullShape|annotate_device_placement|LayoutConstraint|AllocateBuffer"
    r"|Eigh|Qr|ProductOfElementaryHouseholderReflectors|LuDecomposition|ApproxTopK|TopK"
)
_PYTHON = re.compile(rb"xla_(ffi_)?(partitioned_|buffer_)?python_[cg]pu_callback")
_ANY_KERNEL = b"GenericTfCallback"  # it runs the TensorFlow op that its configuration names
_BYTECODE = b"ML\xefR"


def is_known_target(target: str) -> bool:
    """Whether XLA itself handles this custom call. The functions of `tf.call_tf_function` are gated like any others."""
    return bool(_KNOWN.fullmatch(target))


def is_jaxlib_target(target: str) -> bool:
    """Whether its kernel is one of jaxlib's, as those of `jax.numpy.linalg` are."""
    return bool(_OF_JAXLIB.fullmatch(target))


def module_effect(op: Operation) -> str | None:
    """What an `XlaCallModule` may do outside the graph. Bytecode holds its names in full, so this needs no jaxlib."""
    content = op.attrs.get("module")
    content = content.encode() if isinstance(content, str) else content
    if not isinstance(content, bytes):
        return None
    if found := _PYTHON.search(content):
        return f"calls Python code, through the custom call {found[0].decode()}"
    if _ANY_KERNEL in content:
        return f"runs code that is hidden in its data, through the custom call {_ANY_KERNEL.decode()}"
    if not content.startswith(_BYTECODE) and b"\\" in content:
        return "holds MLIR text with escapes, which may hide a custom call"
    return None
