"""The step that ONNX Runtime's manual puts before quantizing."""

from typing import Any

from tenfold import optimize
from tenfold._source import Model, PathLike


def quant_pre_process(
    input_model: Model, output_model_path: PathLike, skip_optimization: bool = False, *options: Any, **keywords: Any
) -> None:
    """Writes the optimized model. The other options steer ONNX Runtime's shape inference, which tenfold always does."""
    optimize(input_model, output_model_path, format="onnx", level=0 if skip_optimization else 2)
