# `logging` and `mindspore.log`. Like `print`, they write nothing.

NOTSET, DEBUG, INFO, WARNING, ERROR, CRITICAL = range(0, 60, 10)


def _ignore(*args, **options):
    pass


debug = info = warning = warn = error = exception = critical = log = basicConfig = _ignore


class Logger:
    handlers = ()
    debug = info = warning = warn = error = exception = critical = log = _ignore
    setLevel = addHandler = removeHandler = addFilter = _ignore

    def __init__(self, name, level=NOTSET):
        self.name, self.level = name, level


def getLogger(name="root"):
    return Logger(name)
