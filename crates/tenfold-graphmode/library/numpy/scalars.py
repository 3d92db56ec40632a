# Single numbers, and facts about arrays and their types.

import math

intp = int_ = int64


def _scalars_of(has_kind):
    class Scalar:
        def _stands_for(value):
            return isinstance(value, ndarray) and value.ndim == 0 and has_kind(value.dtype)

    return Scalar


generic = _scalars_of(lambda kind: True)
number = _scalars_of(lambda kind: kind is not bool_)
floating = _scalars_of(lambda kind: native.is_float(kind))
integer = _scalars_of(lambda kind: kind is not bool_ and not native.is_float(kind))


def shape(a):
    return array(a).shape


def ndim(a):
    return array(a).ndim


def isscalar(element):
    return isinstance(element, (int, float, str, generic))


def dtype(kind):
    return _resolve(kind, None, float64)


def gcd(x1, x2):
    return array(math.gcd(array(x1).item(), array(x2).item()))


def lcm(x1, x2):
    return array(math.lcm(array(x1).item(), array(x2).item()))


class finfo:
    def __init__(self, kind):
        kind = dtype(kind)
        fraction_bits, top_exponent = {float16: (10, 15), float32: (23, 127), float64: (52, 1023)}[kind]
        self.bits, self.eps = native.bits(kind), array(2.0**-fraction_bits, kind)
        self.max = array((2 - 2.0**-fraction_bits) * 2.0**top_exponent, kind)
        self.min, self.tiny = -self.max, array(2.0 ** (1 - top_exponent), kind)


class iinfo:
    def __init__(self, kind):
        kind = dtype(kind)
        self.bits = native.bits(kind)
        half = 1 << (self.bits - native.is_signed(kind) - 1)
        self.max = half - 1 + half
        self.min = -self.max - 1 if native.is_signed(kind) else 0
