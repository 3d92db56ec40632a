# `mindspore.numpy`: NumPy's signatures on tensors, with 32 bits by default.

import numpy
from math import e, inf, nan, pi
import mindspore.ops as ops
from mindspore import Tensor, bool_, float16, float32, float64, int32, int64
from mindspore.ops import abs, absolute, ceil, cos, cosh, exp, expm1, floor, log, log1p, log2, log10, negative
from mindspore.ops import isfinite, isinf, isnan, sin, sinh, sqrt, square, tan, tanh
from mindspore.ops import (
    add,
    divide,
    floor_divide,
    matmul,
    maximum,
    minimum,
    multiply,
    remainder,
    subtract,
    true_divide,
)
from mindspore.ops import equal, greater, greater_equal, less, less_equal, not_equal
from mindspore.ops import logical_and, logical_not, logical_or, logical_xor
from mindspore.ops import broadcast_to, column_stack, dstack, hstack, kron, ravel, vstack

power, mod, arctan, arctan2, newaxis = ops.pow, ops.remainder, ops.atan, ops.atan2, None


def array(obj, dtype=None):
    data = Tensor(obj, dtype)
    return (
        data
        if dtype or native.is_tensor(obj)
        else data.astype({int64: int32, float64: float32}.get(data.dtype, data.dtype))
    )


asarray = array


def arange(start, stop=None, step=1, dtype=None):
    steps = ops.arange(start, stop, step)
    return steps.astype(dtype or (int32 if steps.dtype is int64 else float32))


def zeros(shape, dtype=float32):
    return ops.zeros(shape, dtype)


def ones(shape, dtype=float32):
    return ops.ones(shape, dtype)


def full(shape, fill_value, dtype=None):
    return ops.full(shape, fill_value, dtype=array(fill_value, dtype).dtype)


def eye(N, M=None, k=0, dtype=float32):
    return Tensor(numpy.eye(N, M, k), dtype)


def linspace(start, stop, num=50, endpoint=True, dtype=None):
    return Tensor(numpy.linspace(start, stop, num, endpoint), dtype or float32)


def concatenate(arrays, axis=0):
    return ops.concat(arrays, axis)


def stack(arrays, axis=0):
    return ops.stack(arrays, axis)


def expand_dims(a, axis):
    return ops.expand_dims(a, axis)


def tile(a, reps):
    return ops.tile(a, reps)


def roll(a, shift, axis=None):
    return ops.roll(a, shift, axis)


def tril(m, k=0):
    return ops.tril(m, k)


def triu(m, k=0):
    return ops.triu(m, k)


def zeros_like(a, dtype=None):
    return ops.zeros_like(a, dtype=dtype)


def ones_like(a, dtype=None):
    return ops.ones_like(a, dtype=dtype)


def full_like(a, fill_value, dtype=None):
    return ops.full_like(a, fill_value, dtype=dtype)


def identity(n, dtype=float32):
    return eye(n, dtype=dtype)


def meshgrid(*xi, indexing="xy"):
    return list(ops.meshgrid(*xi, indexing=indexing))


def where(condition, x, y):
    return ops.where(condition.bool(), x, y)


def clip(x, xmin, xmax):
    return ops.clamp(x, xmin, xmax)


def split(x, indices_or_sections, axis=0):
    ops._check_equal_parts(x, indices_or_sections, axis)
    return array_split(x, indices_or_sections, axis)


def array_split(x, indices_or_sections, axis=0):
    return list(ops.tensor_split(x, indices_or_sections, axis))


def reshape(x, new_shape):
    return x.reshape(new_shape)


def transpose(a, axes=None):
    return ops.transpose(a, range(a.ndim)[::-1] if axes is None else axes)


def swapaxes(x, axis1, axis2):
    return ops.swapaxes(x, axis1, axis2)


def moveaxis(a, source, destination):
    return ops.movedim(a, source, destination)


def squeeze(a, axis=None):
    return ops.squeeze(a, axis)


def flip(m, axis=None):
    return ops.flip(m, range(m.ndim) if axis is None else axis)


def repeat(a, repeats, axis=None):
    return ops.repeat_interleave(a, repeats, axis)


def pad(arr, pad_width, mode="constant", *, constant_values=0):
    return ops._pad_axes(arr, numpy.broadcast_to(pad_width, (arr.ndim, 2)).tolist(), mode, constant_values)


def take_along_axis(arr, indices, axis):
    axis = ops._axis(axis, arr.ndim)
    others = [size if own == 1 else own for size, own in zip(arr.shape, indices.shape)]
    return ops.gather_elements(arr, axis, ops.broadcast_to(indices, others[:axis] + [-1] + others[axis + 1 :]))


def sign(x):
    return ops.sign(ops._floating(x))


def outer(a, b):
    return ops.outer(a.ravel(), b.ravel())


def tensordot(a, b, axes=2):
    return ops.tensor_dot(a, b, axes)


def dot(a, b):
    return a * b if 0 in (a.ndim, b.ndim) else ops.tensor_dot(a, b, (-1, 0 if b.ndim == 1 else -2))


def sum(a, axis=None, dtype=None, keepdims=False):
    return a.sum(axis, dtype, keepdims)


def mean(a, axis=None, keepdims=False):
    return ops.mean(a, axis, keepdims)


def var(x, axis=None, ddof=0, keepdims=False):
    return ops.var(x, axis, ddof, keepdims)


def std(x, axis=None, ddof=0, keepdims=False):
    return ops.std(x, axis, ddof, keepdims)


def amax(a, axis=None, keepdims=False):
    return ops.amax(a, axis, keepdims)


def amin(a, axis=None, keepdims=False):
    return ops.amin(a, axis, keepdims)


def argmax(a, axis=None):
    return ops.argmax(a, axis)


def argmin(a, axis=None):
    return ops.argmin(a, axis)


def cumsum(a, axis=None, dtype=None):
    return a.cumsum(axis, dtype)


max, min = amax, amin
