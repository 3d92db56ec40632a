"""The commands `optimize`, `check` and `inspect`, on paths, bytes or an `onnx.ModelProto`."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Protocol, overload

import numpy as np

from . import _native
from ._errors import Error
from ._source import Content, PathLike


class Proto(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


Model = PathLike | Content | Proto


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
    model: Model,
    output: PathLike | None = None,
    *,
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

    The format is that of `output`'s extension. Without `output`, TFLite and Circle stay so, and all else becomes ONNX.
    """
    flags = ["--json", f"-O{level}", *_size_flags(dims, shapes), *_program_flags(input_types, weights)]
    flags += [] if verify else ["--no-verify"]
    limits = {"timeout": timeout, "max-memory": max_memory}
    flags += [f"--{flag}={most}" for flag, most in limits.items() if most is not None]
    for flag, names in ("outputs", outputs), ("enable", enable), ("disable", disable):
        flags += [f"--{flag}={name}" for name in names]
    with _as_file(model) as (source, scratch):
        files = [source]
        for index, (name, value) in enumerate((inputs or {}).items()):
            array = np.asarray(value)
            np.save(scratch / f"{index}.npy", array.astype(str) if array.dtype == "O" else array)
            files.append(f"{name}={scratch / f'{index}.npy'}")
        if output is None:
            suffix = {"TFLite": ".tflite", "Circle": ".circle"}.get(_native.format_of(Path(source)), ".onnx")
            target = scratch / f"optimized{suffix}"
        else:
            target = Path(output)
        report = json.loads(_command("optimize", [f"--output={target}", *flags], files))
        if output is not None:
            return Optimized(target, report["verified"], report)
        if report["after"]["file_bytes"] != target.stat().st_size:
            raise Error("the optimized model is past 2 GB, so it needs a path to be written to")
        content = target.read_bytes()
    kind: Any = type(model)
    return Optimized(kind.FromString(content) if hasattr(kind, "FromString") else content, report["verified"], report)


def simplify(
    model: Model,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Mapping[str, Sequence[int]] | None = None,
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    input_data: Mapping[str, Any] | None = None,
    skip_constant_folding: bool = False,
    unused_output: Sequence[str] | None = None,
    **ignored: Any,
) -> tuple[Any, bool]:
    """As onnxsim's: gives a `ModelProto`, and whether it was verified. It is always checked, whatever `check_n` is."""
    import onnx

    proto = onnx.load(model) if isinstance(model, str | os.PathLike) else model
    source: Any = onnx.load_from_string(bytes(proto)) if isinstance(proto, Content) else proto
    result = optimize(
        source,
        inputs=input_data,
        level=2 if perform_optimization else 1,
        shapes=overwrite_input_shapes or input_shapes,
        outputs=[port.name for port in source.graph.output if port.name not in unused_output] if unused_output else [],
        disable=["fold_affine"] * skip_fuse_bn + ["fold_constants"] * skip_constant_folding,
    )
    if not result.verified:
        warnings.warn(f"the model was not verified: {result.report['reason']}", stacklevel=2)
    return result.model, result.verified


def check(model: Model, *, input_types: Mapping[str, str] | None = None, weights: PathLike | None = None) -> str:
    """Raises an error that lists every fault of an ill-formed model, and else gives a few lines on it."""
    with _as_file(model) as (source, _):
        return _command("check", _program_flags(input_types, weights), [source])


@overload
def inspect(model: Model, view: Literal["json"] = "json", **options: Any) -> dict[str, Any]: ...
@overload
def inspect(model: Model, view: Literal["summary", "text", "dot", "svg"], **options: Any) -> str: ...
def inspect(model: Model, view: str = "json", **options: Any) -> dict[str, Any] | str:
    """What is in a model: all of it as a dictionary, or as a summary, a listing or a picture.

    The options are `optimized`, `around`, `dims`, `shapes`, `input_types` and `weights`.
    """
    flags = _inspection_flags(**options)
    with _as_file(model) as (source, scratch):
        picture = scratch / "picture.svg"
        views = {"summary": [], "json": ["--json"], "text": ["--text"], "dot": ["--dot"], "svg": [f"--svg={picture}"]}
        if view not in views:
            raise ValueError(f"the view is {view!r}, not one of {list(views)}")
        text = _command("inspect", views[view] + flags, [source])
        if view == "svg":
            return picture.read_text(encoding="utf-8")
    return dict(json.loads(text)) if view == "json" else text


def compile_program(model: Model, input_types: Mapping[str, str] | None, weights: PathLike | None) -> bytes:
    """A graph-mode program as an ONNX model."""
    return bytes(optimize(model, verify=False, input_types=input_types, weights=weights).model)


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


def _command(name: str, flags: Sequence[str], files: Sequence[str]) -> str:
    return _native.command(["tenfold", name, *flags, "--", *files])


@contextmanager
def _as_file(model: Model) -> Iterator[tuple[str, Path]]:
    """The model's path, and a folder for other files."""
    with TemporaryDirectory(prefix="tenfold-") as folder:
        if isinstance(model, str | os.PathLike):
            yield os.fspath(model), Path(folder)
        else:
            path = Path(folder, "model")
            path.write_bytes(model if isinstance(model, Content) else model.SerializeToString())
            yield str(path), Path(folder)
