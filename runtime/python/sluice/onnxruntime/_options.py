import enum
import warnings
from dataclasses import dataclass, field
from typing import Any, NoReturn

from sluice import _native
from sluice.onnxruntime.capi import onnxruntime_pybind11_state as errors


class GraphOptimizationLevel(enum.IntEnum):
    """Sluice optimises alike at every level."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Sluice decides for itself which nodes run side by side."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """Sluice decides for itself in which order nodes run."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# The entries that change what ONNX Runtime computes or reads, each with the values that do not.
_NEUTRAL_VALUES = {
    "ep.context_enable": ["0"],
    "mlas.enable_gemm_fastmath_arm64_bfloat16": ["0"],
    "mlas.use_lut_gemm": ["0"],
    "optimization.enable_cast_chain_elimination": ["0"],
    "optimization.enable_gelu_approximation": ["0"],
    "session.compile_only": ["0"],
    "session.disable_cpu_ep_fallback": ["0"],
    "session.enable_quant_qdq_cleanup": ["0"],
    "session.load_model_format": ["", "ONNX"],
    "session.model_external_initializers_file_folder_path": [""],
    "session.qdq_matmulnbits_accuracy_level": ["0", "1"],
    "session.set_denormal_as_zero": ["0"],
}


def _refuse(what: str) -> NoReturn:
    raise errors.NotImplemented(f"Sluice does not support {what}, which would change the results")


@dataclass(slots=True, eq=False)
class SessionOptions:
    """Sluice follows `intra_op_num_threads`. The others only tune ONNX Runtime."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _sizes: dict[str, int] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Refuses an entry that would change the results. Others have no effect."""
        if value not in _NEUTRAL_VALUES.get(key, [value]):
            _refuse(f"{key}={value}")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"SessionOptions has no entry {key!r}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """The session's inputs and outputs then show that size. Sluice plans for any."""
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Has no effect: Sluice plans for the sizes that it is fed."""

    def add_initializer(self, name: str, value: object) -> NoReturn:
        _refuse("add_initializer")

    def add_external_initializers(self, names: object, values: object) -> NoReturn:
        _refuse("add_external_initializers")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        _refuse("register_custom_ops_library")

    def _warn_of_unwritten_files(self) -> None:
        for name in ("enable_profiling", "optimized_model_filepath"):
            if getattr(self, name):
                warnings.warn(f"Sluice writes no file for {name}", stacklevel=3)


class RunOptions:
    """Sluice follows `terminate`. The others only tune ONNX Runtime."""

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._stop = _native.StopSwitch()

    @property
    def terminate(self) -> bool:
        """While it is set, the runs with these options fail, those in progress included."""
        return self._stop.on

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.on = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"RunOptions has no entry {key!r}")
        return self._entries[key]

    def add_active_adapter(self, adapter: object) -> NoReturn:
        _refuse("add_active_adapter")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stop": self.terminate}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _stop=_native.StopSwitch())
        self.terminate = state["_stop"]
