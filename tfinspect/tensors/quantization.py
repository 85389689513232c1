"""Integers that stand for real numbers: `real = (stored - zero_point) * scale`."""

import importlib
from typing import NamedTuple

from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType


class Quantization(NamedTuple):
    """One scale and zero point for a whole tensor, or one for each index along `axis`."""

    scale: tuple[float, ...]
    zero_point: tuple[int, ...]
    axis: int = 0

    def as_json(self) -> dict[str, object]:
        return {"scale": list(self.scale), "zero_point": list(self.zero_point), "axis": self.axis}

    def to_real(self, stored: Array) -> Array:
        import numpy as np

        scale, zero_point = self._spread(stored.ndim)
        return np.asarray((stored.astype(np.float64) - zero_point) * scale, np.float32)

    def to_stored(self, real: Array, dtype: DType) -> Array:
        """Rounded half away from zero, as LiteRT does, and clipped to what the dtype holds."""
        import numpy as np

        scale, zero_point = self._spread(real.ndim)
        steps, bounds = real / scale, _bounds(dtype)
        rounded = np.trunc(steps + np.copysign(0.5, steps)) + zero_point
        return np.asarray(np.clip(rounded, *bounds), dtype.numpy)

    def clips(self, real: Array, dtype: DType) -> Array:
        """Which of some real numbers lie more than a step outside what can be stored."""
        import numpy as np

        return np.asarray(np.abs(self.to_real(self.to_stored(real, dtype)) - real) > self._spread(real.ndim)[0])

    def clipped_share(self, real: Array, dtype: DType) -> float:
        """Of the numbers that are not zero."""
        return int(self.clips(real, dtype).sum()) / max(int((real != 0).sum()), 1)

    def _spread(self, rank: int) -> tuple[Array, Array]:
        """The scales and zero points, shaped to broadcast."""
        import numpy as np

        shape = [-1 if axis == self.axis else 1 for axis in range(rank)] if len(self.scale) > 1 else []
        zero_points = np.broadcast_to(self.zero_point or (0,), len(self.scale))
        return np.reshape(self.scale, shape), np.reshape(zero_points, shape)


def _bounds(dtype: DType) -> tuple[int, int]:
    """NumPy's own iinfo lacks int4, and ml_dtypes takes most of a second to import."""
    bounds = importlib.import_module("numpy" if dtype.numpy.kind in "iu" else "ml_dtypes").iinfo(dtype.numpy)
    return bounds.min, bounds.max
