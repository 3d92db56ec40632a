"""Maps a model over the blocks of Dask arrays. It needs the extra `tenfold[dask]`."""

import hashlib
import math
import operator
import pickle
import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from distributed import get_worker
from numpy.typing import NDArray

from . import _native, _rows
from ._errors import Error, InputError, ModelError
from ._session import InferenceSession

# A worker keeps the models that it used last.
_MAX_LOADED = 4
_loaded: OrderedDict[str, tuple[_native.Model, threading.Lock]] = OrderedDict()
_loading = threading.Lock()


def predict(
    session: InferenceSession,
    arrays: Any | Sequence[Any] | Mapping[str, Any],
    output_names: Sequence[str] | None = None,
) -> list[da.Array]:
    """A lazy array for each output, as `session.run` would give them.

    `arrays` is the one input, the inputs in order, or the inputs by name. The model runs once for each block of their
    first axis, so one that mixes rows is refused.
    """
    given = _by_name(session, arrays)
    names = tuple(output_names or ())
    if names == tuple(session._positions):
        names = ()
    model = session._cut_model(names) if names else session._model
    ports = {port.name: port for port in model.inputs()}
    if unknown := given.keys() - ports.keys():
        raise InputError(f"the model has no inputs {sorted(unknown)}; it takes {list(ports)}")
    shapes = [(ports[name], (1, *array.shape[1:])) for name, array in given.items()]
    layouts = [_layout(port, port.shape_for(shapes)) for port in model.outputs()]
    _refuse_mixing(model, ports, given)

    state = pickle.dumps((session._files, replace(session._settings, outputs=names)))
    token = hashlib.sha256(state).hexdigest()
    # As a task of its own, it goes to each worker once, and the scheduler can make it again if they all die.
    shipped = delayed(state, name=f"tenfold-model-{token}", traverse=False)
    operands: list[Any] = [token, None, shipped, None, tuple(given), None, [shape for shape, _ in layouts], None]
    for name, array in given.items():
        operands += [array, ("rows", *(f"{name}/{axis}" for axis in range(1, array.ndim)))]
    blocks = da.blockwise(_run, ("rows",), *operands, concatenate=True, meta=np.empty(0, object), token="tenfold")
    return [
        blocks.map_blocks(
            operator.itemgetter(position),
            new_axis=list(range(1, len(shape) + 1)),
            chunks=(blocks.chunks[0], *((math.nan if size is None else size,) for size in shape)),
            meta=np.empty((0,) * (len(shape) + 1), dtype),
        )
        for position, (shape, dtype) in enumerate(layouts)
    ]


def _by_name(session: InferenceSession, arrays: Any) -> dict[str, da.Array]:
    if not isinstance(arrays, Mapping):
        names = [port.name for port in session.get_inputs()]
        listed = arrays if isinstance(arrays, list | tuple) else [arrays]
        if len(listed) != len(names):
            raise InputError(f"the model takes {names}, but {len(listed)} arrays were given")
        arrays = dict(zip(names, listed, strict=True))
    given = {name: da.asarray(array) for name, array in arrays.items()}
    rows = {array.shape[:1] for array in given.values() if not math.isnan(sum(array.shape[:1]))}
    if () in rows or len(rows) > 1:
        raise InputError(f"each input needs the same rows, but the shapes are {[x.shape for x in given.values()]}")
    return given


def _refuse_mixing(model: _native.Model, ports: Mapping[str, _native.Port], given: Mapping[str, da.Array]) -> None:
    """Tries the model on generated rows, or if it does not take those, on the first of the caller's."""
    declared = [size for name in given for size in (ports[name].shape or [])[:1] if isinstance(size, int)]
    rows = declared[0] if declared else _rows.ROWS

    def generated(seed: int) -> dict[str, NDArray[Any]]:
        shapes = {name: (rows, *array.shape[1:]) for name, array in given.items()}
        return {
            name: _rows.generate(given[name].dtype, shape, (seed, at))
            for at, (name, shape) in enumerate(shapes.items())
        }

    if not any(math.isnan(size) for array in given.values() for size in array.shape[1:]):
        try:
            return _rows.refuse_mixing(model, generated(0), generated(1), not declared)
        except ModelError:
            raise
        except Error:
            pass
    starts = {name: _first_rows(array, rows) for name, array in given.items()}
    count = min(len(start) for start in starts.values())
    if count > 1:
        feed = {name: start[:count] for name, start in starts.items()}
        others = {name: np.roll(array, 1, axis=0) for name, array in feed.items()}
        _rows.refuse_mixing(model, feed, others, not declared, factors=(1,))


def _first_rows(array: da.Array, rows: int) -> NDArray[Any]:
    # An array whose length is unknown cannot be sliced before it is computed.
    start = array.blocks[:rows] if math.isnan(array.shape[0]) else array[:rows]
    return np.asarray(start.compute())[:rows]


def _layout(port: _native.Port, shape: list[int | None] | None) -> tuple[list[int | None], np.dtype[Any]]:
    """The shape and the type of an output's row."""
    if not shape or port.dtype is None:
        raise ModelError(f'output "{port.name}" is not known to be a tensor with rows, so leave it out of output_names')
    return shape[1:], port.dtype


def _run(token: str, state: bytes, names: Sequence[str], shapes: Sequence[Any], *blocks: NDArray[Any]) -> list[Any]:
    model, turn = _load(token, state)
    # One run uses all of the worker's threads.
    with turn:
        outputs = model.run(dict(zip(names, blocks, strict=True)), None)
    for port, output, shape in zip(model.outputs(), outputs, shapes, strict=True):
        wanted = [len(blocks[0]), *shape]
        if any(size not in (None, found) for size, found in zip(wanted, output.shape, strict=True)):
            raise ModelError(f'output "{port.name}" has shape {list(output.shape)} for a block of {wanted[0]} rows')
    return outputs


def _load(token: str, state: bytes) -> tuple[_native.Model, threading.Lock]:
    with _loading:
        if token not in _loaded:
            files, settings = pickle.loads(state)
            settings = replace(settings, threads=_threads() or settings.threads)
            _loaded[token] = _native.Model(files, settings), threading.Lock()
        _loaded.move_to_end(token)
        if len(_loaded) > _MAX_LOADED:
            _loaded.popitem(last=False)
        return _loaded[token]


def _threads() -> int | None:
    """The worker's share of its machine's cores. None outside a cluster."""
    try:
        return int(get_worker().state.nthreads)
    except ValueError:
        return None
