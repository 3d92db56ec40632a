# Sorting, searching and testing.


def sort(a, axis=-1):
    return array(ops.sort(array(a), axis)[0])


def argsort(a, axis=-1, kind=None):
    return array(ops.argsort(array(a), axis), int64)


def argmax(a, axis=None):
    return array(ops.argmax(array(a), axis))


def argmin(a, axis=None):
    return array(ops.argmin(array(a), axis), int64)


def nonzero(a):
    return ops.nonzero(array(a), as_tuple=True)


def unique(ar, return_index=False, return_inverse=False, return_counts=False):
    values, *extras = native.op("unique", (ravel(ar),), 4, sorted=True)
    wanted = [extra for extra, is_wanted in zip(extras, (return_index, return_inverse, return_counts)) if is_wanted]
    return (values, *wanted) if wanted else values


def any(a, axis=None, *, keepdims=False):
    return array(ops.any(array(a), axis, keepdims))


def all(a, axis=None, *, keepdims=False):
    return array(ops.all(array(a), axis, keepdims))


def allclose(a, b, rtol=1e-5, atol=1e-8):
    return bool(all(ops.isclose(array(a), array(b), rtol, atol)))


def array_equal(a1, a2):
    return shape(a1) == shape(a2) and bool(all(equal(a1, a2)))
