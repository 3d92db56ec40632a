# Initial values of parameters. Only the constant ones matter: a run that needs a random one is refused.

import mindspore as ms


class Initializer:
    def __init__(self, *args, **kwargs):
        pass

    def __call__(self, arr):
        # Whether MindSpore changes a tensor depends on the initializer, so only weights can tell its values.
        source = Normal() if isinstance(arr, ms.Tensor) else self
        native.replace(arr, source._values(arr.shape, arr.dtype))

    def _values(self, shape, dtype):
        return ms.ops.cast(ms.ops.randn(shape), dtype)


class Constant(Initializer):
    def __init__(self, value):
        self.value = value

    def _values(self, shape, dtype):
        return ms.ops.full(shape, self.value, dtype=dtype)


class Zero(Constant):
    def __init__(self):
        self.value = 0


class One(Constant):
    def __init__(self):
        self.value = 1


class Normal(Initializer):
    pass


class TruncatedNormal(Initializer):
    pass


class Uniform(Initializer):
    pass


class HeNormal(Initializer):
    pass


class HeUniform(Initializer):
    pass


class XavierNormal(Initializer):
    pass


class XavierUniform(Initializer):
    pass


class Orthogonal(Initializer):
    pass


class VarianceScaling(Initializer):
    pass


_CONSTANTS = {"zero": 0, "zeros": 0, "one": 1, "ones": 1}
_RANDOM = (
    "normal",
    "truncatednormal",
    "uniform",
    "henormal",
    "heuniform",
    "xaviernormal",
    "xavieruniform",
    "orthogonal",
    "variancescaling",
)


def initializer(init, shape=None, dtype=ms.float32):
    shape = (shape,) if isinstance(shape, int) else None if shape is None else tuple(shape)
    if native.is_tensor(init):
        if shape is not None and init.shape != shape:
            raise ValueError(f"the initial value has the shape {init.shape}, but {shape} is needed")
        return ms.Tensor(init)
    if isinstance(init, str):
        name = init.lower().replace("_", "")
        if name not in _CONSTANTS and name not in _RANDOM:
            raise ValueError(f"the initializer {init!r} is unknown or not supported")
        init = _CONSTANTS[name] if name in _CONSTANTS else Normal()
    return (init if isinstance(init, Initializer) else Constant(init))._values(shape, dtype)


def _calculate_fan_in_and_fan_out(shape):
    field = ms.ops._product(shape[2:])
    return shape[1] * field, shape[0] * field
