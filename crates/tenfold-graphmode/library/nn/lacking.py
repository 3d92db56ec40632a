# Layers that the library lacks. Each is still a class of cells, so that a program can name it, test for it and make it.


class _Lacking(Cell):
    def __init__(self, *args, **kwargs):
        Cell.__init__(self)

    def construct(self, *args, **kwargs):
        native.need(self._missing)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        native.need(self._missing)


def _lacking_layer(missing):
    class Lacking(_Lacking):
        _missing = missing

    return Lacking


_lacking_layers = {}


def _stand_in(name, missing):
    # Other names may be no layers, or the bases of layers that are there.
    if name[0] not in "ABCDEFGHIJKLMNOPQRSTUVWXYZ" or name.endswith("Base"):
        return missing
    if name not in _lacking_layers:
        _lacking_layers[name] = _lacking_layer(missing)
        _lacking_layers[name].__name__ = name
    return _lacking_layers[name]
