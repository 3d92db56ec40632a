# The builtin types. The evaluator holds their values, and finds their methods here.


class object:
    def __new__(cls, *args, **kwargs):
        return native.new(cls)

    def __init__(self):
        pass

    def __init_subclass__(cls):
        pass

    def __getattribute__(self, name):
        own = dict(native.attributes(self))
        if name in own:
            return own[name]
        value = getattr(type(self), name)
        if isinstance(value, property):
            return value.fget(self)
        return native.bind(value, self) if isinstance(value, function) and not native.is_method(value) else value

    def __setattr__(self, name, value):
        native.store(self, name, value)

    def __delattr__(self, name):
        native.store(self, name)

    def __format__(self, spec):
        return _format(self, spec)


class NotImplemented:
    pass


class NoneType:
    pass


class function:
    __doc__ = None


class type:
    def __new__(cls, value):
        return native.type(value)

    def __getitem__(self, key):
        # Except in an enumeration, this is an alias of a type, such as `list[int]`.
        return self.__members__[key] if hasattr(self, "__members__") else self

    def __iter__(self):
        if not hasattr(self, "__members__"):
            raise TypeError("'type' object is not iterable")
        return [member for name, member in self.__members__.items() if member.name == name]

    def __len__(self):
        return len(tuple(self))

    def __contains__(self, member):
        return member in tuple(self)

    def __or__(self, other):
        if native.is_compiling():
            raise TypeError("a union of types is not supported in compiled code; use a tuple")

        class Union:
            _stands_for = self, NoneType if other is None else other

        return Union


class property:
    def __init__(self, fget=None, fset=None):
        self.fget, self.fset = fget, fset

    def __get__(self, instance, owner):
        return self if instance is None else self.fget(instance)

    def setter(self, fset):
        return property(self.fget, fset)

    def __set__(self, instance, value):
        if self.fset is None:
            raise AttributeError("this property has no setter")
        self.fset(instance, value)


class _Attributes:
    """An object's `__dict__`. Its order is not kept, so it cannot be listed."""

    def __init__(self, owner):
        self.owner = owner

    def __getitem__(self, name):
        return dict(native.attributes(self.owner))[name]

    def __setitem__(self, name, value):
        native.store(self.owner, name, value)

    def __contains__(self, name):
        return name in dict(native.attributes(self.owner))

    def get(self, name, default=None):
        return self[name] if name in self else default

    def update(self, entries=(), /, **named):
        for name, value in dict(entries, **named).items():
            self[name] = value


object.__dict__ = property(_Attributes)


class staticmethod:
    def __init__(self, function):
        self.__func__ = function

    def __get__(self, instance, owner):
        return self.__func__


class classmethod(staticmethod):
    def __get__(self, instance, owner):
        return native.bind(self.__func__, owner)


class int:
    def __new__(cls, value=0):
        if native.is_missing(value):
            return value
        return native.int(value) if native.is_static(value) else value._as_number(native.dtype("i64"))


class bool(int):
    def __new__(cls, value=False):
        return native.truth(value)


class float:
    def __new__(cls, value=0.0):
        if native.is_missing(value):
            return value
        return native.float(value) if native.is_static(value) else value._as_number(native.dtype("f32"))

    @staticmethod
    def fromhex(text):
        digits, _, exponent = text.lower().lstrip("+-").replace("0x", "").partition("p")
        whole, _, fraction = digits.partition(".")
        number = 0.0
        for digit in whole + fraction:
            number = number * 16 + "0123456789abcdef".index(digit)
        return (-number if text[0] == "-" else number) / 16.0 ** len(fraction) * 2.0 ** int(exponent or 0)

    def is_integer(self):
        return self % 1 == 0


class slice:
    def __new__(cls, *bounds):
        return native.slice(None, bounds[0], None) if len(bounds) == 1 else native.slice(*(bounds + (None,))[:3])

    def indices(self, length):
        step = 1 if self.step is None else native.int(self.step)
        low, high = (0, length) if step > 0 else (-1, length - 1)

        def clamp(bound, default):
            if bound is None:
                return default
            bound = native.int(bound)
            bound = bound + length if bound < 0 else bound
            return low if bound < low else high if bound > high else bound

        return clamp(self.start, low if step > 0 else high), clamp(self.stop, high if step > 0 else low), step


class _Sequence:
    def __contains__(self, value):
        return any([item is value or item == value for item in self])

    def count(self, value):
        return len([0 for item in self if item is value or item == value])

    def index(self, value):
        for position, item in enumerate(self):
            if item is value or item == value:
                return position
        raise ValueError(f"{value!r} is not in the {type(self).__name__}")


class tuple(_Sequence):
    def __new__(cls, items=()):
        return native.tuple(items)


class list(_Sequence):
    def __new__(cls, items=()):
        return native.list(items)

    def append(self, item):
        native.push(self, item)

    def extend(self, items):
        self[native.len(self) :] = items

    def insert(self, index, item):
        self[index:index] = [item]

    def remove(self, value):
        self.pop(self.index(value))

    def reverse(self):
        self[:] = self[::-1]

    def sort(self, *, key=None, reverse=False):
        self[:] = sorted(self, key=key, reverse=reverse)

    def clear(self):
        self[:] = []

    def copy(self):
        return self[:]

    def pop(self, index=-1):
        item = self[index]
        self[index : index + 1 or None] = []
        return item

    def __delitem__(self, index):
        if isinstance(index, slice):
            self[index] = []
        else:
            self.pop(index)


class BaseException:
    def __init__(self, *args):
        self.args = args

    def __str__(self):
        return ", ".join([str(arg) for arg in self.args])


class Exception(BaseException):
    pass


class ArithmeticError(Exception):
    pass


class AssertionError(Exception):
    pass


class AttributeError(Exception):
    pass


class ImportError(Exception):
    pass


class LookupError(Exception):
    pass


class NameError(Exception):
    pass


class OSError(Exception):
    pass


class RuntimeError(Exception):
    pass


class StopIteration(Exception):
    pass


class SyntaxError(Exception):
    pass


class TypeError(Exception):
    pass


class ValueError(Exception):
    pass


class IndexError(LookupError):
    pass


class KeyError(LookupError):
    pass


class ModuleNotFoundError(ImportError):
    pass


class NotImplementedError(RuntimeError):
    pass


class OverflowError(ArithmeticError):
    pass


class RecursionError(RuntimeError):
    pass


class ZeroDivisionError(ArithmeticError):
    pass


class FileNotFoundError(OSError):
    pass


class Warning(Exception):
    pass


class UserWarning(Warning):
    pass


DeprecationWarning = FutureWarning = RuntimeWarning = UserWarning
IOError = OSError
Ellipsis = ...
