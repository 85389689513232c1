"""What an output shows when it is evaluated. A variable's handle shows the variable."""

from tfinspect.graph.calls import origin
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Output
from tfinspect.tensors.dtypes import DType, base_or_float
from tfinspect.variables.resources import variable_type


def readable_type(output: Output) -> DType | None:
    """The dtype of the value that an output shows. None for a handle that is no variable's."""
    dtype = base_or_float(output.dtype)
    if dtype == "resource" and (source := origin(output).op).type in VARIABLES:
        dtype = variable_type(source)[0] or dtype
    return None if dtype.is_handle else dtype
