# The finite iterators of `itertools`.


class chain:
    def __new__(cls, *iterables):
        return chain.from_iterable(iterables)

    @staticmethod
    def from_iterable(iterables):
        return tuple([item for items in iterables for item in items])


def zip_longest(*iterables, fillvalue=None):
    columns = map(list, iterables)
    length = max(map(len, columns), default=0)
    return zip(*[column + [fillvalue] * (length - len(column)) for column in columns])


def repeat(item, times):
    return (item,) * times


def product(*iterables, repeat=1):
    rows = [()]
    for items in iterables * repeat:
        rows = [row + (item,) for row in rows for item in items]
    return tuple(rows)


def accumulate(items, func=lambda a, b: a + b):
    totals = []
    for item in items:
        totals.append(func(totals[-1], item) if totals else item)
    return tuple(totals)
