# The classes whose values are in the graph: tensors, parameters, NumPy arrays, and numbers that only a run gives.


def _swapped(function):
    return lambda x, y: function(y, x)


def _packed(values):
    return values[0] if len(values) == 1 and isinstance(values[0], (tuple, list)) else values


def _either(first, second):
    return second if first is None else first


def _comparison(function, otherwise):
    return lambda x, y: function(x, y) if native.is_tensor(y) or isinstance(y, (int, float)) else otherwise


class _Operand:
    __add__, __sub__, __mul__, __truediv__ = ops.add, ops.sub, ops.mul, ops.div
    __floordiv__, __mod__, __pow__, __matmul__ = ops.floor_div, ops.remainder, ops.pow, ops.matmul
    __and__, __or__, __xor__ = ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor
    __radd__, __rsub__, __rmul__ = _swapped(ops.add), _swapped(ops.sub), _swapped(ops.mul)
    __rtruediv__, __rfloordiv__, __rmod__ = _swapped(ops.div), _swapped(ops.floor_div), _swapped(ops.remainder)
    __rpow__, __rand__, __ror__, __rxor__ = _swapped(ops.pow), ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor
    __lt__, __le__, __gt__, __ge__ = ops.less, ops.less_equal, ops.greater, ops.greater_equal
    __eq__, __ne__ = _comparison(ops.equal, False), _comparison(ops.not_equal, True)
    __neg__, __abs__ = ops.neg, ops.abs

    def __pos__(self):
        return self

    def __invert__(self):
        # On a tensor, compiled code takes `~` for `not`.
        is_logical = self.dtype is bool_ or (isinstance(self, Tensor) and native.is_compiling())
        return ops.logical_not(self) if is_logical else native.op("bit_not", (self,))

    def __round__(self, ndigits):
        return ops.round(self, decimals=ndigits or 0)

    def _as_number(self, dtype):
        return native.convert(ops.reshape(self, ()), dtype, "number")

    def _pick(self, items):
        return _Choice(self, items) if callable(items[0]) else _pick(self, items, lambda item: item)


class number(_Operand):
    def __round__(self, ndigits):
        rounded = ops.round(self, decimals=ndigits or 0)
        return rounded._as_number(int64 if ndigits is None else self.dtype)


def _giving_number(function):
    def operator(*operands):
        result = function(*operands)
        is_number = all([isinstance(operand, (int, float)) for operand in operands])
        return result._as_number(result.dtype) if is_number else result

    return operator


for name in "add sub mul truediv floordiv mod pow and or xor".split():
    for name in (f"__{name}__", f"__r{name}__"):
        setattr(number, name, _giving_number(getattr(_Operand, name)))
for name in "__lt__ __le__ __gt__ __ge__ __eq__ __ne__ __neg__ __abs__ __invert__".split():
    setattr(number, name, _giving_number(getattr(_Operand, name)))


class _Array(_Operand):
    __getitem__, _with_item, swapaxes = _get_item, _with_item, ops.swapaxes

    @property
    def size(self):
        return ops._product(self.shape)

    @property
    def T(self):
        return self.transpose()

    def __iter__(self):
        return [self[row] for row in range(len(self))]

    def copy(self):
        return ops._like(self, self)

    def reshape(self, *shape):
        return ops.reshape(self, _packed(shape))

    def transpose(self, *axes):
        return ops.transpose(self, _packed(axes) or range(self.ndim)[::-1])

    def ravel(self):
        return ops.reshape(self, (-1,))

    def squeeze(self, axis=None):
        return ops.squeeze(self, axis)

    def clip(self, min=None, max=None):
        return ops.clamp(self, min, max)

    def __len__(self):
        if self.ndim == 0:
            raise TypeError("a tensor of rank 0 has no len()")
        return self.shape[0]

    def _in_place(self, result):
        if ops._differ(result.shape, self.shape):
            raise ValueError(f"a result of shape {result.shape} cannot be stored in place in {self.shape}")
        return ops.cast(result, self.dtype)

    def item(self):
        if native.is_static(self):
            return native.elements(ops.reshape(self, ()))[0]
        return self._as_number(float32 if native.is_float(self.dtype) else bool_ if self.dtype is bool_ else int64)

    def tolist(self):
        return (
            self.item()
            if self.ndim == 0
            else native.elements(self)
            if self.ndim == 1
            else [row.tolist() for row in self]
        )


class ndarray(_Array):
    flatten = _Array.ravel

    def __new__(cls, *args, **kwargs):
        raise NotImplementedError("calling ndarray is not supported; use np.array")

    def __repr__(self):
        return repr(self.tolist()) if native.is_static(self) else "<array>"

    def astype(self, dtype, copy=True):
        return native.convert(self, _resolve(dtype, None, float64), "array")

    def sum(self, axis=None, keepdims=False):
        return ops.sum(self, axis, keepdims)

    def prod(self, axis=None, keepdims=False):
        return ops.prod(self, axis, keepdims)

    def max(self, axis=None, keepdims=False):
        return ops.amax(self, axis, keepdims)

    def min(self, axis=None, keepdims=False):
        return ops.amin(self, axis, keepdims)

    def mean(self, axis=None, keepdims=False):
        return ops.mean(ops._floating(self), axis, keepdims)

    def repeat(self, repeats, axis=None):
        return ops.repeat_interleave(self, repeats, axis)

    def fill(self, value):
        native.replace(self, ops.full(self.shape, value, dtype=self.dtype))


def _numpy_function(name):
    def method(self, *args, **kwargs):
        import numpy

        return getattr(numpy, name)(self, *args, **kwargs)

    return method


for name in ("all", "any", "argmax", "argmin", "argsort", "cumsum", "dot", "nonzero", "round", "std", "var"):
    setattr(ndarray, name, _numpy_function(name))


class Tensor(_Array):
    def __new__(cls, input_data=None, dtype=None, shape=None, init=None, const_arg=False):
        if input_data is None:
            from mindspore.common.initializer import initializer

            if init is None:
                raise ValueError("a Tensor needs input_data, or a shape and an init")
            return initializer(init, shape, dtype or float32)
        data = input_data if native.is_tensor(input_data) else ops._literal(input_data, float64 if dtype else float32)
        return native.convert(data, _resolve(dtype, data.dtype), "tensor")

    def __repr__(self):
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype})"

    def asnumpy(self):
        return native.convert(self, self.dtype, "array")

    def dim(self):
        return self.ndim

    def numel(self):
        return self.size

    def contiguous(self):
        return self

    def init_data(self):
        return self

    def where(self, condition, y):
        return ops.where(condition, self, y)

    def diagonal(self, offset=0, axis1=0, axis2=1):
        return ops.diagonal(self, offset, axis1, axis2)

    def add_(self, other):
        return self._become(self + other)

    def sub_(self, other):
        return self._become(self - other)

    def mul_(self, other):
        return self._become(self * other)

    def div_(self, other):
        return self._become(self / other)

    def masked_fill_(self, mask, value):
        return self._become(ops.masked_fill(self, mask, value))

    def _become(self, result):
        native.replace(self, self._in_place(result))
        return self

    @property
    def mT(self):
        return ops.swapaxes(self, -1, -2)

    def take(self, indices, axis):
        size = self.shape[axis]
        return ops.gather(self, ops.clamp(indices, 0, size - 1), axis)

    def astype(self, dtype, copy=True):
        return ops.cast(self, dtype)

    def to(self, dtype):
        return ops.cast(self, dtype.dtype if native.is_tensor(dtype) else dtype)

    def type_as(self, other):
        return ops.cast(self, other.dtype)

    def float(self):
        return ops.cast(self, float32)

    def half(self):
        return ops.cast(self, float16)

    def double(self):
        return ops.cast(self, float64)

    def int(self):
        return ops.cast(self, int32)

    def long(self):
        return ops.cast(self, int64)

    def bool(self):
        return ops.cast(self, bool_)

    def new_zeros(self, size, dtype=None):
        return ops.zeros(size, dtype or self.dtype)

    def fill(self, value):
        return ops.full_like(self, value)

    def new_ones(self, size, dtype=None):
        return ops.ones(size, dtype or self.dtype)

    view, clone, numpy = _Array.reshape, _Array.copy, asnumpy

    def view_as(self, other):
        return ops.reshape(self, other.shape)

    reshape_as = view_as

    def permute(self, *axis):
        return ops.transpose(self, _packed(axis))

    def t(self):
        return self.transpose()

    def expand(self, *size):
        return ops.broadcast_to(self, _packed(size))

    def expand_as(self, other):
        return ops.broadcast_to(self, other.shape)

    def expand_dims(self, axis):
        return ops.expand_dims(self, axis)

    def broadcast_to(self, *shape):
        return ops.broadcast_to(self, _packed(shape))

    def repeat(self, *repeats):
        return ops.tile(self, _packed(repeats))

    def tile(self, dims=None, reps=None):
        return ops.tile(self, _either(dims, reps))

    def unbind(self, dim=0):
        return ops.unstack(self, dim)

    def narrow(self, dim, start, length):
        return ops.narrow(self, dim, start, length)

    def split(self, split_size_or_sections, axis=0, *, dim=None):
        return ops.split(self, split_size_or_sections, _either(dim, axis))

    def chunk(self, chunks, axis=0, *, dim=None):
        return ops.chunk(self, chunks, _either(dim, axis))

    def topk(self, k, dim=None, largest=True, sorted=True):
        return ops.topk(self, k, dim, largest, sorted)

    def softmax(self, axis, dtype=None):
        return ops.softmax(self, axis, dtype=dtype)

    def sort(self, axis=-1, descending=False):
        return ops.sort(self, axis, descending)

    def squeeze(self, *axes, axis=None):
        return ops.squeeze(self, _packed(axes) or axis)

    def transpose(self, *axes):
        is_pair = len(axes) == 2 and (self.ndim != 2 or axes[0] == axes[1])
        return ops.swapaxes(self, *axes) if is_pair else _Array.transpose(self, *axes)

    def flatten(self, start_dim=0, end_dim=-1, *, order="C"):
        if isinstance(start_dim, str):
            start_dim, order = 0, start_dim
        return ops.flatten(self, order, start_dim=start_dim, end_dim=end_dim)

    def repeat_interleave(self, repeats, dim=None):
        return ops.repeat_interleave(self, repeats, dim)

    def gather(self, first=None, second=None, batch_dims=0, *, dim=None, index=None, axis=None):
        if native.is_tensor(first):
            return ops.gather(self, first, _either(second, axis), batch_dims)
        return ops.gather_elements(self, _either(first, dim), _either(second, index))

    # Each of these has NumPy's keywords, and PyTorch's.
    def sum(self, axis=None, dtype=None, keepdims=False, *, dim=None, keepdim=False):
        if isinstance(dtype, bool):
            dtype, keepdim = None, dtype
        return ops.sum(self, _either(dim, axis), keepdims or keepdim, dtype=dtype)

    def mean(self, axis=None, keep_dims=False, *, dim=None, keepdim=False):
        return ops.mean(self, _either(dim, axis), keep_dims or keepdim)

    def prod(self, axis=None, keep_dims=False, *, dim=None, keepdim=False):
        return ops.prod(self, _either(dim, axis), keep_dims or keepdim)

    def any(self, axis=None, keep_dims=False, *, dim=None, keepdim=False):
        return ops.any(self, _either(dim, axis), keep_dims or keepdim)

    def all(self, axis=None, keep_dims=False, *, dim=None, keepdim=False):
        return ops.all(self, _either(dim, axis), keep_dims or keepdim)

    def max(self, axis=None, keepdims=False, *, return_indices=False, dim=None, keepdim=None):
        if dim is None and keepdim is None and not return_indices:
            return ops.amax(self, axis, keepdims)
        return ops.max(self, _either(dim, axis), keepdims or bool(keepdim))

    def min(self, axis=None, keepdims=False, *, return_indices=False, dim=None, keepdim=None):
        if dim is None and keepdim is None and not return_indices:
            return ops.amin(self, axis, keepdims)
        return ops.min(self, _either(dim, axis), keepdims or bool(keepdim))

    def argmax(self, axis=-1, keepdims=False, *, dim=None, keepdim=False):
        return ops.argmax(self, _either(dim, axis), keepdims or keepdim)

    def argmin(self, axis=None, keepdims=False, *, dim=None, keepdim=False):
        indices = ops._arg_extreme("arg_min", self, _either(dim, axis), keepdims or keepdim)
        return ops.cast(indices, int32) if dim is None and not keepdim else indices

    def var(self, axis=None, ddof=0, keepdims=False, *, dim=None, correction=None, keepdim=None):
        if dim is None and correction is None and keepdim is None:
            return ops.var(self, axis, ddof, keepdims)
        return ops.var(self, _either(dim, axis), _either(correction, 1), bool(keepdim))

    def std(self, *args, **kwargs):
        return ops.sqrt(self.var(*args, **kwargs))

    def cumsum(self, axis=None, dtype=None, *, dim=None):
        axis = _either(dim, axis)
        return ops.cumsum(self.ravel(), 0, dtype) if axis is None else ops.cumsum(self, axis, dtype)


for name in """
    abs acos add amax amin argsort asin atan atan2 bmm ceil clamp cos cosh cumprod diag div eq equal erf exp expm1
    flip floor
    floor_divide fmod ge greater greater_equal gt gather_elements gather_nd index_select isfinite isinf isnan le less
    less_equal log log10 log1p log2 log_softmax logical_and logical_not logical_or logical_xor logsumexp lt masked_fill
    masked_select matmul maximum minimum mm moveaxis movedim mul ne neg negative nonzero norm not_equal outer pow
    reciprocal remainder roll round rsqrt scatter sigmoid sign sin sinh sqrt square sub swapdims tan tanh tril triu
    trunc unsqueeze
    absolute acosh addcdiv addcmul argwhere asinh atanh baddbmm divide erfc frac hardshrink lerp logit multiply
    nan_to_num rot90 subtract tensor_split true_divide
""".split():
    setattr(Tensor, name, getattr(ops, name))


class Parameter(Tensor):
    def __new__(cls, default_input, name=None, requires_grad=True, layerwise_parallel=False, parallel_optimizer=True):
        is_int = isinstance(default_input, int) and not isinstance(default_input, bool)
        data = default_input if native.is_tensor(default_input) else Tensor(default_input, int32 if is_int else None)
        parameter = native.convert(data, data.dtype, "parameter")
        parameter.name, parameter.requires_grad = name or "Parameter", requires_grad
        return parameter

    @property
    def data(self):
        return self

    def value(self):
        return Tensor(self)

    def copy(self):
        return Tensor(self) if native.is_compiling() else Parameter(self, self.name, self.requires_grad)

    def set_data(self, data, slice_shape=False):
        data = Tensor(data, self.dtype) if native.is_tensor(data) else ops.full(self.shape, data, dtype=self.dtype)
        if data.shape != self.shape:
            raise ValueError(f"a parameter of shape {self.shape} cannot take data of shape {data.shape}")
        native.replace(self, data)
        return self

    assign_value = set_data


class ParameterTuple:
    _compiles_as = tuple

    def __init__(self, iterable):
        self.items = tuple(iterable)

    def __iter__(self):
        return self.items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


for cls in (number, ndarray, Tensor, Parameter):
    native.register(cls.__name__, cls)
