# `Cell`, and MindSpore's rules for naming parameters.

import mindspore.ops as ops
from mindspore import Parameter, ParameterTuple, Tensor, bool_, float32, int32
from mindspore.common.initializer import initializer
from mindspore.ops import _channels_first, _require


def _parameter(init, shape, dtype=float32):
    return Parameter(initializer("normal" if init is None else init, shape, dtype))


class _provided:
    """An attribute that MindSpore's layer has and this one does without. It is made when a subclass reads it."""

    def __init__(self, make):
        self.make = make

    def __get__(self, cell, owner):
        return self if cell is None else self.make(cell)


def _primitive(kind, **attributes):
    return _provided(lambda cell: kind(**attributes))


class Cell:
    training, phase = False, "predict"
    _casts_inputs = False
    # MindSpore builds a layer from attributes that these layers do without, such as its primitives. A layer names
    # those that decide its result, and refuses to run once a program has set one.
    _internals, _replaced_internal = (), None

    def __init__(self, auto_prefix=True, flags=None):
        native.store(self, "_cells", {})
        native.store(self, "_params", {})
        native.store(self, "_auto_prefix", auto_prefix)

    def __call__(self, *args, **kwargs):
        if self._casts_inputs:
            args = [x.float() if isinstance(x, Tensor) and ops.is_floating_point(x) else x for x in args]
        return self.construct(*args, **kwargs)

    def construct(self, *args, **kwargs):
        raise AttributeError(f"{type(self).__name__} defines no construct")

    def __setattr__(self, name, value):
        if native.is_compiling() and hasattr(self, "_is_prepared"):
            _require(getattr(self, name, None) is None, f"changing the attribute '{name}' of a cell in construct")
        elif native.is_missing(value):
            # It may be a cell, which a loop over the cells must not pass by.
            if hasattr(self, "_cells"):
                self._forget(name)
                self._cells[name] = _lacking_layer(value)()
        elif native.isinstance(value, Cell):
            if self._auto_prefix:
                value.update_parameters_name(name + ".")
            self._cells[name] = value
        elif native.isinstance(value, Parameter):
            self.insert_param_to_cell(name, value)
        elif native.isinstance(value, ParameterTuple):
            for item in value:
                item.name = f"Parameter${len(self._params)}" if item.name == "Parameter" else item.name
                self._params[item.name] = item
        elif hasattr(self, "_cells") and (name in self._params or name in self._cells):
            if name in self._params and native.isinstance(value, Tensor):
                self._params[name].set_data(value)
                return
            if value is not None:
                kind = "parameter" if name in self._params else "cell"
                raise TypeError(f"the {kind} '{name}' cannot be replaced by a {type(value).__name__}")
            self._forget(name)
        if name in self._internals:
            native.store(self, "_replaced_internal", name)
        native.store(self, name, value)

    def __delattr__(self, name):
        self._forget(name)
        object.__delattr__(self, name)

    def _forget(self, name):
        native.remove_key(self._cells, name)
        native.remove_key(self._params, name)

    def _check_internals(self):
        if self._replaced_internal is not None:
            _require(False, f"changing the attribute '{self._replaced_internal}' of a {self.cls_name}")

    @property
    def cls_name(self):
        return type(self).__name__

    def insert_child_to_cell(self, child_name, child_cell):
        if native.is_missing(child_cell):
            child_cell = _lacking_layer(child_cell)()
        if not native.isinstance(child_cell, Cell):
            raise TypeError(f"a child must be a Cell, but is a {type(child_cell).__name__}")
        self._cells[child_name] = child_cell
        native.store(self, child_name, child_cell)

    def insert_param_to_cell(self, param_name, param):
        if param is not None:
            param.name = param_name if param.name == "Parameter" else param.name
            self._params[param_name] = param
        native.store(self, param_name, param)

    def _walk(self, path, found):
        if self not in found:
            found[self] = path
            for name in self._cells:
                self._cells[name]._walk(f"{path}.{name}" if path else name, found)
        return found

    def cells_and_names(self, cells=None, name_prefix=""):
        return [(path, cell) for cell, path in self._walk(name_prefix, {}).items()]

    def _parameter_paths(self, prefix="", expand=True):
        """Each parameter's first path of attributes."""
        paths, cells = {}, self._walk(prefix, {}) if expand and self._cells else {self: prefix}
        for cell in cells:
            for name in cell._params:
                if cell._params[name] not in paths:
                    paths[cell._params[name]] = f"{cells[cell]}.{name}" if cells[cell] else name
        return paths

    def update_parameters_name(self, prefix="", recurse=True):
        paths = self._parameter_paths("", recurse)
        for parameter in paths:
            parameter.name = prefix + paths[parameter]

    def parameters_and_names(self, name_prefix="", expand=True):
        return [(path, parameter) for parameter, path in self._parameter_paths(name_prefix, expand).items()]

    def cells(self):
        return self._cells.values()

    def name_cells(self):
        return dict(self._cells)

    def get_parameters(self, expand=True):
        return list(self._parameter_paths("", expand))

    def trainable_params(self, recurse=True):
        return [p for p in self.get_parameters(recurse) if p.requires_grad]

    def parameters_dict(self, recurse=True):
        return {p.name: p for p in self.get_parameters(recurse)}

    def apply(self, fn):
        for cell in self.cells():
            cell.apply(fn)
        fn(self)
        return self

    def to_float(self, dst_type):
        _require(dst_type is float32, f"to_float({dst_type})")
        self._casts_inputs = True
        return self

    # A network is always compiled for inference, and for one device.
    def set_train(self, mode=True):
        return self

    def set_grad(self, requires_grad=True):
        return self

    def init_parameters_data(self, auto_parallel_mode=False):
        pass

    def recompute(self, **options):
        pass

    def add_flags(self, **flags):
        _require("fp16" not in flags and "bf16" not in flags, "the flag for half precision")
        return self

    add_flags_recursive = add_flags

    def _prepare_to_compile(self):
        """The parameters' names and the parameters, in turn. If names clash, all are renamed after their paths."""
        for cell in self._walk("", {}):
            native.store(cell, "training", False)
            native.store(cell, "_is_prepared", True)
        parameters = self.get_parameters()
        if len(set([parameter.name for parameter in parameters])) < len(parameters):
            self.update_parameters_name()
        return [part for parameter in parameters for part in (parameter.name, parameter)]
