"""How a model is prepared, and where it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

from ._warnings import warn_of_unused


@dataclass(frozen=True, kw_only=True)
class GpuDelegate:
    """Runs a model on a GPU, through Metal, Vulkan or DirectX. `device` is a number or name from `tenfold devices`."""

    precision_loss_allowed: bool = False
    wait_type: Literal["none", "passive", "active", "aggressive"] = "passive"
    quantization_enabled: bool = True
    device: str | None = None


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> GpuDelegate:
    """Gives a `GpuDelegate` for any name of TensorFlow Lite's GPU or Metal delegate. No library is loaded."""
    name = PurePath(library).name.lower()
    if "gpu" not in name and "metal" not in name:
        raise ValueError(f"tenfold has only a GPU delegate, and cannot load {library!r}")
    return gpu_delegate(options or {})


# The fields of a `GpuDelegate`, by their own names and by those that the real delegates know.
_FIELDS = {
    "precision_loss_allowed": "precision_loss_allowed",
    "is_precision_loss_allowed": "precision_loss_allowed",
    "allow_precision_loss": "precision_loss_allowed",
    "quantization_enabled": "quantization_enabled",
    "enable_quantization": "quantization_enabled",
    "wait_type": "wait_type",
    "device": "device",
}
_TRUTHS = {"1": True, "true": True, "0": False, "false": False}


def gpu_delegate(options: Mapping[str, Any]) -> GpuDelegate:
    """The options of a delegate or a provider are often given as text."""
    warn_of_unused(f"the GPU's option {key!r}" for key in options if key not in _FIELDS)
    fields: dict[str, Any] = {_FIELDS[key]: str(value) for key, value in options.items() if key in _FIELDS}
    for name in fields.keys() & {"precision_loss_allowed", "quantization_enabled"}:
        if fields[name].lower() not in _TRUTHS:
            raise ValueError(f"{name} is {fields[name]!r}, not true or false")
        fields[name] = _TRUTHS[fields[name].lower()]
    return GpuDelegate(**fields)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the native part needs to know to load, optimize or inspect a model."""

    threads: int = 0
    level: int = 2
    enable: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    dims: tuple[tuple[str, int], ...] = ()
    allows_unknown_dims: bool = False
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    outputs: tuple[str, ...] = ()
    gpu: GpuDelegate | None = None
    fall_back: bool = False
    timeout: float | None = None
    max_memory: int | None = None
    seed: int | None = None
