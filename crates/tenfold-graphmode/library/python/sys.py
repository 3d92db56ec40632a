# The `sys` module.

from collections import namedtuple

maxsize = 9223372036854775807
version_info = namedtuple("version_info", "major minor micro")(3, 11, 0)


class _Modules:
    def __contains__(self, name):
        return native.module(name) is not None

    def get(self, name, default=None):
        return native.module(name) or default

    def __getitem__(self, name):
        if name not in self:
            raise KeyError(name)
        return native.module(name)


modules = _Modules()


def exit(status=None):
    raise RuntimeError(f"the program exits with {status!r}")
