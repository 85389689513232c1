"""The type of a tensor's value, named without importing numpy, which a listing does not need."""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"  # its dtype is known only at run time
