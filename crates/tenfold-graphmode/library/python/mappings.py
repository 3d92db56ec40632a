# Dicts and sets.


def _to_change(mapping):
    # Compiled code changes a copy of a plain dict, but would change this one on every path of a condition.
    if native.is_compiling() and native.is_object(mapping):
        raise NotImplementedError(f"changing a {type(mapping).__name__} in construct is not supported")
    return native.plain(mapping)


class dict:
    """An instance of a subclass is an object around a plain dict. As in Python, these methods bypass its own."""

    _wraps_plain = True

    def __new__(cls, /, *entries, **named):
        if cls is dict:
            made = {}
            made.update(*entries, **named)
            return made
        made = native.new(cls)
        native.store(made, "__plain__", {})
        return made

    def update(self, entries=(), /, **named):
        for key, value in (*(entries.items() if isinstance(entries, dict) else entries), *named.items()):
            _to_change(self)[key] = value

    __init__ = update

    @classmethod
    def fromkeys(cls, keys, value=None):
        return cls([(key, value) for key in keys])

    def keys(self):
        return native.tuple(native.plain(self))

    __iter__ = keys

    def values(self):
        return native.tuple(native.parts(native.plain(self))[1::2])

    def items(self):
        return zip(dict.keys(self), dict.values(self))

    def get(self, key, default=None):
        plain = native.plain(self)
        return plain[key] if key in plain else default

    def copy(self):
        return {**self}

    def __len__(self):
        return native.len(native.plain(self))

    def __contains__(self, key):
        return key in native.plain(self)

    def __getitem__(self, key):
        plain = native.plain(self)
        return self.__missing__(key) if key not in plain and hasattr(type(self), "__missing__") else plain[key]

    def __setitem__(self, key, value):
        _to_change(self)[key] = value

    def __delitem__(self, key):
        dict.pop(self, key)

    def __or__(self, other):
        return {**self, **other}

    def __repr__(self):
        return repr(native.plain(self))

    def __eq__(self, other):
        is_alike = isinstance(other, dict) and len(self) == len(other)
        return is_alike and all([key in other and other[key] == value for key, value in dict.items(self)])

    def setdefault(self, key, default=None):
        plain = _to_change(self)
        plain[key] = plain.get(key, default)
        return plain[key]

    def pop(self, key, *default):
        plain = _to_change(self)
        value = plain.get(key, default[0]) if default else plain[key]
        native.remove_key(plain, key)
        return value

    def clear(self):
        for key in dict.keys(self):
            native.remove_key(_to_change(self), key)


class set:
    def __new__(cls, items=()):
        return native.set(_members(items))

    def __eq__(self, other):
        return isinstance(other, set) and len(self) == len(other) == len(self | other)

    def union(self, other):
        return native.set(native.parts(self) + _members(other))

    def intersection(self, other):
        return native.set([item for item in _members(other) if item in self])

    def difference(self, other):
        other = set(other)
        return native.set([item for item in native.parts(self) if item not in other])

    def issubset(self, other):
        return not self.difference(other)

    __or__, __and__, __sub__, __le__ = union, intersection, difference, issubset

    def add(self, item):
        if item not in self:
            native.push(self, item)

    def update(self, items):
        for item in _members(items):
            self.add(item)

    def discard(self, item):
        native.remove_key(self, item)

    def remove(self, item):
        if not native.remove_key(self, item):
            raise KeyError(item)


frozenset = set


def _members(items):
    """For a use in which the order does not matter, so that a set will do."""
    return native.parts(items) if isinstance(items, set) else native.list(items)
