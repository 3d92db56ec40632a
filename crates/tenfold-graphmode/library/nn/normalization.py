# Normalization layers.


class _BatchNorm(Cell):
    _internals = ("bn_infer", "bn_train")
    bn_infer = _provided(lambda cell: ops.BatchNorm(False, cell._eps))
    bn_train = _provided(lambda cell: ops.BatchNorm(True, cell._eps))
    shape, reshape, cast, dtype = map(_primitive, (ops.Shape, ops.Reshape, ops.Cast, ops.DType))
    square, sqrt, reduce_mean = _primitive(ops.Square), _primitive(ops.Sqrt), _primitive(ops.ReduceMean, keep_dims=True)
    format = "NCHW"

    def __init__(
        self,
        num_features,
        eps=1e-5,
        momentum=0.9,
        affine=True,
        gamma_init="ones",
        beta_init="zeros",
        moving_mean_init="zeros",
        moving_var_init="ones",
        use_batch_statistics=None,
        data_format="NCHW",
        dtype=float32,
    ):
        super().__init__()
        _channels_first(data_format)
        self.num_features, self.eps, self.momentum = num_features, eps, 1.0 - momentum
        # MindSpore gives it to a primitive here, so a later change has no effect.
        self._eps = eps
        self.use_batch_statistics = use_batch_statistics
        self.moving_mean = _parameter(moving_mean_init, num_features, dtype)
        self.moving_variance = _parameter(moving_var_init, num_features, dtype)
        self.gamma = _parameter(gamma_init, num_features, dtype)
        self.beta = _parameter(beta_init, num_features, dtype)

    def construct(self, x):
        self._check_internals()
        if x.ndim not in self._ranks:
            raise ValueError(f"the input must have {self._ranks[0]} dimensions, but has the shape {x.shape}")
        statistics = self.moving_mean, self.moving_variance
        return ops.batch_norm(x, *statistics, self.gamma, self.beta, self.use_batch_statistics, eps=self._eps)


class BatchNorm1d(_BatchNorm):
    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


class SyncBatchNorm(_BatchNorm):
    _ranks = (4, 2)

    def __init__(self, *args, process_groups=None, **kwargs):
        super().__init__(*args, **kwargs)


class BatchNorm3d(Cell):
    def __init__(self, *args, **kwargs):
        super().__init__()
        self.bn2d = BatchNorm2d(*args, **kwargs)

    def construct(self, x):
        return self.bn2d(ops.flatten(x, start_dim=2, end_dim=3)).reshape(x.shape)


class LayerNorm(Cell):
    _internals = ("layer_norm",)
    layer_norm = _provided(lambda cell: ops.LayerNorm(*cell._settings))

    def __init__(
        self,
        normalized_shape,
        begin_norm_axis=-1,
        begin_params_axis=-1,
        gamma_init="ones",
        beta_init="zeros",
        epsilon=1e-7,
        dtype=float32,
    ):
        super().__init__()
        if not isinstance(normalized_shape, (tuple, list)):
            raise TypeError(f"normalized_shape must be a tuple or a list, but is a {type(normalized_shape).__name__}")
        self.normalized_shape, self.epsilon = normalized_shape, epsilon
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self._settings = begin_norm_axis, begin_params_axis, epsilon
        self.gamma = _parameter(gamma_init, normalized_shape, dtype)
        self.beta = _parameter(beta_init, normalized_shape, dtype)

    def construct(self, input_x):
        self._check_internals()
        norm_axis, params_axis, epsilon = self._settings
        if ops._differ(input_x.shape[params_axis:], self.gamma.shape):
            raise ValueError(f"gamma has the shape {self.gamma.shape}, which does not fit the input's {input_x.shape}")
        return ops._layer_norm(input_x, norm_axis, self.gamma, self.beta, epsilon)


class GroupNorm(Cell):
    def __init__(
        self, num_groups, num_channels, eps=1e-5, affine=True, gamma_init="ones", beta_init="zeros", dtype=float32
    ):
        super().__init__()
        self.num_groups, self.num_channels, self.eps = num_groups, num_channels, eps
        self.gamma = _parameter(gamma_init, num_channels, dtype)
        self.beta = _parameter(beta_init, num_channels, dtype)

    def construct(self, x):
        return ops.group_norm(x, self.num_groups, self.gamma, self.beta, self.eps)
