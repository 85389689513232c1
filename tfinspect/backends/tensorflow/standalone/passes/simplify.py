"""Running the passes until a program stops changing, and pruning it after each change."""

from collections.abc import Callable, Sequence

from tfinspect.backends.tensorflow.standalone.net import Net, Program, source
from tfinspect.backends.tensorflow.standalone.passes import branches, controls, identities

Pass = Callable[[Net], bool]

_CHEAP = identities.drop, controls.drop, branches.propagate_flags, branches.resolve_switches, branches.resolve_branches


def simplify(program: Program, costly: Sequence[Pass] = ()) -> None:
    """The `costly` passes need TensorFlow or the weights. Each runs only when those before it have nothing to do."""
    _prune(program)
    while _run(program, _CHEAP) or any(_run(program, [each]) for each in costly):
        pass


def _run(program: Program, passes: Sequence[Pass]) -> bool:
    changed = False
    for each in passes:
        if [net for net in program.nets if each(net)]:
            _prune(program)
            changed = True
    return changed


def _prune(program: Program) -> None:
    """Drop the nodes and functions that no result needs."""
    nets, called = [program.top], {}
    for net in nets:
        needed = {node.name for node in net.in_order([*map(source, net.results), *net.effects])}
        net.nodes = {name: node for name, node in net.nodes.items() if name in needed}
        names = [name for node in net.nodes.values() for name in program.callees(node)]
        for name in names + [program.gradients[name] for name in names if name in program.gradients]:
            if name not in called:
                called[name] = program.functions[name]
                nets.append(called[name])
    program.functions = called
    program.gradients = {function: gradient for function, gradient in program.gradients.items() if function in called}
    program.large = {name: program.large[name] for net in nets for name in net.nodes if name in program.large}
