"""ONNX Runtime's `OrtValue`. Here it holds a NumPy array, or whatever else a run takes and gives."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._element_types import element_type_of
from ._errors import InputError


def require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise InputError(f"tenfold takes and gives tensors in the CPU's memory, not in that of {device_type!r}")


class OrtValue:
    """A tensor that shares its memory with the array that it was made from."""

    def __init__(self, content: Any) -> None:
        self._content = content

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> Self:
        """Takes the array's bits for elements of another type of the same size."""
        dtype = element_type_of(onnx_element_type).dtype()
        if dtype.itemsize != data.itemsize:
            raise InputError(f"an array of {data.dtype} cannot be taken for one of {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        return cls.ortvalue_from_numpy(np.zeros(shape, element_type_of(element_type).dtype()), device_type)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        """The array itself, not a copy."""
        if not isinstance(self._content, np.ndarray):
            raise InputError("the value is not a tensor")
        return self._content

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()

    def data_ptr(self) -> int:
        """The address of its elements, in row-major order."""
        # A decoder's cache has gaps until now.
        self._content = np.asarray(self.numpy(), order="C")
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        """As in `tensor(float)`."""
        if self.is_tensor_sequence() and self._content:
            return f"seq({OrtValue(self._content[0]).data_type()})"
        return element_type_of(self.numpy().dtype).name

    def element_type(self) -> int:
        return element_type_of(self.numpy().dtype).code

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list) and all(isinstance(item, np.ndarray) for item in self._content)

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Copies elements of the same type and shape into it."""
        target, source = self.numpy(), np.asarray(data)
        if (source.dtype, source.shape) != (target.dtype, target.shape):
            found, expected = (f"{own.dtype}{list(own.shape)}" for own in (source, target))
            raise InputError(f"a tensor of {expected} cannot take {found}")
        if not target.flags.writeable:
            raise InputError("the tensor is read-only")
        np.copyto(target, source)


def content_of(value: Any) -> Any:
    """What a run takes for a value, which may be an `OrtValue`."""
    return value._content if isinstance(value, OrtValue) else value
