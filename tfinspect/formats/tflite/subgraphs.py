"""A TFLite file's subgraphs. Those that a user can call make the top-level graph, and the others are its functions."""

from pathlib import Path

from tfinspect.formats.snapshot import Snapshot
from tfinspect.formats.tflite.bodies import LiteBody
from tfinspect.formats.tflite.parsing import called
from tfinspect.formats.tflite.records import Contents
from tfinspect.model import Body


class Subgraphs:
    def __init__(self, contents: Contents, path: Path, snapshot: Snapshot) -> None:
        self.stored, self.path, self.snapshot = contents.subgraphs, path, snapshot
        self.entries = sorted({0, *(signature.subgraph for signature in contents.signatures)})
        numbers: dict[str, int] = {}
        for number, subgraph in enumerate(self.stored):
            name = subgraph.name or f"subgraph_{number}"
            while numbers.setdefault(name, number) != number:
                name += f"@{number}"
        self.names = list(numbers)
        in_use = {number for each in self.stored for op in each.operators for number in called(op).values()}
        self.functions = {name: n for name, n in numbers.items() if n in in_use or n not in self.entries}
        self._bodies: dict[str, LiteBody] = {}
        self.sizes: dict[Body, int] = {}  # of bodies with their calls opened

    def body(self, name: str) -> LiteBody | None:
        if name in self.functions and name not in self._bodies:
            self._bodies[name] = LiteBody(self, [self.functions[name]], name)
        return self._bodies.get(name)
