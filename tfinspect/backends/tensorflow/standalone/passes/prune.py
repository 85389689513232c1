"""Dropping the nodes and functions that no result needs."""

from tfinspect.backends.tensorflow.standalone.net import Program, source


def drop_unneeded(program: Program) -> None:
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
