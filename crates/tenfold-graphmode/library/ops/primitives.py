# Primitives: `P.Name(attributes)(inputs)`. Each is a function of the attributes that gives a function of the inputs.


class Primitive:
    def __init__(self, function):
        native.store(self, "function", function)

    def __setattr__(self, name, value):
        _require(False, f"changing the attribute '{name}' of a primitive")

    def __call__(self, *args, **kwargs):
        return self.function(*args, **kwargs)

    def shard(self, in_strategy=None, out_strategy=None):
        return self

    def set_device(self, device_target):
        return self

    def recompute(self, mode=True):
        return self

    def add_prim_attr(self, name, value):
        _require(name in ("primitive_target", "side_effect_mem", "side_effect_propagate"), f"the attribute {name!r}")
        return self


def _plain(function):
    return lambda: Primitive(function)


def _reduction(function):
    return lambda keep_dims=False: Primitive(lambda x, axis=(): function(x, axis, keep_dims))


def _channels_first(data_format):
    _require(data_format in ("NCHW", "NCDHW"), f"the data_format {data_format!r}")


Add, Sub, Mul, Div, RealDiv, FloorDiv, FloorMod, Mod, Pow, Maximum, Minimum, Atan2, AddN = map(
    _plain, (add, sub, mul, div, _quotient, floor_div, remainder, fmod, pow, maximum, minimum, atan2, addn)
)
Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, LogicalAnd, LogicalOr, LogicalNot, Select = map(
    _plain, (equal, not_equal, less, less_equal, greater, greater_equal, logical_and, logical_or, logical_not, where)
)
Abs, Neg, Sign, Square, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Erf, Reciprocal, Floor, Ceil, Round = map(
    _plain, (abs, neg, sign, square, sqrt, rsqrt, exp, expm1, log, log1p, erf, reciprocal, floor, ceil, round)
)
Sin, Cos, Tan, Asin, ACos, Atan, Sinh, Cosh, IsNan, IsInf, IsFinite = map(
    _plain, (sin, cos, tan, asin, acos, atan, sinh, cosh, isnan, isinf, isfinite)
)
ReLU, ReLU6, Sigmoid, Tanh, HSwish, HSigmoid, Mish, SeLU, Softsign, PReLU, SiLU, FastGeLU = map(
    _plain, (relu, relu6, sigmoid, tanh, hardswish, hardsigmoid, mish, selu, softsign, prelu, silu, fast_gelu)
)
Cast, DType, Shape, Rank, Size, Reshape, Transpose, ExpandDims, Tile, Slice, Flatten = map(
    _plain,
    (
        cast,
        dtype,
        shape,
        rank,
        size,
        reshape,
        transpose,
        expand_dims,
        tile,
        slice,
        lambda x: reshape(x, (x.shape[0], -1)),
    ),
)
Zeros, Ones, ZerosLike, OnesLike, Fill, Eye, LinSpace, ScalarToTensor, TupleToArray, Depend = map(
    _plain, (zeros, ones, zeros_like, ones_like, fill, eye, linspace, scalar_to_tensor, tuple_to_array, depend)
)
GatherD, GatherNd, ScatterNd, TensorScatterUpdate, TensorScatterAdd, MaskedFill, MaskedSelect, NonZero = map(
    _plain,
    (
        gather_elements,
        gather_nd,
        scatter_nd,
        tensor_scatter_update,
        tensor_scatter_add,
        masked_fill,
        masked_select,
        nonzero,
    ),
)
ReduceSum, ReduceMean, ReduceMax, ReduceMin, ReduceProd, ReduceAny, ReduceAll = map(
    _reduction, (reduce_sum, mean, amax, amin, lambda x, axis, keep_dims: prod(x, axis, keep_dims, x.dtype), any, all)
)
TensorAdd, Partial, Print, Identity = Add, _plain(partial), _plain(print), _plain(identity)
GeLU = Gelu = _plain(lambda x: gelu(x, "tanh"))
Dense, Unique, Erfc, Trunc, TruncateDiv, Lerp = map(_plain, (dense, unique, erfc, trunc, truncate_div, lerp))
Assign, Asinh, Acosh, Atanh, LogicalXor = map(_plain, (assign, asinh, acosh, atanh, logical_xor))
Softplus = _plain(_on_floats("softplus"))
FillV2 = _plain(lambda shape, value: full(shape, value))
SquaredDifference = _plain(lambda x, y: square(sub(x, y)))
SigmoidCrossEntropyWithLogits = _plain(lambda x, y: binary_cross_entropy_with_logits(x, y, reduction="none"))


def Elu(alpha=1.0):
    return Primitive(lambda x: elu(x, alpha))


def Softmax(axis=-1):
    return Primitive(lambda x: softmax(x, axis))


def LogSoftmax(axis=-1):
    return Primitive(lambda x: log_softmax(x, axis))


def Concat(axis=0):
    return Primitive(lambda tensors: concat(tensors, axis))


def Stack(axis=0):
    return Primitive(lambda tensors: stack(tensors, axis))


def Unstack(axis=0, num=None):
    return Primitive(lambda x: unstack(x, axis))


def Squeeze(axis=()):
    return Primitive(lambda x: squeeze(x, axis))


def BroadcastTo(shape):
    return Primitive(lambda x: broadcast_to(x, shape))


def Gather(batch_dims=0):
    return Primitive(lambda x, indices, axis: gather(x, indices, axis, batch_dims))


def ReverseV2(axis):
    return Primitive(lambda x: flip(x, axis))


def Roll(shifts, dims=None):
    return Primitive(lambda x: roll(x, shifts, dims))


def Tril(diagonal=0):
    return Primitive(lambda x: tril(x, diagonal))


def Triu(diagonal=0):
    return Primitive(lambda x: triu(x, diagonal))


def Pad(paddings):
    return Primitive(lambda x: _pad_axes(x, paddings))


def MirrorPad(mode="REFLECT"):
    return Primitive(lambda x, paddings: _pad_axes(x, paddings.tolist(), mode.lower()))


def Meshgrid(indexing="xy"):
    return Primitive(lambda inputs: meshgrid(*inputs, indexing=indexing))


def OneHot(axis=-1):
    return Primitive(lambda indices, depth, on, off: one_hot(indices, depth, on, off, axis))


def Range(maxlen=1000000):
    return Primitive(lambda *bounds: arange(*bounds, dtype=getattr(bounds[0], "dtype", None)))


def TopK(sorted=True):
    return Primitive(lambda x, k: topk(x, k))


def Sort(axis=-1, descending=False):
    return Primitive(lambda x: sort(x, axis, descending))


def Argmax(axis=-1, output_type=int32):
    return Primitive(lambda x: cast(argmax(x, axis), output_type))


def Argmin(axis=-1, output_type=int32):
    return Primitive(lambda x: cast(argmin(x, axis), output_type))


def ArgMaxWithValue(axis=0, keep_dims=False):
    return Primitive(lambda x: max(x, axis, keep_dims)[::-1])


def ArgMinWithValue(axis=0, keep_dims=False):
    return Primitive(lambda x: min(x, axis, keep_dims)[::-1])


def Einsum(equation):
    return Primitive(lambda operands: einsum(equation, *operands))


def DepthToSpace(block_size):
    return Primitive(lambda x: native.op("depth_to_space", (x,), block=block_size, order="dcr"))


def StandardNormal(seed=0, seed2=0):
    return Primitive(standard_normal)


def NMSWithMask(iou_threshold=0.5):
    return Primitive(lambda bboxes: _nms_with_mask(bboxes, iou_threshold))


def AdaptiveAvgPool2D(output_size):
    return Primitive(lambda x: adaptive_avg_pool2d(x, output_size))


def SmoothL1Loss(beta=1.0, reduction="none"):
    return Primitive(lambda x, y: smooth_l1_loss(x, y, beta, reduction))


def BatchMatMul(transpose_a=False, transpose_b=False):
    return Primitive(lambda x, y: _batch_matmul(x, y, transpose_a, transpose_b))


def MatMul(transpose_a=False, transpose_b=False):
    def multiply(x, y):
        if x.ndim != 2 or y.ndim != 2:
            raise ValueError(f"MatMul takes two matrices, but got the shapes {x.shape} and {y.shape}")
        return _batch_matmul(x, y, transpose_a, transpose_b)

    return Primitive(multiply)


def BiasAdd(data_format="NCHW"):
    _channels_first(data_format)
    return Primitive(bias_add)


def Split(axis=0, output_num=1):
    def cut(x):
        _check_equal_parts(x, output_num, axis)
        return chunk(x, output_num, axis)

    return Primitive(cut)


def StridedSlice(begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0):
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return Primitive(lambda x, begin, end, strides: strided_slice(x, begin, end, strides, *masks))


def CumSum(exclusive=False, reverse=False):
    return Primitive(lambda x, axis: native.op("cumsum", (x, axis), exclusive=exclusive, reverse=reverse))


def ReverseSequence(seq_dim, batch_dim=0):
    axes = {"batch_axis": batch_dim, "time_axis": seq_dim}
    return Primitive(lambda x, lengths: native.op("reverse_sequence", (x, cast(lengths, int64)), **axes))


def L2Normalize(axis=0, epsilon=1e-4):
    return Primitive(lambda x: x / sqrt(maximum(reduce_sum(square(x), axis, True), epsilon)))


def LRN(depth_radius=5, bias=1.0, alpha=1.0, beta=0.5):
    size = 2 * depth_radius + 1
    return Primitive(
        lambda x: native.op("lrn", (x,), size=size, alpha=float(alpha * size), beta=float(beta), bias=float(bias))
    )


def LayerNorm(begin_norm_axis=1, begin_params_axis=1, epsilon=1e-7):
    def normalize(x, gamma, beta):
        axes = py.range(_axis(begin_norm_axis, x.ndim), x.ndim)
        return _layer_norm(x, begin_norm_axis, gamma, beta, epsilon), mean(x, axes, True), var(x, axes, 0, True)

    return Primitive(normalize)


def Conv2D(
    out_channel, kernel_size, mode=1, pad_mode="valid", pad=0, stride=1, dilation=1, group=1, data_format="NCHW"
):
    _channels_first(data_format)
    return Primitive(lambda x, weight: conv2d(x, weight, None, stride, pad_mode, pad, dilation, group))


Conv3D = Conv2D


def Conv2DTranspose(
    out_channel,
    kernel_size,
    pad_mode="valid",
    pad=0,
    pad_list=None,
    mode=1,
    stride=1,
    dilation=1,
    group=1,
    data_format="NCHW",
):
    _channels_first(data_format)
    _require(pad_list is None, "pad_list")
    return Primitive(lambda x, weight, shape: _spread(x, weight, shape, stride, pad_mode, pad, dilation, group))


def BatchNorm(is_training=False, epsilon=1e-5, momentum=0.1, data_format="NCHW"):
    _channels_first(data_format)
    # MindSpore's other four results are workspace for the gradient.
    others = (native.missing("a result of BatchNorm after the first"),) * 4

    def normalize(x, scale, bias, mean, variance):
        return batch_norm(x, mean, variance, scale, bias, is_training, eps=epsilon), *others

    return Primitive(normalize)


def LpNorm(axis, p=2, keep_dims=False, epsilon=1e-12):
    return Primitive(lambda x: maximum(_vector_norm(x, p, axis, keep_dims), epsilon))


def SpaceToDepth(block_size):
    return Primitive(lambda x: native.op("space_to_depth", (x,), block=block_size))


def UniformReal(seed=0, seed2=0):
    return Primitive(rand)


def ResizeBilinear(size, align_corners=False, half_pixel_centers=False):
    return Primitive(lambda x: _resize(x, size, "linear", align_corners, half_pixel_centers))


def MaxPool(kernel_size=1, strides=1, pad_mode="valid", data_format="NCHW"):
    _channels_first(data_format)
    return Primitive(lambda x: _pool("max", 2, x, kernel_size, strides, pad_mode))


def AvgPool(kernel_size=1, strides=1, pad_mode="valid", data_format="NCHW"):
    _channels_first(data_format)
    return Primitive(lambda x: _pool("average", 2, x, kernel_size, strides, pad_mode))


def ResizeBilinearV2(align_corners=False, half_pixel_centers=False):
    return Primitive(lambda x, size: _resize(x, size, "linear", align_corners, half_pixel_centers))


def ResizeNearestNeighborV2(align_corners=False, half_pixel_centers=False):
    return Primitive(lambda x, size: _resize(x, size, "nearest", align_corners, half_pixel_centers))


def ResizeNearestNeighbor(size, align_corners=False, half_pixel_centers=False):
    # MindSpore's CPU kernel ignores the centres.
    return Primitive(lambda x: _resize(x, size, "nearest", align_corners, False))


def ROIAlign(pooled_height, pooled_width, spatial_scale, sample_num=2, roi_end_mode=1):
    settings = pooled_height, pooled_width, spatial_scale, sample_num, roi_end_mode
    return Primitive(lambda features, rois: _roi_align(features, rois, *settings))
