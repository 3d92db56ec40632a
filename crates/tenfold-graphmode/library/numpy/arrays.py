# The part of NumPy that a network's constants need.

import builtins as py
from math import e, inf, nan, pi
import mindspore.ops as ops
from mindspore._tensor import ndarray
from mindspore.dtype import _resolve, bool_, double, float16, float32, float64, int8, int16, int32, int64, uint8

newaxis = None


def array(object, dtype=None):
    data = object if native.is_tensor(object) else ops._literal(object, float64)
    return native.convert(data, _resolve(dtype, data.dtype, float64), "array")


def _unary(function):
    def apply(x, *, where=True):
        # NumPy leaves the other elements undefined.
        result = array(function(array(x)))
        return result if where is True else ops.masked_fill(result, logical_not(where), 0)

    return apply


def _binary(function):
    return lambda x, y: array(function(array(x), array(y)))


asarray = ascontiguousarray = array
sqrt, exp, log, log2, log10, sin, cos, tan, tanh, abs, sign, square, logical_not = map(
    _unary,
    (
        ops.sqrt,
        ops.exp,
        ops.log,
        ops.log2,
        ops.log10,
        ops.sin,
        ops.cos,
        ops.tan,
        ops.tanh,
        ops.abs,
        ops.sign,
        ops.square,
        ops.logical_not,
    ),
)
floor, ceil = _unary(lambda x: ops.floor(ops._floating(x))), _unary(lambda x: ops.ceil(ops._floating(x)))
add, subtract, multiply, divide, _power, maximum, minimum, equal, matmul, logical_and, logical_or = map(
    _binary,
    (
        ops.add,
        ops.sub,
        ops.mul,
        ops.div,
        ops.pow,
        ops.maximum,
        ops.minimum,
        ops.equal,
        ops.matmul,
        ops.logical_and,
        ops.logical_or,
    ),
)


def power(x1, x2):
    # Tables of positions call this for each element.
    if native.type(x2) is float and native.type(x1) in (int, float) and x1 > 0:
        return native.convert(x1**x2, float64, "array")
    return _power(x1, x2)


def full(shape, fill_value, dtype=None):
    value = array(fill_value, dtype)
    return array(ops.full(shape, value if value.ndim else value.item(), dtype=value.dtype))


def zeros(shape, dtype=float):
    return full(shape, 0, dtype)


def ones(shape, dtype=float):
    return full(shape, 1, dtype)


def zeros_like(a, dtype=None):
    return zeros(array(a).shape, dtype or array(a).dtype)


def ones_like(a, dtype=None):
    return ones(array(a).shape, dtype or array(a).dtype)


def eye(N, M=None, k=0, dtype=float):
    return array(arange(N)[:, None] + k == arange(N if M is None else M), dtype)


def identity(n, dtype=float):
    return eye(n, dtype=dtype)


def arange(start, stop=None, step=1, dtype=None):
    is_real = py.any([isinstance(bound, float) for bound in (start, stop, step)])
    return array(ops.arange(start, stop, step, dtype=float64 if is_real else int64), dtype)


def linspace(start, stop, num=50, endpoint=True, dtype=None):
    return array(ops._spaced(start, stop, num + (not endpoint), float64)[:num], dtype)


def reshape(a, newshape):
    return array(a).reshape(newshape)


def transpose(a, axes=()):
    return array(a).transpose(axes)


def expand_dims(a, axis):
    return ops.expand_dims(array(a), axis)


def squeeze(a, axis=None):
    return array(a).squeeze(axis)


def concatenate(arrays, axis=0):
    return ops.concat(map(array, arrays), axis)


def stack(arrays, axis=0):
    return ops.stack(map(array, arrays), axis)


def hstack(arrays):
    return ops.hstack(map(array, arrays))


def vstack(arrays):
    return ops.vstack(map(array, arrays))


def tile(A, reps):
    return ops.tile(array(A), reps)


def repeat(a, repeats, axis=None):
    return array(a).repeat(repeats, axis)


def roll(a, shift, axis=None):
    return ops.roll(array(a), shift, axis)


def flip(m, axis=None):
    return ops.flip(array(m), range(array(m).ndim) if axis is None else axis)


def broadcast_to(a, shape):
    return ops.broadcast_to(array(a), shape)


def meshgrid(*xi, indexing="xy"):
    return list(ops.meshgrid(*map(array, xi), indexing=indexing))


def tril(m, k=0):
    return ops.tril(array(m), k)


def triu(m, k=0):
    return ops.triu(array(m), k)


def diag(v):
    return array(ops.diag(array(v)))


def outer(a, b):
    return ops.outer(array(a).ravel(), array(b).ravel())


def einsum(subscripts, a, b):
    return ops.einsum(subscripts, *native.promote(array(a), array(b)))


def where(condition, x, y):
    return ops.where(array(condition, bool), array(x), array(y))


def clip(a, a_min, a_max):
    return array(a).clip(a_min, a_max)


def sum(a, axis=None, keepdims=False):
    return array(a).sum(axis, keepdims)


def prod(a, axis=None, keepdims=False):
    return array(a).prod(axis, keepdims)


def mean(a, axis=None, keepdims=False):
    return array(a).mean(axis, keepdims)


def max(a, axis=None, keepdims=False):
    return array(a).max(axis, keepdims)


def min(a, axis=None, keepdims=False):
    return array(a).min(axis, keepdims)


def cumsum(a, axis=None):
    return ops.cumsum(array(a).ravel(), 0) if axis is None else ops.cumsum(array(a), axis)


def cumprod(a, axis=None):
    return ops.cumprod(array(a).ravel(), 0) if axis is None else ops.cumprod(array(a), axis)


def pad(values, pad_width, mode="constant", constant_values=0):
    values = array(values)
    return ops._pad_axes(values, broadcast_to(pad_width, (values.ndim, 2)).tolist(), mode, constant_values)


def append(arr, values, axis=None):
    return concatenate([array(arr).ravel(), array(values).ravel()] if axis is None else [arr, values], axis or 0)


def dot(a, b):
    ops._require(1 <= array(b).ndim <= 2, "dot with this rank")
    return matmul(a, b)


def full_like(a, fill_value, dtype=None):
    return full(array(a).shape, fill_value, dtype or array(a).dtype)


def split(ary, indices_or_sections, axis=0):
    ops._check_equal_parts(array(ary), indices_or_sections, axis)
    return array_split(ary, indices_or_sections, axis)


def array_split(ary, indices_or_sections, axis=0):
    return list(ops.tensor_split(array(ary), array(indices_or_sections).tolist(), axis))


def swapaxes(a, axis1, axis2):
    return ops.swapaxes(array(a), axis1, axis2)


def moveaxis(a, source, destination):
    return ops.movedim(array(a), source, destination)


def ravel(a):
    return array(a).ravel()


def column_stack(tup):
    return ops.column_stack(map(array, tup))


def dstack(tup):
    return ops.dstack(map(array, tup))


def indices(dimensions, dtype=int):
    return stack(meshgrid(*[arange(size, dtype=dtype) for size in dimensions], indexing="ij"))


def tensordot(a, b, axes=2):
    return ops.tensor_dot(*native.promote(array(a), array(b)), axes)


def kron(a, b):
    return ops.kron(array(a), array(b))


def var(a, axis=None, *, ddof=0, keepdims=False):
    return ops.var(ops._floating(array(a)), axis, ddof, keepdims)


def std(a, axis=None, *, ddof=0, keepdims=False):
    return sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def diff(a, *, axis=-1):
    return ops._along(array(a), axis, 1, None) - ops._along(array(a), axis, None, -1)


def round(a, decimals=0):
    return array(ops.round(array(a), decimals=decimals))


class _Grid:
    def __getitem__(self, ranges):
        if isinstance(ranges, slice):
            return arange(ranges.start or 0, ranges.stop, ranges.step or 1)
        return stack(meshgrid(*[self[axis] for axis in ranges], indexing="ij"))


mgrid = _Grid()
arcsin, arccos, arctan, sinh, cosh, log1p, expm1 = map(
    _unary, (ops.asin, ops.acos, ops.atan, ops.sinh, ops.cosh, ops.log1p, ops.expm1)
)
isnan, isinf, isfinite, negative = map(_unary, (ops.isnan, ops.isinf, ops.isfinite, ops.neg))
mod, floor_divide, arctan2, isclose = map(_binary, (ops.remainder, ops.floor_div, ops.atan2, ops.isclose))
not_equal, less, less_equal, greater, greater_equal = map(
    _binary, (ops.not_equal, ops.less, ops.less_equal, ops.greater, ops.greater_equal)
)
absolute, around, rint, remainder, true_divide, amax, amin = abs, round, round, mod, divide, max, min
empty, empty_like, copy = zeros, zeros_like, array
