"""Converts between the names that ONNX Runtime, NumPy and PyTorch have for element types."""

import importlib
from typing import Any

from tenfold import InferenceSession, InputError, NodeArg
from tenfold._element_types import element_type_of


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(name, ort_session.get_inputs())

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(name, ort_session.get_outputs())

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return element_type_of(ort_type).code

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return element_type_of(ort_type).dtype().type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return _torch_type(ort_type)

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return _torch_type(numpy_type)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return element_type_of(str(torch_type).removeprefix("torch.")).dtype().type

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return {port.name: TypeHelper.ort_type_to_onnx_type(port.type) for port in _ports(ort_session)}

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {port.name: TypeHelper.ort_type_to_numpy_type(port.type) for port in _ports(ort_session)}

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {port.name: _torch_type(port.type) for port in _ports(ort_session)}


def _ports(session: InferenceSession) -> list[NodeArg]:
    return session.get_inputs() + session.get_outputs()


def _type_of(name: str, ports: list[NodeArg]) -> str:
    types = {port.name: port.type for port in ports}
    if name not in types:
        raise InputError(f"there is no {name!r} among {list(types)}")
    return types[name]


def _torch_type(given: Any) -> Any:
    return getattr(importlib.import_module("torch"), element_type_of(given).numpy_name)
