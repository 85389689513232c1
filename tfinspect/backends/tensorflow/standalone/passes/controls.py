"""Dropping the control edges that do nothing.

A control edge matters if it waits for an effect, or puts its target into a TF1 loop or branch.
"""

from __future__ import annotations

import re

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.safety import hazards
from tfinspect.backends.tensorflow.standalone.net import Net, Program, control_inputs, data_inputs, source
from tfinspect.graph.effects import is_update_type
from tfinspect.graph.traits import ENTERS, SWITCHES

_CHECKS = ("CheckNumerics", "CheckNumericsV2", "EnsureShape")  # stateless, but their purpose is to fail
# Stateful, but running one changes nothing that another op can see.
_IDLE = re.compile(r"(VarHandleOp|Variable(V2)?|\w*HashTable\w*|Random(Uniform|StandardNormal)|DisableCopyOnRead)$")
_READS = re.compile(r"(ReadVariableOp|ResourceGather(Nd)?|VariableShape|LookupTable(Find|Size)(V2)?)$")


def drop(net: Net) -> bool:
    if not net.effects and not any(map(control_inputs, net.nodes.values())):
        return False
    program = net.program
    reads_matter = any(is_update_type(node.op) for node in program.every_node())
    matters: set[str] = set()  # the nodes that are, or come after, an effect or a step into a loop or branch
    changed = False
    for node in net.in_order():
        if before := control_inputs(node):
            after = _worth_waiting_for(net, node, matters)
            if after != before:
                node.input[:], changed = data_inputs(node) + after, True
        is_steering = node.op in SWITCHES or node.op in ENTERS
        if is_steering or not matters.isdisjoint(map(source, node.input)) or _has_effect(program, node, reads_matter):
            matters.add(node.name)
    effects = [name for name in net.effects if name in matters]
    changed, net.effects = changed or effects != net.effects, effects
    return changed


def _worth_waiting_for(net: Net, node: protos.NodeDef, matters: set[str]) -> list[str]:
    """The control inputs to keep. A NoOp that waits for just one node is replaced by that node."""
    found = []
    for edge in control_inputs(node):
        earlier = net.nodes.get(edge[1:])
        if earlier and earlier.op == "NoOp" and len(earlier.input) == 1:
            edge = earlier.input[0]
        if edge[1:] in matters or net.type_of(edge).endswith("NextIteration"):
            found.append(edge)
    read = set() if "Merge" in node.op else set(map(source, data_inputs(node)))  # a Merge waits for only one input
    return [edge for edge in dict.fromkeys(found) if edge[1:] not in read or net.is_caller(edge)]


def _has_effect(program: Program, node: protos.NodeDef, reads_matter: bool) -> bool:
    if (callees := program.callees(node)) and re.search(r"(While|If|Case|PartitionedCall)$", node.op):
        inner = (each for name in callees for each in program.functions[name].nodes.values())
        return any(_has_effect(program, each, reads_matter) for each in inner)
    if _READS.match(node.op):
        return reads_matter
    if node.op in _CHECKS or node.op in hazards.EFFECTS or is_update_type(node.op):
        return True
    return program.library.registry.is_stateful(node.op) and not _IDLE.match(node.op)
