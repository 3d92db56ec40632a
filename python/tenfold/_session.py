"""A model with the calls of ONNX Runtime's `InferenceSession`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import _native, _providers
from ._options import RunOptions, SessionOptions
from ._providers import Provider
from ._settings import Settings
from ._source import Content, PathLike, Source, open_model
from ._tools import compile_program, optimize

# Each holds packed weights of its own.
MAX_CUT_MODELS = 4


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

    def __init__(
        self,
        path_or_bytes: PathLike | Content,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        input_types: Mapping[str, str] | None = None,
        weights: PathLike | None = None,
        **ignored: Any,
    ) -> None:
        model, options = path_or_bytes, sess_options or SessionOptions()
        if input_types or weights or (not isinstance(model, Content) and Path(model).suffix.lower() == ".py"):
            model = compile_program(model, input_types, weights)
        level = min(int(options.graph_optimization_level), 2)
        limits: dict[str, Any] = {"timeout": options.timeout, "max_memory": options.max_memory}
        if options.optimized_model_filepath:
            optimize(model, options.optimized_model_filepath, level=level, dims=options._dims, **limits)
        threads, dims = max(options.intra_op_num_threads, 0), tuple(options._dims.items())
        settings = _placed(Settings(threads=threads, level=level, dims=dims, **limits), providers)
        source, loaded = open_model(model, settings)
        self._start(options, source, settings, loaded)

    def _start(self, options: SessionOptions, source: Source, settings: Settings, model: _native.Model) -> None:
        self._options, self._source, self._settings, self._model = options, source, settings, model
        self._positions = {port.name: position for position, port in enumerate(model.outputs())}
        self._cut_models: dict[tuple[str, ...], _native.Model] = {}
        for failure in model.failures():
            warnings.warn(f"the CPU took over, because {failure}", stacklevel=3)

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
            return self._model.run(feed, limits)
        positions = self._positions
        for name in output_names:
            if name not in positions:
                return self._cut_model(tuple(output_names)).run(feed, limits)
        outputs = self._model.run(feed, limits)
        return [outputs[positions[name]] for name in output_names]

    def _cut_model(self, names: tuple[str, ...]) -> _native.Model:
        models = self._cut_models
        if names not in models:
            model = self._source.load(replace(self._settings, outputs=names))
            # A new dictionary, since other threads may be reading the old one.
            self._cut_models = models = dict([*models.items(), (names, model)][-MAX_CUT_MODELS:])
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
        return [_providers.GPU, _providers.CPU] if is_on_gpu else [_providers.CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {provider: {} for provider in self.get_providers()}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        settings = _placed(self._settings, providers)
        if settings != self._settings:
            self.__setstate__((self._options, self._source, settings))

    def disable_fallback(self) -> None:
        """Has no effect: the CPU takes over only where `providers` lists it."""

    def enable_fallback(self) -> None:
        """Has no effect: the CPU takes over only where `providers` lists it."""

    def end_profiling(self) -> str:
        """There is no profile's file to name. `tenfold bench --profile` times each step."""
        return ""

    def __getstate__(self) -> tuple[SessionOptions, Source, Settings]:
        return self._options, self._source, self._settings

    def __setstate__(self, state: tuple[SessionOptions, Source, Settings]) -> None:
        options, source, settings = state
        self._start(options, source, settings, source.load(settings))


def _placed(settings: Settings, providers: Sequence[Provider] | None) -> Settings:
    gpu, may_fall_back = _providers.choose(providers)
    return replace(settings, gpu=gpu, fall_back=may_fall_back and gpu is not None)


def _described(port: _native.Port) -> NodeArg:
    return NodeArg(port.name, port.type_name, port.shape or [])
