"""The ways to give a model."""

import os
from pathlib import Path
from typing import Protocol

from ._native import Files

PathLike = str | os.PathLike[str]
Content = bytes | bytearray | memoryview


class Proto(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


Model = PathLike | Content | Proto


def files_of(model: Model) -> Files:
    """A model's content, from which it can be loaded again, also on another machine."""
    if isinstance(model, str | os.PathLike):
        return Files.open(Path(model))
    return Files(bytes(model) if isinstance(model, Content) else model.SerializeToString())


def is_program(model: object) -> bool:
    """Whether it is the path of a graph-mode program."""
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".py"
