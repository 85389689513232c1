"""How each of a model's resources gets its contents: from a checkpoint key, a restore op or an initialiser."""

from collections import Counter
from functools import cached_property

from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.variables import saver
from tfinspect.backends.tensorflow.variables.saver import is_from_saver, saved_as
from tfinspect.graph.calls import origin
from tfinspect.graph.needs import Needs
from tfinspect.graph.resources import Key, Writers, resource_key, writers_among
from tfinspect.graph.traits import ASSIGNS, RESTORES, VARIABLES
from tfinspect.graph.weights import Saved
from tfinspect.model import Operation


class State:
    """Finds the ops and keys that fill one model's resources, as TensorFlow's loader would. It holds no values."""

    def __init__(self, stored: TensorFlowModel) -> None:
        self._stored = stored

    @cached_property
    def restorers(self) -> Writers:
        """The ops of the model's own saver that fill each resource."""
        stored, saver = self._stored, self._stored.meta.saver
        if saver and (restore := stored.operations([saver.restore])):
            return writers_among(Needs(restore).ops)
        if not saver and RESTORES.isdisjoint(stored.graph.body.types):
            return {}
        loading = [op for op in stored.graph.operations if any(map(is_from_saver, op.inputs[1:]))]
        return {key: ops[:1] for key, ops in writers_among(loading).items()}

    @cached_property
    def all_writers(self) -> Writers:
        """Every op that changes each resource, in functions too."""
        return writers_among(self._stored.graph.expanded())

    def initialisers(self, op: Operation) -> list[Operation]:
        """The ops that fill a resource after the restore. A trained variable's own initial value is never one."""
        key = resource_key(op)
        if key in self._loader_writes or key in self.restorers:
            return self._loader_writes.get(key, [])
        if op.type in VARIABLES:
            return self._local_initialisers.get(key, [])
        once = ("InitializeTable", "LookupTableImport", "MakeIterator")
        found = [each for each in self.all_writers.get(key, []) if each.type.startswith(once)]
        found = [each for each in found if not any(origin(value).op.type in RESTORES for value in each.inputs)]
        return found[:1] if len(found) == 1 or "Table" in op.type else []

    def loader_fills(self, op: Operation) -> bool:
        """Whether a resource is filled by what a loader runs after the restore."""
        return resource_key(op) in self._loader_writes

    def saved(self, op: Operation) -> Saved | None:
        """Where the checkpoint should have a variable's value."""
        key = resource_key(op)
        if key in self.restorers:
            sink = self.restorers[key][0]
            plain = len(self.restorers[key]) == 1 and sink.type in ASSIGNS and sink.num_inputs == 2
            return saved_as(origin(sink.input(1))) if plain else None
        if self.initialisers(op) or not self._stored.existing_checkpoint:
            return None
        if key in self._captured:
            return self._captured[key]
        if self._stored.meta.has_objects:
            return None
        whole = (Saved(self._by_name[name]) for name in (op.name, key[1]) if name in self._by_name)
        return next(whole, None) or self._parts.get(op)

    def saved_table(self, table: Operation) -> str | None:
        """The name under which the checkpoint has a mutable table that no saver op restores."""
        return self._tables.get(resource_key(table))

    @property
    def has_unmatched_tables(self) -> bool:
        """Whether the checkpoint holds a table that is matched to none of the graph's, by a saver op or by name."""
        return not self._saved_tables <= set(self._tables.values())

    @cached_property
    def _saved_tables(self) -> set[str]:
        if self.restorers or self._stored.meta.has_objects or not (checkpoint := self._stored.existing_checkpoint):
            return set()
        return set(saver.saved_tables(checkpoint.entries))

    @cached_property
    def _tables(self) -> dict[Key, str]:
        """A name that fits two tables is given to neither."""
        tables = filter(saver.is_mutable_table, self._stored.graph.operations if self._saved_tables else ())
        fitting = {resource_key(op): [n for n in saver.table_names(op) if n in self._saved_tables] for op in tables}
        claims = Counter(names[0] for names in fitting.values() if names)
        return {key: names[0] for key, names in fitting.items() if names and claims[names[0]] == 1}

    @cached_property
    def _parts(self) -> dict[Operation, Saved]:
        assert self._stored.checkpoint
        variables = [op for op in self._stored.graph.operations if op.type in VARIABLES]
        return saver.saved_parts(variables, self._stored.checkpoint.entries)

    @cached_property
    def _loader_writes(self) -> Writers:
        """The writes among what a loader runs after the restore."""
        stored = self._stored
        return writers_among(Needs(stored.init_ops or stored.operations(stored.meta.table_initialisers)).ops)

    @cached_property
    def _local_initialisers(self) -> Writers:
        return writers_among(self._stored.operations(self._stored.meta.local_initialisers))

    @cached_property
    def _by_name(self) -> dict[str, str]:
        """The checkpoint's keys, by the names that a variable of a graph without a saver may have."""
        assert self._stored.checkpoint
        return self._stored.checkpoint.object_keys.by_name | {key: key for key in self._stored.checkpoint.entries}

    @cached_property
    def _captured(self) -> dict[Key, Saved]:
        """The keys of the variables that signatures capture, from the object graphs of the model and its checkpoint.

        Keras 3 under `tf.saved_model.save` needs this: its restore op fills other handles than its signatures read.
        """
        stored, captures, found = self._stored, self._stored.meta.captures, {}
        keys = stored.checkpoint.object_keys.by_object if stored.checkpoint and captures else {}
        for op in stored.graph.operations if keys else ():
            objects = captures.get(op.calls[0].function, []) if op.calls else []
            for number, value in zip(reversed(objects), reversed(op.inputs), strict=False):
                if number in keys and value.op.type in VARIABLES:
                    found[resource_key(value.op)] = Saved(keys[number])
        return found
