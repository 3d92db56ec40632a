"""`quantize_static` and `quantize_dynamic`.

tenfold chooses the ranges, the signs and the operators itself, and always gives each channel a scale. So the arguments
that steer only those are taken in silence, and one that asks for another kind of file gets a warning.
"""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tenfold
from tenfold import _native
from tenfold._quantize import Goal
from tenfold._settings import Settings
from tenfold._source import Model, PathLike, source_of
from tenfold._warnings import warn, warn_of_unused
from tenfold.quantization.calibrate import CalibrationDataReader, CalibrationMethod, SpooledSamples
from tenfold.quantization.quant_utils import QuantFormat, QuantType


def quantize_static(
    model_input: Model,
    model_output: PathLike,
    calibration_data_reader: CalibrationDataReader,
    quant_format: QuantFormat = QuantFormat.QDQ,
    op_types_to_quantize: Sequence[str] | None = None,
    per_channel: bool = False,
    reduce_range: bool = False,
    activation_type: QuantType = QuantType.QInt8,
    weight_type: QuantType = QuantType.QInt8,
    nodes_to_quantize: Sequence[str] | None = None,
    nodes_to_exclude: Sequence[str] | None = None,
    use_external_data_format: bool = False,
    calibrate_method: CalibrationMethod = CalibrationMethod.MinMax,
    calibration_providers: Sequence[str] | None = None,
    extra_options: Mapping[str, Any] | None = None,
) -> None:
    """Keeps to tenfold's default budget. If that cannot be met, it quantizes every layer, and warns of the error."""
    asked = {
        "quant_format=QOperator": quant_format == QuantFormat.QOperator,
        f"activation_type={activation_type}": not _is_byte(activation_type),
        f"weight_type={weight_type}": not _is_byte(weight_type),
    }
    _warn_of(asked, [op_types_to_quantize, nodes_to_quantize, nodes_to_exclude], extra_options)
    model = _readable_apart_from(model_input, model_output)
    with tempfile.TemporaryDirectory() as folder:
        spooled = SpooledSamples(calibration_data_reader, Path(folder))
        if len(spooled) == 1:
            warn("with one sample, the error is measured on the input that was calibrated on")
        samples = [spooled[0]] * 2 if len(spooled) == 1 else spooled
        try:
            tenfold.quantize(model, model_output, samples=samples)
        except tenfold.BudgetError:
            report = tenfold.quantize(model, model_output, samples=samples, max_error=sys.float_info.max)
            warn(f"the quantized model's relative error is {report['error']:.3g}")


def quantize_dynamic(
    model_input: Model,
    model_output: PathLike,
    op_types_to_quantize: Sequence[str] | None = None,
    per_channel: bool = False,
    reduce_range: bool = False,
    weight_type: QuantType = QuantType.QInt8,
    nodes_to_quantize: Sequence[str] | None = None,
    nodes_to_exclude: Sequence[str] | None = None,
    use_external_data_format: bool = False,
    extra_options: Mapping[str, Any] | None = None,
) -> None:
    """Dense layers multiply bytes, and other layers store their weights so. Without samples no error is promised."""
    asked = {f"weight_type={weight_type}": not _is_byte(weight_type)}
    _warn_of(asked, [op_types_to_quantize, nodes_to_quantize, nodes_to_exclude], extra_options)
    source = source_of(_readable_apart_from(model_input, model_output), None, None)
    goal = Goal("int8", max_error=None, integer_only=False, always_dynamic=True)
    _native.quantize(source, Settings(), model_output, goal, None)


def _is_byte(kind: QuantType) -> bool:
    return kind.name in ("QInt8", "QUInt8")


def _warn_of(asked: Mapping[str, bool], choices: Sequence[object], extra_options: Mapping[str, Any] | None) -> None:
    warn_of_unused(name for name, is_asked in asked.items() if is_asked)
    if any(choices):
        warn_of_unused(["a choice of operators or nodes to quantize"])
    warn_of_unused(f"the extra option {key!r}" for key in extra_options or ())


def _readable_apart_from(model: Model, output: PathLike) -> Model:
    """tenfold's quantizer never writes over its source, and a program for ONNX Runtime may ask for just that."""
    if isinstance(model, str | os.PathLike) and os.path.exists(output) and os.path.samefile(model, output):
        return Path(model).read_bytes()
    return model
