"""ONNX Runtime's options. Those that mean nothing here are warned of when they are used."""

from enum import IntEnum
from typing import Any, ClassVar

from . import _native
from ._source import PathLike
from ._warnings import warn_of_unused


class GraphOptimizationLevel(IntEnum):
    """`ORT_DISABLE_ALL` is `-O0`, `ORT_ENABLE_BASIC` is `-O1`, and the others are `-O2`."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    """Has only the attributes that its class declares, so that a misspelled one is not lost."""

    _IDLE: ClassVar[dict[str, tuple[Any, ...]]]
    """The attributes that change nothing, each with the values that tenfold meets anyway."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        is_own_class = type(self).__module__ == __name__
        if is_own_class and not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        super().__setattr__(name, value)

    def _warn_of_unused(self) -> None:
        idle = [name for name, value in vars(self).items() if name in self._IDLE and value not in self._IDLE[name]]
        if idle or self._entries:
            names = [f"{type(self).__name__}.{name}" for name in idle]
            warn_of_unused(names + [f"the config entry {key!r}" for key in self._entries])


_LOGGING: dict[str, tuple[Any, ...]] = {
    "log_severity_level": (-1, 2, 3, 4),
    "log_verbosity_level": (0,),
    "logid": ("",),
}


class SessionOptions(_Options):
    """How an `InferenceSession` prepares and runs its model."""

    intra_op_num_threads: int = 0
    """The threads of one run, or 0 for one on each core."""
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    optimized_model_filepath: PathLike = ""
    """Where to write the optimized model too."""
    enable_profiling: bool = False
    """Whether to record each step of each run, until `end_profiling` writes them."""
    profile_file_prefix: PathLike = "onnxruntime_profile_"
    """The start of that file's path."""
    timeout: float | None = None
    """The most seconds for the passes, and for each run whose `RunOptions` set none."""
    max_memory: int | None = None
    """The most bytes for a fold, and for each run whose `RunOptions` set none."""

    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    _IDLE = _LOGGING | {
        "inter_op_num_threads": (0, 1),
        "execution_mode": (ExecutionMode.ORT_SEQUENTIAL,),
        "execution_order": (ExecutionOrder.DEFAULT,),
        "enable_cpu_mem_arena": (True,),
        "enable_mem_pattern": (True,),
        "enable_mem_reuse": (True,),
        "use_per_session_threads": (True,),
    }

    def __init__(self) -> None:
        super().__init__()
        self._dims: dict[str, int] = {}

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes a dynamic dimension, if the model has one of that name."""
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


class RunOptions(_Options):
    """The limits of a run. One that passes them raises `LimitError`."""

    timeout: float | None = None
    """The most seconds."""
    max_memory: int | None = None
    """The most bytes of intermediate values and outputs."""
    only_execute_path_to_fetches: bool = False
    """Whether to compute only what the outputs that are asked for need, with a model that is cut there."""

    _IDLE = _LOGGING

    def __init__(self) -> None:
        super().__init__()
        self._switch = _native.Switch()
        self._terminate = False

    @property
    def terminate(self) -> bool:
        """Setting it, from any thread, stops the runs that have these options."""
        return self._terminate

    @terminate.setter
    def terminate(self, terminate: bool) -> None:
        if terminate:
            self._switch.cancel()
        elif self._terminate:
            self._switch = _native.Switch()
        self._terminate = terminate

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]

    def _limits(self) -> tuple[_native.Switch, float | None, int | None]:
        self._warn_of_unused()
        return self._switch, self.timeout, self.max_memory
