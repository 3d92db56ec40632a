"""Makes arrays that a run can read, from those that it cannot read in place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError


def as_plain_array(name: str, value: Any, declared: np.dtype[Any] | None) -> NDArray[Any]:
    """A row-major array in this machine's byte order. Only Python's own numbers take the declared type."""
    try:
        array = np.asarray(value)
        if declared is not None and not hasattr(value, "__array__") and _loses_nothing(array, declared):
            array = np.asarray(value, declared)
        if array.dtype.kind == "S":
            array = np.char.decode(array, "utf-8")
    except (ValueError, OverflowError) as error:
        raise InputError(f'input "{name}": {error}') from None
    return np.require(array, array.dtype if array.dtype.isnative else array.dtype.newbyteorder("="), ["C", "A"])


def _loses_nothing(array: NDArray[Any], declared: np.dtype[Any]) -> bool:
    if array.size == 0:
        return True
    if array.dtype.kind not in "biuf" or declared.kind == "O":
        return False
    if declared.kind not in "biu":
        return True
    with np.errstate(invalid="ignore"):
        return bool(np.array_equal(array.astype(declared), array))
