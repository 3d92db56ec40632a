"""How a program for ONNX Runtime gives its samples."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Any, Self

Feed = dict[str, Any]


class CalibrationMethod(Enum):
    MinMax = 0
    Entropy = 1
    Percentile = 2
    Distribution = 3


class CalibrationDataReader(ABC):
    @abstractmethod
    def get_next(self) -> Feed | None:
        """The next sample's arrays by the names of the inputs, or None after the last."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Feed:
        feed = self.get_next()
        if feed is None:
            raise StopIteration
        return feed


class SpooledSamples(Sequence[Feed]):
    """A reader gives each sample once, and the quantizer needs it several times. They wait in a private folder."""

    def __init__(self, reader: CalibrationDataReader, folder: Path) -> None:
        self._paths: list[Path] = []
        while feed := reader.get_next():
            path = folder / str(len(self._paths))
            path.write_bytes(pickle.dumps(dict(feed)))
            self._paths.append(path)

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: Any) -> Any:
        return pickle.loads(self._paths[index].read_bytes())
