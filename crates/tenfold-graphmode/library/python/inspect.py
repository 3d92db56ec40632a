# The part of `inspect` by which a package finds out which version of a function it has.


class Parameter:
    POSITIONAL_ONLY, POSITIONAL_OR_KEYWORD, VAR_POSITIONAL, KEYWORD_ONLY, VAR_KEYWORD = range(5)

    class empty:
        pass

    def __init__(self, name, kind, default=empty):
        self.name, self.kind, self.default = name, kind, default


class Signature:
    empty = Parameter.empty

    def __init__(self, parameters):
        self.parameters = {parameter.name: parameter for parameter in parameters}


def signature(callee):
    if isclass(callee):
        callee = native.bind(callee.__init__, callee)
    elif not isinstance(callee, function):
        callee = callee.__call__
    bound = int(ismethod(callee))
    callee = native.parts(callee)[0] if bound else callee
    while hasattr(callee, "__wrapped__"):
        callee = callee.__wrapped__
    return Signature([Parameter(*entry) for entry in native.signature(callee)][bound:])


def isclass(value):
    return isinstance(value, type)


def ismethod(value):
    return native.is_method(native.need(value))


def isfunction(value):
    return isinstance(value, function) and not ismethod(value)
