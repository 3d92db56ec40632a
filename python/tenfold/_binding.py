"""ONNX Runtime's `IOBinding`: inputs and outputs that stay bound from run to run."""

import copy
import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._element_types import element_type_of
from ._errors import InputError
from ._options import RunOptions
from ._values import OrtValue, content_of, require_cpu

if TYPE_CHECKING:
    from ._session import InferenceSession


class IOBinding:
    """Inputs are read where they lie when a run starts. An output is copied to the memory that is bound to it."""

    def __init__(self, session: "InferenceSession") -> None:
        self._inputs: dict[str, Any] = {}
        self._targets: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        """The memory at `buffer_ptr` must last for as long as it is bound."""
        require_cpu(device_type)
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run gives a new tensor."""
        require_cpu(device_type)
        if buffer_ptr is None:
            self._bind_output(name, None)
        elif element_type is None or shape is None:
            raise InputError(f'output "{name}": a buffer needs an element type and a shape')
        else:
            self._bind_output(name, OrtValue(_array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_output(name, ortvalue)

    def _bind_output(self, name: str, target: OrtValue | None) -> None:
        self._targets[name] = target
        self._results.pop(name, None)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        return [self._results.get(name) or target or OrtValue(None) for name, target in self._targets.items()]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(content_of(output)) for output in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The CPU's memory is always up to date."""

    def synchronize_outputs(self) -> None:
        """A run ends only when its outputs are there."""

    def _run(self, session: "InferenceSession", run_options: RunOptions | None) -> None:
        if not self._targets:
            raise InputError("no output is bound")
        self._results.clear()
        outputs = session.run_with_ort_values(list(self._targets), self._inputs, run_options)
        for (name, target), output in zip(self._targets.items(), outputs, strict=True):
            if target is None:
                self._results[name] = output
                continue
            try:
                target.update_inplace(output)
            except InputError as error:
                raise InputError(f'output "{name}": {error}') from None


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> NDArray[Any]:
    dtype = element_type_of(element_type).dtype()
    size = math.prod(shape) * dtype.itemsize
    if dtype.kind == "O" or min(shape, default=0) < 0 or (size and not address):
        raise InputError(f"there is no tensor of {dtype}{list(shape)} at the address {address}")
    memory = memoryview((ctypes.c_char * size).from_address(address)) if size else bytearray()
    return np.frombuffer(memory, dtype).reshape(shape)
