# The names that only describe a program: those of `typing`, `abc`, `collections.abc`, `numbers` and `warnings`.

from collections import _Record

annotations = absolute_import = division = print_function = None
TYPE_CHECKING = False
Dict, List, Set, Tuple = dict, list, set, tuple


class ABC:
    pass


class ABCMeta:
    pass


class Generic:
    pass


class NamedTuple(_Record):
    def __init_subclass__(cls):
        cls._fields = tuple(cls.__annotations__)
        cls._field_defaults = {name: getattr(cls, name) for name in cls._fields if hasattr(cls, name)}


class Callable:
    _stands_for = (function, type)


class Sequence:
    _stands_for = (tuple, list, str)


class Iterable:
    _stands_for = (tuple, list, str, dict, set)


class Mapping:
    _stands_for = dict


class Number:
    _stands_for = (int, float)


class Integral:
    _stands_for = int


class Any:
    _stands_for = None


Real, Protocol = Number, Generic
Optional = Union = Type = Literal = Any


def TypeVar(name, *constraints, **options):
    return Any


def abstractmethod(function):
    return function


def warn(message, *args, **options):
    pass


filterwarnings = simplefilter = warn
