# A program sees an empty environment, so that its graph is the same on every machine.

environ = {}


def getenv(key, default=None):
    return environ.get(key, default)
