# Reductions, running sums and sorting.


def _reduce(name, x, axis, keep_dims):
    if not isinstance(keep_dims, bool):
        raise TypeError(f"whether to keep the dimensions must be a bool, but is a {type(keep_dims).__name__}")
    axes = [] if axis is None else [_axis(at, _tensor(x).ndim) for at in _sizes(axis)]
    return native.op(name, (x, axes or None), keep_dims=keep_dims) if x.ndim else _like(x, x)


def sum(input, dim=None, keepdim=False, *, dtype=None):
    dtype = dtype or (input.dtype if native.is_float(input.dtype) else int64)
    return _reduce("reduce_sum", cast(input, dtype), dim, keepdim)


def reduce_sum(x, axis=None, keep_dims=False):
    return _reduce("reduce_sum", x, axis, keep_dims)


def mean(x, axis=None, keep_dims=False):
    return _reduce("reduce_mean", x, axis, keep_dims)


def amax(input, axis=None, keepdims=False):
    return _reduce("reduce_max", input, axis, keepdims)


def amin(input, axis=None, keepdims=False):
    return _reduce("reduce_min", input, axis, keepdims)


def logsumexp(input, dim, keepdim=False):
    return _reduce("reduce_log_sum_exp", input, dim, keepdim)


def any(input, axis=None, keep_dims=False):
    return greater(sum(cast(input, bool_), axis, keep_dims), 0)


def all(input, axis=None, keep_dims=False):
    return logical_not(any(logical_not(input), axis, keep_dims))


def count_nonzero(x, axis=(), keep_dims=False, dtype=int32):
    return sum(cast(x, bool_), axis, keep_dims, dtype=dtype)


def prod(input, axis=None, keep_dims=False, dtype=None):
    return _reduce(
        "reduce_prod", cast(input, dtype or (input.dtype if native.is_float(input.dtype) else int64)), axis, keep_dims
    )


def _arg_extreme(name, x, axis, keep_dims):
    if axis is None:
        return native.op(name, (reshape(x, (-1,)),), axis=0, keep_dims=False)
    numbers = cast(x, int32) if x.dtype is bool_ else x
    return native.op(name, (numbers,), axis=_axis(axis, x.ndim), keep_dims=bool(keep_dims))


def argmax(input, dim=None, keepdim=False):
    return _arg_extreme("arg_max", input, dim, keepdim)


def argmin(input, axis=None, keepdims=False):
    return cast(_arg_extreme("arg_min", input, axis, keepdims), int32)


def max(input, axis=None, keepdims=False):
    return amax(input, axis, keepdims), zeros((), int64) if axis is None else argmax(input, axis, keepdims)


def min(input, axis=None, keepdims=False):
    indices = zeros((), int64) if axis is None else _arg_extreme("arg_min", input, axis, keepdims)
    return amin(input, axis, keepdims), indices


def var(input, axis=None, ddof=0, keepdims=False):
    squares = square(sub(input, mean(input, axis, True)))
    if not ddof:
        return mean(squares, axis, keepdims)
    count = input.size if axis is None or axis == () else _product([input.shape[at] for at in _sizes(axis)])
    return div(reduce_sum(squares, axis, keepdims), count - ddof)


def std(input, axis=None, ddof=0, keepdims=False):
    return sqrt(var(input, axis, ddof, keepdims))


def var_mean(input, axis=None, ddof=0, keepdims=False):
    return var(input, axis, ddof, keepdims), mean(input, axis, keepdims)


def std_mean(input, axis=None, ddof=0, keepdims=False):
    return std(input, axis, ddof, keepdims), mean(input, axis, keepdims)


def _vector_norm(x, order, axis, keep_dims):
    if order in (1, 2):
        return _reduce("reduce_l1" if order == 1 else "reduce_l2", x, axis, keep_dims)
    if order in (math.inf, -math.inf):
        return (amax if order > 0 else amin)(abs(x), axis, keep_dims)
    if order == 0:
        return sum(cast(x, bool_), axis, keep_dims, dtype=x.dtype)
    return pow(reduce_sum(pow(abs(x), order), axis, keep_dims), 1 / order)


def norm(A, ord=None, dim=None, keepdim=False, *, dtype=None):
    is_vector = A.ndim == 1 if dim is None else len(_sizes(dim)) == 1
    _require(is_vector or ord in (None, "fro"), f"the matrix norm of order {ord!r}")
    return _vector_norm(cast(A, dtype or A.dtype), 2 if ord in (None, "fro") else ord, dim, keepdim)


def cumsum(x, axis, dtype=None):
    return native.op("cumsum", (cast(x, dtype or x.dtype), _axis(axis, x.ndim)))


def cumprod(input, dim, dtype=None):
    import itertools

    return stack(itertools.accumulate(unstack(cast(input, dtype or input.dtype), dim), mul), dim)


def topk(input, k, dim=None, largest=True, sorted=True):
    axis = _axis(-1 if dim is None else dim, input.ndim)
    values, indices = native.op("top_k", (input, (k,)), 2, axis=axis, largest=bool(largest))
    return values, cast(indices, int32)


def sort(input_x, axis=-1, descending=False):
    return topk(input_x, input_x.shape[axis], axis, descending)


def argsort(input, axis=-1, descending=False):
    return sort(input, axis, descending)[1]


reduce_mean, reduce_max, reduce_min, reduce_prod, top_k = mean, amax, amin, prod, topk
