# Recurrent layers and their single steps. The weights have PyTorch's names and order of gates.


def _step(mode, x, state, weight_ih, weight_hh, bias_ih, bias_hh):
    h = state[0] if mode == "lstm" else state
    fresh, recalled = ops.dense(x, weight_ih, bias_ih), ops.dense(h, weight_hh, bias_hh)
    if mode == "lstm":
        entry, forget, candidate, exit = ops.chunk(fresh + recalled, 4, 1)
        c = ops.sigmoid(forget) * state[1] + ops.sigmoid(entry) * ops.tanh(candidate)
        return ops.sigmoid(exit) * ops.tanh(c), c
    if mode == "gru":
        fresh, recalled = ops.chunk(fresh, 3, 1), ops.chunk(recalled, 3, 1)
        reset, update = ops.sigmoid(fresh[0] + recalled[0]), ops.sigmoid(fresh[1] + recalled[1])
        candidate = ops.tanh(fresh[2] + reset * recalled[2])
        return candidate + update * (h - candidate)
    return ops.tanh(fresh + recalled) if mode == "tanh" else ops.relu(fresh + recalled)


# For each mode: the graph's cell, and where that finds each of its gates.
_CELLS = {
    "lstm": ("lstm", (0, 3, 1, 2)),
    "gru": ("gru_linear_before_reset", (1, 0, 2)),
    "tanh": ("rnn", (0,)),
    "relu": (None, (0,)),
}
_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def _add_weights(cell, suffix, input_size, gates, dtype):
    rows = cell.hidden_size * gates
    for name, shape in zip(_WEIGHTS, ((rows, input_size), (rows, cell.hidden_size), rows, rows)):
        setattr(cell, name + suffix, _parameter(None, shape, dtype) if cell.has_bias or "weight" in name else None)


class RNNCellBase(Cell):
    def __init__(self, input_size, hidden_size, has_bias, num_chunks, dtype=float32):
        super().__init__()
        self.input_size, self.hidden_size, self.has_bias = input_size, hidden_size, has_bias
        _add_weights(self, "", input_size, num_chunks, dtype)


class LSTMCell(RNNCellBase):
    _mode = "lstm"

    def __init__(self, input_size, hidden_size, has_bias=True, dtype=float32):
        super().__init__(input_size, hidden_size, has_bias, len(_CELLS[self._mode][1]), dtype)

    def construct(self, x, hx):
        return _step(self._mode, x, hx, *[getattr(self, name) for name in _WEIGHTS])


class GRUCell(LSTMCell):
    _mode = "gru"


class RNNCell(LSTMCell):
    def __init__(self, input_size, hidden_size, has_bias=True, nonlinearity="tanh", dtype=float32):
        self._mode = {"tanh": "tanh", "relu": "relu"}[nonlinearity]
        super().__init__(input_size, hidden_size, has_bias, dtype)
        self.nonlinearity = nonlinearity

    def construct(self, x, hx):
        return _step(self.nonlinearity, x, hx, *[getattr(self, name) for name in _WEIGHTS])


class _Recurrent(Cell):
    _internals = ("rnn", "w_ih_list", "w_hh_list", "b_ih_list", "b_hh_list")

    def __init__(
        self,
        input_size,
        hidden_size,
        num_layers=1,
        has_bias=True,
        batch_first=False,
        dropout=0.0,
        bidirectional=False,
        dtype=float32,
    ):
        super().__init__()
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.has_bias, self.batch_first, self.bidirectional = has_bias, batch_first, bidirectional
        self._ways = ("", "_reverse") if bidirectional else ("",)
        for layer in range(num_layers):
            for way in self._ways:
                width = hidden_size * len(self._ways) if layer else input_size
                _add_weights(self, f"_l{layer}{way}", width, len(_CELLS[self._mode][1]), dtype)
        # MindSpore lists the parameters here, so it does not use one that takes their place.
        self._weights = [
            [[getattr(self, f"{name}_l{layer}{way}") for name in _WEIGHTS] for way in self._ways]
            for layer in range(num_layers)
        ]

    def construct(self, x, hx=None, seq_length=None):
        self._check_internals()
        _require(bool(self.bidirectional) == (len(self._ways) == 2), f"changing the directions of a {self.cls_name}")
        if x.ndim != 3:
            raise ValueError(f"the input must have 3 dimensions, but has the shape {x.shape}")
        x, ways, finals = x.swapaxes(0, 1) if self.batch_first else x, len(self._ways), []
        shape = (self.num_layers * ways, x.shape[1], self.hidden_size)
        states = [] if hx is None else list(hx) if self._mode == "lstm" else [hx]
        if any([ops._differ(state.shape, shape) for state in states]):
            raise ValueError(f"the state must have the shape {shape}, but has {states[0].shape}")
        for layer in range(self.num_layers):
            weights = [way if self.has_bias else way[:2] + [None, None] for way in self._weights[layer]]
            run = self._unrolled if self._mode == "relu" else self._fused
            steps, *final = run(x, weights, [state[layer * ways : (layer + 1) * ways] for state in states], seq_length)
            x = ops.flatten(steps.swapaxes(1, 2), start_dim=2)
            finals.append(final)
        finals = tuple([ops.concat(parts) for parts in zip(*finals)])
        return x.swapaxes(0, 1) if self.batch_first else x, finals if self._mode == "lstm" else finals[0]

    def _fused(self, x, weights, states, lengths):
        cell, order = _CELLS[self._mode]

        def stacked(kind):
            gates = [ops.chunk(way[kind], len(order)) for way in weights]
            return ops.stack([ops.concat([parts[gate] for gate in order]) for parts in gates])

        bias = ops.concat([stacked(2), stacked(3)], 1) if self.has_bias else None
        operands = [x, stacked(0), stacked(1), bias, None if lengths is None else lengths.astype(int32)] + states
        direction = "both" if self.bidirectional else "forward"
        return native.op("recurrent", operands, 3 if cell == "lstm" else 2, cell=cell, direction=direction)

    def _unrolled(self, x, weights, states, lengths):
        _require(lengths is None, "seq_length with the nonlinearity 'relu'")
        steps, finals = [], []
        for way, step in enumerate((1, -1)[: len(weights)]):
            h, outputs = states[0][way] if states else ops.zeros((x.shape[1], self.hidden_size), x.dtype), []
            for row in ops.unstack(x)[::step]:
                h = _step(self._mode, row, h, *weights[way])
                outputs.append(h)
            steps, finals = steps + [ops.stack(outputs[::step])], finals + [h]
        return ops.stack(steps, 1), ops.stack(finals)


class LSTM(_Recurrent):
    _mode = "lstm"


class GRU(_Recurrent):
    _mode = "gru"


class RNN(_Recurrent):
    def __init__(self, *args, nonlinearity="tanh", **kwargs):
        self._mode = {"tanh": "tanh", "relu": "relu"}[nonlinearity]
        super().__init__(*args, **kwargs)
