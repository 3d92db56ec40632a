"""A model with the calls of ONNX Runtime's `InferenceSession`."""

import os
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import _background, _native
from ._binding import IOBinding
from ._native import Files
from ._options import RunOptions, SessionOptions
from ._providers import CPU, GPU, Provider, choose
from ._settings import Settings
from ._source import Content, PathLike, files_of, is_program
from ._tools import optimize, own_format
from ._values import OrtValue, content_of
from ._warnings import warn, warn_of_unused

# Each holds packed weights of its own.
MAX_CUT_MODELS = 4
# What ONNX Runtime's levels above the basic one stand for.
DEFAULT_LEVEL = 2

# The last is the model's path, which programs for ONNX Runtime read as `_model_path`.
_State = tuple[SessionOptions, Files, Settings, str | None]

_seed: int | None = None


def set_seed(seed: int) -> None:
    """Makes the sessions that are made from now on draw the same random numbers in each process."""
    global _seed
    _seed = seed % 2**64


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. A size is a number, a name or None, and `type` is as in `tensor(float)`."""

    name: str
    type: str
    shape: list[Any]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """A model of any format, which any number of threads may run.

    A graph-mode program, a `.py` file, takes `weights`, and `input_types` such as `{"x": "f32[1,3,224,224]"}`.
    """

    _cut_models: dict[tuple[str, ...], _native.Model]
    _timeline: _native.Timeline | None = None
    _profile_path = ""
    _profiling_start_time_ns = 0

    def __init__(
        self,
        path_or_bytes: PathLike | Content,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        input_types: Mapping[str, str] | None = None,
        weights: PathLike | None = None,
        enable_fallback: bool | int = True,
        **keywords: Any,
    ) -> None:
        options = sess_options or SessionOptions()
        options._warn_of_unused()
        warn_of_unused(f"the keyword {name!r}" for name, value in keywords.items() if value)
        level = min(int(options.graph_optimization_level), DEFAULT_LEVEL)
        shared: dict[str, Any] = {"level": level, "timeout": options.timeout, "max_memory": options.max_memory}
        program: dict[str, Any] = {"input_types": input_types, "weights": weights}
        threads = max(options.intra_op_num_threads, 0)
        dims = tuple(options._dims.items())
        settings = Settings(threads=threads, dims=dims, allows_unknown_dims=True, seed=_seed, **shared)
        settings = _placed(settings, providers, provider_options)
        settings = replace(settings, fall_back=settings.fall_back and bool(int(enable_fallback)))

        source: PathLike | Content | Files = path_or_bytes
        if input_types or weights or is_program(source):
            files = Files(optimize(source, verify=False, **program, **shared).model)
        else:
            files = files_of(path_or_bytes)
            source = files
        path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        self.__setstate__((options, files, settings, path))
        if options.enable_profiling:
            self._timeline = _native.Timeline()
            self._profiling_start_time_ns = self._timeline.start_time_ns()
            # As in ONNX Runtime, the trace is also written if the session just ends.
            self._write_profile = weakref.finalize(self, self._timeline.write, options.profile_file_prefix)
        if options.optimized_model_filepath:
            target = options.optimized_model_filepath
            # As in ONNX Runtime any name will do, but for that of its own format, which is refused.
            names_format = Path(target).suffix.lower() in (".onnx", ".tflite", ".circle", ".ort")
            own = None if names_format else own_format(source)
            result = optimize(source, target, format=own, dims=options._dims, **program, **shared)
            if not result.verified:
                warn(f"the optimized model was not verified: {result.report['reason']}")

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The values with these names, which may lie inside the graph, or else all outputs."""
        feed = input_feed if type(input_feed) is dict else dict(input_feed)
        limits = None if run_options is None else run_options._limits()
        if not output_names:
            return self._model.run(feed, limits, None, self._timeline)
        positions = self._positions
        is_cut = run_options is not None and run_options.only_execute_path_to_fetches
        for name in output_names:
            if is_cut or name not in positions:
                return self._cut_model(tuple(output_names)).run(feed, limits, None, self._timeline)
        outputs = self._model.run(feed, limits, None, self._timeline)
        return [outputs[positions[name]] for name in output_names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: content_of(value) for name, value in input_dict_ort_values.items()}
        return [OrtValue(output) for output in self.run(output_names, feed, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: _background.Callback,
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(outputs, user_data, error)` on another thread. The error is a text, empty on success."""
        names, feed = list(output_names or ()), dict(input_feed)
        _background.start(lambda: self.run(names, feed, run_options), callback, user_data)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding._run(self, run_options)

    def _cut_model(self, names: tuple[str, ...]) -> _native.Model:
        models = self._cut_models
        if names not in models:
            model = _native.Model(self._files, replace(self._settings, outputs=names))
            # A new dictionary, since other threads may be reading the old one.
            models = dict([*models.items(), (names, model)][-MAX_CUT_MODELS:])
            self._cut_models = models
        return models[names]

    def get_inputs(self) -> list[NodeArg]:
        return [_described(port) for port in self._model.inputs() if not port.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_described(port) for port in self._model.inputs() if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [_described(port) for port in self._model.outputs()]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._model.metadata())

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        is_on_gpu = self._settings.gpu is not None and not self._model.failures()
        return [GPU, CPU] if is_on_gpu else [CPU]

    @property
    def _providers(self) -> list[str]:
        return self.get_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {provider: {} for provider in self.get_providers()}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._change(_placed(self._settings, providers, provider_options))

    def disable_fallback(self) -> None:
        """Makes it an error if the GPU fails from now on."""
        if GPU in self.get_providers():
            self._change(replace(self._settings, fall_back=False))

    def enable_fallback(self) -> None:
        """Lets the CPU take over if the GPU fails."""
        self._change(replace(self._settings, fall_back=self._settings.gpu is not None))

    def end_profiling(self) -> str:
        """Writes the steps so far as a Chrome trace, and gives its path. Without `enable_profiling` that is empty."""
        if self._timeline is not None:
            self._timeline = None
            self._profile_path = self._write_profile() or ""
        return self._profile_path

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns

    def _change(self, settings: Settings) -> None:
        if settings != self._settings:
            self.__setstate__((self._options, self._files, settings, self._model_path))

    def __getstate__(self) -> _State:
        return self._options, self._files, self._settings, self._model_path

    def __setstate__(self, state: _State) -> None:
        _, files, settings, _ = state
        self._model = _native.Model(files, settings)
        self._options, self._files, self._settings, self._model_path = state
        self._positions = {port.name: position for position, port in enumerate(self._model.outputs())}
        self._cut_models = {}
        for failure in self._model.failures():
            warn(f"the CPU took over, because {failure}")


def _placed(
    settings: Settings, providers: Sequence[Provider] | None, options: Sequence[Mapping[str, Any]] | None
) -> Settings:
    gpu, may_fall_back = choose(providers, options)
    return replace(settings, gpu=gpu, fall_back=may_fall_back and gpu is not None)


def _described(port: _native.Port) -> NodeArg:
    return NodeArg(port.name, port.type_name, port.shape or [])
