"""The methods of `Model` that follow edges."""

from tfinspect import notes
from tfinspect.api.base import ModelBase, Name
from tfinspect.api.records import Controls, Neighbour
from tfinspect.arguments import checked
from tfinspect.notes import spelled
from tfinspect.text import printable


class Walking(ModelBase):
    @checked
    def consumers(self, name: Name, depth: int | None = None) -> list[Neighbour]:
        """Who reads an output, or any output of an op. With a depth, the walk crosses call boundaries too."""
        return self._neighbours(name, depth, upstream=False)

    @checked
    def producers(self, name: Name, depth: int | None = None) -> list[Neighbour]:
        """What an op reads. With a depth, the walk crosses call boundaries too."""
        return self._neighbours(name, depth, upstream=True)

    @checked
    def controls(self, name: Name) -> Controls:
        """An op's control inputs and control outputs."""
        op = self.op(name)
        if not op.control_inputs and not op.control_outputs:
            notes.note(f"{printable(op.name)} has no control edges.")
        return Controls(op.control_inputs, op.control_outputs)

    @property
    def path(self) -> "PathFinder":
        """`path(first, last)` is a shortest chain of ops between two. Uncalled, it is the string `file`."""
        finder = PathFinder(self.file)
        finder.model = self
        return finder

    def _neighbours(self, name: Name, depth: int | None, upstream: bool) -> list[Neighbour]:
        from tfinspect.graph import walks

        start, step = self._find(name), walks.sources if upstream else walks.readers
        visits = walks.tree(start, step, 1 if depth is None else depth, cross=depth is not None)
        if not visits:
            goes_on = depth is None and any(step(start, True))
            beyond = f" {spelled().option('depth', '1')} looks beyond its function." if goes_on else ""
            notes.note(f"{printable(start.name)} has no {'inputs' if upstream else 'consumers'}.{beyond}")
        return [Neighbour(link.op, link.index, link.value, level, repeated) for link, level, repeated in visits]


class PathFinder(str):
    """`Model.path` names both the model's file and a command, so it is a string that can be called."""

    model: ModelBase

    @checked
    def __call__(self, first: Name, last: Name) -> list[Neighbour]:
        """A shortest chain between two ops, in whichever direction it runs, across call boundaries."""
        from tfinspect.graph.walks import shortest_path

        start, end = (self.model.op(self.model._find(name)) for name in (first, last))
        links = shortest_path(start, end)
        if not links and (links := shortest_path(end, start)):
            notes.note(f"The chain runs the other way, from {printable(end.name)}.")
        if not links:
            notes.note(f"Neither {printable(start.name)} nor {printable(end.name)} depends on the other.")
        return [Neighbour(link.op, link.index, link.value, number) for number, link in enumerate(links)]

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)
