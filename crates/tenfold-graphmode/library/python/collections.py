# The `collections` module.

OrderedDict = dict


class defaultdict(dict):
    def __init__(self, default_factory=None, /, *entries, **named):
        self.default_factory = default_factory
        dict.update(self, *entries, **named)

    def __missing__(self, key):
        if self.default_factory is None:
            raise KeyError(key)
        self[key] = self.default_factory()
        return self[key]

    def copy(self):
        return defaultdict(self.default_factory, self)


class _Record:
    """A named tuple. Its class has `_fields` and `_field_defaults`."""

    def __init__(self, *args, **kwargs):
        given = {**self._field_defaults, **dict(zip(self._fields, args)), **kwargs}
        if len(args) > len(self._fields) or set(given) != set(self._fields):
            raise TypeError(f"{type(self).__name__} takes the fields {self._fields}")
        for name in self._fields:
            setattr(self, name, given[name])
        self.__plain__ = tuple([given[name] for name in self._fields])

    def __iter__(self):
        return tuple([getattr(self, name) for name in self._fields])

    def __len__(self):
        return len(self._fields)

    def __getitem__(self, index):
        return tuple(self)[index]

    def __eq__(self, other):
        return isinstance(other, (tuple, _Record)) and tuple(self) == tuple(other)

    def _asdict(self):
        return dict(zip(self._fields, self))

    def _replace(self, **changes):
        return type(self)(**{**self._asdict(), **changes})


def namedtuple(typename, field_names, *, defaults=None):
    class Named(_Record):
        _fields = tuple(field_names.replace(",", " ").split() if isinstance(field_names, str) else field_names)

    Named._field_defaults = dict(zip(Named._fields[::-1], tuple(defaults or ())[::-1]))
    Named.__name__ = typename
    return Named
