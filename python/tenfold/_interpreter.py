"""A model with the calls of LiteRT's `Interpreter`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_plain_array
from ._errors import Error, InputError
from ._settings import GpuDelegate, Settings
from ._source import Content, PathLike, files_of
from ._warnings import warn, warn_of_unused

Array = NDArray[Any]
Details = dict[str, Any]


class _Entry:
    """The inputs and then the outputs of one signature, each at a position.

    Those of a TFLite file have the indices that it gives them. Those of another format count from `first_index`.
    """

    def __init__(
        self, native: _native.Interpreter, key: str, subgraph: _native.Subgraph | None, first_index: int
    ) -> None:
        self.native, self.key = native, key
        inputs, outputs = native.ports(key)
        self.ports, self.input_count = inputs + outputs, len(inputs)
        self.indices = subgraph.interface if subgraph else list(range(first_index, first_index + len(self.ports)))
        self.stated = subgraph.tensors() if subgraph else []
        self.shapes = [tuple(shape) for shape in native.input_shapes(key)]
        self.shapes += [self._output_shape(at, port.shape) for at, port in enumerate(outputs, self.input_count)]
        self.values: list[Array | None] = [None] * len(self.ports)
        self.is_allocated = False
        self.takes_strings = any(port.dtype == "O" for port in inputs)

    def _output_shape(self, position: int, sizes: Sequence[int | str | None] | None) -> tuple[int, ...]:
        """A size that only a run tells is as the file states it, or else 1."""
        stated = self.stated[self.indices[position]].shape if self.stated else []
        if sizes is None:
            return tuple(stated)
        defaults = stated if len(stated) == len(sizes) else [1] * len(sizes)
        return tuple(size if isinstance(size, int) else default for size, default in zip(sizes, defaults, strict=True))

    def resize(self, position: int, shape: Sequence[int]) -> None:
        sizes = tuple(int(size) for size in shape)
        if min(sizes, default=0) < 0:
            raise InputError(f'input "{self.ports[position].name}" cannot have shape {list(sizes)}')
        if sizes != self.shapes[position]:
            self.shapes[position], self.values[position], self.is_allocated = sizes, None, False

    def allocate(self) -> None:
        # LiteRT does nothing, and keeps recurrent state, unless an input was resized or holds strings.
        if self.is_allocated and not self.takes_strings:
            return
        shapes = self.shapes[: self.input_count]
        inputs, outputs = self.native.allocate(self.key, shapes)
        for position, port in enumerate(outputs, self.input_count):
            sizes = port.shape_for(list(zip(inputs, shapes, strict=True)))
            self.shapes[position], self.values[position] = self._output_shape(position, sizes), None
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

    def invoke(self) -> None:
        self._require_allocation()
        inputs = [self.value(position) for position in range(self.input_count)]
        outputs = [_as_bytes(output) for output in self.native.invoke(self.key, inputs)]
        self.shapes[self.input_count :] = [output.shape for output in outputs]
        self.values[self.input_count :] = outputs

    def details(self, position: int) -> Details:
        port, shape, index = self.ports[position], self.shapes[position], self.indices[position]
        if not self.stated:
            return _details(port, index, shape, [size if isinstance(size, int) else -1 for size in port.shape or []])
        stated = self.stated[index]
        return _details(stated, index, shape, stated.shape_signature if -1 in stated.shape_signature else shape)

    def _require_allocation(self) -> None:
        if not self.is_allocated:
            raise Error("the tensors must be allocated first: call allocate_tensors()")


def _details(
    tensor: _native.Port | _native.StatedTensor, index: int, shape: Sequence[int], signature: Sequence[int]
) -> Details:
    scales, zero_points, axis = tensor.quantization or ([], [], 0)
    dtype = np.dtype(object) if tensor.dtype is None else tensor.dtype
    return {
        "name": tensor.name,
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(signature, np.int32),
        "dtype": np.bytes_ if tensor.dtype == "O" else dtype.type,
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": axis,
        },
        "sparsity_parameters": {},
    }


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
        for position, array in given.items():
            np.copyto(entry.value(position), array)
        entry.invoke()
        return {name: entry.value(entry.input_count + position).copy() for name, position in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._entry.details(position) for name, position in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        first = self._entry.input_count
        return {name: self._entry.details(first + position) for name, position in self._outputs.items()}


class Interpreter:
    """Runs a model of any format for one caller, and keeps its variables from run to run.

    A tensor of a TFLite or Circle model has the index that the file gives it.
    `timeout` and `max_memory` are as in `SessionOptions`.
    """

    def __init__(
        self,
        model_path: PathLike | None = None,
        model_content: Content | None = None,
        experimental_delegates: Sequence[GpuDelegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: Any = None,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> None:
        model = model_content if model_path is None else model_path
        if model is None or (model_path is not None and model_content is not None):
            raise ValueError("give either model_path or model_content")
        if num_threads is not None and num_threads < 1:
            raise ValueError(f"num_threads is {num_threads}, and must be at least 1")
        are_idle = {
            "op_resolver_type": getattr(experimental_op_resolver_type, "value", experimental_op_resolver_type),
            "preserve_all_tensors": experimental_preserve_all_tensors,
            "disable_delegate_clustering": experimental_disable_delegate_clustering,
            "default_delegate_latest_features": experimental_default_delegate_latest_features,
            "compress_quantization_zero_points": experimental_compress_quantization_zero_points,
            "disable_delegate_node_fusion": experimental_disable_delegate_node_fusion,
            "force_delegate_node_profiling": experimental_force_delegate_node_profiling,
        }
        warn_of_unused(f"experimental_{name}" for name, is_idle in are_idle.items() if is_idle)
        gpu = experimental_delegates[0] if experimental_delegates else None
        if len(experimental_delegates or ()) > 1:
            warn("tenfold takes one delegate, so those after the first have no effect")
        settings = Settings(threads=num_threads or 0, gpu=gpu, timeout=timeout, max_memory=max_memory)
        files = files_of(model)
        self._native = _native.Interpreter(_native.Model(files, settings))
        self._subgraphs = files.subgraphs() if files.format() in ("TFLite", "Circle") else []
        self._entries: dict[str, _Entry] = {}
        # By subgraph and index. A tensor that is both an input and an output counts as the input.
        self._places: dict[tuple[int, int], tuple[_Entry, int]] = {}
        numbers = {key: number for number, own in enumerate(self._subgraphs) for key in own.signature_keys}
        for key in self._native.keys():  # noqa: SIM118
            number = numbers.get(key, 0)
            subgraph = self._subgraphs[number] if self._subgraphs else None
            entry = self._entries[key] = _Entry(self._native, key, subgraph, len(self._places))
            for position, index in enumerate(entry.indices):
                self._places.setdefault((number, index), (entry, position))
        self._main = next(iter(self._entries.values()))

    def allocate_tensors(self) -> None:
        """Is due at the start and after a resize, and then resets recurrent state."""
        self._main.allocate()

    def get_input_details(self) -> list[Details]:
        return [self._main.details(position) for position in range(self._main.input_count)]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(position) for position in range(self._main.input_count, len(self._main.ports))]

    def num_subgraphs(self) -> int:
        return max(len(self._subgraphs), 1)

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """All tensors of a TFLite file's subgraph. In another format, the inputs and outputs of all signatures."""
        stated = enumerate(self._stated(subgraph_index))
        details = {index: _details(own, index, own.shape, own.shape_signature) for index, own in stated}
        for (number, index), (entry, position) in self._places.items():
            if number == subgraph_index:
                details[index] = entry.details(position)
        return list(details.values())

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
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of an input, of a constant, or of an output of the last `invoke`."""
        if (subgraph_index, tensor_index) not in self._places:
            return self._constant(tensor_index, subgraph_index)
        entry, position = self._places[subgraph_index, tensor_index]
        return entry.value(position).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor itself. Writing to an input's sets it. A constant's is read-only."""
        if (0, tensor_index) not in self._places:
            constant = self._constant(tensor_index, 0)
            constant.flags.writeable = False
            return lambda: constant
        entry, position = self._places[0, tensor_index]
        return lambda: entry.value(position)

    def reset_all_variables(self) -> None:
        """As in LiteRT, a TFLite model's resource variables and tables keep their values."""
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

    def _stated(self, subgraph_index: int) -> list[_native.StatedTensor]:
        if not 0 <= subgraph_index < self.num_subgraphs():
            raise InputError(f"invalid subgraph index {subgraph_index}: the model has {self.num_subgraphs()}")
        if subgraph_index == 0:
            return self._main.stated
        return self._subgraphs[subgraph_index].tensors()

    def _inner(self, index: int, subgraph_index: int) -> _native.StatedTensor:
        stated = self._stated(subgraph_index)
        if not 0 <= index < len(stated):
            raise InputError(f"invalid tensor index {index}: take it from get_input_details() or get_output_details()")
        return stated[index]

    def _constant(self, index: int, subgraph_index: int) -> Array:
        tensor = self._inner(index, subgraph_index)
        constant = None if tensor.dtype is None else tensor.constant()
        if constant is None:
            raise InputError(f'tensor {index}, "{tensor.name}", lies inside the graph, and its value is not kept')
        return constant

    def _input(self, index: int) -> tuple[_Entry, int]:
        if (0, index) not in self._places:
            raise InputError(f'tensor {index} is "{self._inner(index, 0).name}", not an input')
        entry, position = self._places[0, index]
        if position >= entry.input_count:
            raise InputError(f'tensor {index} is the output "{entry.ports[position].name}", not an input')
        return entry, position
