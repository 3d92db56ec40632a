"""onnxsim's `simplify`. It needs the package `onnx`."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError, ModelError
from ._native import Files, pass_names
from ._onnxsim import CONSTANT_FOLDS, IDLE_KEYWORDS, PASSES
from ._source import Model, PathLike, files_of
from ._tools import optimize
from ._warnings import warn, warn_of_unused

Shapes = Mapping[Any, Sequence[int]]


def simplify(
    model: Model,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Shapes | None = None,
    test_input_shapes: Shapes | None = None,
    skipped_optimizers: Sequence[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    input_data: Mapping[str, Any] | None = None,
    dynamic_input_shape: bool = False,
    custom_lib: str | None = None,
    include_subgraph: bool = False,
    unused_output: Sequence[str] | None = None,
    tensor_size_threshold: str = "1.5GB",
    mutable_initializer: bool = False,
    *,
    inline_functions: bool | None = None,
    input_shapes: Shapes | None = None,
    target_opset_version: int | Literal["latest"] | None = None,
    extra_optimizers: Sequence[str] | None = None,
    input_fill: Literal["random", "ones", "zeros", "arange"] = "random",
    output_path: PathLike | None = None,
    **keywords: Any,
) -> tuple[Any, bool]:
    """As onnxsim's: gives a `ModelProto`, and whether all is well.

    A model that cannot be run gets a warning, and counts as well unless `check_n` asks for checks. Any other is
    always checked. Sub-graphs are always simplified, and functions always inlined.
    """
    import onnx

    if unknown := sorted(keywords.keys() - IDLE_KEYWORDS.keys()):
        raise TypeError(f"simplify() got an unexpected keyword argument {unknown[0]!r}")
    files = files_of(model)
    proto = _parse(files)
    are_idle = {name: value != IDLE_KEYWORDS[name] for name, value in keywords.items()} | {
        "check_n above 2": check_n > 2,
        "skip_shape_inference": skip_shape_inference,
        "dynamic_input_shape": dynamic_input_shape,
        "custom_lib": custom_lib is not None,
        "tensor_size_threshold": tensor_size_threshold != "1.5GB",
        "inline_functions=False": inline_functions is False and len(proto.functions) > 0,
    }
    warn_of_unused(name for name, is_idle in are_idle.items() if is_idle)

    if not mutable_initializer and _freeze_initializers(proto):
        files = files.with_content(proto.SerializeToString())
    if target_opset_version is not None:
        files = _convert(files, proto, target_opset_version)
    shapes = _by_name(proto, overwrite_input_shapes or input_shapes)
    test_shapes = _by_name(proto, test_input_shapes)
    if input_data is None and (test_shapes or input_fill != "random"):
        input_data = _filled_inputs(proto, shapes | test_shapes, input_fill)

    skipped = list(skipped_optimizers or ())
    if skip_fuse_bn:
        skipped.append("fuse_bn_into_conv")
    disabled = _passes_of(skipped, "skipped_optimizers")
    enabled = _passes_of(extra_optimizers or (), "extra_optimizers")
    if skip_constant_folding:
        disabled += CONSTANT_FOLDS
    elif not perform_optimization:
        enabled += ["fold_constants", "fold_shapes"]
    result = optimize(
        files,
        output_path,
        format="onnx",
        inputs=input_data,
        level=2 if perform_optimization else 0,
        shapes=shapes,
        outputs=_outputs_without(proto, unused_output) if unused_output else [],
        enable=enabled,
        disable=disabled,
    )
    if not result.verified:
        warn(f"the model was not verified: {result.report['reason']}")
    is_ok = result.verified or check_n <= 0
    if output_path is None:
        return onnx.load_from_string(result.model), is_ok
    return onnx.load(os.fspath(output_path), "protobuf", load_external_data=False), is_ok


def _parse(files: Files) -> Any:
    """The model without its external data, which only tenfold's own reader may look for."""
    import onnx

    if files.format() != "ONNX":
        raise ModelError(f"simplify takes an ONNX model, not {files.format()}: use optimize")
    return onnx.load_from_string(files.content())


def _freeze_initializers(proto: Any) -> bool:
    """Takes the initializers from among the inputs, and says whether any was there."""
    # Before version 4 they all had to be listed, and are constants all the same.
    names = {tensor.name for tensor in proto.graph.initializer} if proto.ir_version >= 4 else set()
    positions = [position for position, port in enumerate(proto.graph.input) if port.name in names]
    for position in reversed(positions):
        del proto.graph.input[position]
    return bool(positions)


def _convert(files: Files, proto: Any, version: object) -> Files:
    import onnx.inliner
    import onnx.version_converter

    if version == "latest":
        version = onnx.defs.onnx_opset_version()
    if not isinstance(version, int):
        raise ValueError(f"target_opset_version is {version!r}, not a number or 'latest'")
    # The converter drops functions and metadata.
    inlined = onnx.inliner.inline_local_functions(proto) if proto.functions else proto
    converted = onnx.version_converter.convert_version(inlined, version)
    onnx.helper.set_model_props(converted, {entry.key: entry.value for entry in proto.metadata_props})
    result = files.with_content(converted.SerializeToString())
    if difference := files.difference(result):
        raise ModelError(f"converting the model to operator set {version} would change its answers: {difference}")
    return result


def _passes_of(optimizers: Sequence[str], argument: str) -> list[str]:
    """tenfold's own passes may be named too."""
    known = {name: [name] for name in pass_names()} | PASSES
    warn_of_unused(f"{name!r} in {argument}" for name in optimizers if name not in known)
    return [own for name in optimizers for own in known.get(name, [])]


def _required_inputs(proto: Any) -> list[Any]:
    names = {tensor.name for tensor in proto.graph.initializer}
    return [port for port in proto.graph.input if port.name not in names]


def _by_name(proto: Any, shapes: Shapes | None) -> dict[str, Sequence[int]]:
    """None stands for the only input."""
    names = [port.name for port in _required_inputs(proto)]
    named = {names[0] if name is None and len(names) == 1 else name: shape for name, shape in (shapes or {}).items()}
    if unknown := named.keys() - {port.name for port in proto.graph.input}:
        raise InputError(f"a shape is given for {sorted(map(str, unknown))}, but the model takes {names}")
    return named


def _outputs_without(proto: Any, unused: Sequence[str]) -> list[str]:
    names = [port.name for port in proto.graph.output]
    kept = [name for name in names if name not in unused]
    if not kept or not set(unused) <= set(names):
        raise InputError(f"unused_output is {list(unused)}, which must be some, but not all, of {names}")
    return kept


def _filled_inputs(proto: Any, shapes: Mapping[str, Sequence[int]], fill: str) -> dict[str, NDArray[Any]]:
    import onnx

    fills = {"random": np.random.default_rng(0).random, "ones": np.ones, "zeros": np.zeros, "arange": np.arange}
    if fill not in fills:
        raise ValueError(f"input_fill is {fill!r}, not one of {list(fills)}")
    make: Any = fills[fill]
    inputs = {}
    for port in _required_inputs(proto):
        declared = port.type.tensor_type
        shape = shapes.get(port.name, [max(dim.dim_value, 1) for dim in declared.shape.dim])
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        inputs[port.name] = make(math.prod(shape)).reshape(shape).astype(str if dtype.kind == "O" else dtype)
    return inputs
