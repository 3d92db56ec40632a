# Cells that hold other cells.


class _Container(Cell):
    def __len__(self):
        return len(self._cells)

    def __iter__(self):
        return self._cells.values()

    def _prefix(self):
        """What the names of the parameters inside have before their cell's key. It is empty if there are none."""
        named = []
        for key in self._cells:
            if len(named) < 2:
                named += [(key, parameter.name.split(".")) for parameter in self._cells[key].get_parameters()[:1]]
        places = [at for at, part in enumerate(named[0][1]) if part == named[0][0]] if named else []
        confirmed = [at for at in places if len(named) > 1 and named[1][1][at : at + 1] == [named[1][0]]]
        return "".join([part + "." for part in named[0][1][: (confirmed or places[-1:])[0]]]) if places else ""

    def _put(self, key, cell, prefix):
        self.insert_child_to_cell(key, cell)
        if self._auto_prefix:
            self._cells[key].update_parameters_name(f"{prefix}{key}.")

    def append(self, cell):
        self._put(str(len(self)), cell, self._prefix())

    def __setitem__(self, index, cell):
        self._put(self._cells.keys()[index], cell, self._prefix())


class SequentialCell(_Container):
    def __init__(self, *args):
        super().__init__()
        cells = args[0] if len(args) == 1 and not isinstance(args[0], Cell) else args
        for key, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            self._put(str(key), cell, "")
        self.cell_list = list(self)

    # A cell that is set as an attribute does not join the list, and so does not run.
    def append(self, cell):
        super().append(cell)
        self.cell_list = list(self)

    def __setitem__(self, index, cell):
        super().__setitem__(index, cell)
        self.cell_list = list(self)

    def __getitem__(self, index):
        if not isinstance(index, slice):
            return self._cells.values()[index]
        return (
            self._cells.values()[index] if native.is_compiling() else SequentialCell(dict(self._cells.items()[index]))
        )

    def construct(self, input_data):
        for cell in self.cell_list:
            input_data = cell(input_data)
        return input_data


class CellList(_Container):
    _compiles_as = tuple

    def __init__(self, cells=(), *, auto_prefix=True):
        super().__init__(auto_prefix)
        self.extend(cells)

    def __getitem__(self, index):
        picked = self._cells.values()[index]
        return CellList(picked) if isinstance(index, slice) and not native.is_compiling() else picked

    def extend(self, cells):
        prefix = self._prefix()
        for cell in cells:
            self._put(str(len(self)), cell, prefix)
        return self

    __iadd__ = extend

    def insert(self, index, cell):
        cells, prefix = list(self), self._prefix()
        cells.insert(index, cell)
        for position in range(len(cells))[index - (index < 0) :]:
            self._put(str(position), cells[position], prefix)


class CellDict(_Container):
    _compiles_as = dict

    def __init__(self, cells=(), *, auto_prefix=True):
        super().__init__(auto_prefix)
        self.update(cells)

    def __iter__(self):
        return self._cells.keys()

    def __contains__(self, key):
        return key in self._cells

    def __getitem__(self, key):
        return self._cells[key]

    def __setitem__(self, key, cell):
        self._put(key, cell, self._prefix())

    def keys(self):
        return self._cells.keys()

    def values(self):
        return self._cells.values()

    def items(self):
        return self._cells.items()

    def update(self, cells):
        for key, cell in cells.items() if hasattr(cells, "items") else cells:
            self[key] = cell
