"""`eval` over a data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfinspect.base.errors import UsageError
from tfinspect.base.text import some
from tfinspect.data.runner import Runner, each_sample
from tfinspect.data.stream import Stream
from tfinspect.run.evaluation import Value
from tfinspect.tensors.shapes import shape_text


def add_values(found: list[Value], stream: Stream) -> None:
    """Append a value for each sample and fetch."""
    for sample, values in each_sample(stream, Runner.of(stream)):
        found += [replace(value, sample=sample.name) for value in values]


def stacked(values: Sequence[Value]) -> list[Value]:
    """One value for each fetch, with a first axis of samples."""
    fetches = next((at for at, value in enumerate(values) if value.sample != values[0].sample), len(values))
    found = []
    for series in (values[at::fetches] for at in range(fetches)):
        arrays = [value.array for value in series if value.array is not None]
        if len(shapes := dict.fromkeys(each.shape for each in arrays)) != 1 or len(arrays) != len(series):
            raise UsageError(
                f"{series[0].name} has the shapes {some(map(shape_text, shapes), 3)}, or none for some samples, so "
                "its values do not stack. Take them one by one, as JSON or from run()."
            )
        found.append(replace(series[0], array=np.stack(arrays), iterations=None, sample=None))
    return found
