# Dense layers, embeddings, and layers that only move elements.


class Dense(Cell):
    _internals = ("matmul", "bias_add")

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


class Embedding(Cell):
    _internals = ("gather", "array_mul", "one_hot", "on_value", "off_value")

    def __init__(
        self, vocab_size, embedding_size, use_one_hot=False, embedding_table="normal", dtype=float32, padding_idx=None
    ):
        super().__init__()
        self.vocab_size, self.embedding_size, self.padding_idx = vocab_size, embedding_size, padding_idx
        table = initializer(embedding_table, (vocab_size, embedding_size), dtype)
        if padding_idx is not None:
            table = ops.masked_fill(table, ops.arange(vocab_size)[:, None] == padding_idx, 0)
        self.embedding_table = Parameter(table)

    def construct(self, ids):
        self._check_internals()
        return ops.gather(self.embedding_table, ids, 0).reshape(ids.shape + (self.embedding_size,))


class Identity(Cell):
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
    _mode = "constant"

    def __init__(self, padding, value):
        super().__init__(ops.pad, (padding,) * 4 if isinstance(padding, int) else padding, self._mode, value=value)


class ZeroPad2d(ConstantPad2d):
    def __init__(self, padding):
        super().__init__(padding, None)


class ReflectionPad2d(ZeroPad2d):
    _mode = "reflect"


class ReplicationPad2d(ZeroPad2d):
    _mode = "replicate"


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
