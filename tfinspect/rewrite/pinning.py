"""The device for each op of a run."""

from tfinspect.graph.pins import is_foreign_pin
from tfinspect.model import Operation


def device_for(op: Operation, chosen: str) -> str:
    """The device of the run, except that an op which the model pins to the CPU stays off a GPU.

    Authors pin what a GPU has no room for, or computes in another way. An op without a pin has that of its call.
    """
    task, is_gpu, _ = chosen.partition("/device:GPU:")
    if not is_gpu:
        return chosen
    while not op.device and op.graph.caller:
        op = op.graph.caller
    return f"{task}/device:CPU:0" if "cpu" in op.device.lower() and not is_foreign_pin(op.device) else chosen
