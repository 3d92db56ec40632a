"""A model with the calls of LiteRT's `Interpreter`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np

from . import _native
from ._errors import InputError
from ._settings import GpuDelegate, Settings
from ._signature import Array, Details, Signature, SignatureRunner, details_of
from ._source import Content, PathLike, files_of
from ._warnings import warn, warn_of_unused


class OpResolverType(Enum):
    """With `BUILTIN_REF`, no pass changes the model. tenfold has one set of kernels, so the others are all alike."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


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
        experimental_op_resolver_type: OpResolverType | None = OpResolverType.AUTO,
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
        resolver = OpResolverType(getattr(experimental_op_resolver_type, "value", experimental_op_resolver_type or 0))
        files = files_of(model)
        has_subgraphs = files.format() in ("TFLite", "Circle")
        are_idle = {
            "preserve_all_tensors": experimental_preserve_all_tensors and not has_subgraphs,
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
        if resolver == OpResolverType.BUILTIN_REF:
            settings = replace(settings, level=0)
        self._subgraphs = files.subgraphs() if has_subgraphs else []
        # The same subgraphs, which may give more than their outputs.
        subgraphs_as_run = self._subgraphs
        if experimental_preserve_all_tensors and has_subgraphs:
            files = files.with_all_outputs()
            subgraphs_as_run = files.subgraphs()
        self._native = _native.Interpreter(_native.Model(files, settings))
        self._signatures: dict[str, Signature] = {}
        # By subgraph and index. A tensor that is both an input and an output counts as the input.
        self._places: dict[tuple[int, int], tuple[Signature, int]] = {}
        numbers = {key: number for number, own in enumerate(self._subgraphs) for key in own.signature_keys}
        for key in self._native.signature_keys():
            number = numbers.get(key, 0)
            subgraph = subgraphs_as_run[number] if has_subgraphs else None
            kept = len(subgraph.interface) - len(self._subgraphs[number].interface) if subgraph else 0
            signature = Signature(self._native, key, subgraph, len(self._places), kept)
            self._signatures[key] = signature
            for position, index in enumerate(signature.indices):
                self._places.setdefault((number, index), (signature, position))
        self._main = next(iter(self._signatures.values()))

    def allocate_tensors(self) -> None:
        """Is due at the start and after a resize, and then resets recurrent state."""
        self._main.allocate()

    def get_input_details(self) -> list[Details]:
        return [self._main.details(position) for position in self._main.input_positions]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(position) for position in self._main.output_positions]

    def num_subgraphs(self) -> int:
        return max(len(self._subgraphs), 1)

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """All tensors of a TFLite file's subgraph. In another format, the inputs and outputs of all signatures."""
        stated = enumerate(self._stated(subgraph_index))
        details = {index: details_of(own, index, own.shape, own.shape_signature) for index, own in stated}
        for (number, index), (signature, position) in self._places.items():
            if number == subgraph_index:
                details[index] = signature.details(position)
        return list(details.values())

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False) -> None:
        """With `strict`, only sizes that the model leaves open may change."""
        signature, position = self._input(input_index)
        shape = [int(size) for size in tensor_size]
        declared = signature.details(position)["shape_signature"].tolist()
        fits = len(declared) == len(shape) and all(own in (-1, new) for own, new in zip(declared, shape, strict=True))
        if strict and not fits:
            raise InputError(f'input "{signature.ports[position].name}" is {declared}, and cannot have shape {shape}')
        signature.resize(position, shape)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies a value of the input's type and shape."""
        signature, position = self._input(tensor_index)
        target = signature.array(position)
        array = signature.as_input(position, value)
        if array.shape != target.shape:
            name = signature.ports[position].name
            raise InputError(f'input "{name}": expected shape {list(target.shape)}, got {list(array.shape)}')
        np.copyto(target, array)

    def invoke(self) -> None:
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of an input, of a constant, or of an output or a preserved tensor of the last `invoke`."""
        if (subgraph_index, tensor_index) not in self._places:
            return self._constant(tensor_index, subgraph_index)
        signature, position = self._places[subgraph_index, tensor_index]
        return signature.array(position).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor itself. Writing to an input's sets it. A constant's is read-only."""
        if (0, tensor_index) not in self._places:
            constant = self._constant(tensor_index, 0)
            constant.flags.writeable = False
            return lambda: constant
        signature, position = self._places[0, tensor_index]
        return lambda: signature.array(position)

    def reset_all_variables(self) -> None:
        """As in LiteRT, a TFLite model's resource variables and tables keep their values."""
        self._native.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        runners = {key: SignatureRunner(signature) for key, signature in self._signatures.items()}
        return {key: {"inputs": sorted(own._inputs), "outputs": sorted(own._outputs)} for key, own in runners.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out where there is only one signature."""
        if signature_key is None and len(self._signatures) == 1:
            return SignatureRunner(self._main)
        if signature_key not in self._signatures:
            raise InputError(f"the model has no signature {signature_key!r}; it has {list(self._signatures)}")
        return SignatureRunner(self._signatures[signature_key])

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
            raise InputError(
                f'tensor {index}, "{tensor.name}", lies inside the graph, and its value is not kept: '
                "give experimental_preserve_all_tensors=True"
            )
        return constant

    def _input(self, index: int) -> tuple[Signature, int]:
        if (0, index) not in self._places:
            raise InputError(f'tensor {index} is "{self._inner(index, 0).name}", not an input')
        signature, position = self._places[0, index]
        if position in signature.result_positions:
            raise InputError(f'tensor {index} is the output "{signature.ports[position].name}", not an input')
        return signature, position
