"""ONNX Runtime's errors, each as the class of tenfold's that covers its cases, and the rest of the package's names."""

from tenfold import *  # noqa: F403
from tenfold import Error, InputError, LimitError, ModelError

InvalidArgument = InputError
NoSuchFile = FileNotFoundError
InvalidGraph = InvalidProtobuf = NoModel = NotImplemented = ModelError
ModelLoadCanceled = LimitError
# ONNX Runtime's kernels raise any of these for the same kind of fault.
Fail = RuntimeException = EngineError = Error


class EPFail(Error):
    """Nothing here raises it, or the classes below."""


class DeviceReset(Error): ...


class ModelLoaded(Error): ...


class ModelRequiresCompilation(Error): ...


class NotFound(Error): ...
