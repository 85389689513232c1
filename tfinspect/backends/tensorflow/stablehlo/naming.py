"""Names for a block's arguments and ops, from the scopes that JAX leaves in their locations."""

import re
from collections import Counter
from itertools import groupby

from tfinspect.backends.tensorflow.stablehlo.blocks import CONSTANT, Block, Instruction

_WRAPPED_MAIN = "_wrapped_jax_export_main"  # what the entry function calls, once it has read the symbolic sizes
_OUTER_JITS = re.compile(r"^(p?jit\([^/]*\)/)+")
_JIT = re.compile(r"p?jit\(([^()/]*)\)")
_REGION = re.compile(r"^(body|cond|body_pred|branch_\d+_fun)/")


def names_in(block: Block, around: str = "") -> list[str]:
    """A name for each position. `around` is the location of the op that holds the block, if that is a region.

    One JAX primitive may become several ops. The last has its name, such as `add`, and those that prepare for it have
    their own type after that, such as `add.broadcast_in_dim`.
    """
    wanted = [_plain(name) or f"arg{number}" for number, (name, _) in enumerate(block.args)]
    for label, group in groupby(block.instructions, lambda each: _label(each, around)):
        run = list(group)
        wanted += [
            label if each.type == CONSTANT or _kind(each) == _kind(run[-1]) else f"{label}.{_short(each)}"
            for each in run
        ]
    names: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for base in wanted:
        name = base
        while name in names:
            uses[base] += 1
            name = f"{base}_{uses[base]}"
        names[name] = None
    return list(names)


def _label(instruction: Instruction, around: str) -> str:
    if instruction.type == CONSTANT:  # equal constants are merged, so the location is that of any one reader
        return "constant"
    if instruction.callee == _WRAPPED_MAIN:
        return "jax_main"
    location = instruction.location
    if around and location.startswith(f"{around}/"):
        location = _REGION.sub("", location[len(around) + 1 :])
    elif around and location == around:
        location = ""
    return _plain(_OUTER_JITS.sub("", location)) or _plain(instruction.callee or "") or _short(instruction)


def _plain(location: str) -> str:
    """Without characters that are special to a shell or an expression: `jit(relu)` is `relu`, and `w[0]` is `w_0`."""
    segments = _JIT.sub(r"\1", re.sub(r"\[\w+=.*", "", location)).split("/")
    return "/".join(filter(None, ("_".join(re.findall(r"[\w.-]+", segment)) for segment in segments)))


def _short(instruction: Instruction) -> str:
    return instruction.type.rpartition(".")[2]


def _kind(instruction: Instruction) -> tuple[str | None, ...]:
    return instruction.type, *(result.dtype for result in instruction.results)
