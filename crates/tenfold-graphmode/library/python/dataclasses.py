# Data classes, as a network's configuration uses them.


class field:
    def __init__(self, *, default=NotImplemented, default_factory=None, repr=True, metadata=None):
        self.default, self.factory = default, default_factory


def dataclass(cls=None, *, frozen=False, repr=True, eq=True, unsafe_hash=False, slots=False):
    if cls is None:
        return lambda cls: dataclass(cls, eq=eq)
    names = cls._fields = tuple(
        {**dict(zip(getattr(cls, "_fields", ()), getattr(cls, "_fields", ()))), **getattr(cls, "__annotations__", {})}
    )

    def initialize(self, *args, **kwargs):
        if len(args) > len(names) or not all([name in names[len(args) :] for name in kwargs]):
            raise TypeError(f"{cls.__name__} takes the fields {names}")
        for name, value in {
            **dict(zip(names, [getattr(cls, name, NotImplemented) for name in names])),
            **dict(zip(names, args)),
            **kwargs,
        }.items():
            if isinstance(value, field):
                value = value.factory() if value.factory else value.default
            if value is NotImplemented:
                raise TypeError(f"{cls.__name__}() lacks the argument '{name}'")
            setattr(self, name, value)
        getattr(self, "__post_init__", lambda: None)()

    if "__init__" not in dict(native.attributes(cls)):
        cls.__init__ = initialize
    if eq:
        cls.__eq__ = lambda self, other: type(other) is type(self) and asdict(self) == asdict(other)
    return cls


def asdict(value):
    return {name: getattr(value, name) for name in value._fields}


def replace(value, /, **changes):
    return type(value)(**{**asdict(value), **changes})
