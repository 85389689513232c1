"""The runtimes of graphs: onnxruntime through tf2onnx, OpenCV, and the TensorFlow of another environment."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from tfinspect.backends.findings import Finding, Hit, grouped
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.base import extras
from tfinspect.base.errors import ReadError, RunError
from tfinspect.base.text import brief
from tfinspect.convert import converters
from tfinspect.convert.blockers import RULE, blockers
from tfinspect.convert.conversion import located
from tfinspect.convert.drafts import open_file
from tfinspect.convert.flattened import Flattened
from tfinspect.convert.messages import Rejected
from tfinspect.extract.verification import whole_graph_def
from tfinspect.graph.calls import is_arg
from tfinspect.graph.coverage import Coverage
from tfinspect.graph.modules import in_module
from tfinspect.model import Operation
from tfinspect.process.client import Child, WorkerError
from tfinspect.process.spawn import Process
from tfinspect.run.evaluation import evaluate
from tfinspect.runtimes import other_python
from tfinspect.runtimes.opencv_worker import Worker
from tfinspect.runtimes.subject import Reference, Subject
from tfinspect.tensors.arrays import Array

_MOST_IMPORTS = 50


def on_onnxruntime(subject: Subject) -> Iterator[Finding]:
    flat, who = subject.graph, "onnxruntime"
    made = converters.to_onnx(flat, None)
    if made.rejected:
        yield from blockers(subject.model, located(flat, made.rejected), converters.ONNX, ".onnx")
        return
    (path := flat.path.with_suffix(".onnx")).write_bytes(made.content)
    reference = _reference(flat)
    try:
        with open_file(path, subject.options) as result:
            coverage = Coverage(result.stored)
            if refusals := [
                each for each in result.backend.runtime_findings(coverage, (), ()) if each.level == "error"
            ]:
                raise RunError(refusals[0].message)
            if reference.feeds is None:
                return
            inputs, outputs = ({port.label: port.output for port in side if port.output} for side in result.ports()[1:])
            feeds = {
                inputs[key]: array for key, array in zip(flat.inputs, reference.feeds, strict=True) if key in inputs
            }
            found = evaluate(result, replace(flat.request, fetches=[outputs[key] for key in flat.outputs], feeds=feeds))
    except (RunError, ReadError) as error:
        yield from blockers(subject.model, [(None, Rejected("", "", str(error)))], who, ".onnx")
    else:
        yield from reference.findings([each.array for each in found if each.array is not None], who)


def on_opencv(subject: Subject) -> Iterator[Finding]:
    """OpenCV stops at the first op that it lacks, so each such op is replaced by an Identity to reach the next."""
    flat, who = subject.graph, "OpenCV"
    graph, reference = protos.GraphDef.FromString(flat.path.read_bytes()), _reference(flat)
    feeds = reference.feeds and {
        value.op.name: a for value, a in zip(flat.inputs.values(), reference.feeds, strict=True)
    }
    outputs, rejected = [list(_chain(value.op)) for value in flat.outputs.values()], list[Rejected]()

    def launch() -> Process:
        return Process(f"{__package__}.opencv_worker", verbose=subject.options.verbose)

    with closing(Child[Worker](who, launch, f"Install it with: {extras.install_command('opencv')}")) as child:
        child.ready()
        for _ in range(_MOST_IMPORTS):
            try:
                results = child.call(
                    Worker.run, graph.SerializeToString(), None if rejected else feeds or None, outputs
                )
                break
            except RunError as error:
                text = error.report if isinstance(error, WorkerError) else "it crashes"
            absent = re.search(r'create layer "(.*)" of type "(\w+)"', text)
            if not absent or any(each.type == absent[2] for each in rejected):
                reason = re.sub(r"(?s).*error: \(.*?\) ", "", text)
                rejected = rejected or [Rejected("", "", reason)]  # a later error may be due to the replacements
                break
            rejected.append(Rejected("", absent[2]))
            for node in (node for node in graph.node if node.op == absent[2] and node.input):
                node.op, node.input[:] = "Identity", node.input[:1]
    if rejected and "Assert" in flat.opened.stored.op_counts():  # it fails at their inputs, under another name
        rejected.append(Rejected("", "Assert"))
    if rejected:
        yield from blockers(subject.model, located(flat, rejected), who, ".pb")
    elif feeds:
        yield from reference.findings(results, who, _opencv_layouts)


def on_other_tensorflow(subject: Subject, python: str) -> Iterator[Finding]:
    """It is given the stored graph, saver and all, to import. What it runs has been extracted, and so is safe."""
    stored, flat = cast(TensorFlowModel, subject.model.stored), subject.saved_model
    ops = [op for op in Coverage(stored).ops if not (is_arg(op) or in_module(op) or stored.is_function(op.type))]
    reference = _reference(flat)
    can_run = reference.feeds is not None and other_python.can_carry([*reference.feeds, *reference.expected])
    question = {
        "types": sorted({op.type for op in ops}),
        "extracted": str(flat.path),
        "inputs": [value.name for value in flat.inputs.values()] if can_run else None,
        "outputs": [value.name for value in flat.outputs.values()],
    }
    with tempfile.TemporaryDirectory(prefix="tfinspect-") as folder:
        Path(folder, "graph.pb").write_bytes(whole_graph_def(stored))
        feeds = reference.feeds if can_run and reference.feeds else ()
        answer, results = other_python.ask(python, "tensorflow", Path(folder), question, feeds, subject.options.verbose)
    who, attrs, remedy = answer["release"], answer["attrs"], "Upgrade that TensorFlow, or export the model with it"
    hits = [Hit(op, f"{who} lacks {op.type}", remedy) for op in ops if op.type not in attrs]
    for op in (op for op in ops if op.type in attrs):
        unknown = (name for name in op.attrs if name[0] != "_" and name not in attrs[op.type])
        hits += [
            Hit(op, f"In {who}, {op.type} has no attribute '{name}'", remedy)
            for name in unknown
            if _matters(op, name, stored)
        ]
    yield from grouped(RULE, hits)
    if answer["error"] and not hits:
        yield Finding(
            RULE,
            None,
            f"{who} rejects the model: {brief(' '.join(answer['error'].split()), 300).rstrip('.')}. {remedy}.",
        )
    elif results is not None:
        yield from reference.findings(results, who)


def _matters(op: Operation, name: str, stored: TensorFlowModel) -> bool:
    """TensorFlow ignores an attribute that it does not know, which is harmless only at its default value."""
    definition, node = stored.registry.get(op.type), cast(protos.NodeDef, op.graph.body.whole_node(op.position))
    defaults = {attr.name: attr.default_value for attr in definition.attr} if definition else {}
    return name != "debug_name" and name in node.attr and node.attr[name] != defaults.get(name)


def _reference(flat: Flattened) -> Reference:
    return Reference(flat.opened, flat.request, list(flat.inputs.values()), list(flat.outputs.values()))


def _chain(op: Operation) -> Iterator[str]:
    """Its name, and those of the few ops before it."""
    for _ in range(4):
        yield op.name
        op = next((value.op for value in op.inputs if value.op.num_inputs), op)


def _opencv_layouts(array: Array) -> list[Array]:
    """It does not say whether an output has its channels first."""
    return [array, np.moveaxis(array, 1, -1)] if array.ndim > 2 else [array]
