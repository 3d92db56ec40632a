"""tenfold, under ONNX Runtime's name."""

import importlib

import tenfold
from tenfold import *  # noqa: F403

__version__ = version = "1.32.0"
package_name = "onnxruntime"

# `capi`, `quantization` and `transformers` are found there.
__path__ = list(tenfold.__path__)
importlib.import_module(f"{__name__}.capi.onnxruntime_pybind11_state")


def get_version_string() -> str:  # type: ignore[no-redef]
    return __version__
