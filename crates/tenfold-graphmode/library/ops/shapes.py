# The same elements in another arrangement. Here `is` compares a size without building a node if only a run gives it.


def _axis(axis, rank):
    if not isinstance(axis, int):
        raise TypeError(f"an axis must be an int, but is a {type(axis).__name__}")
    limit = rank or 1
    if not -limit <= axis < limit:
        raise ValueError(f"the axis must be in the range [{-limit}, {limit}), but is {axis}")
    return native.int(axis % limit)


def _product(sizes):
    return math.prod(sizes)


def shape(input_x):
    return _tensor(input_x).shape


def rank(input_x):
    return input_x.ndim


def size(input_x):
    return input_x.size


def numel(input):
    return input.size


def reshape(input, shape):
    shape = shape.tolist() if native.is_tensor(shape) else shape
    return native.op("reshape", (_tensor(input), shape), allow_zero=[0 for size in shape if size is 0] != [])


def transpose(input, dims=None, *, input_perm=None):
    order = [_axis(axis, input.ndim) for axis in (input_perm if dims is None else dims)]
    return native.op("transpose", (input,), perm=order) if order or input.ndim else _like(input, input)


def permute(input, axis):
    return transpose(input, axis)


def expand_dims(input_x, axis):
    return native.op("unsqueeze", (input_x, (_axis(axis, input_x.ndim + 1),)))


def unsqueeze(input, dim):
    return expand_dims(input, dim)


def ravel(input):
    return reshape(input, (-1,))


def t(input):
    return input.transpose()


def swapaxes(input, axis0, axis1):
    order, axis0, axis1 = list(py.range(input.ndim)), _axis(axis0, input.ndim), _axis(axis1, input.ndim)
    order[axis0], order[axis1] = axis1, axis0
    return transpose(input, order)


def movedim(x, source, destination):
    moves = [(_axis(to, x.ndim), _axis(axis, x.ndim)) for axis, to in zip(_sizes(source), _sizes(destination))]
    order = [axis for axis in py.range(x.ndim) if axis not in [moved for to, moved in moves]]
    for to, axis in sorted(moves):
        order.insert(to, axis)
    return transpose(x, order)


def squeeze(input, axis=None):
    axes = py.range(input.ndim) if axis is None or axis == () else [_axis(at, input.ndim) for at in _sizes(axis)]
    # An axis of another size stays. One whose size only a run gives must be 1 if it is named.
    axes = [at for at in axes if input.shape[at] is 1 or not (axis in (None, ()) or native.is_static(input.shape[at]))]
    return native.op("squeeze", (input, axes)) if axes else _like(input, input)


def flatten(input, order="C", *, start_dim=1, end_dim=-1):
    _require(order == "C", f"flattening in the order {order!r}")
    if input.ndim <= 1:
        return reshape(input, (-1,))
    first, last, shape = _axis(start_dim, input.ndim), _axis(end_dim, input.ndim), input.shape
    if first > last:
        raise ValueError(f"start_dim {start_dim} comes after end_dim {end_dim}")
    return reshape(input, (*shape[:first], _product(shape[first : last + 1]), *shape[last + 1 :]))


def broadcast_to(input, shape):
    own = (1,) * (len(shape) - input.ndim) + input.shape
    shape = [kept if size is -1 else size for size, kept in zip(shape, own)]
    stretched = native.op("expand", (input, shape))
    if _differ(stretched.shape, shape):
        raise ValueError(f"the shape {input.shape} cannot be broadcast to {tuple(shape)}")
    return stretched


def _broadcast_all(tensors):
    shape = addn([zeros(x.shape) for x in tensors]).shape
    return tuple([native.op("expand", (x, shape)) for x in tensors])


def tile(input, dims=None, *, multiples=None):
    dims = _sizes(multiples if dims is None else dims)
    if len(dims) > input.ndim:
        input = native.op("unsqueeze", (input, py.range(len(dims) - input.ndim)))
    return native.op("tile", (input, (1,) * (input.ndim - len(dims)) + dims))


def concat(tensors, axis=0):
    tensors = [_tensor(x) for x in tensors]
    if not tensors:
        raise ValueError("there are no tensors to join")
    widest = tensors[0]
    for x in tensors:
        widest = widest if x.dtype is widest.dtype else native.promote(widest, x)[0]
    return native.op("concat", [cast(x, widest.dtype) for x in tensors], axis=_axis(axis, widest.ndim))


def stack(tensors, axis=0):
    return concat([expand_dims(_tensor(x), axis) for x in tensors], axis)


def hstack(tensors):
    return concat(tensors, 0 if tensors[0].ndim == 1 else 1)


def vstack(inputs):
    return concat([x if x.ndim > 1 else reshape(x, (1, -1)) for x in inputs])


def dstack(tensors):
    return concat([x if x.ndim > 2 else reshape(x, (1,) * (2 - x.ndim) + x.shape + (1,)) for x in tensors], 2)


def column_stack(tensors):
    return concat([x if x.ndim > 1 else reshape(x, (-1, 1)) for x in tensors], 1)


def _check_equal_parts(x, count, axis):
    if isinstance(count, int) and x.shape[axis] % count:
        raise ValueError(f"an axis of size {x.shape[axis]} cannot be split into {count} equal parts")


def split(tensor, split_size_or_sections, axis=0):
    axis, sizes = _axis(axis, tensor.ndim), split_size_or_sections
    if isinstance(sizes, int):
        count, rest = divmod(native.int(tensor.shape[axis]), sizes)
        sizes = [sizes] * count + [rest] * (rest > 0)
    return native.op("split", (tensor, sizes), len(sizes), axis=axis)


def chunk(input, chunks, axis=0):
    return split(input, -(-input.shape[_axis(axis, input.ndim)] // chunks), axis)


def unstack(input_x, axis=0):
    return tuple([squeeze(part, axis) for part in split(input_x, 1, axis)])


def unbind(input, dim=0):
    return unstack(input, dim)


def tensor_split(input, indices_or_sections, axis=0):
    length, cuts = input.shape[axis], indices_or_sections
    if isinstance(cuts, int):
        return split(input, [length // cuts + (part < length % cuts) for part in py.range(cuts)], axis)
    return tuple([_along(input, axis, start, stop) for start, stop in zip((0, *cuts), (*cuts, length))])


def _along(x, axis, start, stop, step=None):
    return x[(py.slice(None),) * _axis(axis, x.ndim) + (py.slice(start, stop, step),)]


def narrow(input, axis, start, length):
    start = start + input.shape[axis] if start < 0 else start
    if start + length > input.shape[axis]:
        raise ValueError(f"{length} elements from {start} on do not fit an axis of size {input.shape[axis]}")
    return _along(input, axis, start, start + length)


def slice(input_x, begin, size):
    for axis, (start, length) in enumerate(zip(begin, size)):
        input_x = narrow(input_x, axis, start, input_x.shape[axis] - start if length is -1 else length)
    return input_x


def strided_slice(
    input_x, begin, end, strides, begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0
):
    def entry(bit, start, stop, step):
        whole = py.slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)
        return (
            ... if ellipsis_mask & bit else None if new_axis_mask & bit else start if shrink_axis_mask & bit else whole
        )

    return input_x[tuple([entry(1 << at, *bounds) for at, bounds in enumerate(zip(begin, end, strides, strict=True))])]


def flip(input, dims):
    for axis in _sizes(dims):
        input = _along(input, axis, None, None, -1)
    return input


def roll(input, shifts, dims=None):
    if dims is None:
        return reshape(roll(reshape(input, (-1,)), shifts, 0), input.shape)
    for shift, axis in zip(_sizes(shifts), _sizes(dims), strict=True):
        cut = -shift % input.shape[axis]
        input = (
            concat([_along(input, axis, cut, None), _along(input, axis, 0, cut)], axis) if cut else _like(input, input)
        )
    return input


def repeat_interleave(input, repeats, axis=None):
    input, axis = (reshape(input, (-1,)), 0) if axis is None else (input, _axis(axis, input.ndim))
    counts = _sizes(repeats.tolist() if native.is_tensor(repeats) else repeats)
    counts = counts * input.shape[axis] if len(counts) == 1 else counts
    sources = [[source] * count for source, count in zip(py.range(input.shape[axis]), counts, strict=True)]
    return native.op("gather", (input, [source for row in sources for source in row]), axis=axis)


def repeat_elements(x, rep, axis=0):
    return repeat_interleave(x, native.int(rep), axis)


def rot90(input, k, dims):
    for _ in py.range(k % 4):
        input = swapaxes(flip(input, dims[1]), *dims)
    return input


def channel_shuffle(x, groups):
    return reshape(swapaxes(reshape(x, (x.shape[0], groups, x.shape[1] // groups, -1)), 1, 2), x.shape)


def _pad_axes(x, pairs, mode="constant", value=None):
    """`pairs` has the padding before and after each axis."""
    if len(pairs) != x.ndim:
        raise ValueError(f"{len(pairs)} pairs of paddings do not fit a tensor of shape {x.shape}")
    pads = [pair[0] for pair in pairs] + [pair[1] for pair in pairs]
    return native.op("pad", (x, pads, None if value is None else _like(value, x)), mode=mode)


def pad(input_x, padding=None, mode="constant", value=None, *, paddings=None):
    padding = padding.tolist() if native.is_tensor(padding) else padding
    if paddings or (padding and isinstance(padding[0], (tuple, list))):
        # Before version 2, MindSpore took a pair for each axis.
        return _pad_axes(input_x, paddings or padding, mode, value)
    pairs = zip(padding[::2], padding[1::2], strict=True)[::-1]
    mode = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    return _pad_axes(input_x, ((0, 0),) * (input_x.ndim - len(pairs)) + pairs, mode, value)


def tril(input, diagonal=0):
    return native.op("trilu", (input, diagonal), upper=False)


def triu(input, diagonal=0):
    return native.op("trilu", (input, diagonal), upper=True)


def pixel_shuffle(input, upscale_factor):
    return native.op("depth_to_space", (input,), block=native.int(upscale_factor), order="crd")


def pixel_unshuffle(input, downscale_factor):
    (batch, channels, height, width), k = input.shape, downscale_factor
    blocks = transpose(reshape(input, (batch, channels, height // k, k, width // k, k)), (0, 1, 3, 5, 2, 4))
    return reshape(blocks, (batch, channels * k * k, height // k, width // k))


def diag(input):
    _require(input.ndim == 1, "diag of a tensor that is no vector")
    return where(eye(input.shape[0], dtype=bool_), input, zeros((), input.dtype))


def diagonal(input, offset=0, dim1=0, dim2=1):
    matrices = movedim(input, (dim1, dim2), (-2, -1))[..., py.max(-offset, 0) :, py.max(offset, 0) :]
    steps = arange(py.min(matrices.shape[-2:]))
    return matrices[..., steps, steps]


cat, swapdims, moveaxis, reverse = concat, swapaxes, movedim, flip
