"""Making sure that the files which TensorFlow reads for a run are those of the model that was opened."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.build import Rewritten
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.base import notes


class Sources:
    def __init__(self, stored: TensorFlowModel) -> None:
        self._stored = stored
        self._snapshots = [*([stored.checkpoint.snapshot] if stored.checkpoint else []), stored.asset_snapshot]
        self._is_noted = False

    def verify(self) -> None:
        """Raise if the checkpoint or an asset has changed. The graph's large constants have a check of their own."""
        for snapshot in self._snapshots:
            snapshot.verify()

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raise if they change before this block ends."""
        with ExitStack() as stack:
            for snapshot in self._snapshots:
                stack.enter_context(snapshot.reading())
            yield

    def note_change(self) -> None:
        """Note, once, that a file has changed. This is for a run that did not need to read it."""
        snapshots = [] if self._is_noted else [self._stored.file.snapshot, *self._snapshots]
        if path := next(filter(None, (snapshot.changed() for snapshot in snapshots)), None):
            self._is_noted = True
            notes.note(
                f"{path} changed after it was opened. These values are still the old model's. "
                "Open the model again for the new ones."
            )


def reads_files_again(rewritten: Rewritten, demand: TensorFlowDemand) -> bool:
    """Whether repeating a job may open a file. It does not once all that it needs is in the session."""
    is_filled = all(stage.fills and rewritten.held.filled.issuperset(stage.fills) for stage in rewritten.stages)
    return not is_filled or any(op in demand.main for op in demand.paths)
