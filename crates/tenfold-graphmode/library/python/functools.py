# The `functools` module.


class partial:
    def __init__(self, func, /, *args, **keywords):
        self.func, self.args, self.keywords = func, args, keywords

    def __call__(self, /, *args, **keywords):
        return self.func(*self.args, *args, **{**self.keywords, **keywords})


def reduce(function, items, *initial):
    result, *rest = (*initial, *items)
    for item in rest:
        result = function(result, item)
    return result


def wraps(wrapped):
    return lambda wrapper: update_wrapper(wrapper, wrapped)


def update_wrapper(wrapper, wrapped):
    if not native.is_missing(wrapped):
        for name in ("__name__", "__qualname__", "__module__"):
            if hasattr(wrapped, name):
                setattr(wrapper, name, getattr(wrapped, name))
    wrapper.__wrapped__ = wrapped
    return wrapper


def cache(function):
    results = {}

    def cached(*args, **kwargs):
        key = args, kwargs.items()
        if key not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    # A tensor of a body of control flow must not be kept for another.
    return lambda *args, **kwargs: (function if native.is_compiling() else cached)(*args, **kwargs)


def lru_cache(maxsize=128, typed=False):
    return cache(maxsize) if callable(maxsize) else cache


class cached_property:
    def __init__(self, function):
        self.function = function

    def __get__(self, instance, owner):
        if instance is None:
            return self
        value = self.function(instance)
        if not native.is_compiling():
            native.store(instance, self.function.__name__, value)
        return value
