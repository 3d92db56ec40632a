# The builtin functions. Those that give an iterator in Python give a tuple, as they do in graph mode.


def isinstance(value, classes):
    return native.isinstance(value, classes)


def len(value):
    return native.len(value)


def super(cls, receiver):
    return native.super(cls, receiver)


def hasattr(owner, name):
    return native.find_attribute(owner, name) != ()


def setattr(owner, name, value):
    native.setattr(owner, name, value)


def delattr(owner, name):
    owner.__delattr__(name)


def globals():
    return _Attributes(native.globals())


def eval(text):
    return native.eval(text)


def callable(value):
    return isinstance(value, (function, type)) or hasattr(type(value), "__call__")


def divmod(a, b):
    return a // b, a % b


def pow(base, exponent):
    return base**exponent


def reversed(items):
    return native.tuple(items)[::-1]


def map(function, *iterables):
    return native.tuple([function(*items) for items in zip(*iterables)])


def filter(function, items):
    return native.tuple([item for item in items if (function or bool)(item)])


def issubclass(cls, bases):
    return any([issubclass(cls, base) for base in bases]) if isinstance(bases, tuple) else native.issubclass(cls, bases)


def getattr(owner, name, *default):
    return (native.find_attribute(owner, name) + default)[0] if default else native.getattr(owner, name)


def range(start, stop=None, step=1):
    for bound in (start, stop, step):
        if native.is_compiling() and native.is_tensor(bound) and hasattr(bound, "asnumpy"):
            raise TypeError("the bounds of a range must be integers, but one is a Tensor")
    start, stop = (0, start) if stop is None else (start, stop)
    if native.is_static(start) and native.is_static(stop):
        return native.range(start, stop, step)
    if not (isinstance(start, int) and isinstance(stop, int) and native.int(step)):
        raise TypeError("the bounds of a range must be integers, and its step must not be zero")
    return _ComputedRange(start, stop, step)


class _ComputedRange:
    """A range whose bounds only a run gives. A `for` loop over it becomes a loop of the graph."""

    def __init__(self, start, stop, step):
        self.position, self.stop, self.step = start, stop, step

    def __iter__(self):
        raise NotImplementedError("a range whose bounds only a run gives is supported only in 'for'")

    def _cursor(self):
        return _ComputedRange(self.position, self.stop, self.step)

    def has_next(self):
        return self.position < self.stop if self.step > 0 else self.position > self.stop

    def advance(self):
        item, self.position = self.position, self.position + self.step
        return item


def enumerate(items, start=0):
    items = native.list(items)
    return native.tuple([(start + index, items[index]) for index in native.range(0, native.len(items), 1)])


def zip(*iterables, strict=False):
    columns = [native.list(items) for items in iterables]
    count = native.len(columns[0]) if columns else 0
    for column in columns:
        if native.len(column) != count:
            if strict:
                raise ValueError("the arguments of zip() differ in length")
            count = min(count, native.len(column))
    return native.tuple([native.tuple([column[index] for column in columns]) for index in native.range(0, count, 1)])


def any(items):
    for item in items:
        if item:
            return True
    return False


def all(items):
    for item in items:
        if not item:
            return False
    return True


def sum(items, start=0):
    for item in items:
        start = start + item
    return start


def abs(value):
    return value.__abs__() if hasattr(value, "__abs__") else -value if value < 0 else value + 0


def round(value, ndigits=None):
    if native.is_tensor(value) and (hasattr(value, "asnumpy") or not native.is_static(value)):
        return value.__round__(ndigits)
    if isinstance(value, int):
        return value if ndigits is None or ndigits >= 0 else int(round(value / 10**-ndigits)) * 10**-ndigits
    if ndigits is None:
        return int(native.math("round", value))
    return float(native.decimal(value, ndigits, False)) if ndigits >= 0 else float(round(int(value), ndigits))


def _extreme(name, values, key, default, is_better):
    if len(values) == 1 and native.is_compiling() and hasattr(values[0], "asnumpy") and values[0].ndim == 1:
        return getattr(values[0], name)()
    values = _members(values[0]) if len(values) == 1 else values
    if not values:
        if "default" in default:
            return default["default"]
        raise ValueError(f"{name}() arg is an empty sequence")
    best = values[0]
    for value in values[1:]:
        best = value if (is_better(key(value), key(best)) if key else is_better(value, best)) else best
    return best


def max(*values, key=None, **default):
    return _extreme("max", values, key, default, lambda a, b: a > b)


def min(*values, key=None, **default):
    return _extreme("min", values, key, default, lambda a, b: a < b)


def sorted(items, *, key=None, reverse=False):
    items, keys, result = _members(items), [], []
    for item in items[::-1] if reverse else items:
        rank, low, high = key(item) if key else item, 0, len(keys)
        while low < high:
            middle = (low + high) // 2
            is_before = bool(rank < keys[middle])
            if not native.is_static(is_before):
                raise NotImplementedError("sorting values that only a run gives is not supported")
            low, high = (low, middle) if is_before else (middle + 1, high)
        keys.insert(low, rank)
        result.insert(low, item)
    return result[::-1] if reverse else result


class iter:
    def __init__(self, items):
        self.items, self.position = native.tuple(items), 0

    def __iter__(self):
        rest, self.position = self.items[self.position :], len(self.items)
        return rest


def next(iterator, *default):
    if not isinstance(iterator, iter):
        raise NotImplementedError("next() is supported only on what iter() gives")
    if iterator.position == len(iterator.items):
        if default:
            return default[0]
        raise StopIteration()
    iterator.position += 1
    return iterator.items[iterator.position - 1]


# What has no part in a network, and what would tell of the machine.
open, input, bytes, bytearray, complex, id, hash, __file__ = [
    native.missing(f"'{name}'") for name in "open input bytes bytearray complex id hash __file__".split()
]
