"""The main calls of `onnxruntime.quantization`, with tenfold's quantizer behind them."""

from tenfold.quantization.calibrate import CalibrationDataReader, CalibrationMethod
from tenfold.quantization.quant_utils import QuantFormat, QuantizationMode, QuantType
from tenfold.quantization.quantize import quantize_dynamic, quantize_static
from tenfold.quantization.shape_inference import quant_pre_process

__all__ = [
    "CalibrationDataReader",
    "CalibrationMethod",
    "QuantFormat",
    "QuantType",
    "QuantizationMode",
    "quant_pre_process",
    "quantize_dynamic",
    "quantize_static",
]
