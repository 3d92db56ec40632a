"""`quantize`, which writes a smaller model within an error budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

from . import _native
from ._settings import Settings
from ._source import Model, PathLike, source_of
from ._tools import fixed_dims, fixed_shapes
from ._warnings import warn

Sample = Mapping[str, ArrayLike] | tuple[ArrayLike, ...] | ArrayLike


@dataclass(frozen=True)
class Goal:
    """What a model is to become, as the native part reads it."""

    to: str
    max_error: float | None
    integer_only: bool
    always_dynamic: bool = False
    """Whether dense layers multiply bytes even without samples."""


def quantize(
    model: Model,
    output: PathLike,
    *,
    samples: Sequence[Sample] | None = None,
    to: Literal["int8", "int4", "f16"] = "int8",
    max_error: float | None = None,
    integer_only: bool = False,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] = (),
    threads: int = 0,
    input_types: Mapping[str, str] | None = None,
    weights: PathLike | None = None,
) -> dict[str, Any]:
    """Writes `output` in the format of its extension, and gives what `tenfold quantize --json` prints.

    A sample is an array, a tuple with one for each input, or a mapping from the inputs' names. `samples` is only asked
    for its length and for one item at a time, so it may load them from disk.
    """
    settings = Settings(threads=threads, dims=fixed_dims(dims), shapes=fixed_shapes(shapes), outputs=tuple(outputs))
    goal = Goal(to, max_error, bool(integer_only))
    source = source_of(model, input_types, weights)
    if samples is None:
        warn("without samples only the weights are quantized, and no error is promised")
        return _native.quantize(source, settings, output, goal, None)
    names = [str(index) for index in range(len(samples))]
    return _native.quantize(source, settings, output, goal, (names, lambda index: _arrays(samples[index])))


def _arrays(sample: Sample) -> list[tuple[str | None, Any]]:
    if isinstance(sample, Mapping):
        return list(sample.items())
    return [(None, array) for array in (sample if isinstance(sample, tuple) else [sample])]
