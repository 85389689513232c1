"""Commands about a model as a whole."""

from collections import Counter
from typing import Any

from tfinspect import notes
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import Covering, Patterns, Regex, Wanted
from tfinspect.errors import LimitError
from tfinspect.graph.calls import is_arg
from tfinspect.names.selection import matcher
from tfinspect.render.model_facts import Info, Io
from tfinspect.render.report import Column, Listing, Report
from tfinspect.render.screen import DTYPE, TYPE, WARN
from tfinspect.text import count, some


@command("info MODEL", columns="a field and its value; `input`, `output` and `problem` rows have several values")
def info(context: Context) -> Report:
    """What is this file? Its kind, signatures, size and problems.

    It does not start TensorFlow, so it shows only the shapes and the problems that the file itself reveals.
    """
    from tfinspect.check.checker import problems
    from tfinspect.check.findings import Finding

    model = context.open(any_tags=True, weights_only=True)
    opened, stored = model.opened, model.opened.stored
    has_graph, checkpoint = model.kind != "checkpoint", stored.checkpoint
    try:
        parameters = opened.parameters() if has_graph else sum(weight.parameters for weight in model.weights())
        ports, found = opened.ports().as_json(), problems(opened) if has_graph else []
    except LimitError as error:
        parameters, ports, found = None, {"inputs": [], "outputs": []}, [Finding("unreadable", None, str(error))]
    return Info(
        {
            "kind": model.kind,
            "path": str(stored.path),
            "encoding": stored.file.encoding,
            "bytes": stored.path.stat().st_size,
            "tensorflow_version": stored.tensorflow_version,
            "producer": stored.producer,
            "tags": model.tags,
            "tag_sets": stored.tag_sets,
            "signatures": model.signatures,
            "signature": model.signature,
            "ops": len(stored.graph.operations) + sum(len(f.node_def) for f in stored.library.functions.values()),
            "functions": len(stored.library.functions),
            "parameters": parameters,
            "checkpoint": str(checkpoint.prefix) if checkpoint and checkpoint.exists else None,
            "assets": sorted({path.name for path in stored.assets.values()}),
            "inputs": ports["inputs"],
            "outputs": ports["outputs"],
            "problems": [{field: getattr(f, field) for field in ("rule", "level", "op", "message")} for f in found],
        }
    )


@command(
    "io MODEL", "io MODEL --json", columns="side (input, output or feature), key, name, op, index, dtype, shape, reason"
)
def io(context: Context) -> Report:
    """What do I feed and fetch?

    Without a signature these are guesses, each with its reason. An input that takes tf.Examples lists its features.
    """
    model = context.model
    if others := [key for key in model.signatures if key != model.signature]:
        how = "signature KEY" if context.in_repl else "-s KEY"
        lead = "Other signatures" if model.signature else "No signature is the default"
        notes.note(f"{lead}: {some(others, 12)}. Choose with {how}.")
    return Io(model.io().as_json())


@command("types MODEL", columns="type, count, registered")
def types(context: Context, wanted: Wanted = ()) -> Report:
    """How many ops of each type, and which types are not registered.

    It counts every stored op in every function, unless -s or --for narrows it.
    """
    stored = context.model.opened.stored
    if wanted or context.loading.signature:
        ops = context.covered(Covering(wanted=wanted), scope="")
        counts = Counter({(op.graph.body, op.position): op.type for op in ops if not is_arg(op)}.values())
    else:
        counts = Counter(stored.graph.body.types)
        counts.update(node.op for function in stored.library.functions.values() for node in function.node_def)
    records = [
        {
            "type": type,
            "count": total,
            "registered": type in stored.registry.runnable or type in stored.library.functions,
        }
        for type, total in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    ]
    columns: list[Column[dict[str, Any]]] = [
        Column("type", lambda row: row["type"], TYPE),
        Column("count", lambda row: row["count"], kind="number"),
        Column(
            "", lambda row: row["registered"], WARN, shown=lambda row: "" if row["registered"] else "not registered"
        ),
    ]
    return Listing(records, columns, dict, footer=f"{count(counts.total(), 'op')} of {count(len(counts), 'type')}")


@command("functions MODEL", columns="name, arguments, results, ops, callers")
def functions(context: Context, patterns: Patterns = (), regex: Regex = False) -> Report:
    """The function library: arguments, results, size and callers.

    A caller inside another function is named FUNCTION/OP.
    """
    stored = context.model.opened.stored
    bodies = [found for name in stored.library.functions if (found := stored.library.body(name))]
    callers: dict[str, list[str]] = {}
    for body in (stored.graph.body, *bodies):
        for position, calls in body.calls.items():
            for call in calls:
                callers.setdefault(call.function, []).append(
                    f"{body.function}/" * bool(body.function) + body.names[position]
                )
    matches = matcher(patterns, regex)
    records = [
        {
            "name": body.function,
            "arguments": [{"name": body.names[n], "dtype": body.attrs(n)["T"]} for n in range(body.num_args)],
            "results": [{"dtype": dtype} for dtype in body.result_types],
            "ops": len(body.names) - body.num_args,
            "callers": callers.get(body.function or "", []),
        }
        for body in bodies
        if matches(body.function or "")
    ]
    if not bodies:
        notes.note("The model has no functions.")

    def dtypes(side: str) -> Column[dict[str, Any]]:
        return Column(
            side,
            lambda row: ",".join(each["dtype"] or "?" for each in row[side]),
            DTYPE,
            "number",
            shown=lambda row: len(row[side]),
        )

    columns: list[Column[dict[str, Any]]] = [
        Column("name", lambda row: row["name"], kind="name"),
        dtypes("arguments"),
        dtypes("results"),
        Column("ops", lambda row: row["ops"], kind="number"),
        Column("callers", lambda row: ",".join(row["callers"]), "dim", shown=lambda row: some(row["callers"], 1)),
    ]
    return Listing(records, columns, dict)
