"""Runs and optimizes trained neural networks, with the calls of ONNX Runtime, LiteRT and onnxsim."""

from ._binding import IOBinding
from ._errors import BudgetError, Error, InputError, LimitError, ModelError
from ._generate import Chat, Generator, Token, Tokens
from ._interpreter import Interpreter, OpResolverType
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
from ._session import InferenceSession, ModelMetadata, NodeArg, set_seed
from ._settings import GpuDelegate, load_delegate
from ._signature import SignatureRunner
from ._simplify import simplify
from ._stand_in import stand_in
from ._tools import Optimized, check, inspect, optimize
from ._values import OrtValue

__all__ = [
    "BudgetError",
    "Chat",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Generator",
    "GpuDelegate",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InputError",
    "Interpreter",
    "LimitError",
    "ModelError",
    "ModelMetadata",
    "NodeArg",
    "OpResolverType",
    "Optimized",
    "OrtValue",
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
    "set_seed",
    "simplify",
    "stand_in",
]
