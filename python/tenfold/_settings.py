"""How a model is prepared, and where it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal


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
    given = options or {}
    allowed = given.get("precision_loss_allowed", given.get("is_precision_loss_allowed", False))
    return GpuDelegate(precision_loss_allowed=str(allowed).lower() in ("1", "true"))


@dataclass(frozen=True, kw_only=True)
class Settings:
    threads: int = 0
    level: int = 2
    dims: tuple[tuple[str, int], ...] = ()
    outputs: tuple[str, ...] = ()
    gpu: GpuDelegate | None = None
    fall_back: bool = False
    timeout: float | None = None
    max_memory: int | None = None
