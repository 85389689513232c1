"""What the inputs and outputs of an extracted model are called: the new name, or else the key, or else the old name."""

from collections.abc import Mapping, Sequence

from tfinspect.backends.base import Shapes
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.nodes import Namer
from tfinspect.backends.tensorflow.standalone.naming import name_nodes, plain_name
from tfinspect.backends.tensorflow.standalone.net import Program, control_inputs, index_of, source
from tfinspect.base import notes
from tfinspect.extract.plan import Plan, Source, Wanted
from tfinspect.graph.ports import Port, Ports
from tfinspect.model import Output, split_name


def name_ports(
    opened: Source, plan: Plan, program: Program, inputs: Mapping[Output, str], model: TensorFlowModel, shapes: Shapes
) -> tuple[Ports, dict[Output, str]]:
    """Give all of a program's nodes their final names. `model` and `shapes` are of the program as it is before.

    `inputs` has the node for each input. Returns the ports, and `inputs` with the new names.
    """
    known, cuts = opened.ports(), {each.output: each for each in plan.cuts}
    ranks = {output: rank for rank, output in enumerate([*(port.output for port in known.inputs), *cuts])}
    wanted = [cuts.get(output) or Wanted(output) for output in sorted(inputs, key=lambda o: ranks.get(o, len(ranks)))]
    nodes = [*(inputs[each.output] for each in wanted), *program.top.results]
    keys = keys_of(wanted, known.inputs) + keys_of(plan.outputs, known.outputs)
    direct = _without_identities(program, keys[len(wanted) :], dict(zip(nodes, keys[: len(wanted)], strict=False)))
    edges = [direct.get(name, name) for name in nodes]
    given = _node_names([*wanted, *plan.outputs], keys, edges)
    names = name_nodes(program, given, nodes[: len(wanted)])
    made = []
    for key, old, edge in zip(keys, nodes, edges, strict=True):
        output = model.graph.by_name[old].output(0)
        made.append(Port(key, f"{names[source(edge)]}:{index_of(edge)}", output.dtype, shapes.of(output), None))
    ports = Ports("serving_default", made[: len(wanted)], made[len(wanted) :])
    return ports, {output: names[name] for output, name in inputs.items()}


def keys_of(wanted: Sequence[Wanted], side: Sequence[Port]) -> list[str]:
    """A different one for each. A signature may give one value several keys."""
    unused: dict[Output | None, list[str]] = {}
    for port in side:
        unused.setdefault(port.output, []).extend(filter(None, [port.key]))
    found: list[str] = []
    taken = {each.new for each in wanted}
    for output, new, known_as in wanted:
        old = known_as or plain_name(output.op.name) + (f":{output.index}" if output.index else "")
        key = base = new or (unused[output].pop(0) if unused.get(output) else old)
        for number in range(1, len(wanted) + 1):
            key = f"{base}_{number}" if not new and key in taken else key
        taken.add(key)
        found.append(key)
    return found


def _without_identities(program: Program, keys: Sequence[str], inputs: Mapping[str, str]) -> dict[str, str]:
    """Drop the Identity at an output whose op has the wanted name already. Returns the edge that each one read.

    It stays where other ops read the value too, as tools take what nothing reads for the outputs.
    """
    top, readers, direct = program.top, program.top.readers(), {}
    for name, key in zip(top.results, keys, strict=True):
        node = top.nodes[name]
        edge = node.input[0]
        op, index = split_name(key)
        fits = (inputs.get(edge) or plain_name(source(edge)), index_of(edge)) == (op, index or 0)
        if fits and not control_inputs(node) and (index or edge in inputs or len(readers[edge]) == 1):
            direct[name] = edge
            del top.nodes[name]
    top.results = [direct.get(name, name) for name in top.results]
    return direct


def _node_names(wanted: Sequence[Wanted], keys: Sequence[str], edges: Sequence[str]) -> dict[str, str]:
    """The new name of each port's node. A name that the user gave comes first."""
    namer, names = Namer(""), {}
    for each, key, edge in sorted(zip(wanted, keys, edges, strict=True), key=lambda port: port[0].new is None):
        if source(edge) not in names:
            asked = split_name(key)[0] if index_of(edge) else key
            names[source(edge)] = name = namer(each.new or asked.lstrip("_/-") or "port")
            if name != asked:
                notes.note(f"The op for {key} is called {name}, as that name is taken or not allowed.")
    return names
