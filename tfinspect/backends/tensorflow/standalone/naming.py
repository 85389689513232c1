"""The final names of a program's nodes and functions: those of the model's ops, without the calls around them."""

import hashlib
from collections.abc import Mapping, Sequence

from tfinspect.backends.tensorflow.rewrite.nodes import Namer
from tfinspect.backends.tensorflow.standalone.net import Net, Program, edge_from, index_of, source
from tfinspect.graph.calls import without_calls


def plain_name(name: str) -> str:
    """A name without its calls, and with a first character that TensorFlow accepts."""
    plain = "/".join(without_calls(name)) or name.rpartition("/")[2]
    return Namer("")(plain.lstrip("_/-") or "node")


def name_nodes(program: Program, ports: Mapping[str, str], first: Sequence[str]) -> dict[str, str]:
    """Rename every node, and sort them, with `first` at the start. `ports` has the names of some at the top level.

    Returns the new name of each node at the top level.
    """
    large, owners = dict(program.large), dict(program.owners)
    program.large.clear()
    program.owners.clear()
    program.namer = Namer("")
    names = _rename(program.top, ports, first, program.namer)
    program.large |= {new: large[old] for old, new in names.items() if old in large}
    program.owners |= {new: owners[old] for old, new in names.items() if old in owners}
    for net in program.functions.values():
        namer = Namer("")
        args = {name: namer(f"arg{number}") for number, (name, _) in enumerate(net.args)}
        for name in large.keys() & net.nodes.keys():  # from here on, names are unique only within one net
            net.nodes[name].attr["value"].tensor.tensor_content = large[name].tobytes()
        for name in program.large:
            namer(name)
        _rename(net, args, (), namer)
        net.args = [(args[name], dtype) for name, dtype in net.args]
    return names


def _rename(net: Net, fixed: Mapping[str, str], first: Sequence[str], namer: Namer) -> dict[str, str]:
    ordered = net.in_order([*first, *net.effects, *map(source, net.results), *net.nodes])
    names = {old: namer(new) if old in net.nodes else new for old, new in fixed.items()}
    wanted = {node.name: plain_name(node.name.removeprefix(net.prefix)) for node in ordered if node.name not in names}
    taken = set(names.values())
    for old, new in sorted(wanted.items(), key=lambda pair: pair[0].count("/") - pair[1].count("/")):
        if new not in taken:  # every free name is given out before a clash is resolved with a number
            taken.add(new)
            names[old] = namer(new)
    names |= {old: namer(new) for old, new in wanted.items() if old not in names}

    def renamed(edge: str) -> str:
        return f"^{names[edge[1:]]}" if edge[0] == "^" else edge_from(names[source(edge)], index_of(edge))

    for node in ordered:
        node.name, node.input[:] = names[node.name], [renamed(edge) for edge in node.input]
    net.nodes = {node.name: node for node in ordered}
    net.results, net.effects = [renamed(edge) for edge in net.results], [names[name] for name in net.effects]
    return names


def name_functions(program: Program) -> None:
    """Name each function after its content, so that the functions of two files can be loaded into one program."""
    names: dict[str, str] = {}

    def rename_calls(net: Net) -> None:
        for node in net.nodes.values():
            for callee in program.callees(node):
                name_of(callee)
            node.op = names.get(node.op, node.op)
            for value in node.attr.values() if program.library.may_call(node.op) else ():
                for function in (value.func, *value.list.func):
                    if function.name in names:
                        function.name = names[function.name]

    def name_of(old: str) -> str:
        if old not in names:
            rename_calls(net := program.functions[old])
            digest = hashlib.sha256(repr((old, net.args, net.results, net.effects)).encode())
            for node in net.nodes.values():
                digest.update(node.SerializeToString(deterministic=True))
            stem = "".join(each if each.isalnum() and each.isascii() else "_" for each in plain_name(net.prefix))
            names[old] = f"{stem.strip('_')[-48:].lstrip('_0123456789') or 'function'}_{digest.hexdigest()[:12]}"
        return names[old]

    rename_calls(program.top)
    program.gradients = {name_of(function): name_of(gradient) for function, gradient in program.gradients.items()}
    program.functions = {new: program.functions[old] for old, new in names.items()}
