# Dense layers, embeddings, and layers that only move elements.


class Dense(Cell):
    _internals = ("matmul", "bias_add")
    matmul, bias_add = _primitive(ops.MatMul, transpose_b=True), _primitive(ops.BiasAdd)
    reshape, shape_op = _primitive(ops.Reshape), _primitive(ops.Shape)

    def __init__(
        self, in_channels, out_channels, weight_init=None, bias_init=None, has_bias=True, activation=None, dtype=float32
    ):
        super().__init__()
        self.in_channels, self.out_channels, self.has_bias = in_channels, out_channels, has_bias
        self.weight = _parameter(weight_init, (out_channels, in_channels), dtype)
        self.bias = _parameter(bias_init, out_channels, dtype) if has_bias else None
        self.activation = get_activation(activation) if isinstance(activation, str) else activation
        self.activation_flag = activation is not None

    def construct(self, x):
        self._check_internals()
        x = ops.dense(x, self.weight, self.bias if self.has_bias else None)
        return self.activation(x) if self.activation_flag else x


class Linear(Cell):
    def __init__(self, in_features, out_features, bias=True, weight_init=None, bias_init=None, dtype=None):
        super().__init__()
        self.in_features, self.out_features, self.has_bias = in_features, out_features, bias
        self.weight = _parameter(weight_init, (out_features, in_features), dtype or float32)
        self.bias = _parameter(bias_init, out_features, dtype or float32) if bias else None
        self.dense = ops.Dense()

    def construct(self, x):
        return self.dense(x, self.weight, self.bias)


class BiDense(Cell):
    _internals = ("matmul", "bias_add")

    def __init__(
        self, in1_channels, in2_channels, out_channels, weight_init=None, bias_init=None, has_bias=True, dtype=float32
    ):
        super().__init__()
        self.in1_channels, self.in2_channels, self.out_channels = in1_channels, in2_channels, out_channels
        self.weight, self.has_bias = (
            _parameter(weight_init, (out_channels, in1_channels, in2_channels), dtype),
            has_bias,
        )
        self.bias = _parameter(bias_init, out_channels, dtype) if has_bias else None

    def construct(self, input1, input2):
        self._check_internals()
        return ops.bidense(input1, input2, self.weight, self.bias if self.has_bias else None)


class Embedding(Cell):
    _internals = ("gather", "array_mul", "one_hot", "on_value", "off_value")
    gather, one_hot, array_mul = _primitive(ops.Gather), _primitive(ops.OneHot), _primitive(ops.MatMul)
    reshape = reshape_flat = _primitive(ops.Reshape)
    expand, get_shp, shp_flat = _primitive(ops.ExpandDims), _primitive(ops.Shape), (-1,)
    on_value, off_value = (
        _provided(lambda cell: ops.ones((), cell.dtype)),
        _provided(lambda cell: ops.zeros((), cell.dtype)),
    )

    def __init__(
        self, vocab_size, embedding_size, use_one_hot=False, embedding_table="normal", dtype=float32, padding_idx=None
    ):
        super().__init__()
        self.vocab_size, self.embedding_size, self.padding_idx = vocab_size, embedding_size, padding_idx
        self.use_one_hot, self.dtype = use_one_hot, dtype
        table = initializer(embedding_table, (vocab_size, embedding_size), dtype)
        if padding_idx is not None:
            table = ops.masked_fill(table, ops.arange(vocab_size)[:, None] == padding_idx, 0)
        self.embedding_table = Parameter(table)

    def construct(self, ids):
        self._check_internals()
        return ops.gather(self.embedding_table, ids, 0).reshape(ids.shape + (self.embedding_size,))


class OneHot(_Function):
    def __init__(self, axis=-1, depth=1, on_value=1.0, off_value=0.0, dtype=float32):
        def encode(indices, depth, on, off, dtype):
            return ops.one_hot(indices, depth, Tensor(on, dtype), Tensor(off, dtype), axis)

        super().__init__(encode, depth=depth, on_value=on_value, off_value=off_value, dtype=dtype)


class Identity(Cell):
    def __init__(self, *args, **kwargs):
        super().__init__()

    def construct(self, x):
        return x


class Dropout(Cell):
    def __init__(self, keep_prob=0.5, p=None, dtype=float32):
        super().__init__()
        self.keep_prob, self.p = keep_prob, p

    def construct(self, x):
        return x


class Dropout2d(Dropout):
    def __init__(self, p=0.5):
        super().__init__(p=p)


Dropout1d = Dropout3d = Dropout2d


class Flatten(_Function):
    def __init__(self, start_dim=1, end_dim=-1):
        super().__init__(
            lambda x, start, end: ops.flatten(x, start_dim=start, end_dim=end), start_dim=start_dim, end_dim=end_dim
        )


class Unflatten(_Function):
    def __init__(self, axis, unflattened_size):
        def unflatten(x, axis, sizes):
            return x.reshape(*x.shape[:axis], *sizes, *x.shape[axis:][1:])

        super().__init__(unflatten, axis=axis, unflattened_size=unflattened_size)


class Pad(_Function):
    _internals = ("pad", "mode", "paddings")

    def __init__(self, paddings, mode="CONSTANT"):
        super().__init__(ops._pad_axes, paddings, mode.lower())


class ConstantPad2d(_Function):
    _internals = ("padv3", "padding")
    _mode, _axes = "constant", 2

    def __init__(self, padding, value):
        padding = (padding,) * 2 * self._axes if isinstance(padding, int) else padding
        super().__init__(ops.pad, padding, self._mode, value=value)


class ZeroPad2d(ConstantPad2d):
    def __init__(self, padding):
        super().__init__(padding, None)


class ReflectionPad2d(ZeroPad2d):
    _mode = "reflect"


class ReplicationPad2d(ZeroPad2d):
    _mode = "replicate"


class ConstantPad1d(ConstantPad2d):
    _axes = 1


class ConstantPad3d(ConstantPad2d):
    _axes = 3


class ReflectionPad1d(ReflectionPad2d):
    _axes = 1


class ReplicationPad1d(ReplicationPad2d):
    _axes = 1


class Tril(Cell):
    def construct(self, x, k=0):
        return ops.tril(x, k)


class Triu(Cell):
    def construct(self, x, k=0):
        return ops.triu(x, k)


class Roll(_Function):
    def __init__(self, shift, axis):
        super().__init__(ops.roll, shift, axis)


class ChannelShuffle(_Function):
    def __init__(self, groups):
        super().__init__(ops.channel_shuffle, groups=groups)


class Unfold(_Function):
    extract_image_patches = _whole_layer

    def __init__(self, ksizes, strides, rates, padding="valid"):
        super().__init__(
            ops._extract_image_patches, *[tuple(sizes[1:3]) for sizes in (ksizes, strides, rates)], padding
        )


class Upsample(_Function):
    def __init__(self, size=None, scale_factor=None, mode="nearest", align_corners=None, recompute_scale_factor=None):
        super().__init__(
            ops.interpolate,
            size=size,
            scale_factor=scale_factor,
            mode=mode,
            align_corners=align_corners,
            recompute_scale_factor=recompute_scale_factor,
        )


class PixelShuffle(_Function):
    def __init__(self, upscale_factor):
        super().__init__(ops.pixel_shuffle, upscale_factor=upscale_factor)


class PixelUnshuffle(_Function):
    def __init__(self, downscale_factor):
        super().__init__(ops.pixel_unshuffle, downscale_factor=downscale_factor)
