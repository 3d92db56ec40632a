# Activation layers.


class _Function(Cell):
    """A layer without parameters: a function of the input, and of settings that follow it.

    As in MindSpore, a later change has no effect on most settings. Those given by keyword are attributes, which each
    call reads anew.
    """

    _internals = (
        "relu relu6 sigmoid tanh mish selu softsign hswish hsigmoid fast_gelu elu celu softmax log_softmax spilt "
        "max_pool avg_pool adaptive_avgpool2d adaptive_avg_pool3d use_pad only_pad return_indices pad padv3"
    ).split()

    def __init__(self, function, *settings, **attributes):
        Cell.__init__(self)
        native.store(self, "_apply", (function, settings, tuple(attributes)))
        for name in attributes:
            native.store(self, name, attributes[name])

    def construct(self, x):
        self._check_internals()
        function, settings, attributes = self._apply
        return function(x, *settings, *[getattr(self, name) for name in attributes])


class ReLU(_Function):
    def __init__(self):
        super().__init__(ops.relu)


class ReLU6(_Function):
    def __init__(self):
        super().__init__(ops.relu6)


class Sigmoid(_Function):
    def __init__(self):
        super().__init__(ops.sigmoid)


class LogSigmoid(_Function):
    def __init__(self):
        super().__init__(ops.logsigmoid)


class Tanh(_Function):
    def __init__(self):
        super().__init__(ops.tanh)


class SiLU(_Function):
    def __init__(self):
        super().__init__(ops.silu)


class Mish(_Function):
    def __init__(self):
        super().__init__(ops.mish)


class SeLU(_Function):
    def __init__(self):
        super().__init__(ops.selu)


class Softsign(_Function):
    def __init__(self):
        super().__init__(ops.softsign)


class HSwish(_Function):
    def __init__(self):
        super().__init__(ops.hardswish)


class HSigmoid(_Function):
    def __init__(self):
        super().__init__(ops.hardsigmoid)


class FastGelu(_Function):
    def __init__(self):
        super().__init__(ops.fast_gelu)


class LeakyReLU(_Function):
    def __init__(self, alpha=0.2):
        super().__init__(ops.leaky_relu, alpha=alpha)


class ELU(_Function):
    def __init__(self, alpha=1.0):
        super().__init__(ops.elu, alpha)


class CELU(_Function):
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
    def __init__(self, axis=-1):
        super().__init__(ops.softmax, axis)


class LogSoftmax(_Function):
    def __init__(self, axis=-1):
        super().__init__(ops.log_softmax, axis)


class PReLU(Cell):
    _internals = ("prelu",)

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
