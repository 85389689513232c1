"""From a first bad value back to the stored weight that holds it."""

from dataclasses import replace

import numpy as np

from tfinspect.graph.calls import origin
from tfinspect.run.opened import Opened
from tfinspect.run.tracing import Trace
from tfinspect.tensors.dtypes import in_numpy_type
from tfinspect.variables.weights import weights_among


def with_weight(opened: Opened, bad: Trace) -> Trace:
    """Name the weight and its first bad element, if the op only read one that is stored so."""
    op = bad.output.op
    if op.type in ("ReadVariableOp", "ResourceGather", "ResourceGatherNd") and op.num_inputs:
        op = origin(op.input(0)).op
    found = [] if bad.fed else opened.indexed(weights_among([op]))
    if not found or not (found[0].kind == "constant" or found[0].saved):
        return bad
    values = in_numpy_type(opened.value_of(found[0]))
    marks = np.isnan(values) if bad.stats and bad.stats.nan else np.isinf(values)
    if not marks.any():  # the run itself wrote it
        return bad
    return replace(bad, weight=op.name, index=tuple(map(int, np.unravel_index(marks.argmax(), marks.shape))))
