# Cutting an image into patches, putting those together, and sampling at a grid.


def _patches(x, kernel, window):
    """What each place of a window sees: `[batch, channels, places in the kernel, rows, columns]`."""
    top, left, bottom, right = window["pads"]
    x = _pad_axes(x, ((0, 0), (0, 0), (top, bottom), (left, right))) if py.any(window["pads"]) else x
    for axis, size, step, dilation in zip((2, 4), kernel, window["strides"], window["dilations"]):
        starts = arange(0, x.shape[axis] - (size - 1) * dilation, step)
        x = gather(x, arange(size)[:, None] * dilation + starts, axis)
    return flatten(swapaxes(x, 3, 4), start_dim=2, end_dim=3)


def unfold(input, kernel_size, dilation=1, padding=0, stride=1):
    kernel = _spatial(kernel_size, 2)
    patches = _patches(input, kernel, _window(input, kernel, stride, dilation, "pad", padding))
    return reshape(patches, (input.shape[0], input.shape[1] * patches.shape[2], -1))


def _extract_image_patches(x, kernel, strides, rates, padding):
    patches = _patches(x, kernel, _window(x, kernel, strides, rates, padding, 0))
    return flatten(swapaxes(patches, 1, 2), start_dim=1, end_dim=2)


def _spread(x, weight, output_shape, stride, pad_mode, padding, dilation, groups):
    """The transposed convolution that undoes the sizes of a convolution over `output_shape`."""
    kernel = weight.shape[2:]
    window = _window(zeros(output_shape), kernel, stride, dilation, pad_mode, padding)
    reaches = _reaches(kernel, window["dilations"])
    extra = []
    for axis, step in enumerate(window["strides"]):
        padded = output_shape[2 + axis] + window["pads"][axis] + window["pads"][axis + len(kernel)]
        extra.append(padded - (x.shape[2 + axis] - 1) * step - reaches[axis])
        if not 0 <= extra[-1] < step:
            raise ValueError(f"a convolution over the shape {tuple(output_shape)} does not give {x.shape}")
    return native.op("conv_transpose", (x, _like(weight, x)), window=window, groups=groups, output_padding=extra)


def fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1):
    kernel, size = (
        _spatial(kernel_size, 2),
        _spatial(output_size.tolist() if is_tensor(output_size) else output_size, 2),
    )
    places = _product(kernel)
    shape = (input.shape[0], input.shape[1] // places, *size)
    grid = _patches(zeros(shape), kernel, _window(zeros(shape), kernel, stride, dilation, "pad", padding)).shape[3:]
    # Each place of the kernel has a filter that is 1 there.
    filters = tile(reshape(eye(places), (places, 1, *kernel)), (shape[1], 1, 1, 1))
    return _spread(reshape(input, input.shape[:2] + grid), filters, shape, stride, "pad", padding, dilation, shape[1])


def grid_sample(input, grid, mode="bilinear", padding_mode="zeros", align_corners=None):
    _require(mode in ("bilinear", "nearest"), f"the mode {mode!r}")
    interpolation = "linear" if mode == "bilinear" else mode
    padding = {"zeros": "constant", "border": "edge", "reflection": "reflect"}[padding_mode]
    settings = {"interpolation": interpolation, "padding": padding, "align_corners": bool(align_corners)}
    return native.op("grid_sample", (input, grid), **settings)


def affine_grid(theta, size, align_corners=False):
    def coordinates(length):
        steps = linspace(-1, 1, length) if length > 1 else zeros(1)
        return steps if align_corners else steps * (length - 1) / length

    axes = meshgrid(*map(coordinates, size[2:]), indexing="ij")
    points = _like(stack(axes[::-1] + (ones_like(axes[0]),), -1), theta)
    return reshape(reshape(points, (1, -1, len(size) - 1)) @ swapaxes(theta, 1, 2), (size[0], *size[2:], -1))
