"""Running the passes until a program stops changing."""

from collections.abc import Callable, Sequence

from tfinspect.backends.tensorflow.standalone.net import Net, Program
from tfinspect.backends.tensorflow.standalone.passes import branches, controls, flags, identities, prune, switches

Pass = Callable[[Net], bool]

_CHEAP: Sequence[Pass] = (identities.drop, controls.drop, flags.pass_in, switches.decide, branches.decide)


def simplify(program: Program, costly: Sequence[Pass] = ()) -> None:
    """The `costly` passes need TensorFlow or the weights. Each runs only when those before it have nothing to do."""
    prune.drop_unneeded(program)
    while _run(program, _CHEAP) or any(_run(program, [each]) for each in costly):
        pass


def _run(program: Program, passes: Sequence[Pass]) -> bool:
    changed = False
    for each in passes:
        if [net for net in program.nets if each(net)]:
            prune.drop_unneeded(program)
            changed = True
    return changed
