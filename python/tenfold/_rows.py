"""Finds out whether a model treats the rows of its inputs apart, so that it may run on any block of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ModelError
from ._native import Model

Feed = Mapping[str, NDArray[Any]]

ROWS = 4
# With the same shapes the same kernels run, and at most a choice that looks at the data rounds otherwise.
_SAME_SHAPE_TOLERANCE = 1e-4
# Another number of rows may take other kernels, and a quantized model amplifies their rounding.
_OTHER_SHAPE_TOLERANCE = 0.02


def generate(dtype: np.dtype[Any], shape: tuple[int, ...], seed: Sequence[int]) -> NDArray[Any]:
    """Elements that nearly any model accepts, also as indices or under a logarithm."""
    generator = np.random.default_rng(seed)
    if dtype.kind in "OSU":
        return generator.choice(["a", "b", "c"], shape).astype(object)
    if dtype.kind in "biu":
        is_pixel = dtype.kind != "b" and dtype.itemsize == 1
        return generator.integers(0, 128 if is_pixel else 2, shape).astype(dtype)
    return generator.uniform(0.1, 0.9, shape).astype(dtype)


def refuse_mixing(
    model: Model, feed: Feed, other: Feed, takes_any_rows: bool, factors: Sequence[int] = (1, 64, -64)
) -> None:
    """Raises an error if an output's row depends on the other rows, on its own place, or on how many there are.

    The floats of `other` are also tried times each factor. Far larger and far smaller ones show a maximum or a minimum.
    """
    rows = len(next(iter(feed.values())))
    names = [port.name for port in model.outputs()]
    expected = model.run(dict(feed), None, seed=0)
    for name, output in zip(names, expected, strict=True):
        if output.shape[:1] != (rows,):
            raise ModelError(f'output "{name}" has shape {list(output.shape)} for a block of {rows} rows')

    for row, changed in _with_other_neighbours(feed, other, rows, factors):
        for name, before, after in zip(names, expected, model.run(changed, None, seed=0), strict=True):
            if before.shape == after.shape and not _are_close(before[[row]], after[[row]], _SAME_SHAPE_TOLERANCE):
                raise _mixes(name, "the other rows")

    # A random output differs from place to place, and may.
    again = model.run(dict(feed), None, seed=1)
    are_random = [not _are_equal(first, second) for first, second in zip(expected, again, strict=True)]
    orders = [list(reversed(range(rows)))]
    if takes_any_rows:
        orders.append([rows - 1])
    for order in orders:
        outputs = model.run({name: array[order] for name, array in feed.items()}, None, seed=0)
        for name, before, after, is_random in zip(names, expected, outputs, are_random, strict=True):
            is_comparable = not is_random and before.shape[1:] == after.shape[1:]
            if is_comparable and not _are_close(before[order], after, _OTHER_SHAPE_TOLERANCE):
                raise _mixes(name, "its place in a block, or on the block's size")


def _with_other_neighbours(
    feed: Feed, other: Feed, rows: int, factors: Sequence[int]
) -> Iterator[tuple[int, dict[str, NDArray[Any]]]]:
    """A row, with inputs in which all others differ."""
    for row in sorted({0, rows - 1}):
        for factor in factors:
            changed = {
                name: array * factor if array.dtype.kind == "f" else array.copy() for name, array in other.items()
            }
            for name, array in changed.items():
                array[row] = feed[name][row]
            yield row, changed


def _are_equal(first: Any, second: Any) -> bool:
    return np.array_equal(first, second, equal_nan=np.asarray(first).dtype.kind in "fc")


def _are_close(first: NDArray[Any], second: NDArray[Any], tolerance: float) -> bool:
    if first.shape != second.shape or first.dtype.kind in "OSU":
        return _are_equal(first, second)
    if first.dtype.kind in "biu":
        # Rounding may tip a few choices.
        return bool(np.count_nonzero(first != second) <= tolerance * first.size or _are_steps_apart(first, second))
    wide = first.astype(np.complex128)
    scale = np.abs(wide[np.isfinite(wide)]).max(initial=0)
    return bool(np.allclose(wide, second.astype(np.complex128), rtol=0, atol=tolerance * scale, equal_nan=True))


def _are_steps_apart(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Whether they are quantized numbers that differ by rounding alone."""
    is_quantized = first.dtype.kind != "b" and first.dtype.itemsize == 1
    return is_quantized and bool(np.abs(first.astype(int) - second.astype(int)).max() <= 1)


def _mixes(name: str, cause: str) -> ModelError:
    return ModelError(f'the model mixes rows: a row of output "{name}" depends on {cause}, so it cannot run in blocks')
