# Enumerations, as Python 3.11 has them.


class auto:
    pass


class Enum:
    """A member of one that also derives from `str`, `int` or `float` wraps its value, and so works as that."""

    _wraps_plain = True

    def __init_subclass__(cls):
        if cls.__init__ is not Enum.__init__:
            raise NotImplementedError("an enumeration with its own __init__ is not supported")
        cls.__new__, cls.__members__ = _by_value, {}
        for name in cls._assigned:
            value = getattr(cls, name)
            if not name.startswith("_") and not isinstance(value, function):
                cls.__members__[name] = _member(cls, name, cls._automatic(name) if isinstance(value, auto) else value)
                setattr(cls, name, cls.__members__[name])

    @classmethod
    def _automatic(cls, name):
        return max([member.value for member in cls], default=0) + 1

    def __init__(self, value):
        pass

    def __bool__(self):
        return native.plain(self) is self or bool(self.value)

    def __repr__(self):
        return f"{type(self).__name__}.{self.name}"


class _PrintsItsValue(Enum):
    def __str__(self):
        return str(self.value)


class IntEnum(int, _PrintsItsValue):
    pass


class StrEnum(str, _PrintsItsValue):
    @classmethod
    def _automatic(cls, name):
        return name.lower()


def _member(cls, name, value):
    """A second name for a value is an alias."""
    for member in cls:
        if member.value == value:
            return member
    member = native.new(cls)
    for kind in (str, int, float):
        if issubclass(cls, kind):
            value = member.__plain__ = kind(value)
    member.name, member.value = name, value
    return member


def _by_value(cls, value):
    for member in cls:
        if member is value or member.value == value:
            return member
    member = cls._missing_(value) if hasattr(cls, "_missing_") else None
    if member is None:
        raise ValueError(f"{value!r} is not a valid {cls.__name__}")
    return member


def unique(enumeration):
    return enumeration
