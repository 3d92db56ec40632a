"""Where a loaded model came from, so that it can be loaded again, also on another machine."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import _native
from ._errors import ModelError
from ._settings import Settings

PathLike = str | os.PathLike[str]
Content = bytes | bytearray | memoryview


class Source:
    """A model's bytes, or the path of one that is made of several files."""

    def __init__(self, model: bytes | Path, scratch: TemporaryDirectory[str] | None = None) -> None:
        self._model, self._scratch, self._stamp = model, scratch, _stamp(model)

    def load(self, settings: Settings) -> _native.Model:
        return _native.Model(self._unchanged(), settings)

    def _unchanged(self) -> bytes | Path:
        if _stamp(self._model) != self._stamp:
            raise ModelError(f"{self._model!r} has changed since it was opened, so open it again")
        return self._model

    def __reduce__(self) -> tuple[Any, ...]:
        model = self._unchanged()
        if isinstance(model, bytes):
            return Source, (model,)
        return _unpack, ([(place.parts, file.read_bytes()) for place, file in _native.files(model)],)


def open_model(model: PathLike | Content, settings: Settings) -> tuple[Source, _native.Model]:
    if isinstance(model, Content):
        source = Source(bytes(model))
        return source, source.load(settings)
    path = Path(model).absolute()
    # Programs export over a model that they still use, which would change the weights in a mapped file. So only what
    # cannot be loaded from its bytes is mapped.
    with suppress(OSError, ModelError):
        return open_model(path.read_bytes(), settings)
    source = Source(path)
    return source, source.load(settings)


def _stamp(model: bytes | Path) -> tuple[int, int] | None:
    if isinstance(model, bytes) or not model.exists():
        return None
    status = model.stat()
    return status.st_mtime_ns, status.st_size


def _unpack(files: list[tuple[tuple[str, ...], bytes]]) -> Source:
    scratch = TemporaryDirectory(prefix="tenfold-", ignore_cleanup_errors=True)
    for place, content in files:
        path = Path(scratch.name, *place)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return Source(Path(scratch.name, *files[0][0]), scratch)
