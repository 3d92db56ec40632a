# Attention and the layers of a transformer.


def _additive(mask, dtype):
    """A mask as what it adds to the scores. In one of bools, True hides a key."""
    return ops.masked_fill(ops.zeros(mask.shape, dtype), mask, float("-inf")) if mask.dtype is bool_ else mask


class MultiheadAttention(Cell):
    _internals = ("add_zero_attn", "bias_k", "bias_v")

    def __init__(
        self,
        embed_dim,
        num_heads,
        dropout=0.0,
        has_bias=True,
        add_bias_kv=False,
        add_zero_attn=False,
        kdim=None,
        vdim=None,
        batch_first=False,
        dtype=float32,
    ):
        super().__init__()
        _require(not add_bias_kv and not add_zero_attn, "add_bias_kv or add_zero_attn")
        if embed_dim % num_heads:
            raise ValueError(f"embed_dim {embed_dim} is not divisible by num_heads {num_heads}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.batch_first, widths = batch_first, (embed_dim, kdim or embed_dim, vdim or embed_dim)
        is_packed = widths == (embed_dim,) * 3
        self.in_proj_weight = _parameter(None, (3 * embed_dim, embed_dim), dtype) if is_packed else None
        for name, width in zip("qkv", widths):
            setattr(self, name + "_proj_weight", None if is_packed else _parameter(None, (embed_dim, width), dtype))
        self.in_proj_bias = _parameter("zeros", 3 * embed_dim, dtype) if has_bias else None
        self.out_proj = Dense(embed_dim, embed_dim, has_bias=has_bias, dtype=dtype)

    def construct(
        self, query, key, value, key_padding_mask=None, need_weights=True, attn_mask=None, average_attn_weights=True
    ):
        self._check_internals()
        is_batched = query.ndim == 3
        inputs = [
            x[None] if not is_batched else x if self.batch_first else x.swapaxes(0, 1) for x in (query, key, value)
        ]
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        weights = separate if self.in_proj_weight is None else ops.chunk(self.in_proj_weight, 3)
        biases = (None,) * 3 if self.in_proj_bias is None else ops.chunk(self.in_proj_bias, 3)
        batch, heads = inputs[0].shape[0], self.num_heads
        head_size = self.embed_dim // heads
        q, k, v = [
            ops.dense(*parts).reshape(batch, -1, heads, head_size).swapaxes(1, 2)
            for parts in zip(inputs, weights, biases)
        ]
        scores = q @ k.swapaxes(2, 3) * head_size**-0.5
        if attn_mask is not None:
            mask = _additive(attn_mask, scores.dtype)
            scores = scores + (mask if mask.ndim == 2 else mask.reshape(scores.shape))
        if key_padding_mask is not None:
            scores = scores + _additive(key_padding_mask, scores.dtype).reshape(batch, 1, 1, k.shape[2])
        shares = ops.softmax(scores)
        output = self.out_proj((shares @ v).swapaxes(1, 2).reshape(batch, -1, self.embed_dim))
        output = output[0] if not is_batched else output if self.batch_first else output.swapaxes(0, 1)
        if not need_weights:
            return (output,)
        shares = shares.mean(1) if average_attn_weights else shares
        return output, shares if is_batched else shares[0]


class _TransformerLayer(Cell):
    _internals = ("dropout", "dropout1", "dropout2", "dropout3")

    def __init__(
        self,
        d_model,
        nhead,
        dim_feedforward=2048,
        dropout=0.1,
        activation="relu",
        layer_norm_eps=1e-5,
        batch_first=False,
        norm_first=False,
        dtype=float32,
    ):
        super().__init__()
        self._settings = (
            d_model,
            nhead,
            dim_feedforward,
            dropout,
            activation,
            layer_norm_eps,
            batch_first,
            norm_first,
            dtype,
        )
        for name in self._attentions:
            setattr(self, name, MultiheadAttention(d_model, nhead, batch_first=batch_first, dtype=dtype))
        self.dense1 = Dense(d_model, dim_feedforward, dtype=dtype)
        self.dense2 = Dense(dim_feedforward, d_model, dtype=dtype)
        for number in range(1, len(self._attentions) + 2):
            setattr(self, f"norm{number}", LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype))
        self.activation = (
            {"relu": ops.relu, "gelu": ops.gelu}[activation] if isinstance(activation, str) else activation
        )
        self.norm_first = norm_first

    def _residual(self, x, norm, branch):
        return x + branch(norm(x)) if self.norm_first else norm(x + branch(x))

    def _feed_forward(self, x):
        self._check_internals()
        return self.dense2(self.activation(self.dense1(x)))

    def _attend_to_self(self, x, mask, padding_mask):
        return self._residual(x, self.norm1, lambda x: self.self_attn(x, x, x, padding_mask, False, mask)[0])


class TransformerEncoderLayer(_TransformerLayer):
    _attentions = ("self_attn",)

    def construct(self, src, src_mask=None, src_key_padding_mask=None):
        return self._residual(self._attend_to_self(src, src_mask, src_key_padding_mask), self.norm2, self._feed_forward)


class TransformerDecoderLayer(_TransformerLayer):
    _attentions = ("self_attn", "multihead_attn")

    def construct(
        self, tgt, memory, tgt_mask=None, memory_mask=None, tgt_key_padding_mask=None, memory_key_padding_mask=None
    ):
        def attend_to_memory(x):
            return self.multihead_attn(x, memory, memory, memory_key_padding_mask, False, memory_mask)[0]

        x = self._residual(self._attend_to_self(tgt, tgt_mask, tgt_key_padding_mask), self.norm2, attend_to_memory)
        return self._residual(x, self.norm3, self._feed_forward)


class _TransformerStack(Cell):
    def __init__(self, layers, norm):
        super().__init__()
        self.layers, self.num_layers, self.norm = CellList(layers), len(layers), norm

    def _through_layers(self, x, *args):
        for layer in self.layers:
            x = layer(x, *args)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_TransformerStack):
    def __init__(self, encoder_layer, num_layers, norm=None):
        super().__init__([TransformerEncoderLayer(*encoder_layer._settings) for _ in range(num_layers)], norm)

    def construct(self, src, src_mask=None, src_key_padding_mask=None):
        return self._through_layers(src, src_mask, src_key_padding_mask)


class TransformerDecoder(_TransformerStack):
    def __init__(self, decoder_layer, num_layers, norm=None):
        super().__init__([TransformerDecoderLayer(*decoder_layer._settings) for _ in range(num_layers)], norm)

    def construct(
        self, tgt, memory, tgt_mask=None, memory_mask=None, tgt_key_padding_mask=None, memory_key_padding_mask=None
    ):
        return self._through_layers(tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)


class Transformer(Cell):
    def __init__(
        self,
        d_model=512,
        nhead=8,
        num_encoder_layers=6,
        num_decoder_layers=6,
        dim_feedforward=2048,
        dropout=0.1,
        activation="relu",
        custom_encoder=None,
        custom_decoder=None,
        layer_norm_eps=1e-5,
        batch_first=False,
        norm_first=False,
        dtype=float32,
    ):
        super().__init__()
        settings = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first, dtype

        def norm():
            return LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)

        self.encoder = custom_encoder or TransformerEncoder(
            TransformerEncoderLayer(*settings), num_encoder_layers, norm()
        )
        self.decoder = custom_decoder or TransformerDecoder(
            TransformerDecoderLayer(*settings), num_decoder_layers, norm()
        )

    def construct(
        self,
        src,
        tgt,
        src_mask=None,
        tgt_mask=None,
        memory_mask=None,
        src_key_padding_mask=None,
        tgt_key_padding_mask=None,
        memory_key_padding_mask=None,
    ):
        memory = self.encoder(src, src_mask, src_key_padding_mask)
        return self.decoder(tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
