"""The methods of `Model` that describe it as a whole."""

from collections import Counter
from typing import cast

from tfinspect import notes
from tfinspect.api.base import ModelBase
from tfinspect.api.records import Function, Info, TypeCount
from tfinspect.arguments import Texts, checked
from tfinspect.errors import LimitError
from tfinspect.graph.calls import is_arg, place
from tfinspect.graph.modules import in_module
from tfinspect.names import selection
from tfinspect.signatures.ports import Ports
from tfinspect.tensors.dtypes import DType
from tfinspect.variables.weights import weights_among


class Overview(ModelBase):
    @checked
    def info(self) -> Info:
        """What the file is. It does not start TensorFlow, so shapes and problems are those that the file reveals."""
        from tfinspect.check.checker import problems
        from tfinspect.check.findings import Finding
        from tfinspect.formats.tensorflow.runtime_support import module_platforms

        opened, stored = self._opened, self._opened.stored
        try:
            parameters, ports = self.parameters, opened.ports()
            found = [] if self.kind == "checkpoint" else problems(opened)
        except LimitError as error:
            parameters, ports, found = None, Ports(None, [], []), [Finding("unreadable", None, str(error))]
        return Info(
            kind=self.kind,
            path=str(stored.file.source or stored.path),
            encoding=stored.encoding,
            bytes=stored.file.size,
            tensorflow_version=stored.tensorflow_version,
            producer=stored.producer,
            tags=self.tags,
            tag_sets=stored.tag_sets,
            signatures=self.signatures,
            signature=self.signature,
            ops=stored.op_counts().total(),
            functions=len(stored.function_names),
            parameters=parameters,
            checkpoint=stored.checkpoint_name,
            assets=sorted({path.name for path in stored.assets.values()}),
            ports=ports,
            problems=found,
            platforms=module_platforms(stored),
        )

    @property
    def parameters(self) -> int:
        """The elements of the variables and weight constants that the outputs need."""
        if self.kind == "checkpoint":
            return sum(weight.parameters for weight in weights_among(self.operations))
        return self._opened.parameters()

    @property
    def has_weights(self) -> bool:
        """False if the values of its variables are missing or damaged."""
        from tfinspect.check.rules.missing_files import file_findings

        return all(finding.rule != "missing-weights" for finding in file_findings(self._opened))

    @property
    def function_names(self) -> list[str]:
        return self._opened.stored.function_names

    @checked
    def io(self, infer: bool = True) -> Ports:
        """The inputs and outputs: the signature's, or guesses. Without `infer`, guesses have only stored shapes."""
        return self._opened.io() if infer else self._opened.ports()

    @checked
    def types(self, wanted: Texts = ()) -> list[TypeCount]:
        """How many stored ops have each type, the commonest first. A named signature or `wanted` narrows the ops."""
        stored, inner = self._opened.stored, set()
        if wanted or self._named_signature:
            ops = selection.covered(self._opened.names, wanted=[self._find(name) for name in wanted])
            counts = Counter({place(op): op.type for op in ops if not is_arg(op)}.values())
            inner = {op.type for op in ops if in_module(op)}
        else:
            counts = stored.op_counts()
        ordered = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        return [TypeCount(type, total, type in inner or stored.is_registered(type)) for type, total in ordered]

    @checked
    def functions(self, patterns: Texts = (), *, regex: bool = False) -> list[Function]:
        """The function library."""
        stored, matches = self._opened.stored, selection.matcher(tuple(patterns), regex)
        bodies = {name: body for name in stored.function_names if (body := stored.function_body(name))}
        callers: dict[str, list[str]] = {}
        for holder in (stored.graph.body, *bodies.values()):
            prefix = f"{holder.function}/" if holder.function else ""
            for position, calls in holder.calls.items():
                for call in calls:
                    callers.setdefault(call.function, []).append(prefix + holder.names[position])
        if not bodies:
            notes.note("The model has no functions.")
        return [
            Function(
                name,
                {body.names[number]: cast(DType | None, body.attrs(number)["T"]) for number in range(body.num_args)},
                body.result_types,
                len(body.names) - body.num_args,
                callers.get(name, []),
            )
            for name, body in bodies.items()
            if matches(name)
        ]
