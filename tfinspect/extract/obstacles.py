"""What keeps a simplified program from being written, each with its remedy."""

from __future__ import annotations

from tfinspect.errors import RunError
from tfinspect.extract.state import SavedState
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.calls import origin
from tfinspect.graph.effects import is_update
from tfinspect.inference.infer_shapes import Shapes
from tfinspect.model import Output
from tfinspect.notes import spelled
from tfinspect.rewrite.demand import Demand
from tfinspect.rewrite.nodes import SHARED
from tfinspect.rewrite.standalone import state
from tfinspect.rewrite.standalone.net import Program
from tfinspect.text import printable, size, some
from tfinspect.variables.resources import is_resource, resource_key

_AS_SAVEDMODEL = "Write a SavedModel instead: give a folder's name, without .pb."


def refuse_files(program: Program, demand: Demand) -> None:
    """Only a table's vocabulary, and a file that is read whole, can be built in."""
    for node in program.every_node():
        op = program.owners.get(node.name)
        if op and ((op in demand.paths and node.op == op.type) or Output(op, 0) in demand.stored.assets):
            raise RunError(
                f"The outputs need a file of the model through {printable(op.name)} ({printable(op.type)}), and that "
                f"cannot be built in. Cut after the ops that read it, with {spelled().name('inputs')}."
            )


def refuse_rejected(program: Program, shapes: Shapes) -> None:
    """TensorFlow imports no graph that has an op whose inputs do not fit it."""
    for op, complaint in shapes.failures.items():
        if op.graph.caller is None:
            name = program.owners.get(op.name, op).name
            raise RunError(
                f"TensorFlow would not load the result, as it rejects {printable(name)} ({op.type}): {complaint}. "
                "Check the shapes and constants that you gave, or extract a part without that op."
            )


def refuse_changed_state(model: StoredModel, program: Program, saved: SavedState) -> None:
    """`model` is the program. A frozen graph would start from the saved state at each run, unlike the model."""
    remaining = [name for name in state.handles(program) if name in saved.resources]
    changed: list[str] = []
    for op in filter(is_update, model.graph.expanded()):
        target = origin(op.input(0)).op
        if not is_resource(target):  # it reaches the op through a Merge or a branch, so it may be any
            changed += remaining
        elif target.type.startswith("HashTable"):  # it cannot change, though a run may initialise it again
            continue
        elif (name := resource_key(target)[1].removeprefix(SHARED)) in remaining:
            changed.append(name)
    if changed:
        names = some((saved.resources[name].name for name in dict.fromkeys(changed)), 3)
        raise RunError(
            f"The outputs change {names}, and a frozen graph keeps no state. {_AS_SAVEDMODEL} "
            f"If only training changes it, turn that off with {spelled().const('NAME', 'False')}."
        )


def too_large(length: int, is_graph: bool) -> RunError:
    advice = _AS_SAVEDMODEL if is_graph else f"Extract a smaller part, with {spelled().name('inputs')}."
    return RunError(f"The graph would hold {size(length)} of constants, and protobuf's limit is 2 GiB. {advice}")
