# Tensors from nothing.


def _sizes(size):
    return tuple(size) if isinstance(size, (tuple, list)) else (size,)


def _literal(data, default_float):
    """A tensor of numbers in nested lists, among which there may be tensors."""
    made = native.literal(data, default_float)
    if made is not None:
        return made
    if not isinstance(data, (tuple, list)):
        raise TypeError(f"a tensor cannot be made of a {type(data).__name__}")
    rows = [row if native.is_tensor(row) else _literal(row, default_float) for row in data]
    widest = rows[0]
    for row in rows:
        widest = native.promote(zeros(1, widest.dtype), zeros(1, row.dtype))[0]
    return stack([cast(row, widest.dtype) for row in rows])


def full(size, fill_value, *, dtype=None):
    dtype = _resolve(dtype, int64)
    if native.is_tensor(fill_value):
        return broadcast_to(ms.Tensor(fill_value, dtype), _sizes(size))
    return native.op("fill", (_sizes(size),), value=native.convert(fill_value, dtype, "tensor"))


def zeros(size, dtype=None):
    return full(size, 0, dtype=dtype or float32)


def ones(shape, dtype=None):
    return full(shape, 1, dtype=dtype or float32)


def fill(type, shape, value):
    return full(shape, value, dtype=type)


def full_like(input, fill_value, *, dtype=None):
    return full(input.shape, fill_value, dtype=dtype or input.dtype)


def zeros_like(input, *, dtype=None):
    return full_like(input, 0, dtype=dtype)


def ones_like(input, *, dtype=None):
    return full_like(input, 1, dtype=dtype)


def scalar_to_tensor(input_x, dtype=float32):
    return ms.Tensor(input_x, dtype)


def tuple_to_array(input_x):
    return ms.Tensor(input_x, int32 if isinstance(input_x[0], int) else float32)


def eye(n, m=None, dtype=None):
    return cast(equal(expand_dims(arange(n), 1), arange(n if m is None else m)), dtype or float32)


def arange(start=0, end=None, step=1, *, dtype=None):
    bounds = (0, start, step) if end is None else (start, end, step)
    is_real = py.any(
        [native.is_float(bound.dtype) if native.is_tensor(bound) else isinstance(bound, float) for bound in bounds]
    )
    steps = native.op("range", [reshape(ms.Tensor(bound, float64 if is_real else int64), ()) for bound in bounds])
    return cast(steps, dtype or (float32 if is_real else int64))


def _spaced(start, end, steps, dtype):
    start, end = ms.Tensor(start, float64), ms.Tensor(end, float64)
    counts = arange(steps, dtype=float64)
    values = add(mul(counts, div(sub(end, start), py.max(steps - 1, 1))), start)
    return cast(where(equal(counts, py.max(steps - 1, 1)), end, values), dtype)


def linspace(start, end, steps):
    return _spaced(start, end, steps, start.dtype if native.is_tensor(start) else float32)


def meshgrid(*inputs, indexing="xy"):
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', but is {indexing!r}")
    axes = list(py.range(len(inputs)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    return _broadcast_all([reshape(x, (-1,) + (1,) * (len(axes) - 1 - axis)) for x, axis in zip(inputs, axes)])


def one_hot(indices, depth, on_value=1, off_value=0, axis=-1):
    axis = _axis(axis, indices.ndim + 1)
    classes = reshape(arange(depth), (-1,) + (1,) * (indices.ndim - axis))
    return where(equal(expand_dims(indices, axis), classes), ms.Tensor(on_value), ms.Tensor(off_value))


def _random(distribution, size, dtype):
    size = size[0] if len(size) == 1 else size
    drawn = native.op("random", (_sizes(size),), distribution=distribution, stream=native.node_count())
    return cast(drawn, dtype or float32)


def randn(*size, dtype=None, seed=None):
    return _random("normal", size, dtype)


def rand(*size, dtype=None, seed=None):
    return _random("uniform", size, dtype)


def randn_like(input, seed=None, *, dtype=None):
    return randn(input.shape, dtype=dtype or input.dtype)


def rand_like(input, seed=None, *, dtype=None):
    return rand(input.shape, dtype=dtype or input.dtype)


def normal(shape, mean, stddev, seed=None):
    return randn(shape) * stddev + mean


def standard_normal(shape, seed=None):
    return randn(shape)
