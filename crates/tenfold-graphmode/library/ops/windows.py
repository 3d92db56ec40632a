# Convolution, pooling and resizing, with the channels first.


def _spatial(value, count):
    """A value for each spatial axis. A tuple may also have entries for the batch and the channels."""
    values = _sizes(value)
    if len(values) not in (1, count, count + 2):
        raise ValueError(f"expected an int or {count} of them, but got {value}")
    return values * count if len(values) == 1 else values[-count:]


def _explicit_pads(padding, count):
    """The padding before each axis, then that after each."""
    values = _sizes(padding)
    return values[::2] + values[1::2] if len(values) == 2 * count else _spatial(values, count) * 2


def _check_pad_mode(pad_mode, padding):
    if pad_mode.lower() not in ("same", "valid", "pad"):
        raise ValueError(f"pad_mode must be 'same', 'valid' or 'pad', but is {pad_mode!r}")
    if pad_mode.lower() != "pad" and py.any(_sizes(padding)):
        raise ValueError(f"the padding must be zero when pad_mode is {pad_mode!r}, but is {padding}")
    return pad_mode.lower()


def _reaches(kernel, dilations):
    return [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations)]


def _halved(totals):
    return [total // 2 for total in totals] + [total - total // 2 for total in totals]


def _window(x, kernel, stride, dilation, pad_mode, padding):
    """The strides, dilations and pads of a window over `x`."""
    count = len(kernel)
    if _tensor(x).ndim != count + 2:
        raise ValueError(f"the input must have {count + 2} dimensions, but has the shape {x.shape}")
    strides, dilations = _spatial(stride, count), _spatial(dilation, count)
    if _check_pad_mode(pad_mode, padding) == "same":
        axes = zip(x.shape[2:], strides, _reaches(kernel, dilations))
        pads = _halved([py.max(reach - ((size - 1) % step if step > 1 else 0) - 1, 0) for size, step, reach in axes])
    else:
        pads = _explicit_pads(padding, count)
    return {"strides": strides, "dilations": dilations, "pads": pads}


def _check_channels(x, channels):
    if _differ(x.shape[1:2], (channels,)):
        raise RuntimeError(f"the input has the shape {x.shape}, but the weights are for {channels} channels")


def conv2d(input, weight, bias=None, stride=1, pad_mode="valid", padding=0, dilation=1, groups=1):
    window = _window(input, weight.shape[2:], stride, dilation, pad_mode, padding)
    _same_dtype(input, weight)
    _check_channels(input, weight.shape[1] * groups)
    return native.op("conv", (input, weight, bias), window=window, groups=native.int(groups))


conv1d = conv3d = conv2d


def _conv_transpose(x, weight, bias, stride, pad_mode, padding, output_padding, dilation, groups):
    kernel = weight.shape[2:]
    window = _window(x, kernel, stride, dilation, "pad", padding)
    _same_dtype(x, weight)
    _check_channels(x, weight.shape[0])
    zeroed, extra = _spatial(output_padding, len(kernel)), ()
    overlaps = [reach - step for reach, step in zip(_reaches(kernel, window["dilations"]), window["strides"])]
    if _check_pad_mode(pad_mode, padding) != "pad":
        if py.any(zeroed):
            raise ValueError(f"output_padding must be zero when pad_mode is {pad_mode!r}")
        extra = [py.max(-overlap, 0) for overlap in overlaps]
    if pad_mode.lower() == "same":
        window["pads"] = _halved([py.max(overlap, 0) for overlap in overlaps])
    y = native.op("conv_transpose", (x, weight, bias), window=window, groups=native.int(groups), output_padding=extra)
    # MindSpore fills the output padding with zeros, where PyTorch goes on with the convolution.
    return _pad_axes(y, [(0, size) for size in (0, 0) + zeroed]) if py.any(zeroed) else y


def _pool(kind, count, x, kernel_size, stride, pad_mode, padding=0, dilation=1, ceil_mode=False):
    if x.ndim == count + 1:
        return _pool(kind, count, x[None], kernel_size, stride, pad_mode, padding, dilation, ceil_mode)[0]
    kernel = _spatial(kernel_size, count)
    window = _window(x, kernel, stride, dilation, pad_mode, padding)
    return native.op("pool", (x,), kind=kind, kernel=kernel, window=window, ceil_mode=bool(ceil_mode))


def _average_pool(count, x, kernel_size, stride, pad_mode, padding, ceil_mode, count_include_pad, divisor_override):
    _require(not divisor_override, "divisor_override")
    if count == 1 and pad_mode.lower() == "same" and count_include_pad:
        # MindSpore does not pad an input that has room for only one window.
        pad_mode = "valid" if x.shape[-1] - kernel_size < stride else pad_mode
    counts_padding = count_include_pad and pad_mode.lower() == "pad" and py.any(_sizes(padding))
    kind = "average_with_padding" if counts_padding else "average"
    return _pool(kind, count, x, kernel_size, stride, pad_mode, padding, 1, ceil_mode)


def max_pool2d(x, kernel_size, stride=None, padding=0, dilation=1, return_indices=False, ceil_mode=False):
    _require(not return_indices, "return_indices")
    return _pool("max", 2, x, kernel_size, stride or kernel_size, "pad", padding, dilation, ceil_mode)


def avg_pool1d(input_x, kernel_size=1, stride=1, padding=0, ceil_mode=False, count_include_pad=True):
    return _average_pool(1, input_x, kernel_size, stride, "pad", padding, ceil_mode, count_include_pad, None)


def avg_pool2d(
    input_x, kernel_size=1, stride=1, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=0
):
    return _average_pool(
        2, input_x, kernel_size, stride, "pad", padding, ceil_mode, count_include_pad, divisor_override
    )


def _adaptive_pool(kind, count, x, output_size):
    lengths = x.shape[-count:]
    sizes = [length if size is None else size for size, length in zip(_spatial(output_size, count), lengths)]
    if x.ndim == count + 2 and sizes == [1] * count:
        return native.op("global_pool", (x,), kind=kind)
    if x.ndim == count + 2 and py.all([length % size == 0 for size, length in zip(sizes, lengths)]):
        kernel = [length // size for size, length in zip(sizes, lengths)]
        return _pool(kind, count, x, kernel, kernel, "valid")
    for axis, size, length in zip(py.range(-count, 0), sizes, lengths):
        bins = [_along(x, axis, at * length // size, -(-(at + 1) * length // size)) for at in py.range(size)]
        x = concat([(amax if kind == "max" else mean)(part, axis, True) for part in bins], axis)
    return x


def adaptive_avg_pool1d(input, output_size):
    return _adaptive_pool("average", 1, input, output_size)


def adaptive_avg_pool2d(input, output_size):
    return _adaptive_pool("average", 2, input, output_size)


def adaptive_avg_pool3d(input, output_size):
    return _adaptive_pool("average", 3, input, output_size)


def adaptive_max_pool1d(input, output_size):
    return _adaptive_pool("max", 1, input, output_size)


def adaptive_max_pool2d(input, output_size):
    return _adaptive_pool("max", 2, input, output_size)


def _resize(x, size, interpolation, align_corners, half_pixel):
    size = _spatial(size.tolist() if native.is_tensor(size) else size, x.ndim - 2)
    if align_corners and half_pixel:
        raise ValueError("align_corners and half_pixel_centers cannot both be set")
    if interpolation == "nearest":
        coordinates = "stepped_corners" if align_corners else "stepped_centers" if half_pixel else "stepped"
    else:
        # Along a single axis, a size of 1 takes the first pixel.
        centers = "pytorch_half_pixel" if x.ndim == 3 else "half_pixel"
        coordinates = "align_corners" if align_corners else centers if half_pixel else "asymmetric"
    rounding = "round_prefer_ceil" if align_corners else "floor"
    operands = x, None, None, x.shape[:2] + size
    return native.op("resize", operands, interpolation=interpolation, coordinates=coordinates, rounding=rounding)


def interpolate(input, size=None, scale_factor=None, mode="nearest", align_corners=None, recompute_scale_factor=None):
    if (size is None) == (scale_factor is None):
        raise ValueError("exactly one of size and scale_factor must be given")
    if size is None:
        factors = _spatial(scale_factor, input.ndim - 2)
        size = [int(length * factor) for length, factor in zip(input.shape[2:], factors)]
        is_exact = py.all([factor % 1 == 0 for factor in factors])
        _require(
            is_exact or recompute_scale_factor or mode == "area", "a fractional scale_factor that is not recomputed"
        )
    if mode == "area":
        return _adaptive_pool("average", input.ndim - 2, input, size)
    if mode in ("nearest", "nearest-exact"):
        return _resize(input, size, "nearest", False, mode == "nearest-exact")
    _require(mode in ("linear", "bilinear", "trilinear"), f"the mode {mode!r}")
    return _resize(input, size, "linear", bool(align_corners), not align_corners)


upsample = interpolate
