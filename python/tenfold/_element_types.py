"""The types of a tensor's elements, as ONNX and NumPy know them."""

import importlib
from typing import Any, NamedTuple

import numpy as np

from ._errors import InputError


class ElementType(NamedTuple):
    code: int
    """ONNX's number for it."""
    name: str
    """As in `tensor(float)`."""
    numpy_name: str

    def dtype(self) -> np.dtype[Any]:
        if self.numpy_name not in np.sctypeDict:
            # Importing it teaches NumPy the names of its types.
            importlib.import_module("ml_dtypes")
        return np.dtype(self.numpy_name)


def _tensor_of(code: int, name: str, numpy_name: str | None = None) -> ElementType:
    return ElementType(code, f"tensor({name})", numpy_name or name)


_TYPES = [
    _tensor_of(1, "float", "float32"),
    _tensor_of(2, "uint8"),
    _tensor_of(3, "int8"),
    _tensor_of(4, "uint16"),
    _tensor_of(5, "int16"),
    _tensor_of(6, "int32"),
    _tensor_of(7, "int64"),
    _tensor_of(8, "string", "object"),
    _tensor_of(9, "bool"),
    _tensor_of(10, "float16"),
    _tensor_of(11, "double", "float64"),
    _tensor_of(12, "uint32"),
    _tensor_of(13, "uint64"),
    _tensor_of(14, "complex64"),
    _tensor_of(15, "complex128"),
    _tensor_of(16, "bfloat16"),
    _tensor_of(17, "float8e4m3fn", "float8_e4m3fn"),
    _tensor_of(18, "float8e4m3fnuz", "float8_e4m3fnuz"),
    _tensor_of(19, "float8e5m2", "float8_e5m2"),
    _tensor_of(20, "float8e5m2fnuz", "float8_e5m2fnuz"),
]


def element_type_of(given: Any) -> ElementType:
    """From ONNX's number, a name such as `tensor(float)`, or anything that NumPy takes for a type."""
    key = given
    if not isinstance(given, int) and not str(given).startswith("tensor("):
        dtype = np.dtype(given)
        key = "object" if dtype.kind in "SU" else dtype.name
    for known in _TYPES:
        if key in known:
            return known
    raise InputError(f"there is no tensor of {given!r}")
