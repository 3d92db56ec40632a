"""A model with the calls of LiteRT's `Interpreter`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_plain_array
from ._errors import Error, InputError
from ._settings import GpuDelegate, Settings
from ._source import Content, PathLike, open_model

Array = NDArray[Any]
Details = dict[str, Any]


class _Entry:
    """The tensors of one signature. Their indices count the inputs and then the outputs, from `first_index`."""

    def __init__(self, native: _native.Interpreter, key: str, first_index: int) -> None:
        self.native, self.key, self.first_index = native, key, first_index
        inputs, outputs = native.ports(key)
        self.ports, self.input_count = inputs + outputs, len(inputs)
        self.shapes = [tuple(size if isinstance(size, int) else 1 for size in port.shape or []) for port in self.ports]
        self.values: list[Array | None] = [None] * len(self.ports)
        self.is_allocated = False

    def resize(self, position: int, shape: Sequence[int]) -> None:
        sizes = tuple(int(size) for size in shape)
        if min(sizes, default=0) < 0:
            raise InputError(f'input "{self.ports[position].name}" cannot have shape {list(sizes)}')
        if sizes != self.shapes[position]:
            self.shapes[position], self.values[position], self.is_allocated = sizes, None, False

    def allocate(self) -> None:
        if self.is_allocated:
            return
        shapes = self.shapes[: self.input_count]
        inputs, outputs = self.native.allocate(self.key, shapes)
        for position, port in enumerate(outputs, self.input_count):
            sizes = port.shape_for(list(zip(inputs, shapes, strict=True))) or []
            self.shapes[position], self.values[position] = tuple(1 if size is None else size for size in sizes), None
        self.is_allocated = True

    def value(self, position: int) -> Array:
        self._require_allocation()
        value = self.values[position]
        if value is None:
            dtype, shape = self.ports[position].dtype, self.shapes[position]
            value = self.values[position] = np.full(shape, "", object) if dtype == "O" else np.zeros(shape, dtype)
        return value

    def plain(self, position: int, value: Any) -> Array:
        port = self.ports[position]
        array = as_plain_array(port.name, value, port.dtype)
        if port.dtype == "O" and array.dtype.kind in "OU":
            texts = [text.decode() if isinstance(text, bytes) else text for text in array.ravel().tolist()]
            return np.array(texts, object).reshape(array.shape)
        if array.dtype != port.dtype:
            raise InputError(f'input "{port.name}": expected {port.dtype}, got {array.dtype}')
        return array

    def invoke(self, inputs: Sequence[Array]) -> list[Array]:
        self._require_allocation()
        outputs = [_as_bytes(output) for output in self.native.invoke(self.key, inputs)]
        self.shapes[self.input_count :] = [output.shape for output in outputs]
        return outputs

    def details(self, position: int) -> Details:
        port, shape = self.ports[position], self.shapes[position]
        scales, zero_points, axis = port.quantization or ([], [], 0)
        signature = [size if isinstance(size, int) else -1 for size in port.shape or []]
        return {
            "name": port.name,
            "index": self.first_index + position,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(signature, np.int32),
            "dtype": np.bytes_ if port.dtype == "O" else np.dtype(port.dtype).type,
            "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": np.array(zero_points, np.int32),
                "quantized_dimension": axis,
            },
            "sparsity_parameters": {},
        }

    def _require_allocation(self) -> None:
        if not self.is_allocated:
            raise Error("the tensors must be allocated first: call allocate_tensors()")


def _as_bytes(output: Array) -> Array:
    """LiteRT gives strings as bytes."""
    if output.dtype != "O":
        return output
    return np.array([text.encode() for text in output.flat], object).reshape(output.shape)


class SignatureRunner:
    """Runs one signature on inputs that are given by name. All signatures of an interpreter share its variables."""

    def __init__(self, entry: _Entry) -> None:
        self._entry = entry
        self._inputs, self._outputs = map(dict, entry.native.aliases(entry.key))

    def __call__(self, **inputs: Any) -> dict[str, Array]:
        entry = self._entry
        if inputs.keys() != self._inputs.keys():
            raise InputError(f"the signature takes {sorted(self._inputs)}, but {sorted(inputs)} were given")
        given = {self._inputs[name]: entry.plain(self._inputs[name], value) for name, value in inputs.items()}
        for position, array in given.items():
            entry.resize(position, array.shape)
        entry.allocate()
        outputs = entry.invoke([given[at] if at in given else entry.value(at) for at in range(entry.input_count)])
        return {name: outputs[position] for name, position in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._entry.details(position) for name, position in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        first = self._entry.input_count
        return {name: self._entry.details(first + position) for name, position in self._outputs.items()}


class Interpreter:
    """Runs a model of any format for one caller, and keeps its variables from run to run.

    A tensor's index is not the one in the file: take it from `get_input_details` or `get_output_details`.
    `timeout` and `max_memory` are as in `SessionOptions`.
    """

    def __init__(
        self,
        model_path: PathLike | None = None,
        model_content: Content | None = None,
        experimental_delegates: Sequence[GpuDelegate] | None = None,
        num_threads: int | None = None,
        *,
        timeout: float | None = None,
        max_memory: int | None = None,
        **ignored: Any,
    ) -> None:
        model = model_content if model_path is None else model_path
        if model is None or (model_path is not None and model_content is not None):
            raise ValueError("give either model_path or model_content")
        gpu = experimental_delegates[0] if experimental_delegates else None
        settings = Settings(threads=max(num_threads or 0, 0), gpu=gpu, timeout=timeout, max_memory=max_memory)
        self._source, loaded = open_model(model, settings)
        self._native = _native.Interpreter(loaded)
        self._entries: dict[str, _Entry] = {}
        self._places: list[tuple[_Entry, int]] = []
        for key in self._native.keys():  # noqa: SIM118
            entry = self._entries[key] = _Entry(self._native, key, len(self._places))
            self._places += [(entry, position) for position in range(len(entry.ports))]
        self._main = next(iter(self._entries.values()))

    def allocate_tensors(self) -> None:
        """Is due at the start and after a resize."""
        self._main.allocate()

    def get_input_details(self) -> list[Details]:
        return [self._main.details(position) for position in range(self._main.input_count)]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(position) for position in range(self._main.input_count, len(self._main.ports))]

    def get_tensor_details(self) -> list[Details]:
        """The inputs and outputs of all signatures. Inner tensors are not kept."""
        return [entry.details(position) for entry, position in self._places]

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False) -> None:
        """With `strict`, only sizes that the model leaves open may change."""
        (entry, position), shape = self._input(input_index), [int(size) for size in tensor_size]
        declared = entry.details(position)["shape_signature"].tolist()
        fits = len(declared) == len(shape) and all(own in (-1, new) for own, new in zip(declared, shape, strict=True))
        if strict and not fits:
            raise InputError(f'input "{entry.ports[position].name}" is {declared}, and cannot have shape {shape}')
        entry.resize(position, shape)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies a value of the input's type and shape."""
        entry, position = self._input(tensor_index)
        target, array = entry.value(position), entry.plain(position, value)
        if array.shape != target.shape:
            name = entry.ports[position].name
            raise InputError(f'input "{name}": expected shape {list(target.shape)}, got {list(array.shape)}')
        np.copyto(target, array)

    def invoke(self) -> None:
        entry = self._main
        entry.values[entry.input_count :] = entry.invoke([entry.value(at) for at in range(entry.input_count)])

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of an input, or of an output of the last `invoke`."""
        return self.tensor(tensor_index)().copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor itself. Writing to an input's sets it."""
        entry, position = self._place(tensor_index)
        return lambda: entry.value(position)

    def reset_all_variables(self) -> None:
        self._native.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        runners = {key: SignatureRunner(entry) for key, entry in self._entries.items()}
        return {key: {"inputs": sorted(own._inputs), "outputs": sorted(own._outputs)} for key, own in runners.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out where there is only one signature."""
        if signature_key is None and len(self._entries) == 1:
            return SignatureRunner(self._main)
        if signature_key not in self._entries:
            raise InputError(f"the model has no signature {signature_key!r}; it has {list(self._entries)}")
        return SignatureRunner(self._entries[signature_key])

    def _place(self, index: int) -> tuple[_Entry, int]:
        if not 0 <= index < len(self._places):
            raise InputError(f"invalid tensor index {index}: take it from get_input_details() or get_output_details()")
        return self._places[index]

    def _input(self, index: int) -> tuple[_Entry, int]:
        entry, position = self._place(index)
        if position >= entry.input_count:
            raise InputError(f'tensor {index} is the output "{entry.ports[position].name}", not an input')
        return entry, position
