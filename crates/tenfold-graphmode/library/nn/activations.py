# Activation layers.


class _Function(Cell):
    """A layer without parameters: a function of the input, and of settings that follow it.

    As in MindSpore, a later change has no effect on most settings. Those given by keyword are attributes, which each
    call reads anew.
    """

    _internals = (
        "relu relu6 sigmoid tanh mish selu softsign hswish hsigmoid fast_gelu elu celu softmax log_softmax spilt "
        "hshrink softshrink extract_image_patches onehot "
        "max_pool avg_pool adaptive_avgpool2d adaptive_avg_pool3d use_pad only_pad return_indices pad padv3"
    ).split()

    def __init__(self, function, *settings, **attributes):
        Cell.__init__(self)
        native.store(self, "_apply", (function, settings, tuple(attributes)))
        for name in attributes:
            native.store(self, name, attributes[name])

    def construct(self, x):
        self._check_internals()
        return self._evaluate(x)

    def _evaluate(self, x):
        function, settings, attributes = self._apply
        return function(x, *settings, *[getattr(self, name) for name in attributes])


# In MindSpore, such a layer only calls its primitive.
_whole_layer = _provided(lambda cell: ops.Primitive(cell._evaluate))


class ReLU(_Function):
    relu = _whole_layer

    def __init__(self):
        super().__init__(ops.relu)


class ReLU6(_Function):
    relu6 = _whole_layer

    def __init__(self):
        super().__init__(ops.relu6)


class Sigmoid(_Function):
    sigmoid = _whole_layer

    def __init__(self):
        super().__init__(ops.sigmoid)


class LogSigmoid(_Function):
    def __init__(self):
        super().__init__(ops.logsigmoid)


class Tanh(_Function):
    tanh = _whole_layer

    def __init__(self):
        super().__init__(ops.tanh)


class SiLU(_Function):
    def __init__(self):
        super().__init__(ops.silu)


class Mish(_Function):
    mish = _whole_layer

    def __init__(self):
        super().__init__(ops.mish)


class SeLU(_Function):
    selu = _whole_layer

    def __init__(self):
        super().__init__(ops.selu)


class Softsign(_Function):
    softsign = _whole_layer

    def __init__(self):
        super().__init__(ops.softsign)


class HSwish(_Function):
    hswish = _whole_layer

    def __init__(self):
        super().__init__(ops.hardswish)


class HSigmoid(_Function):
    hsigmoid = _whole_layer

    def __init__(self):
        super().__init__(ops.hardsigmoid)


class FastGelu(_Function):
    fast_gelu = _whole_layer

    def __init__(self):
        super().__init__(ops.fast_gelu)


class LeakyReLU(_Function):
    def __init__(self, alpha=0.2):
        super().__init__(ops.leaky_relu, alpha=alpha)


class ELU(_Function):
    elu = _whole_layer

    def __init__(self, alpha=1.0):
        super().__init__(ops.elu, alpha)


class CELU(_Function):
    celu = _whole_layer

    def __init__(self, alpha=1.0):
        super().__init__(ops.celu, alpha)


class GELU(_Function):
    def __init__(self, approximate=True):
        super().__init__(ops.gelu, approximate={True: "tanh", False: "none"}[approximate])


class GLU(_Function):
    def __init__(self, axis=-1):
        super().__init__(ops.glu, axis)


class Hardtanh(_Function):
    def __init__(self, min_val=-1.0, max_val=1.0):
        super().__init__(ops.hardtanh, min_val=min_val, max_val=max_val)


class Softmax(_Function):
    softmax = _whole_layer

    def __init__(self, axis=-1):
        super().__init__(ops.softmax, axis)


class LogSoftmax(_Function):
    log_softmax = _whole_layer

    def __init__(self, axis=-1):
        super().__init__(ops.log_softmax, axis)


class Softmin(_Function):
    def __init__(self, axis=-1):
        super().__init__(ops.softmin, axis=axis)


class Softmax2d(_Function):
    def __init__(self):
        super().__init__(ops.softmax, -3)


class HShrink(_Function):
    hshrink = _whole_layer

    def __init__(self, lambd=0.5):
        super().__init__(ops.hardshrink, lambd)


class SoftShrink(_Function):
    softshrink = _whole_layer

    def __init__(self, lambd=0.5):
        super().__init__(ops.softshrink, lambd)


class Tanhshrink(_Function):
    def __init__(self):
        super().__init__(ops.tanhshrink)


class Threshold(_Function):
    def __init__(self, threshold, value):
        super().__init__(ops.threshold, threshold=threshold, value=value)


class PReLU(Cell):
    _internals = ("prelu",)
    prelu = _primitive(ops.PReLU)

    def __init__(self, channel=1, w=0.25):
        super().__init__()
        self.w = _parameter(Tensor(w, float32) if isinstance(w, list) else w, channel)

    def construct(self, x):
        self._check_internals()
        return ops.prelu(x, self.w)


def get_activation(name, prim_name=None):
    layers = (
        ReLU,
        ReLU6,
        Sigmoid,
        LogSigmoid,
        Tanh,
        SiLU,
        Mish,
        Softsign,
        HSwish,
        HSigmoid,
        LeakyReLU,
        ELU,
        GELU,
        Hardtanh,
        Softmax,
        LogSoftmax,
        PReLU,
    )
    return name and {"fast_gelu": FastGelu, **{layer.__name__.lower(): layer for layer in layers}}[name]()
