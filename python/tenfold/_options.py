"""ONNX Runtime's options. Those that mean nothing here are kept, and have no effect."""

from enum import IntEnum
from typing import Any

from . import _native
from ._source import PathLike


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


class SessionOptions:
    """How an `InferenceSession` prepares and runs its model."""

    intra_op_num_threads: int = 0
    """The threads of one run, or 0 for one on each core."""
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    optimized_model_filepath: PathLike = ""
    """Where to write the optimized model too."""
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
    enable_profiling: bool = False
    profile_file_prefix: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def __init__(self) -> None:
        self._dims: dict[str, int] = {}
        self._entries: dict[str, str] = {}

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes a dynamic dimension."""
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


class RunOptions:
    """The limits of a run. One that passes them raises `LimitError`."""

    timeout: float | None = None
    """The most seconds."""
    max_memory: int | None = None
    """The most bytes of intermediate values and outputs."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    def __init__(self) -> None:
        self._switch, self._terminate = _native.Switch(), False
        self._entries: dict[str, Any] = {}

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

    def _limits(self) -> tuple[_native.Switch, float | None, int | None]:
        return self._switch, self.timeout, self.max_memory
