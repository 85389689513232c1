"""The runtimes of TFLite files: LiteRT here or in another environment, its GPU accelerator, and TFLite Micro.

A runtime stops at the first op that it lacks. To name them all, it is then given each kind of op as a file of its own.
"""

from __future__ import annotations

import bisect
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tfinspect.backends.findings import Finding, Hit, grouped
from tfinspect.backends.tflite.backend import LiteBackend
from tfinspect.backends.tflite.bodies import node_of
from tfinspect.backends.tflite.messages import NO_GPU
from tfinspect.backends.tflite.parts import part_of
from tfinspect.backends.tflite.worker import Worker as LiteWorker
from tfinspect.base import extras, notes
from tfinspect.base.errors import RunError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief
from tfinspect.convert import converters
from tfinspect.convert.blockers import blockers
from tfinspect.convert.conversion import located
from tfinspect.convert.drafts import open_file
from tfinspect.convert.flattened import Flattened
from tfinspect.convert.messages import Quantizing, Rejected
from tfinspect.graph.calls import origin
from tfinspect.graph.needs import Needs
from tfinspect.layers.memory import live_bytes
from tfinspect.model import Operation, Output
from tfinspect.process.client import Child, WorkerError
from tfinspect.process.spawn import Process
from tfinspect.run.evaluation import evaluate
from tfinspect.runtimes import other_python
from tfinspect.runtimes.micro_worker import Worker as MicroWorker
from tfinspect.runtimes.subject import Reference, Subject
from tfinspect.tensors.arrays import Array

_AMPLE_ARENA = 1 << 30
_ABSENT = r"(find op for \w+ opcode '|custom op: |registration from op code \w*\s*)"


class LiteFile:
    """The model, if it is a TFLite file, or else its conversion. `refusal` is not empty if there is none."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self.opened = subject, subject.model
        self._flat: Flattened | None = None
        self.refusal: list[Finding] = []
        if not isinstance(subject.model.backend, LiteBackend):
            self._flat = flat = subject.saved_model
            made = converters.to_tflite(flat, Quantizing())
            self.refusal += blockers(subject.model, located(flat, made.rejected), converters.TFLITE, ".tflite")
            if not made.rejected:
                (path := flat.path.with_name("model.tflite")).write_bytes(made.content)
                self.opened = subject.stack.enter_context(open_file(path, subject.options))

    @property
    def _backend(self) -> LiteBackend:
        assert isinstance(self.opened.backend, LiteBackend)
        return self.opened.backend

    def on_litert(self) -> Iterator[Finding]:
        def error_of(path: Path, subgraphs: Sequence[int] = (0,)) -> str:
            return _error(lambda: self._backend.child.call(LiteWorker.load, str(path), subgraphs))

        subgraphs = self._backend.stored.subgraphs
        self._backend.child.ready()
        if error := error_of(subgraphs.path, subgraphs.entries):
            yield from self._blockers("LiteRT", error, lambda paths: list(map(error_of, paths)))
        elif self._flat:
            flat, ports = self._flat, [{port.key: port.output for port in side} for side in self.opened.ports()[1:]]
            taken = {key: value for key, value in flat.inputs.items() if key in ports[0]}
            reference = Reference(flat.opened, flat.request, list(taken.values()), list(flat.outputs.values()))
            if reference.feeds is not None:
                feeds = {
                    output: array
                    for key, array in zip(taken, reference.feeds, strict=True)
                    if (output := ports[0][key])
                }
                fetches = list(filter(None, map(ports[1].get, flat.outputs)))
                try:
                    found = evaluate(self.opened, replace(flat.request, fetches=fetches, feeds=feeds))
                except RunError as failure:
                    yield from self._findings("LiteRT", [(None, Rejected("", "", str(failure)))])
                else:
                    yield from reference.findings([each.array for each in found if each.array is not None], "LiteRT")

    def on_other_litert(self, python: str) -> Iterator[Finding]:
        def ask(paths: Sequence[Path], feeds: Sequence[Array] | None) -> tuple[Any, list[Array] | None]:
            inputs, outputs = ([value.tensor for value in side] for side in self._ports)
            question = {"files": list(map(str, paths)), "inputs": None if feeds is None else inputs, "outputs": outputs}
            with tempfile.TemporaryDirectory(prefix="tfinspect-") as folder:
                return other_python.ask(
                    python, "litert", Path(folder), question, feeds or (), self._subject.options.verbose
                )

        reference = self._reference
        can_run = reference.feeds is not None and other_python.can_carry([*reference.feeds, *reference.expected])
        answer, results = ask([self._backend.stored.subgraphs.path], reference.feeds if can_run else None)
        if error := answer["errors"][0]:
            yield from self._blockers(answer["release"], error, lambda paths: ask(paths, None)[0]["errors"])
        elif results is not None:
            yield from reference.findings(results, answer["release"])

    def on_gpu(self) -> Iterator[Finding]:
        who, reference, (inputs, outputs) = "LiteRT's GPU accelerator", self._reference, self._ports
        feeds = None if reference.feeds is None else dict(zip(inputs, reference.feeds, strict=True))
        try:
            placement, results = self._backend.on_gpu(inputs, outputs, feeds)
        except WorkerError as error:
            if str(error) == NO_GPU:
                raise RunError(NO_GPU) from None
            yield from self._findings(who, [(None, Rejected("", "", str(error)))])
            return
        notes.note(f"The accelerator ran on {placement.adapter}. Another GPU's may take other ops.")
        remedy = "It runs on the CPU, at the cost of copies in both directions"
        hits = (
            Hit(self._original(op) or op, f"{who} does not take {type}: {brief(reason, 200).rstrip('.')}", remedy)
            for type, reason in placement.on_cpu.items()
            for op in self._operators
            if op.type == type.removeprefix("CUSTOM ")
        )
        found = list(grouped("cpu-fallback", hits))
        yield from found
        if not (found or placement.is_whole):
            yield Finding(
                "cpu-fallback", None, f"{who} does not take every op, and names none. The rest run on the CPU."
            )
        if feeds is not None:
            yield from reference.findings(results, who)

    def on_micro(self, ram: int | None) -> Iterator[Finding]:
        def launch() -> Process:
            return Process(f"{__package__}.micro_worker", verbose=self._subject.options.verbose)

        who, content = "TFLite Micro", self._backend.stored.subgraphs.path.read_bytes()
        with closing(Child[MicroWorker](who, launch, f"Install it with: {extras.install_command('micro')}")) as child:
            child.ready()

            def error_of(file: bytes, arena: int = _AMPLE_ARENA) -> str:
                return _error(lambda: child.call(MicroWorker.load, file, arena))

            if error := error_of(content):
                yield from self._blockers(who, error, lambda paths: [error_of(path.read_bytes()) for path in paths])
                return
            sizes = child.call(MicroWorker.load, content, _AMPLE_ARENA)
            # While it plans, Micro needs more than it keeps.
            arenas = range(sizes["total"], min(4 * sizes["total"] + (1 << 20), _AMPLE_ARENA), 16)
            least = arenas.start + 16 * bisect.bisect_left(arenas, True, key=lambda arena: not error_of(content, arena))
            parts = f"{sizes['head']:,} planned for tensors and {sizes['tail']:,} persistent"
            needs = f"an arena of {least:,} bytes on this 64-bit machine: {parts}{self._peak()}"
            if ram is not None and error_of(content, min(ram, _AMPLE_ARENA)):
                remedy = (
                    f"Give it {spelled().option('ram', f'{-(-least // 1024)}K')}, or make that layer's values smaller"
                )
                yield Finding("too-much-memory", None, f"It does not fit in {ram:,} bytes. It needs {needs}. {remedy}.")
            else:
                notes.note(f"{who} needs {needs}.")
            reference = self._reference
            if reference.feeds is not None:
                try:
                    results = child.call(MicroWorker.run, content, _AMPLE_ARENA, reference.feeds, len(self._ports[1]))
                except RunError as failure:
                    yield from self._findings(who, [(None, Rejected("", "", _plain(str(failure))))])
                else:
                    yield from reference.findings(results, who)

    @cached_property
    def _ports(self) -> tuple[list[Output], list[Output]]:
        """Those of the first subgraph, in its order: an app without signatures runs that."""
        stored = self._backend.stored
        main = stored.subgraphs.stored[0]
        inputs, outputs = (
            [each for i in side if (each := stored.tensor(0, i))] for side in (main.inputs, main.outputs)
        )
        return inputs, outputs

    @cached_property
    def _reference(self) -> Reference:
        """LiteRT's own run on the CPU, with the sizes that the file allocates."""
        given, own = self._subject.request, {port.key: port.output for port in self.opened.ports().inputs}
        if flat := self._flat:
            feeds = flat.request.feeds
            given = replace(
                flat.request, feeds={o: feeds[v] for k, v in flat.inputs.items() if v in feeds and (o := own.get(k))}
            )
        sized = given.with_options(shapes={value: node_of(value.op).tensors[0].dims for value in self._ports[0]})
        return Reference(self.opened, sized, *self._ports)

    @cached_property
    def _operators(self) -> list[Operation]:
        return [op for op in self.opened.stored.graph.operations if node_of(op).operator]

    def _blockers(
        self, who: str, error: str, errors_of: Callable[[Sequence[Path]], Sequence[str]]
    ) -> Iterator[Finding]:
        """`error` is the runtime's for the whole file, and `errors_of` asks it about other files."""
        kinds: dict[str, list[Operation]] = {}
        for op in self._operators:
            values = (*op.inputs, *op.outputs)
            if op.outputs and not any(value.dtype and value.dtype.is_handle for value in values):
                forms = [(v.dtype, len(v.shape or ()), v.op.type == "Const") for v in values]
                kinds.setdefault(repr((op.type, forms, node_of(op).operator[-1:])), []).append(op)  # type: ignore[index]
        contents = self._backend.write_parts([part_of(self._backend.stored, ops[0]) for ops in kinds.values()])
        with tempfile.TemporaryDirectory(prefix="tfinspect-") as folder, notes.progress(f"Asking {who} about each op"):
            paths = [Path(folder, f"{number}.tflite") for number in range(len(contents))]
            for path, content in zip(paths, contents, strict=True):
                path.write_bytes(content)
            errors = errors_of(paths)
        found: list[tuple[Operation | None, Rejected]] = []
        for ops, text in zip(kinds.values(), errors, strict=True):
            is_absent = re.search(rf"{_ABSENT}{re.escape(ops[0].type)}\b(?!' version)", text)
            found += [
                (op, Rejected("", op.type, "" if is_absent else _plain(text), bool(self._flat) and _computes_sizes(op)))
                for op in ops
                if text
            ]
        return self._findings(who, found or [(None, Rejected("", "", _plain(error)))])

    def _findings(self, who: str, found: Sequence[tuple[Operation | None, Rejected]]) -> Iterator[Finding]:
        return blockers(self._subject.model, [(op and self._original(op), each) for op, each in found], who, ".tflite")

    def _original(self, op: Operation) -> Operation | None:
        """The model's op, for an op of its conversion."""
        if not (flat := self._flat):
            return op
        ends = [flat.outputs.get(port.key or "") for port in self.opened.ports().outputs if port.output in op.outputs]
        own = origin(ends[0]).op if ends and ends[0] else flat.opened.stored.graph.find(op.name.partition("@")[0])
        return flat.original(own) if own else None

    def _peak(self) -> str:
        sizes = live_bytes(
            self.opened.layers.ops, self._ports, lambda value: node_of(value.op).tensors[value.index].dims, True
        )
        peak = max(sizes, key=lambda op: sizes[op] or 0, default=None)
        layer = peak and self._subject.model.layers.of(self._original(peak) or peak)
        return f", with the peak at {layer.name}" if layer else ""


def _error(load: Callable[[], object]) -> str:
    """Empty if it succeeds. A crash is a verdict too."""
    try:
        load()
    except RunError as error:
        return str(error) if isinstance(error, WorkerError) else "it crashes"
    return ""


def _computes_sizes(op: Operation) -> bool:
    """Whether it reads integers that come from the shape of a tensor."""
    integers = [value for value in op.inputs if value.dtype in ("int32", "int64")]
    return any(each.type == "SHAPE" for each in Needs(integers).ops)


def _plain(text: str) -> str:
    return re.sub(
        r"\S+\.(cc|h):\d+ | ?An older version.*| ?See instructions.*|Node number \d+ .*", "", text, flags=re.S
    )
