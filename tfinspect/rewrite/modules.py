"""Getting values out of an `XlaCallModule`: its node gets a copy of the module, which returns them too."""

from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.node_defs import node_of
from tfinspect.formats.tensorflow.tensor_protos import data_type
from tfinspect.graph.modules import module_around
from tfinspect.model import Operation, Output


class ModuleOutputs:
    """The inner values that one emitter's nodes read. A module of which none is read stays as it is stored."""

    def __init__(self) -> None:
        self.nodes: dict[Operation, protos.NodeDef] = {}  # of the modules, as they are written
        self._added: dict[Operation, dict[Output, int]] = {}

    def output_for(self, value: Output) -> Output:
        """The output of the module's node that will give an inner value."""
        op = module_around(value.op)
        added = self._added.setdefault(op, {})
        return Output(op, added.setdefault(value, op.num_outputs + len(added)))

    def finish(self) -> None:
        for op, added in self._added.items():
            from tfinspect.formats.tensorflow.module_bodies import module_of, place_of

            attrs = self.nodes[op].attr
            attrs["module"].s = module_of(op).returning(list(map(place_of, added)))
            for value in added:
                attrs["Tout"].list.type.append(data_type(value.dtype))
                attrs["Sout"].list.shape.append(node_of(value.op).attr["_output_shapes"].list.shape[value.index])
