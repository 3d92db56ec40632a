"""ONNX Runtime's execution providers, and its module's functions."""

from collections.abc import Mapping, Sequence
from typing import Any

from ._native import VERSION
from ._settings import GpuDelegate, gpu_delegate
from ._warnings import warn, warn_of_unused

CPU = "CPUExecutionProvider"
GPU = "WebGpuExecutionProvider"

# Among ONNX Runtime's severities, which start with 0 for the most verbose.
_WARNING_SEVERITY = 2

Provider = str | tuple[str, Mapping[str, Any]] | GpuDelegate


def choose(
    providers: Sequence[Provider] | None, provider_options: Sequence[Mapping[str, Any]] | None
) -> tuple[GpuDelegate | None, bool]:
    """The GPU, if it comes before the CPU, and whether the CPU may take over when it fails."""
    known: list[GpuDelegate | None] = []
    listed = [providers] if isinstance(providers, str) else providers or []
    for name, options in _with_options(listed, provider_options):
        if name == CPU:
            warn_of_unused(f"the CPU's option {key!r}" for key in options)
            known.append(None)
        elif name == GPU or isinstance(name, GpuDelegate):
            if known and (options or name != GPU):
                warn("the options of a GPU that is not the first provider have no effect")
            elif options and name != GPU:
                warn("a GpuDelegate holds its own options, so those beside it have no effect")
            known.append(name if isinstance(name, GpuDelegate) else gpu_delegate(options))
        else:
            warn(f"tenfold has no provider {name!r}, and goes on without it")
    return (known[0] if known else None), None in known


def _with_options(
    providers: Sequence[Provider], options: Sequence[Mapping[str, Any]] | None
) -> list[tuple[Any, Mapping[str, Any]]]:
    if not options:
        return [(own[0], own[1]) if isinstance(own, tuple | list) else (own, {}) for own in providers]
    if len(options) != len(providers) or any(isinstance(own, tuple | list) for own in providers):
        raise ValueError("with provider_options, providers must be as many names")
    return list(zip(providers, options, strict=True))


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
    """tenfold does not log, so asking for more than warnings is warned of."""
    if severity < _WARNING_SEVERITY:
        warn_of_unused([f"a logger's severity below {_WARNING_SEVERITY}"])


def set_default_logger_verbosity(verbosity: int) -> None:
    """tenfold does not log, so asking for more is warned of."""
    if verbosity > 0:
        warn_of_unused(["a logger's verbosity"])


def disable_telemetry_events() -> None:
    """tenfold has no telemetry."""


def enable_telemetry_events() -> None:
    warn_of_unused(["enable_telemetry_events"])


def preload_dlls(*arguments: Any, **keywords: Any) -> None:
    """tenfold needs no library."""
