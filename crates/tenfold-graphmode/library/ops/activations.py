# Activation functions.

silu, hardswish = _on_floats("silu"), _on_floats("hard_swish")


def relu(input, inplace=False):
    result = native.op("relu", (_tensor(input),))
    if inplace:
        native.replace(input, result)
    return result


def relu6(x):
    return clamp(x, 0, 6)


def hardtanh(input, min_val=-1.0, max_val=1.0):
    return clamp(input, min_val, max_val)


def leaky_relu(input, alpha=0.2):
    return native.op("leaky_relu", (input,), alpha=float(alpha))


def elu(input_x, alpha=1.0):
    return native.op("elu", (input_x,), alpha=float(alpha))


def celu(x, alpha=1.0):
    return mul(elu(div(x, alpha)), alpha)


def selu(input_x):
    return mul(elu(input_x, 1.6732632423543772), 1.0507009873554805)


def hardsigmoid(input):
    return native.op("hard_sigmoid", (input,), alpha=1 / 6, beta=0.5)


def softsign(x):
    return div(x, add(abs(x), 1))


def mish(x):
    return mul(x, tanh(native.op("softplus", (x,))))


def logsigmoid(x):
    return neg(native.op("softplus", (neg(x),)))


def fast_gelu(x):
    return mul(x, sigmoid(mul(x, 1.702)))


def log_softmax(logits, axis=-1):
    return native.op("softmax", (logits,), axis=_axis(axis, logits.ndim), log=True)


def softmax(input, axis=-1, *, dtype=None):
    (axis,) = _sizes(axis)
    return native.op("softmax", (cast(input, dtype or input.dtype),), axis=_axis(axis, input.ndim))


def softplus(input, beta=1, threshold=20):
    scaled = mul(input, beta)
    return where(greater(scaled, threshold), input, div(native.op("softplus", (scaled,)), beta))


def gelu(input, approximate="none"):
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', but is {approximate!r}")
    return native.op("gelu" if approximate == "none" else "gelu_tanh", (input,))


def softmin(x, axis=-1):
    return softmax(neg(x), axis)


def hardshrink(input, lambd=0.5):
    return masked_fill(input, abs(input) <= lambd, 0)


def softshrink(input, lambd=0.5):
    return input - clamp(input, -lambd, lambd)


def tanhshrink(input):
    return input - tanh(input)


def threshold(input, thr, value):
    return where(input > thr, input, _like(value, input))


def glu(x, axis=-1):
    values, gates = chunk(x, 2, axis)
    return mul(values, sigmoid(gates))


def _per_channel(values, x):
    return reshape(values, (-1,) + (1,) * (x.ndim - 2))


def prelu(input, weight):
    return native.op("prelu", (input, _per_channel(_like(weight, input), input)))
