"""Calling a converter in its child process."""

from collections.abc import Callable
from contextlib import closing

from tfinspect.base import extras, notes
from tfinspect.base.errors import RunError
from tfinspect.base.text import brief
from tfinspect.convert.flattened import Flattened
from tfinspect.convert.messages import Converted, Quantizing, Rejected
from tfinspect.convert.worker import Worker
from tfinspect.process.client import Child, WorkerError
from tfinspect.process.spawn import Process

TFLITE, ONNX = "TFLite's converter", "tf2onnx"


def to_tflite(flat: Flattened, how: Quantizing) -> Converted:
    shapes = [port.shape for port in flat.opened.ports().inputs]
    is_single = all(shape is not None and shape[:1] in ((), (1,)) and None not in shape for shape in shapes)
    made = _converted(flat, TFLITE, lambda child: child.call(Worker.to_tflite, str(flat.path), how, is_single))
    marked = [each._replace(needs_sizes=each.type.startswith("TensorList") and not is_single) for each in made.rejected]
    return made._replace(rejected=marked)


def to_onnx(flat: Flattened, opset: int | None) -> Converted:
    inputs, outputs = ({value.name: key for key, value in side.items()} for side in (flat.inputs, flat.outputs))
    return _converted(flat, ONNX, lambda child: child.call(Worker.to_onnx, str(flat.path), inputs, outputs, opset))


def require(extra: str, purpose: str) -> None:
    if not extras.is_installed(extra):
        raise RunError(f"{purpose} needs what is not installed. Install it with: {extras.install_command(extra)}")


def _converted(flat: Flattened, name: str, call: Callable[[Child[Worker]], Converted]) -> Converted:
    if unknown := [op for op in flat.opened.stored.graph.expanded() if not op.registered]:
        return Converted(rejected=[Rejected(op.name, op.type, "TensorFlow does not know it") for op in unknown])

    def launch() -> Process:
        return Process(
            f"{__package__}.worker", flat.options.op_libraries, flat.options.verbose, {"CUDA_VISIBLE_DEVICES": ""}
        )

    seconds, late = (
        flat.plan.request.options["timeout"],
        f"The conversion timed out. Raise {notes.spelled().name('timeout')}.",
    )
    with closing(Child[Worker](name, launch, "Install TensorFlow again.")) as child, child.time_limit(seconds, late):
        try:
            with notes.progress(f"Converting with {name}"):
                return call(child)
        except WorkerError as error:
            return Converted(rejected=[Rejected("", "", brief(str(error), 300))])
