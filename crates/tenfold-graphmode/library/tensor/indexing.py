# Indexing, by NumPy's rules.

import mindspore.ops as ops
from mindspore.dtype import _resolve, bool_, float16, float32, float64, int32, int64

_FAR = 2**62
# Up to this many elements are listed faster than a tensor of their places is computed.
_FEW = 256


def _expanded(x, index):
    """An entry for each axis of `x` and for each new one. A mask becomes the positions that it picks."""
    entries = []
    for entry in index if isinstance(index, tuple) else (index,):
        if isinstance(entry, (list, tuple)):
            entry = Tensor(entry)
        if isinstance(entry, (bool, float, str)) or (native.is_tensor(entry) and native.is_float(entry.dtype)):
            raise IndexError(f"a {type(entry).__name__} of this kind cannot index a tensor")
        entries.append(entry)

    def is_mask(entry):
        return native.is_tensor(entry) and entry.dtype is bool_

    used = sum([entry.ndim if is_mask(entry) else 1 for entry in entries if entry is not None and entry is not ...])
    if used > x.ndim:
        raise IndexError(f"too many indices for a tensor of {x.ndim} dimensions")
    if not [entry for entry in entries if entry is ...]:
        entries.append(...)
    result, axis, skipped = [], 0, x.ndim - used
    for entry in entries:
        if entry is ...:
            result, axis, skipped = result + [slice(None)] * skipped, axis + skipped, 0
        elif is_mask(entry):
            if entry.ndim == 0 or ops._differ(entry.shape, x.shape[axis : axis + entry.ndim]):
                raise IndexError(f"a mask of shape {entry.shape} does not fit a tensor of shape {x.shape}")
            positions = native.op("non_zero", (entry,))
            result += [native.op("gather", (positions, row)) for row in range(entry.ndim)]
            axis += entry.ndim
        else:
            result.append(entry)
            axis += entry is not None
    return result


def _sliced(x, entries):
    starts, stops, axes, steps = [], [], [], []
    for axis, entry in enumerate(entries):
        if isinstance(entry, slice) and not (entry.start is None and entry.stop is None and entry.step is None):
            size, bounds = x.shape[axis], (entry.start, entry.stop, entry.step)
            if any([isinstance(bound, float) for bound in bounds]):
                raise TypeError("the bounds of a slice must be integers")
            if all([native.is_static(value) for value in (size, *bounds)]):
                start, stop, step = entry.indices(size)
                start, stop = (0, 0) if start < 0 else (start, -_FAR if stop < 0 else stop)
            else:
                step = 1 if entry.step is None else native.int(entry.step)
                start = entry.start if entry.start is not None else 0 if step > 0 else _FAR
                stop = entry.stop if entry.stop is not None else _FAR if step > 0 else -_FAR
            starts, stops, axes, steps = starts + [start], stops + [stop], axes + [axis], steps + [step]
    return native.op("slice", (x, starts, stops, axes, steps)) if axes else x


def _get_item(x, index):
    entries = _expanded(x, index)
    added = [axis for axis, entry in enumerate(entries) if entry is None]
    x = _sliced(native.op("unsqueeze", (x, added)) if added else x, entries)
    picks = [(axis, entry) for axis, entry in enumerate(entries) if entry is not None and not isinstance(entry, slice)]
    lists = [(axis, entry) for axis, entry in picks if native.is_tensor(entry) and entry.ndim > 0]
    for axis, entry in picks:
        size = x.shape[axis]
        if not native.is_tensor(entry) and native.is_static(size) and not -size <= entry < size:
            raise IndexError(f"the index {entry} is out of range for an axis of size {size}")

    def positions(entry):
        return native.convert(entry, int64, "array")

    are_adjacent = not picks or picks[-1][0] - picks[0][0] == len(picks) - 1
    if not lists or (len(lists) == 1 and are_adjacent):
        for axis, entry in picks[::-1]:
            x = native.op("gather", (x, positions(entry)), axis=axis)
        return ops._like(x, x)
    axes = [axis for axis, entry in picks]
    others = [axis for axis in range(x.ndim) if axis not in axes]
    columns = ops._broadcast_all([positions(entry) for axis, entry in picks])
    x = native.op("gather_nd", (ops.transpose(x, axes + others), ops.stack(columns, -1)))
    rank, first = columns[0].ndim, axes[0] if are_adjacent else 0
    return ops.transpose(x, range(rank, rank + first) + range(rank) + range(rank + first, x.ndim))


def _few_places(x, index):
    """The coordinates of each element, if `index` has a known int or slice for each axis and picks only a few."""
    shape, places, axis = x.shape, [()], 0
    if native.type(index) is not tuple or native.len(index) != native.len(shape):
        return None
    for entry in index:
        kind, size = native.type(entry), shape[axis]
        bounds = (size, entry.start, entry.stop, entry.step) if kind is slice else (size, entry)
        if [bound for bound in bounds if native.is_tensor(bound) or native.type(bound) is float]:
            return None
        if kind is slice and size <= _FEW:
            picked = native.range(*entry.indices(size))
        elif kind is int and -size <= entry < size:
            picked = (entry,)
        else:
            return None
        if native.len(places) * native.len(picked) > _FEW:
            return None
        places, axis = [place + (at,) for place in places for at in picked], axis + 1
    return places


def _with_item(x, index, value):
    """A copy of `x` in which what `index` picks is `value`."""
    # Tables and masks are filled piece by piece in long loops, so a piece must not cost what the whole does.
    places = _few_places(x, index) if native.type(value) in (int, float) else None
    if places and x.ndim:
        updates = native.op("fill", ((native.len(places),),), value=native.convert(value, x.dtype, "tensor"))
        return ops._like(native.op("scatter_nd", (x, native.literal(places, float32), updates)), x)
    value = ops._like(ops.cast(Tensor(value) if isinstance(value, (list, tuple)) else value, x.dtype), x)
    if native.is_tensor(index) and index.dtype is bool_ and index.ndim == x.ndim and value.ndim == 0:
        return ops._like(native.op("where", (index, value, x)), x)
    targets = _get_item(ops.reshape(ops.arange(x.size), x.shape), index)
    while value.ndim > targets.ndim:
        value = ops.squeeze(value, 0)
    updates = ops.reshape(ops.broadcast_to(value, targets.shape), (-1,))
    changed = native.op("scatter_nd", (ops.reshape(x, (-1,)), ops.reshape(targets, (-1, 1)), updates))
    return ops._like(ops.reshape(changed, x.shape), x)


class _Choice:
    """One of several cells or functions, picked by an index that only a run gives."""

    def __init__(self, index, items):
        self.index, self.items = index, items

    def __call__(self, *args, **kwargs):
        return _pick(self.index, self.items, lambda item: item(*args, **kwargs))


def _pick(index, items, use):
    # The lookup fails the run if the index is out of range, and turns a negative one round.
    position = native.op("gather", (ops.arange(len(items)), ops.reshape(ops.cast(index, int64), ())))

    def among(low, high):
        middle = (low + high) // 2
        return use(items[low]) if high - low == 1 else among(low, middle) if position < middle else among(middle, high)

    return among(0, len(items))
