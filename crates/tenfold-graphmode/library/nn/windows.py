# Convolution and pooling layers.


class _Conv(Cell):
    _axes, _is_transposed = 2, False
    _internals = (
        "conv2d conv3d conv2d_transpose conv3d_transpose bias_add is_pad is_same is_valid "
        "padding_top padding_bottom padding_left padding_right"
    ).split()
    bias_add, shape = _primitive(ops.BiasAdd), _primitive(ops.Shape)

    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride=1,
        pad_mode="same",
        padding=0,
        dilation=1,
        group=1,
        has_bias=False,
        weight_init=None,
        bias_init=None,
        data_format="NCHW",
        dtype=float32,
    ):
        super().__init__()
        _channels_first(data_format)
        if in_channels % group or out_channels % group:
            raise ValueError(f"{in_channels} and {out_channels} channels cannot both be divided into {group} groups")
        self.in_channels, self.out_channels, self.group, self.has_bias = in_channels, out_channels, group, has_bias
        self.data_format, self.weight_init, self.bias_init = data_format, weight_init, bias_init
        self.pad_mode, self.padding = ops._check_pad_mode(pad_mode, padding), padding
        # A layer of one axis is kept as one of two, whose height is 1.
        height = (1,) * (self._axes == 1)
        self.kernel_size, self.stride, self.dilation = [
            height + ops._spatial(sizes, self._axes) for sizes in (kernel_size, stride, dilation)
        ]
        channels = (in_channels, out_channels // group) if self._is_transposed else (out_channels, in_channels // group)
        if height and native.is_tensor(weight_init) and weight_init.ndim == 3:
            weight_init = weight_init[:, :, None]
        self.weight = _parameter(weight_init, channels + self.kernel_size, dtype)
        self.bias = _parameter(bias_init, out_channels, dtype) if has_bias else None
        # MindSpore gives these to a primitive here, so a later change has no effect.
        self._window = self.stride[-self._axes :], self.pad_mode, padding, self.dilation[-self._axes :], group
        self._settings = self._read_in_each_call()

    def _read_in_each_call(self):
        """What MindSpore reads again beside its primitive, so that after a change the two disagree."""
        if self._is_transposed:
            return self.kernel_size, self.stride, self.dilation, self.out_channels, self._axes == 1 and self.padding
        return (self.group, self.out_channels) if self._axes == 3 else ()

    def construct(self, x):
        self._check_internals()
        _require(
            self._read_in_each_call() == self._settings, f"changing the window or the channels of a {self.cls_name}"
        )
        weight = self.weight.squeeze(2) if self._axes == 1 else self.weight
        bias = self.bias if self.has_bias else None
        stride, pad_mode, padding, dilation, group = self._window
        if self._is_transposed:
            return ops._conv_transpose(x, weight, bias, stride, pad_mode, padding, self.output_padding, dilation, group)
        return ops.conv2d(x, weight, bias, stride, pad_mode, padding, dilation, group)


class Conv1d(_Conv):
    _axes = 1
    expand_dims, squeeze = _primitive(ops.ExpandDims), _primitive(ops.Squeeze, axis=2)

    @_provided
    def conv2d(self):
        stride, pad_mode, padding, dilation, group = self._window
        return ops.Conv2D(None, None, 1, pad_mode, (0, 0, padding, padding), (1, *stride), (1, *dilation), group)


class Conv2d(_Conv):
    @_provided
    def conv2d(self):
        return ops.Primitive(lambda x, weight: ops.conv2d(x, weight, None, *self._window))


class Conv3d(_Conv):
    _axes = 3

    @_provided
    def conv3d(self):
        # MindSpore's layer cuts the groups apart itself.
        stride, pad_mode, padding, dilation, _ = self._window
        return ops.Conv3D(None, None, 1, pad_mode, padding, stride, dilation)


class Conv1dTranspose(_Conv):
    _axes, _is_transposed, output_padding = 1, True, 0


class Conv2dTranspose(_Conv):
    _is_transposed = True

    @_provided
    def conv2d_transpose(self):
        stride, pad_mode, padding, dilation, group = self._window
        return ops.Conv2DTranspose(None, None, pad_mode, padding, None, 1, stride, dilation, group)

    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride=1,
        pad_mode="same",
        padding=0,
        output_padding=0,
        dilation=1,
        group=1,
        has_bias=False,
        weight_init=None,
        bias_init=None,
        dtype=float32,
    ):
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            stride,
            pad_mode,
            padding,
            dilation,
            group,
            has_bias,
            weight_init,
            bias_init,
            dtype=dtype,
        )
        self.output_padding = output_padding


class Conv3dTranspose(_Conv):
    _axes, _is_transposed = 3, True

    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride=1,
        pad_mode="same",
        padding=0,
        dilation=1,
        group=1,
        output_padding=0,
        *args,
        **kwargs,
    ):
        super().__init__(
            in_channels, out_channels, kernel_size, stride, pad_mode, padding, dilation, group, *args, **kwargs
        )
        _require(not any(ops._sizes(output_padding)), "output_padding in Conv3dTranspose")
        self.output_padding = output_padding


def _pooling_primitive(cell):
    _require(cell.pad_mode != "PAD", "calling the primitive of a pooling layer with the pad_mode 'pad'")
    return ops.Primitive(cell._evaluate)


class _MaxPool(_Function):
    def __init__(
        self,
        kernel_size=1,
        stride=1,
        pad_mode="valid",
        padding=0,
        dilation=1,
        return_indices=False,
        ceil_mode=False,
        data_format="NCHW",
    ):
        _channels_first(data_format)
        _require(not return_indices, "return_indices")
        if ops._check_pad_mode(pad_mode, padding) != "pad" and (dilation != 1 or ceil_mode):
            raise ValueError("dilation and ceil_mode need the pad_mode 'pad'")
        super().__init__(
            lambda x: ops._pool("max", self._axes, x, kernel_size, stride, pad_mode, padding, dilation, ceil_mode)
        )
        self.kernel_size, self.stride, self.pad_mode = kernel_size, stride, pad_mode.upper()


class MaxPool1d(_MaxPool):
    _axes = 1


class MaxPool2d(_MaxPool):
    _axes = 2
    max_pool = _provided(_pooling_primitive)


class MaxPool3d(_MaxPool):
    _axes = 3


class _AvgPool(_Function):
    def __init__(
        self,
        kernel_size=1,
        stride=1,
        pad_mode="valid",
        padding=0,
        ceil_mode=False,
        count_include_pad=True,
        divisor_override=None,
        data_format="NCHW",
    ):
        _channels_first(data_format)
        _require(
            ops._check_pad_mode(pad_mode, padding) == "pad" or not ceil_mode, "ceil_mode without the pad_mode 'pad'"
        )
        settings = kernel_size, stride, pad_mode, padding, ceil_mode, count_include_pad, divisor_override
        super().__init__(lambda x: ops._average_pool(self._axes, x, *settings))
        native.store(self, "kernel_size", kernel_size)
        native.store(self, "stride", stride)
        self.pad_mode = pad_mode.upper()


class AvgPool1d(_AvgPool):
    _internals = ("avg_pool", "kernel_size", "stride")
    _axes = 1


class AvgPool2d(_AvgPool):
    _axes = 2
    avg_pool = _provided(_pooling_primitive)


class AvgPool3d(_AvgPool):
    _axes = 3


class AdaptiveAvgPool1d(_Function):
    def __init__(self, output_size):
        super().__init__(ops.adaptive_avg_pool1d, output_size=output_size)


class AdaptiveAvgPool2d(_Function):
    adaptive_avgpool2d = _whole_layer

    def __init__(self, output_size):
        super().__init__(ops.adaptive_avg_pool2d, output_size)


class AdaptiveAvgPool3d(_Function):
    def __init__(self, output_size):
        super().__init__(ops.adaptive_avg_pool3d, output_size)


class AdaptiveMaxPool1d(_Function):
    def __init__(self, output_size):
        super().__init__(ops.adaptive_max_pool1d, output_size=output_size)


class AdaptiveMaxPool2d(_Function):
    def __init__(self, output_size):
        super().__init__(ops.adaptive_max_pool2d, output_size=output_size)
