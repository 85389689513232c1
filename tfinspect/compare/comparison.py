"""Choosing which ops of two models to compare: those that a signature of each needs."""

from tfinspect.compare.matching import Side, pair_up
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Operation, Output
from tfinspect.run.opened import Opened
from tfinspect.signatures import ports
from tfinspect.variables.resources import is_resource


class Comparison:
    """Two models' ops for one signature each. `pairs` maps our ops to theirs.

    If the two are of different kinds, or only one is frozen, they are compared loosely: see `Side`.
    """

    def __init__(self, ours: Opened, theirs: Opened, keys: tuple[str | None, str | None]) -> None:
        self.models = (ours, theirs)
        has_variables = [not VARIABLES.isdisjoint(each.stored.graph.body.types) for each in self.models]
        loose = ours.stored.kind != theirs.stored.kind or has_variables[0] != has_variables[1]
        self.sides = [Side(_compared_ops(each, key, loose), loose) for each, key in zip(self.models, keys, strict=True)]
        self.pairs = pair_up(*self.sides)


def chosen_keys(ours: Opened, theirs: Opened) -> tuple[str | None, str | None]:
    """The signature in use in each model. If theirs has none in use, but has ours, that one."""
    a, b = (each.names.signature.key if each.names.signature else None for each in (ours, theirs))
    return (a, a if a in theirs.stored.signatures and b is None else b)


def _compared_ops(opened: Opened, key: str | None, loose: bool) -> list[Operation]:
    """What a signature needs, with the initialisers of its tables. Without one, every op."""
    stored = opened.stored
    if key is None and not loose:
        return stored.graph.expanded()
    targets: list[Output | Operation]
    if key is None:
        targets = [*opened.every_output()]
    else:
        targets = [port.output for port in ports.of_signature(stored, stored.signatures[key]).outputs if port.output]
    tables = [op for op in Needs(targets).ops if is_resource(op) and op.type not in VARIABLES]
    targets += [sink for op in tables for sink in opened.state.initialisers(op)]
    return Needs(targets).in_stored_order(stored.graph)
