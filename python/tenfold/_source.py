"""The ways to give a model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeGuard

from ._native import Files

PathLike = str | os.PathLike[str]
Content = bytes | bytearray | memoryview


class Proto(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


Model = PathLike | Content | Proto


@dataclass(frozen=True)
class Source:
    """A model that is yet to be read, with what a graph-mode program needs."""

    model: Files | Path
    """Only a program is read by its path, since it may import the files beside it."""
    input_types: tuple[tuple[str, str], ...]
    weights: Path | None


def source_of(model: Model | Files, input_types: Mapping[str, str] | None, weights: PathLike | None) -> Source:
    return Source(
        model=Path(model) if is_program(model) else files_of(model),
        input_types=tuple((input_types or {}).items()),
        weights=None if weights is None else Path(weights),
    )


def files_of(model: Model | Files) -> Files:
    """A model's content, from which it can be loaded again, also on another machine."""
    if isinstance(model, Files):
        return model
    if isinstance(model, str | os.PathLike):
        return Files.open(Path(model))
    return Files(bytes(model) if isinstance(model, Content) else model.SerializeToString())


def is_program(model: object) -> TypeGuard[PathLike]:
    """Whether it is the path of a graph-mode program."""
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".py"
