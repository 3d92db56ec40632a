# Products, normalization and dropout.


def _same_dtype(x, y):
    if _tensor(x).dtype is not _tensor(y).dtype:
        raise TypeError(f"the operands must have the same dtype, but have {x.dtype} and {y.dtype}")


def _check_width(x, width, error):
    if _differ(x.shape[-1:], (width,)):
        raise error(
            f"the input dimensions must be equal, but the input has the shape {x.shape} "
            f"and needs a last size of {width}"
        )


def matmul(input, other):
    if _kind(input) == "array":
        input, other = native.promote(input, other)
    _same_dtype(input, other)
    if input.ndim and other.ndim:
        _check_width(input, other.shape[-2:][0], RuntimeError)
    return native.op("matmul", (input, other))


def _batch_matmul(x, y, transpose_a=False, transpose_b=False):
    _same_dtype(x, y)
    x, y = swapaxes(x, -1, -2) if transpose_a else x, swapaxes(y, -1, -2) if transpose_b else y
    _check_width(x, y.shape[-2], ValueError)
    return native.op("matmul", (x, y))


def bmm(input_x, mat2):
    return _batch_matmul(input_x, mat2)


def mm(input, mat2):
    return _batch_matmul(input, mat2)


def outer(input, vec2):
    return mul(expand_dims(input, 1), vec2)


def einsum(equation, *operands):
    return native.op("einsum", operands, equation=equation.replace(" ", ""))


def addmm(input, mat1, mat2, *, beta=1, alpha=1):
    return input * beta + _batch_matmul(mat1, mat2) * alpha


def baddbmm(input, batch1, batch2, beta=1, alpha=1):
    return addmm(input, batch1, batch2, beta=beta, alpha=alpha)


def cdist(x1, x2, p=2.0):
    return _vector_norm(expand_dims(x1, -2) - expand_dims(x2, -3), p, -1, False)


def dot(input, other):
    columns = reshape(movedim(other, -2, 0), (other.shape[-2], -1))
    return reshape(_batch_matmul(input, columns), input.shape[:-1] + other.shape[:-2] + other.shape[-1:])


def tensor_dot(x1, x2, axes):
    left, right = (py.range(-axes, 0), py.range(axes)) if isinstance(axes, int) else map(_sizes, axes)
    x1 = movedim(x1, left, py.range(-len(left), 0))
    x2 = movedim(x2, right, py.range(len(right)))
    rows, summed, columns = x1.shape[: x1.ndim - len(left)], x2.shape[: len(right)], x2.shape[len(right) :]
    if _differ(x1.shape[len(rows) :], summed):
        raise ValueError(f"the axes to sum over have the sizes {x1.shape[len(rows) :]} and {summed}")
    depth = _product(summed)
    return reshape(_batch_matmul(reshape(x1, (-1, depth)), reshape(x2, (depth, -1))), rows + columns)


def kron(input, other):
    rank = py.max(input.ndim, other.ndim)
    sizes = zip(*[(1,) * (rank - x.ndim) + x.shape for x in (input, other)])
    coarse = reshape(input, [size for outer, inner in sizes for size in (outer, 1)])
    fine = reshape(other, [size for outer, inner in sizes for size in (1, inner)])
    return reshape(coarse * fine, [outer * inner for outer, inner in sizes])


def bidense(input1, input2, weight, bias=None):
    product = reduce_sum(tensor_dot(input1, weight, (-1, 1)) * expand_dims(input2, -2), -1)
    return product if bias is None else product + bias


def bias_add(input_x, bias):
    return add(input_x, _per_channel(bias, input_x))


def dense(input, weight, bias=None):
    _same_dtype(input, weight)
    _check_width(input, weight.shape[-1], ValueError)
    if input.ndim == weight.ndim == 2:
        return native.op("gemm", (input, weight, bias), transpose_b=True)
    product = native.op("matmul", (input, weight.T))
    return product if bias is None else add(product, bias)


def batch_norm(input_x, running_mean, running_var, weight, bias, training=False, momentum=0.1, eps=1e-5):
    if training:
        others = (0,) + py.range(2, input_x.ndim)
        running_mean, running_var = mean(input_x, others), var(input_x, others)
    weight, bias = (
        ones_like(running_mean) if weight is None else weight,
        zeros_like(running_mean) if bias is None else bias,
    )
    return native.op("batch_norm", (input_x, weight, bias, running_mean, running_var), epsilon=float(eps))


def _layer_norm(x, axis, gamma, beta, epsilon):
    scale_and_bias = [None if values is None else _like(values, x) for values in (gamma, beta)]
    return native.op("layer_norm", [x] + scale_and_bias, axis=_axis(axis, x.ndim), epsilon=float(epsilon))


def layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    sizes = _sizes(normalized_shape)
    if _differ(input.shape[-len(sizes) :], sizes):
        raise ValueError(f"the shape {input.shape} does not end in the normalized shape {sizes}")
    return _layer_norm(input, -len(sizes), weight, bias, eps)


def group_norm(input, num_groups, weight=None, bias=None, eps=1e-5):
    weight = ones(input.shape[1], input.dtype) if weight is None else weight
    bias = zeros_like(weight) if bias is None else bias
    return native.op("group_norm", (input, weight, bias), groups=native.int(num_groups), epsilon=float(eps))


def cosine_similarity(x1, x2, dim=1, eps=1e-8):
    return div(reduce_sum(mul(x1, x2), dim), clamp(mul(norm(x1, 2, dim), norm(x2, 2, dim)), eps))


def embedding(input, weight):
    return gather(weight, input, 0)


def dropout(input, p=0.5, training=True, seed=None):
    if not training or p == 0:
        return input
    return where(greater_equal(rand(input.shape), p), div(input, 1 - p), zeros((), input.dtype))


def dropout2d(input, p=0.5, training=True):
    _require(not training or p == 0, "dropping channels, as in training,")
    return input


dropout1d = dropout3d = dropout2d
