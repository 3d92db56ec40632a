# The `math` module.

pi, e, tau, inf, nan = 3.141592653589793, 2.718281828459045, 6.283185307179586, float("inf"), float("nan")


def sqrt(x):
    return native.math("sqrt", x)


def exp(x):
    return native.math("exp", x)


def log(x, base=None):
    return native.math("log", x) if base is None else log(x) / log(base)


def log2(x):
    return native.math("log2", x)


def log10(x):
    return native.math("log10", x)


def sin(x):
    return native.math("sin", x)


def cos(x):
    return native.math("cos", x)


def tan(x):
    return native.math("tan", x)


def atan(x):
    return native.math("atan", x)


def tanh(x):
    return native.math("tanh", x)


def floor(x):
    return int(native.math("floor", x))


def ceil(x):
    return int(native.math("ceil", x))


def trunc(x):
    return int(x)


def fabs(x):
    return abs(float(x))


def pow(x, y):
    return float(x) ** y


def isnan(x):
    return x != x


def isinf(x):
    return abs(x) == inf


def gcd(a, b):
    return gcd(b, a % b) if b else abs(a)


def prod(items, *, start=1):
    for item in items:
        start = start * item
    return start


def lcm(a, b):
    return abs(a * b) // gcd(a, b) if a and b else 0


def isqrt(n):
    root = int(sqrt(n))
    return root - (root * root > n)


def radians(x):
    return x * (pi / 180)
