"""The choices that ONNX Runtime's quantizer offers."""

from enum import Enum
from typing import Self


class _Choice(Enum):
    def __str__(self) -> str:
        return self.name

    @classmethod
    def from_string(cls, name: str) -> Self:
        if name not in cls.__members__:
            raise ValueError(f"{name!r} is not one of {list(cls.__members__)}")
        return cls[name]


class QuantType(_Choice):
    QInt8 = 0
    QUInt8 = 1
    QFLOAT8E4M3FN = 2
    QInt16 = 3
    QUInt16 = 4
    QInt4 = 5
    QUInt4 = 6


class QuantFormat(_Choice):
    QOperator = 0
    QDQ = 1


class QuantizationMode(_Choice):
    IntegerOps = 0
    QLinearOps = 1
