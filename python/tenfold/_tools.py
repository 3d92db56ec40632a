"""`optimize`, `check` and `inspect`, on paths, bytes or an `onnx.ModelProto`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, overload

from . import _native
from ._errors import InputError
from ._native import Files
from ._settings import Settings
from ._source import Model, PathLike, is_program, source_of
from ._warnings import warn

Format = Literal["onnx", "tflite", "circle"]


@dataclass(frozen=True)
class Optimized:
    """What `optimize` made."""

    model: Any
    """The path that was written. Without one, a `ModelProto` for a `ModelProto`, and else bytes."""
    verified: bool
    """Whether it was shown to give the source's answers. One that is found to differ raises an error."""
    report: dict[str, Any]
    """What `tenfold optimize --json` prints, such as `reason`, `dropped_passes`, `before` and `after`."""


def optimize(
    model: Model | Files,
    output: PathLike | None = None,
    *,
    format: Format | None = None,
    inputs: Mapping[str, Any] | None = None,
    verify: bool = True,
    level: int = 2,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] = (),
    enable: Sequence[str] = (),
    disable: Sequence[str] = (),
    input_types: Mapping[str, str] | None = None,
    weights: PathLike | None = None,
    timeout: float | None = None,
    max_memory: int | None = None,
) -> Optimized:
    """Makes a smaller model, and checks on `inputs`, or on generated ones, that it gives the same answers.

    The format is by default that of `output`'s extension. Without `output`, TFLite and Circle stay so, and all else
    becomes ONNX.
    """
    settings = Settings(
        level=level,
        enable=tuple(enable),
        disable=tuple(disable),
        dims=fixed_dims(dims),
        shapes=fixed_shapes(shapes),
        outputs=tuple(outputs),
        timeout=timeout,
        max_memory=max_memory,
    )
    if inputs and not verify and not is_program(model):
        warn("inputs have no effect with verify=False")
    source = source_of(model, input_types, weights)
    if format is None and output is None:
        format = own_format(source.model)
    report, content = _native.optimize(source, settings, output, format, list((inputs or {}).items()), bool(verify))
    for file in report["unused_files"]:
        warn(f"{file!r} held data of the model that was replaced; it is kept, but the new one does not use it")
    if output is not None:
        return Optimized(Path(output), report["verified"], report)
    kind: Any = type(model)
    is_proto = hasattr(kind, "FromString") and format == "onnx"
    return Optimized(kind.FromString(content) if is_proto else content, report["verified"], report)


def check(model: Model, *, input_types: Mapping[str, str] | None = None, weights: PathLike | None = None) -> str:
    """Raises an error that lists every fault of an ill-formed model, and else gives a few lines on it."""
    return _native.check(source_of(model, input_types, weights))


@overload
def inspect(model: Model, view: Literal["json"] = "json", **options: Any) -> dict[str, Any]: ...
@overload
def inspect(model: Model, view: Literal["summary", "text", "dot", "svg"], **options: Any) -> str: ...
def inspect(model: Model, view: str = "json", **options: Any) -> dict[str, Any] | str:
    """What is in a model: all of it as a dictionary, or as a summary, a listing or a picture.

    The options are `optimized`, `around`, `dims`, `shapes`, `input_types` and `weights`.
    """
    return _inspect(model, view, **options)


def own_format(source: Model | Files) -> Format:
    """The format in which a model is written when nothing names another."""
    formats: dict[str, Format] = {"TFLite": "tflite", "Circle": "circle"}
    return formats.get(source.format() if isinstance(source, Files) else "", "onnx")


def _inspect(
    model: Model,
    view: str,
    optimized: bool = False,
    around: str | None = None,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    input_types: Mapping[str, str] | None = None,
    weights: PathLike | None = None,
) -> dict[str, Any] | str:
    settings = Settings(dims=fixed_dims(dims), shapes=fixed_shapes(shapes))
    return _native.inspect(source_of(model, input_types, weights), settings, view, bool(optimized), around)


def fixed_dims(dims: Mapping[str, int] | None) -> tuple[tuple[str, int], ...]:
    return tuple((name, _size(name, size)) for name, size in (dims or {}).items())


def fixed_shapes(shapes: Mapping[str, Sequence[int]] | None) -> tuple[tuple[str, tuple[int, ...]], ...]:
    return tuple((name, tuple(_size(name, size) for size in shape)) for name, shape in (shapes or {}).items())


def _size(name: str, size: int) -> int:
    if size < 0:
        raise InputError(f'"{name}" cannot have the size {size}')
    return size
