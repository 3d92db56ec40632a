"""Runs and optimizes trained neural networks, with the calls of ONNX Runtime, LiteRT and onnxsim."""

from ._errors import Error, InputError, LimitError, ModelError
from ._generate import Chat, Generator, Token, Tokens
from ._interpreter import Interpreter
from ._native import VERSION as __version__
from ._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from ._providers import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ._quantize import quantize
from ._session import InferenceSession, ModelMetadata, NodeArg
from ._settings import GpuDelegate, load_delegate
from ._signature import SignatureRunner
from ._simplify import simplify
from ._tools import Optimized, check, inspect, optimize

__all__ = [
    "Chat",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Generator",
    "GpuDelegate",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InputError",
    "Interpreter",
    "LimitError",
    "ModelError",
    "ModelMetadata",
    "NodeArg",
    "Optimized",
    "RunOptions",
    "SessionOptions",
    "SignatureRunner",
    "Token",
    "Tokens",
    "__version__",
    "check",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "inspect",
    "load_delegate",
    "optimize",
    "preload_dlls",
    "quantize",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "simplify",
]
