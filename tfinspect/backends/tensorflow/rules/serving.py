"""What goes wrong when a server calls the signatures.

The rules are `no-signature`, `unrestored-variable`, `training-op`, `unfed-input`, `unfilled-iterator` and
`unfilled-table`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from tfinspect.backends.findings import Finding, Hit, grouped
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rules.subject import Subject
from tfinspect.graph import control_flow
from tfinspect.graph.calls import origin
from tfinspect.graph.needs import Needs
from tfinspect.graph.ports import TensorSpec
from tfinspect.graph.resources import Key, resource_key, writers_among
from tfinspect.graph.traits import ASSIGNS, PLACEHOLDERS, VARIABLES
from tfinspect.model import Operation, Output

_FOR_TRAINING = re.compile(r"(?<![a-z])(re)?train")  # in a signature's name, but not as in "pretrained"
_KERAS_3 = "With Keras 3, use model.export(), not tf.saved_model.save"
_OPTIMISER = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")


def signature_findings(subject: Subject) -> Iterator[Finding]:
    stored, state = subject.stored, subject.state
    if stored.kind == "savedmodel" and not stored.signatures:
        message = "It has no signature, so no server can call it. Export it with signatures=."
        yield Finding("no-signature", None, message)
    reported: set[Operation] = set()
    for key, signature in stored.signatures.items():
        ops = [op for op in Needs(_outputs(stored, signature.outputs)).ops if op not in reported]
        reported.update(ops)
        set_in_run = writers_among(op for op in ops if op.type in ASSIGNS)
        for op in (op for op in ops if op.type in VARIABLES):
            if (
                not _is_filled(op, subject)
                and resource_key(op) not in set_in_run
                and (state.restorers or stored.existing_checkpoint)
            ):
                remedy = (
                    _KERAS_3
                    if stored.is_traced
                    else "Save it with the other variables, or initialise it in the main_op"
                )
                problem = f"Signature '{key}' reads it, but neither the restore op nor an initialiser fills it"
                yield Finding(
                    "unrestored-variable",
                    op.name,
                    f"{problem}, so a server fails with 'Could not find variable'. {remedy}.",
                )
        yield from grouped("unfilled-iterator", _unfilled_iterators(key, ops, subject))
        if not {"train", "eval"} & set(stored.tags) and not _FOR_TRAINING.search(f"{key} {signature.method}"):
            remedy = "Export the model for inference, with training=False"
            hits = (Hit(op, f"Signature '{key}' needs {what}", remedy) for op in ops if (what := _training_use(op)))
            yield from grouped("training-op", hits)


def _is_filled(variable: Operation, subject: Subject) -> bool:
    """Without a saver, a TF1 loader restores by name. Whoever loads a MetaGraph may run its local initialisers too."""
    stored, state = subject.stored, subject.state
    if resource_key(variable) in state.restorers or state.loader_fills(variable):
        return True
    if state.initialisers(variable):
        return stored.kind != "savedmodel"
    return not (stored.is_traced or stored.meta.saver) and state.saved(variable) is not None


def _unfilled_iterators(key: str, ops: Sequence[Operation], subject: Subject) -> Iterator[Hit]:
    stored = subject.stored
    fed = set(_outputs(stored, stored.signatures[key].inputs))
    iterators = [op for op in ops if op.type in ("Iterator", "IteratorV2")] if stored.kind == "savedmodel" else []
    needs = Needs(_outputs(stored, stored.signatures[key].outputs), fed) if iterators else None
    for op in (op for op in iterators if needs and op in needs):
        if not (subject.state.loader_fills(op) or resource_key(op) in (*writers_among(ops), *subject.state.restorers)):
            cause = f"Signature '{key}' reads this iterator, which no loader initialises"
            yield Hit(op, cause, "Make its outputs the signature's inputs, or initialise it in the main_op")


def input_findings(stored: TensorFlowModel) -> Iterator[Finding]:
    for key, signature in stored.signatures.items():
        fed = {*_outputs(stored, signature.inputs), *stored.assets}
        needs = Needs(_outputs(stored, signature.outputs), fed)
        cause = f"Signature '{key}' needs this placeholder but does not list it, so no caller can feed it"
        remedy = "Export it among the signature's inputs, or give it a default"
        yield from grouped("unfed-input", (Hit(op, cause, remedy) for op in _placeholders(needs)))
    if stored.kind == "savedmodel":
        cause, remedy = "The init op needs this placeholder, which no loader feeds", "Make it a constant or an asset"
        needs = Needs(stored.init_ops, set(stored.assets))
        yield from grouped("unfed-input", (Hit(op, cause, remedy) for op in _placeholders(needs)))


def table_findings(subject: Subject) -> Iterator[Finding]:
    stored = subject.stored
    every = stored.graph.expanded()
    if not any(op.type.startswith("LookupTableFind") for op in every):
        return
    served: list[Operation] = []
    for signature in stored.signatures.values():
        served += Needs(_outputs(stored, signature.outputs), set(_outputs(stored, signature.inputs))).ops
    # A server runs the restore op and the init op. Whoever loads a bare graph or a Hub module may run any op.
    is_served = stored.kind == "savedmodel" and "serve" in stored.tags and bool(stored.signatures)
    anywhere = _written(every)
    filled = _written([*Needs([*stored.init_ops, *stored.saver_ops]).ops, *served]) if is_served else anywhere
    by_name = not stored.meta.saver and stored.existing_checkpoint
    readers = [op for op in (served if stored.signatures else every) if op.type.startswith("LookupTableFind")]
    hits: dict[Key, Hit] = {}
    for table in (origin(op.input(0)).op for op in readers if op.num_inputs):
        key, is_mutable = _table_key(table), "Mutable" in table.type
        if "HashTable" not in table.type or key in filled or (is_mutable and by_name):
            continue
        outcome = "gives the default value" if is_mutable else "fails"
        if key in anywhere:
            cause = f"The table is read, but no loader runs what fills it, so every lookup {outcome}"
            hits[key] = Hit(table, cause, "Export with main_op=tf.compat.v1.tables_initializer()")
        else:
            cause = f"The table is read, but nothing fills it, so every lookup {outcome}"
            hits[key] = Hit(table, cause, "Export it with its initialiser; in freezing, name that among the outputs")
    yield from grouped("unfilled-table", hits.values())


def _training_use(op: Operation) -> str | None:
    """Why an op is a training op, in words. One behind a flag, such as Keras's learning phase, does not count."""
    if _OPTIMISER.match(op.type):
        what = f"the optimiser update {op.type}"
    elif re.fullmatch(r"FusedBatchNorm(V\d)?", op.type) and op.attrs.get("is_training", True):
        what = "batch normalisation in training mode, so a result depends on the rest of its batch"
    else:
        return None
    return None if control_flow.is_conditional(op) else what


def _outputs(stored: TensorFlowModel, specs: dict[str, TensorSpec]) -> list[Output]:
    return [output for spec in specs.values() if (output := stored.output(spec.name))]


def _placeholders(needs: Needs) -> list[Operation]:
    """Those that every run reaches. One inside a branch matters only if that branch is taken."""
    return [op for op in needs.ops if op.type in PLACEHOLDERS and not control_flow.is_conditional(op)]


def _written(ops: Iterable[Operation]) -> set[Key]:
    """The tables that some ops put entries in."""
    writers = (op for each in writers_among(ops).values() for op in each)
    return {_table_key(origin(op.input(0)).op) for op in writers}


def _table_key(table: Operation) -> Key:
    """As `resource_key`, but a table that is shared by its op's name is one table in every function."""
    container, name = resource_key(table)
    return container, name.removeprefix(table.graph.prefix) if table.attrs.get("use_node_name_sharing") else name
