"""Commands that list ops, shapes, scopes and weights."""

from collections.abc import Iterator
from typing import Annotated, Any

from tfinspect import notes
from tfinspect.commands.context import Context
from tfinspect.commands.declare import Param, command
from tfinspect.commands.options import Covering, Name, Patterns, Regex, Shapes
from tfinspect.model import Output
from tfinspect.render.ops import OpDetail, op_listing
from tfinspect.render.report import Column, Listing, Report
from tfinspect.render.screen import DTYPE, SHAPE
from tfinspect.tensors.shapes import shape_text
from tfinspect.text import count, printable
from tfinspect.variables import weights as weighing

Long = Annotated[bool, Param("-l", "--long", help="Add shapes, consumers and list lengths.")]


@command(
    "ls MODEL",
    "ls MODEL conv -l",
    "ls MODEL -t MatMul --all",
    columns="name, type, num_outputs, dtypes; with -l also shapes, consumers, input_lists, output_lists",
)
def ls(context: Context, patterns: Patterns, long: Long, regex: Regex, covering: Covering) -> Report:
    """Which ops? Their names, types, numbers of outputs and dtypes."""
    ops = context.covered(covering, patterns, regex)
    return op_listing(ops, context.model.opened.shapes(ops[0].graph.root).by_op if long and ops else None)


@command(
    "show MODEL dense/MatMul",
    columns="a field, then its values; one row for each input, output, list, consumer, control edge and attribute",
)
def show(context: Context, name: Name) -> Report:
    """Everything on one op: inputs, outputs, edges and attributes."""
    op = context.op(name)
    return OpDetail(op, context.model.opened.shapes(op.graph.root).by_op)


@command("shapes MODEL", "shapes MODEL --shape image=32,8,8,1", columns="name, dtype, shape")
def shapes(context: Context, patterns: Patterns, given: Shapes, regex: Regex, covering: Covering) -> Report:
    """The dtype and inferred shape of each output.

    --shape infers again from that input.
    """
    ops = context.covered(covering, patterns, regex)
    inferred = context.model.opened.shapes(ops[0].graph.root if ops else None, context.shapes(given))
    for op, complaint in list(inferred.failures.items())[:3]:
        notes.note(f"TensorFlow rejects {printable(op.name)}, so the shapes after it are unknown: {complaint}.")
    if inferred.stale:
        notes.note(
            f"Ignored {count(len(inferred.stale), 'stored shape')} that inference contradicts; check lists them."
        )
    columns: list[Column[Output]] = [
        Column("name", lambda output: output.name, kind="name"),
        Column("dtype", lambda output: output.dtype or "?", DTYPE),
        Column("shape", lambda output: shape_text(inferred.of(output)), SHAPE),
    ]
    outputs = [output for op in ops for output in op.outputs]
    return Listing(outputs, columns, lambda o: {"name": o.name, "dtype": o.dtype, "shape": inferred.of(o)})


@command("tree MODEL", "tree MODEL conv1 --depth 3", columns="scope, depth, ops, parameters")
def tree(
    context: Context,
    covering: Covering,
    scope: Annotated[str | None, Param(metavar="SCOPE", help="Where to start.", complete="scope")] = None,
    depth: Annotated[
        int | None, Param("-d", "--depth", metavar="N", help="How many levels. Default: down to the layers.")
    ] = None,
) -> Report:
    """The name scopes, with their op and parameter counts."""
    from tfinspect.layers.scopes import find_scope, scope_tree
    from tfinspect.render.trees import scope_listing

    root = context.scope if scope is None else find_scope(scope, context.scope, context.names)
    return scope_listing(scope_tree(context.covered(covering, scope=root), root).walk(depth))


@command(
    "weights MODEL",
    "weights MODEL kernel --stats",
    columns="name, dtype, shape, bytes, kind; with --stats also min, max, mean, std, zeros, nan, inf",
)
def weights(
    context: Context,
    patterns: Patterns,
    regex: Regex,
    everything: Annotated[
        bool, Param("-a", "--all", help="Also axes, shapes and names, and what the signature does not need.")
    ],
    stats: Annotated[bool, Param("--stats", help="Read the values, one weight at a time, for their statistics.")],
    save: Annotated[str | None, Param("--save", metavar="FILE.npz", help="Write the values.", complete="file")] = None,
) -> Report:
    """Variables and constants: dtype, shape and bytes.

    A checkpoint without a graph works too.
    """
    from tfinspect.render.measures import weight_listing
    from tfinspect.tensors.stats import Stats, stats_of

    model = context.open(weights_only=True)
    found = weighing.weights_among(context.covered(Covering(everything=everything), patterns, regex, quiet=True))
    kept = [weight for weight in found if everything or patterns or not weight.is_structural]
    if not everything and not patterns and (model.signature or len(kept) < len(found)):
        unneeded = f", and what '{model.signature}' does not need" if model.signature else ""
        notes.note(f"Left out small constants such as axes{unneeded}. --all shows them.")
    kept = model.opened.indexed(kept)
    measured: dict[weighing.Weight, Stats] = {}

    def values() -> Iterator[tuple[str, Any]]:
        with notes.progress("Reading weights") as task:
            for number, weight in enumerate(kept):
                task.fraction = number / len(kept)
                array = model.weight_value(weight)
                if stats:
                    measured[weight] = stats_of(array)
                yield weight.name, array

    if save:
        from tfinspect.compare import saved

        saved.check_suffix(context.writable(save), len(kept))
        saved.save(save, values())
    elif stats:
        for _ in values():
            pass
    return weight_listing(kept, measured if stats else None)
