"""Measured errors in words, for the `detail` of a change or of a mismatch."""

from tfinspect.base.text import brief, count
from tfinspect.compare.measures import Errors
from tfinspect.tensors.shapes import shape_text


def by_element(errors: Errors) -> str | None:
    """How many elements are outside the tolerance, and the worst one. None if none is."""
    if errors.misfit:
        old, new = errors.misfit
        if old.shape != new.shape:
            return f"the shape {shape_text(old.shape)} became {shape_text(new.shape)}"
        return "strings became numbers" if old.is_text else "numbers became strings"
    if (worst := errors.worst) is None:
        return None
    is_text = isinstance(worst.old, bytes)
    sizes = "" if is_text else f", by up to {worst.gap:.3g} absolute and {errors.max_relative:.3g} relative"
    where = f"worst at {shape_text(worst.place)}: " if worst.place else ""
    change = f"{brief(str(worst.old), 40)} became {brief(str(worst.new), 40)}"
    return f"{errors.differing:,} of {errors.size:,} values differ{sizes}; {where}{change}"


def by_ratio(errors: Errors) -> str:
    if errors.misfit or errors.is_exact:
        return by_element(errors) or ""
    return f"{errors.snr_db:.1f} dB, off by up to {errors.max_error:.3g}"


def top_class(errors: Errors) -> str:
    """Empty unless the values are class scores."""
    return f"the top class agrees in {errors.same_class:,} of {count(errors.rows, 'row')}" if errors.rows else ""
