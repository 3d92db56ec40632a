"""ONNX Runtime's execution providers, and its module's functions."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ._native import VERSION
from ._settings import GpuDelegate

CPU = "CPUExecutionProvider"
GPU = "WebGpuExecutionProvider"

Provider = str | tuple[str, Mapping[str, Any]] | GpuDelegate


def choose(providers: Sequence[Provider] | None) -> tuple[GpuDelegate | None, bool]:
    """The GPU, if it comes before the CPU, and whether the CPU may take over when it fails."""
    known: list[GpuDelegate | None] = []
    for provider in [providers] if isinstance(providers, str) else providers or []:
        name = provider[0] if isinstance(provider, tuple | list) else provider
        if name == CPU:
            known.append(None)
        elif name == GPU or isinstance(name, GpuDelegate):
            known.append(name if isinstance(name, GpuDelegate) else GpuDelegate())
        else:
            warnings.warn(f"tenfold has no provider {name!r}, and goes on without it", stacklevel=4)
    return (known[0] if known else None), None in known


def get_available_providers() -> list[str]:
    """The CPU comes first, so a program that asks for all of them runs there."""
    return [CPU, GPU]


def get_all_providers() -> list[str]:
    return get_available_providers()


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"tenfold {VERSION}"


def set_default_logger_severity(severity: int) -> None:
    """Has no effect: tenfold does not log."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect: tenfold does not log."""


def disable_telemetry_events() -> None:
    """Has no effect: tenfold has no telemetry."""


def enable_telemetry_events() -> None:
    """Has no effect: tenfold has no telemetry."""


def preload_dlls(*arguments: Any, **keywords: Any) -> None:
    """Has no effect: tenfold needs no library."""
