# Arithmetic, comparison and logic. Many names here hide Python's, which are reached through `py`.

import builtins as py
import math
import mindspore as ms
from mindspore.dtype import _resolve, bool_, float16, float32, float64, int32, int64


def _kind(x):
    return "array" if native.is_tensor(x) and native.type(x).__name__ == "ndarray" else "tensor"


def _like(value, x):
    """`value` as an operand beside `x`. Python sees it as a new object."""
    return native.convert(value, x.dtype, _kind(x))


def _tensor(x):
    if not native.is_tensor(x):
        raise TypeError(f"expected a Tensor, but got a {type(x).__name__}")
    return x


def _differ(a, b):
    """Whether two shapes differ in what is known of them."""
    return len(a) != len(b) or py.any([native.is_static(m) and native.is_static(n) and m != n for m, n in zip(a, b)])


def _require(is_supported, what):
    if not is_supported:
        raise NotImplementedError(f"{what} is not supported")


def cast(input, dtype):
    return native.convert(input, _resolve(dtype), _kind(input))


def is_floating_point(input):
    return native.is_float(input.dtype)


def is_tensor(obj):
    return isinstance(obj, ms.Tensor)


def dtype(input_x):
    return input_x.dtype


def _floating(x):
    if native.is_tensor(x) and native.is_float(x.dtype):
        return x
    return cast(x, float64 if _kind(x) == "array" else float32)


def _binary(name, on_bools=None):
    def operator(input, other):
        pair = native.promote(input, other)
        if pair[0].dtype is not bool_:
            return native.op(name, pair)
        if on_bools:
            return native.op(on_bools, pair)
        return native.op(name, (cast(pair[0], int32), cast(pair[1], int32)))

    return operator


def _on_floats(name):
    return lambda input: native.op(name, (_floating(input),))


def _on_bools(name):
    return lambda input, other: native.op(name, (cast(input, bool_), cast(other, bool_)))


add, sub, mul = _binary("add", "or"), _binary("sub"), _binary("mul", "and")
maximum, minimum = _binary("max", "or"), _binary("min", "and")
bitwise_and, bitwise_or, bitwise_xor = _binary("bit_and", "and"), _binary("bit_or", "or"), _binary("bit_xor", "xor")
equal, less, less_equal = _binary("equal"), _binary("less"), _binary("less_equal")
greater, greater_equal = _binary("greater"), _binary("greater_equal")
fmod, _quotient, _power = _binary("rem"), _binary("div"), _binary("pow")
logical_and, logical_or, logical_xor = _on_bools("and"), _on_bools("or"), _on_bools("xor")
sqrt, rsqrt, exp, log, erf, reciprocal, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, sigmoid = [
    _on_floats(name)
    for name in "sqrt rsqrt exp log erf reciprocal sin cos tan asin acos atan sinh cosh tanh sigmoid".split()
]
asinh, acosh, atanh = _on_floats("asinh"), _on_floats("acosh"), _on_floats("atanh")


def logical_not(input):
    return native.op("not", (cast(input, bool_),))


def not_equal(input, other):
    return logical_not(equal(input, other))


def abs(input):
    return native.op("abs", (_tensor(input),))


def neg(input):
    return native.op("neg", (_tensor(input),))


def sign(input):
    return native.op("sign", (_tensor(input),))


def square(input):
    return mul(input, input)


def pow(input, exponent):
    return _power(input, exponent)


def remainder(input, other):
    return native.op("mod", native.promote(input, other))


def log1p(input):
    return _like(log(add(cast(input, float64), 1)), _floating(input))


def expm1(input):
    return _like(sub(exp(cast(input, float64)), 1), _floating(input))


def log2(input):
    return div(log(input), math.log(2))


def log10(input):
    return div(log(input), math.log(10))


def atan2(input, other):
    return native.op("atan2", native.promote(_floating(input), other))


def isnan(input):
    return native.op("is_nan", (_floating(input),))


def isinf(input):
    return equal(abs(_floating(input)), math.inf)


def isfinite(input):
    return less(abs(_floating(input)), math.inf)


def _rounding(name, x):
    return native.op(name, (x,)) if native.is_float(x.dtype) else _like(x, x)


def floor(input):
    return _rounding("floor", input)


def ceil(input):
    return _rounding("ceil", input)


def frac(x):
    return sub(x, trunc(x))


def logit(input, eps=None):
    input = input if eps is None else clamp(input, eps, 1 - eps)
    return log(input / (1 - input))


def addcmul(input, tensor1, tensor2, value=1):
    return input + tensor1 * tensor2 * value


def addcdiv(input, tensor1, tensor2, value=1):
    return input + tensor1 / tensor2 * value


def truncate_div(x, y):
    return div(x, y, rounding_mode="trunc")


def identity(input_x):
    return _like(input_x, input_x)


def trunc(input):
    return mul(sign(input), floor(abs(input)))


def addn(x):
    return py.sum(x[1:], x[0])


def lerp(input, end, weight):
    return add(input, mul(sub(end, input), weight))


def erfc(input):
    return _like(sub(1, erf(cast(input, float64))), _floating(input))


def isclose(input, other, rtol=1e-5, atol=1e-8):
    return equal(input, other) | (isfinite(other) & (abs(input - other) <= atol + rtol * abs(other)))


def nan_to_num(input, nan=None, posinf=None, neginf=None):
    largest = {float16: 65504.0, float32: 3.4028234663852886e38, float64: 1.7976931348623157e308}[input.dtype]
    replaced = masked_fill(input, input == math.inf, largest if posinf is None else posinf)
    replaced = masked_fill(replaced, input == -math.inf, -largest if neginf is None else neginf)
    return masked_fill(replaced, isnan(input), nan or 0)


def stop_gradient(value):
    return value


def assign(variable, value):
    native.replace(variable, variable._in_place(broadcast_to(_like(value, variable), variable.shape)))
    return variable


def depend(value, expr):
    return value


def round(input, *, decimals=0):
    return div(round(mul(input, 10.0**decimals)), 10.0**decimals) if decimals else _rounding("round", input)


def div(input, other, *, rounding_mode=None):
    x, y = native.promote(input, other)
    if rounding_mode is None:
        return native.op("div", (_floating(x), _floating(y)))
    if rounding_mode not in ("floor", "trunc"):
        raise ValueError(f"rounding_mode must be None, 'floor' or 'trunc', but is {rounding_mode!r}")
    return floor_div(x, y) if rounding_mode == "floor" else trunc(_quotient(x, y))


def floor_div(x, y):
    x, y = native.promote(x, y)
    return floor(_quotient(x, y)) if native.is_float(x.dtype) else _quotient(sub(x, remainder(x, y)), y)


def where(condition, input, other):
    if _tensor(condition).dtype is not bool_:
        raise TypeError(f"the condition must be of Bool, but is of {condition.dtype}")
    chosen = native.op("where", (condition, *native.promote(input, other)))
    return _like(chosen, chosen)


def masked_fill(input_x, mask, value):
    return where(mask, _like(value, input_x), input_x)


def clamp(input, min=None, max=None):
    if min is None and max is None:
        raise ValueError("at least one of min and max must be given")
    if native.is_float(input.dtype) and not native.is_tensor(min) and not native.is_tensor(max):
        return native.op("clip", [input] + [None if bound is None else _like(bound, input) for bound in (min, max)])
    input = input if min is None else maximum(input, min)
    return input if max is None else minimum(input, max)


def clip_by_value(x, clip_value_min=None, clip_value_max=None):
    return _like(clamp(x, clip_value_min, clip_value_max), x)


eq, ne, lt, le, gt, ge = equal, not_equal, less, less_equal, greater, greater_equal
subtract, multiply, divide, true_divide, floor_divide, floor_mod = sub, mul, div, div, floor_div, remainder
negative, absolute, clip, select = neg, abs, clamp, where
tensor_add, tensor_sub, tensor_mul, tensor_div, tensor_pow = add, sub, mul, div, pow
