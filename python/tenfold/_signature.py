"""The tensors of one signature, and LiteRT's way to run it by their names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_plain_array
from ._errors import Error, InputError

Array = NDArray[Any]
Details = dict[str, Any]


class Signature:
    """The arrays of the inputs and then of the outputs of one signature, each at a position.

    The native interpreter holds the inputs' shapes, and decides what allocating does. The arrays are held here, since a
    program may write to them in place.

    The tensors of a TFLite file have the indices that it gives them. Those of another format count from `first_index`.
    The last `kept` of the model's outputs are inner tensors, which are there only to be read.
    """

    def __init__(
        self, native: _native.Interpreter, key: str, subgraph: _native.Subgraph | None, first_index: int, kept: int
    ) -> None:
        inputs, outputs = native.ports(key)
        self.native = native
        self.key = key
        self.ports = inputs + outputs
        self.input_positions = range(len(inputs))
        self.result_positions = range(len(inputs), len(self.ports))
        self.output_positions = range(len(inputs), len(self.ports) - kept)
        self.indices = subgraph.interface if subgraph else list(range(first_index, first_index + len(self.ports)))
        self.stated = subgraph.tensors() if subgraph else []
        self._arrays: list[Array | None] = [None] * len(self.ports)
        self._output_shapes = {at: self._completed(at, self.ports[at].shape) for at in self.result_positions}

    def shape(self, position: int) -> tuple[int, ...]:
        if position in self.result_positions:
            return self._output_shapes[position]
        return tuple(self.native.input_shapes(self.key)[position])

    def resize(self, position: int, shape: Sequence[int]) -> None:
        sizes = tuple(int(size) for size in shape)
        if min(sizes, default=0) < 0:
            raise InputError(f'input "{self.ports[position].name}" cannot have shape {list(sizes)}')
        if sizes != self.shape(position):
            self.native.resize(self.key, position, sizes)
            self._arrays[position] = None

    def allocate(self) -> None:
        was_allocated = self.native.is_allocated(self.key)
        self.native.allocate(self.key)
        if not was_allocated:
            for position, sizes in zip(self.result_positions, self.native.output_shapes(self.key), strict=True):
                self._output_shapes[position] = self._completed(position, sizes)
                self._arrays[position] = None

    def array(self, position: int) -> Array:
        """The tensor itself. It holds zeros until it is set or computed."""
        self._require_allocation()
        array = self._arrays[position]
        if array is None:
            dtype = self.ports[position].dtype
            shape = self.shape(position)
            array = np.full(shape, "", object) if dtype == "O" else np.zeros(shape, dtype)
            self._arrays[position] = array
        return array

    def as_input(self, position: int, value: Any) -> Array:
        """A value as an array of an input's element type."""
        port = self.ports[position]
        array = as_plain_array(port.name, value, port.dtype)
        if port.dtype == "O" and array.dtype.kind in "OU":
            texts = [text.decode() if isinstance(text, bytes) else text for text in array.ravel().tolist()]
            return np.array(texts, object).reshape(array.shape)
        if array.dtype != port.dtype:
            raise InputError(f'input "{port.name}": expected {port.dtype}, got {array.dtype}')
        return array

    def invoke(self) -> None:
        self._require_allocation()
        inputs = [self.array(position) for position in self.input_positions]
        for position, output in zip(self.result_positions, self.native.invoke(self.key, inputs), strict=True):
            self._arrays[position] = _strings_as_bytes(output)
            self._output_shapes[position] = output.shape

    def details(self, position: int) -> Details:
        index = self.indices[position]
        shape = self.shape(position)
        if self.stated:
            stated = self.stated[index]
            return details_of(stated, index, shape, stated.shape_signature if -1 in stated.shape_signature else shape)
        port = self.ports[position]
        return details_of(port, index, shape, [size if isinstance(size, int) else -1 for size in port.shape or []])

    def _completed(self, position: int, sizes: Sequence[int | str | None] | None) -> tuple[int, ...]:
        """An output's shape, in which a size that only a run tells is as the file states it, or else 1."""
        stated = self.stated[self.indices[position]].shape if self.stated else []
        if sizes is None:
            return tuple(stated)
        defaults = stated if len(stated) == len(sizes) else [1] * len(sizes)
        return tuple(size if isinstance(size, int) else default for size, default in zip(sizes, defaults, strict=True))

    def _require_allocation(self) -> None:
        if not self.native.is_allocated(self.key):
            raise Error("the tensors must be allocated first: call allocate_tensors()")


class SignatureRunner:
    """Runs one signature on inputs that are given by name. All signatures of an interpreter share its variables."""

    def __init__(self, signature: Signature) -> None:
        inputs, outputs = signature.native.aliases(signature.key)
        self._signature = signature
        self._inputs = dict(inputs)
        shown = signature.output_positions
        self._outputs = {name: shown[number] for name, number in outputs if number < len(shown)}

    def __call__(self, **inputs: Any) -> dict[str, Array]:
        signature = self._signature
        if inputs.keys() != self._inputs.keys():
            raise InputError(f"the signature takes {sorted(self._inputs)}, but {sorted(inputs)} were given")
        given = {position: signature.as_input(position, inputs[name]) for name, position in self._inputs.items()}
        for position, array in given.items():
            signature.resize(position, array.shape)
        signature.allocate()
        for position, array in given.items():
            np.copyto(signature.array(position), array)
        signature.invoke()
        return {name: signature.array(position).copy() for name, position in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._signature.details(position) for name, position in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._signature.details(position) for name, position in self._outputs.items()}


def details_of(
    tensor: _native.Port | _native.StatedTensor, index: int, shape: Sequence[int], shape_signature: Sequence[int]
) -> Details:
    """A tensor as LiteRT describes it."""
    scales, zero_points, axis = tensor.quantization or ([], [], 0)
    dtype = np.dtype(object) if tensor.dtype is None else tensor.dtype
    return {
        "name": tensor.name,
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(shape_signature, np.int32),
        "dtype": np.bytes_ if tensor.dtype == "O" else dtype.type,
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": axis,
        },
        "sparsity_parameters": {},
    }


def _strings_as_bytes(output: Array) -> Array:
    """LiteRT gives strings as bytes."""
    if output.dtype != "O":
        return output
    return np.array([text.encode() for text in output.flat], object).reshape(output.shape)
