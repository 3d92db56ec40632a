"""The commands `optimize`, `check` and `inspect`, on paths, bytes or an `onnx.ModelProto`."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, overload

from . import _native
from ._native import Files
from ._source import Model, PathLike, files_of, is_program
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
    flags = ["--json", f"-O{level}", *_size_flags(dims, shapes), *_program_flags(input_types, weights)]
    flags += [] if verify else ["--no-verify"]
    limits = {"timeout": timeout, "max-memory": max_memory}
    flags += [f"--{flag}={most}" for flag, most in limits.items() if most is not None]
    for flag, names in ("outputs", outputs), ("enable", enable), ("disable", disable):
        flags += [f"--{flag}={name}" for name in names]
    if inputs and not verify and not is_program(model):
        warn("inputs have no effect with verify=False")
    source = model if is_program(model) or isinstance(model, Files) else files_of(model)
    if format is not None or output is None:
        flags.append(f"--format={format or own_format(source)}")
    target = "model" if output is None else os.fspath(output)
    printed, content = _command("optimize", [f"--output={target}", *flags], source, inputs, output is None)
    report = json.loads(printed)
    for file in report["unused_files"]:
        warn(f"{file!r} held data of the model that was replaced; it is kept, but the new one does not use it")
    if output is not None:
        return Optimized(Path(output), report["verified"], report)
    kind: Any = type(model)
    is_proto = hasattr(kind, "FromString") and format in (None, "onnx")
    return Optimized(kind.FromString(content) if is_proto else content, report["verified"], report)


def check(model: Model, *, input_types: Mapping[str, str] | None = None, weights: PathLike | None = None) -> str:
    """Raises an error that lists every fault of an ill-formed model, and else gives a few lines on it."""
    return _command("check", _program_flags(input_types, weights), model)[0]


@overload
def inspect(model: Model, view: Literal["json"] = "json", **options: Any) -> dict[str, Any]: ...
@overload
def inspect(model: Model, view: Literal["summary", "text", "dot", "svg"], **options: Any) -> str: ...
def inspect(model: Model, view: str = "json", **options: Any) -> dict[str, Any] | str:
    """What is in a model: all of it as a dictionary, or as a summary, a listing or a picture.

    The options are `optimized`, `around`, `dims`, `shapes`, `input_types` and `weights`.
    """
    views = {"summary": [], "json": ["--json"], "text": ["--text"], "dot": ["--dot"], "svg": ["--svg=-"]}
    if view not in views:
        raise ValueError(f"the view is {view!r}, not one of {list(views)}")
    text, _ = _command("inspect", views[view] + _inspection_flags(**options), model)
    return dict(json.loads(text)) if view == "json" else text


def own_format(source: Model | Files) -> Format:
    """The format in which a model is written when nothing names another."""
    formats: dict[str, Format] = {"TFLite": "tflite", "Circle": "circle"}
    return formats.get(source.format() if isinstance(source, Files) else "", "onnx")


def _inspection_flags(
    optimized: bool = False,
    around: str | None = None,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    input_types: Mapping[str, str] | None = None,
    weights: PathLike | None = None,
) -> list[str]:
    flags = ["--optimized"] * optimized + ([] if around is None else [f"--around={around}"])
    return flags + _size_flags(dims, shapes) + _program_flags(input_types, weights)


def _size_flags(dims: Mapping[str, int] | None, shapes: Mapping[str, Sequence[int]] | None) -> list[str]:
    flags = [f"--dim={name}={size}" for name, size in (dims or {}).items()]
    return flags + [f"--shape={name}={','.join(map(str, shape))}" for name, shape in (shapes or {}).items()]


def _program_flags(input_types: Mapping[str, str] | None, weights: PathLike | None) -> list[str]:
    flags = [f"--input-type={name}={kind}" for name, kind in (input_types or {}).items()]
    return flags + ([] if weights is None else [f"--weights={os.fspath(weights)}"])


def _command(
    name: str,
    flags: Sequence[str],
    model: Model | Files,
    inputs: Mapping[str, Any] | None = None,
    takes_result: bool = False,
) -> tuple[str, bytes]:
    """What is in memory stays there, so a process that is killed leaves no file behind."""
    if isinstance(model, str | os.PathLike):
        path, held = os.fspath(model), None
    else:
        path, held = "model", model if isinstance(model, Files) else files_of(model)
    return _native.command(["tenfold", name, *flags, "--", path], held, list((inputs or {}).items()), takes_result)
