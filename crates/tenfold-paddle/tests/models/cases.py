"""Small uses of each operator, by family. Each takes the inputs below as attributes of `v`."""

from typing import Any

import numpy as np
import paddle as P
import paddle.nn.functional as F
from paddle.base.layer_helper import LayerHelper
from paddle.vision import ops as V

# A value of a program, whose class differs between the two versions.
Value = Any

IS_PIR = P.__version__ >= "3"

# As Paddle's quantizers do, the program declares this weight as floats, and the file of weights holds bytes.
STORED_AS_BYTES = "levels"


def inputs():
    """Each input's value, and the axes whose sizes the model leaves open."""
    random = np.random.default_rng(0)

    def real(*shape):
        return random.standard_normal(shape).astype("float32")

    corners = random.uniform(0, 12, (2, 12, 2)).astype("float32")
    boxes = np.concatenate([corners, corners + random.uniform(8, 14, corners.shape).astype("float32")], -1)
    return {
        "a": (real(2, 3) * 3, [0]),
        "b": (real(2, 3), [0]),
        "row": (real(3), []),
        "cube": (real(2, 3, 4), [0]),
        "halves": (np.float32([-2.5, -0.5, 0.5, 1.5, 2.4]), []),
        "odd": (np.float32([np.nan, np.inf, -np.inf, 1]), []),
        "i": (np.int64([[7, -7, 5], [-4, 0, 9]]), [0]),
        "j": (np.int64([2, 3, -4]), []),
        "ids": (np.int64([1, 0, 1]), [0]),
        "image": (real(1, 2, 5, 7), [0, 2, 3]),
        "fixed": (real(1, 2, 6, 5), []),
        "last": (real(1, 5, 4, 2), [0]),
        "deep": (real(1, 4, 2, 2), [0]),
        "volume": (real(1, 2, 3, 3, 4), [0]),
        "kernel": (real(2, 2, 3, 3), []),
        "size": (np.int32([7, 3]), []),
        "grid": (real(1, 2, 3, 2), [0]),
        "moves": (real(1, 36, 2, 2), []),
        "boxes": (boxes, [0]),
        "scores": (random.uniform(0, 1, (2, 3, 12)).astype("float32"), [0]),
        "head": (real(1, 16, 2, 3), [0, 2, 3]),
        "steps": (real(2, 3, 4), [0, 1]),
        "lengths": (np.int64([3, 2]), [0]),
        "strip": (real(1, 1, 2, 90), [2, 3]),
        # Whole coordinates give boxes that are inverted, flat, equal, and just apart.
        "odd_boxes": (random.integers(0, 5, (2, 12, 4)).astype("float32") / 2, [0]),
        "objectness": (random.uniform(0, 1, (2, 3, 2, 2)).astype("float32"), [0]),
        "deltas": (real(2, 12, 2, 2), [0]),
        "pictures": (np.float32([[18, 24, 0.5], [20, 16, 2]]), [0]),
        "counts": (np.int32([7, 5]), [0]),
        "features": (real(1, 8, 4, 4), [0]),
    }


def raw(operator, slots, outputs=("Out",), **attributes):
    """An operator of the .pdmodel format that Paddle 3 has no function for. Gives its float outputs."""
    helper = LayerHelper(operator)
    made = {
        slot: helper.create_variable_for_type_inference("int32" if slot != outputs[0] else "float32")
        for slot in outputs
    }
    helper.append_op(type=operator, inputs=slots, outputs=made, attrs=attributes)
    return list(made.values())


def multiclass_nms(v, score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, background_label, boxes=None):
    boxes = v.boxes if boxes is None else boxes
    attributes = dict(
        score_threshold=score_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        normalized=normalized,
        nms_eta=1.0,
        background_label=background_label,
    )
    if IS_PIR:
        return P._C_ops.multiclass_nms3(boxes, v.scores, None, *attributes.values())
    return raw("multiclass_nms3", {"BBoxes": boxes, "Scores": v.scores}, ("Out", "Index", "NmsRoisNum"), **attributes)


def counted_loop(v):
    def step(turn, x):
        return [turn + 1, P.concat([x, x[:1] * 2])]

    return P.static.nn.while_loop(lambda turn, x: turn < 3, step, [P.zeros([1], "int64"), v.a])


def growing_sum(v):
    """A value of the loop starts as one number, as does one that a traced program first sets there."""
    a = v.a
    return P.static.nn.while_loop(
        lambda turn, _: turn < 2, lambda turn, total: [turn + 1, total + a], [P.zeros([1], "int64"), P.ones([1])]
    )


def loop_of_no_turn(v):
    a = v.a
    limit = -a.abs().sum()
    start = [P.zeros([]), P.ones([1])]
    return P.static.nn.while_loop(lambda turn, _: turn < limit, lambda turn, total: [turn + 1, total + a], start)[1]


def array_loop(v):
    first = P.zeros([1], "int64")
    array = P.tensor.array_write(v.row, first)

    def step(turn, array):
        P.tensor.array_write(P.tensor.array_read(array, turn) * 2, turn + 1, array)
        return [turn + 1, array]

    _, array = P.static.nn.while_loop(lambda turn, _: turn < 3, step, [P.zeros([1], "int64"), array])
    P.tensor.array_write(v.row + 1, first, array)
    return [P.tensor.manipulation.tensor_array_to_tensor(array, 0, True)[0], P.tensor.array_length(array)]


def branch(v, sign):
    _ = v.a, v.b, v.row  # An input cannot be declared inside a branch.

    def inner():
        return P.static.nn.cond(v.b.sum() > 0, lambda: v.a * 2, lambda: v.a - 1)

    return P.static.nn.cond(v.a.sum() * sign > 0, lambda: [inner(), v.row + 1], lambda: [v.a[:1], v.row * 3])


def recurrent(layer, v, **more):
    layer.eval()
    return P.utils.flatten(layer(v.steps, **more))


def assigned(x, index, value):
    return P.static.setitem(x + 0, index, value)


def ranked_loop(first: Value, added: Value) -> Value:
    """The value has the rank of `first` before the loop, and that of `added` after each turn."""

    def step(turn: Value, value: Value) -> list[Value]:
        return [turn + 1, value.sum() + added]

    return P.static.nn.while_loop(lambda turn, _: turn < 2, step, [P.zeros([1], "int64"), first + 0])[1] * 2


def call(operator: str, slots: dict[str, Any], outputs: list[str], **attributes: Any) -> list[Value]:
    """An operator that has no function. Its slots and attributes come in the order of Paddle 3's arguments."""
    if IS_PIR:
        return P.utils.flatten(getattr(P._C_ops, operator)(*slots.values(), *attributes.values()))
    helper = LayerHelper(operator)
    integers = ("Index", "Num")
    made = [helper.create_variable_for_type_inference("int32" if o.endswith(integers) else "float32") for o in outputs]
    given = {slot: value for slot, value in slots.items() if value is not None}
    helper.append_op(type=operator, inputs=given, outputs=dict(zip(outputs, made, strict=True)), attrs=attributes)
    return made


def proposals(v: Any, *settings: float) -> list[Value]:
    anchors = v.boxes[0].reshape([2, 2, 3, 4])
    variances = P.full_like(anchors, 0.3)
    return V.generate_proposals(v.objectness, v.deltas, v.pictures[:, :2], anchors, variances, *settings, True)


def first_proposals(v: Any) -> list[Value]:
    anchors = v.boxes[0].reshape([2, 2, 3, 4])
    slots = {"Scores": v.objectness, "BboxDeltas": v.deltas, "ImInfo": v.pictures, "Anchors": anchors}
    slots["Variances"] = P.full_like(anchors, 0.3)
    settings = {"pre_nms_topN": 9, "post_nms_topN": 6, "nms_thresh": 0.6, "min_size": 5.0, "eta": 1.0}
    return call("generate_proposals", slots, ["RpnRois", "RpnRoiProbs", "RpnRoisNum"], **settings)


def collected(v: Any) -> list[Value]:
    slots = {
        "MultiLevelRois": [v.boxes[0], v.boxes[1]],
        "MultiLevelScores": [v.scores[level, 0].unsqueeze(1) for level in (0, 1)],
        "MultiLevelRoIsNum": [v.counts, v.counts.flip(0)],
    }
    return call("collect_fpn_proposals", slots, ["FpnRois", "RoisNum"], post_nms_topN=7)


def second_stage(v: Any, most: int, eta: float, background: int) -> list[Value]:
    slots = {"BBoxes": v.boxes.transpose([1, 0, 2]), "Scores": v.scores[:, 0].transpose([1, 0]), "RoisNum": v.counts}
    settings = {"score_threshold": 0.1, "nms_top_k": 6, "keep_top_k": most, "nms_threshold": 0.6, "normalized": False}
    outputs = ["Out", "Index", "NmsRoisNum"]
    return call("multiclass_nms3", slots, outputs, **settings, nms_eta=eta, background_label=background)


def stored(values: Any, name: str | None = None) -> Value:
    """A weight of the model."""
    array = np.asarray(values, "float32")
    return P.static.create_parameter(array.shape, "float32", name, default_initializer=P.nn.initializer.Assign(array))


def linear(operator: str, x: Value, scales: list[float], axis: int, bits: int, rounding: int, observes: bool) -> Value:
    slots = {"X": x, "Scale": stored(scales), "ZeroPoint": stored([0] * len(scales))}
    slots |= {"InAccum": stored([0]), "InState": stored([0])}
    bounds = {"qmin": -(2 ** (bits - 1)), "qmax": 2 ** (bits - 1) - 1} if IS_PIR else {}
    modes = {"round_type": rounding, "is_test": True, "only_observer": observes}
    return call(operator, slots, ["Y"], quant_axis=axis, bit_length=bits, **bounds, **modes)[0]


def linear_pair(
    x: Value, scales: list[float], axis: int, bits: int = 8, rounding: int = 0, only_observes: bool = False
) -> list[Value]:
    levels = linear("quantize_linear", x, scales, axis, bits, rounding, only_observes)
    if IS_PIR:
        return [levels]  # Paddle 3.3's executor runs the kernel of quantize_linear for dequantize_linear too.
    return [levels, linear("dequantize_linear", levels, scales, axis, bits, rounding, only_observes)]


def minifloats(x: Value, top: int) -> Value:
    """Paddle 3 takes two of the greatest levels for those of 8-bit floats."""
    slots = {"X": x, "Scale": stored([2.5]), "ZeroPoint": stored([0]), "InAccum": stored([0]), "InState": stored([0])}
    modes = {"round_type": 0, "is_test": True, "only_observer": False}
    return call("quantize_linear", slots, ["Y"], quant_axis=-1, bit_length=8, qmin=-top, qmax=top, **modes)[0]


def filters() -> np.ndarray:
    """Whole numbers that fit a byte."""
    return np.random.default_rng(1).integers(-127, 128, (4, 8, 3, 3))


def linear_weights() -> Value:
    return linear("dequantize_linear", stored(filters(), STORED_AS_BYTES), [0.1, 0.2, 0.3, 0.4], 0, 8, 0, False)


def quantizer(operator: str, x: Value, scale: float | None = None, axis: int | None = None, bits: int = 8) -> list:
    slots: dict[str, Any] = {"X": x}
    settings: dict[str, Any] = {"bit_length": bits, "round_type": 1}
    if scale is not None:
        is_average = "average" in operator
        slots |= {"InScale": stored([scale])} | dict.fromkeys(["InAccum", "InState"] if is_average else ["Iter"])
        settings = {"moving_rate": 0.9} if is_average else {"window_size": 9}
        settings |= {"bit_length": bits, "is_test": True, "round_type": 1}
    if axis is not None:
        settings |= {"quant_axis": axis}
    return call(operator, slots, ["Out", "OutScale"], **settings)


def by_stored_channels(x: Value) -> Value:
    """Outside of training, this operator reads its output of scales."""
    helper = LayerHelper("fake_channel_wise_quantize_abs_max")
    outputs = {"Out": helper.create_variable_for_type_inference("float32"), "OutScale": stored([2.5, 1, 4])}
    helper.append_op(type=helper.layer_type, inputs={"X": x}, outputs=outputs, attrs={"quant_axis": 1, "is_test": True})
    return outputs["Out"]


def fake_layer(x: Value, operator: str, scale: float | None) -> Value:
    weights = quantizer("fake_channel_wise_quantize_dequantize_abs_max", stored(np.sin(filters())), axis=0)[0]
    return F.conv2d(quantizer(operator, x, scale)[0], weights)


def frozen_layer(v: Any) -> list[Value]:
    """Its product is one of levels, and only the sums are scaled."""
    sums = F.conv2d(quantizer("fake_quantize_moving_average_abs_max", v.features, 2.5)[0], stored(filters()))
    slots = {"X": sums, "Scales": [stored([0.1, 0.2, 0.3, 0.4]), stored([2.5])]}
    return [
        *call(
            "fake_channel_wise_dequantize_max_abs", slots, ["Out"], quant_bits=[8, 8], quant_axis=0, x_num_col_dims=1
        ),
        *call("fake_dequantize_max_abs", {"X": sums, "Scale": stored([2.5])}, ["Out"], max_range=5e4),
    ]


def each(module, names, *operands):
    return {name: lambda v, name=name: getattr(module, name)(*(get(v) for get in operands)) for name in names.split()}


A, B, K, J = (lambda v: v.a), (lambda v: v.b), (lambda v: v.i), (lambda v: v.j)
resize = F.interpolate

FAMILIES = {
    "elementwise": {
        **each(
            F,
            "relu relu6 sigmoid silu swish gelu hardtanh hardswish hardsigmoid leaky_relu elu selu softplus mish "
            "log_sigmoid softsign tanhshrink hardshrink softshrink thresholded_relu softmax log_softmax",
            A,
        ),
        **each(P, "abs sign reciprocal exp expm1 erf sin cos tan atan sinh cosh tanh asinh floor ceil square stanh", A),
        **each(P, "sqrt rsqrt log log2 log10 log1p acosh", lambda v: v.a.abs() + 1),
        **each(P, "asin acos atanh", lambda v: v.a / 20),
        **each(P, "isnan isinf isfinite", lambda v: v.odd),
        **each(P, "add subtract multiply divide maximum minimum atan2 less_than less_equal greater_than", A, B),
        **each(
            P,
            "remainder floor_divide equal not_equal greater_equal bitwise_and bitwise_or bitwise_xor logical_and "
            "logical_or logical_xor",
            K,
            J,
        ),
        **each(P, "logical_not bitwise_not", K),
        "round": lambda v: P.round(v.halves),
        "float_division": lambda v: [P.remainder(v.a, v.b), P.floor_divide(v.a, v.b)],
        "variants": lambda v: [F.gelu(v.a, True), F.celu(v.a, 0.5), F.softplus(v.a, 2, 1), F.softmax(v.cube, 1)],
        "prelu": lambda v: [F.prelu(v.cube, v.row), F.prelu(v.a, v.row[:1]), F.prelu(v.last, v.row[:2], "NHWC")],
        "powers": lambda v: [v.a**2, P.pow(v.a.abs(), v.b), v.i**2],
        "scale": lambda v: [P.scale(v.a, 2, 1, False), P.scale(v.a, v.row[:1], 1), P.scale(v.i, 2.5, 1.5)],
        "clip": lambda v: [P.clip(v.a, -1, 2), P.clip(v.a, min=v.row[:1]), P.clip(v.i, max=3)],
        "casts": lambda v: [v.a.astype("int32"), v.i.astype("bool"), (v.a > 0).astype("float32")],
        "dropout": lambda v: [F.dropout(v.a, 0.3, training=False, mode="downscale_in_infer")],
        "where": lambda v: [P.where(v.a > 0, v.a, v.row), P.add_n([v.a, v.b, v.a])],
    },
    "windows": {
        "conv": lambda v: [
            F.conv2d(v.image, v.kernel, padding=[1, 0, 2, 1], stride=[2, 1]),
            F.conv2d(v.image, v.kernel, dilation=2, padding="SAME"),
        ],
        "conv_last": lambda v: F.conv2d(v.last, v.kernel, v.row[:2], padding=1, data_format="NHWC"),
        "conv1d": lambda v: F.conv1d(v.cube, v.cube[:2, :, :2].reshape([2, 3, 2]), padding=1),
        "conv3d": lambda v: F.conv3d(v.volume, v.kernel.unsqueeze(2), padding=[0, 1, 0]),
        "transposed": lambda v: [
            F.conv2d_transpose(v.image, v.kernel, stride=2, padding=1, output_padding=1),
            F.conv2d_transpose(v.fixed, v.kernel, stride=2, padding="SAME"),
            F.conv2d_transpose(v.fixed, v.kernel[:, :1], stride=2, groups=2, output_size=[14, 11]),
        ],
        "max_pool": lambda v: [
            F.max_pool2d(v.image, 3, 2, 1, ceil_mode=True),
            F.max_pool2d(v.image, 2, 2, 1, ceil_mode=True),
            F.max_pool2d(v.image, 2, 2, "SAME"),
            F.max_pool3d(v.volume, 2, 1),
        ],
        "average_pool": lambda v: [
            F.avg_pool2d(v.fixed, 3, 2, 1, ceil_mode=True, exclusive=False),
            F.avg_pool2d(v.fixed, 3, 2, "SAME", exclusive=False),
            F.avg_pool2d(v.image, 3, 2, [1, 0, 0, 2], exclusive=False),
            F.avg_pool2d(v.last, 2, 2, ceil_mode=True, data_format="NHWC"),
        ],
        "adaptive_pool": lambda v: [
            F.adaptive_avg_pool2d(v.image, [3, 2]),
            F.adaptive_avg_pool2d(v.fixed, [3, 1]),
            F.adaptive_avg_pool2d(v.image, [6, 1]),
            F.adaptive_max_pool2d(v.image, [2, 3]),
            F.adaptive_avg_pool2d(v.last, [2, 3], "NHWC"),
        ],
        "nearest": lambda v: [
            resize(v.image, scale_factor=2),
            resize(v.image, scale_factor=1.7),
            resize(v.image, v.size),
            resize(v.fixed, [9, 3]),
            resize(v.last, [3, 6], data_format="NHWC"),
        ],
        "linear": lambda v: [
            resize(v.image, v.size, mode="bilinear"),
            resize(v.image, scale_factor=1.5, mode="bilinear", align_mode=1),
            resize(v.image, [4, 9], mode="bilinear", align_corners=True),
            resize(v.image, scale_factor=0.7, mode="bilinear"),
            resize(v.volume, [2, 4, 3], mode="trilinear", data_format="NCDHW"),
            resize(v.last, [3, 6], mode="bilinear", data_format="NHWC"),
        ],
        "to_one_row": lambda v: [resize(v.image, [1, 3], mode="bilinear")],
        "barely_scaled": lambda v: [
            resize(v.image, scale_factor=1.1, mode="bilinear"),
            resize(v.image, scale_factor=1.1),
        ],
        "cubic": lambda v: [
            resize(v.image, [4, 9], mode="bicubic"),
            resize(v.image, [4, 9], mode="bicubic", align_corners=True),
        ],
        "unfold": lambda v: F.unfold(v.image, [2, 3], [2, 1], [1, 0, 0, 1], [1, 2]),
    },
    "layers": {
        "batch_norm": lambda v: [
            F.batch_norm(v.cube, v.row + 2, v.row.abs(), v.row + 1, v.row * 2),
            F.batch_norm(v.a, v.row + 2, v.row.abs(), v.row, v.row),
        ],
        "batch_statistics": lambda v: (
            F.batch_norm(v.cube, v.row + 0, v.row.abs(), v.row + 1, v.row * 2, use_global_stats=False) if IS_PIR else []
        ),
        "layer_norm": lambda v: [F.layer_norm(v.a, 3, v.row, v.row), F.layer_norm(v.cube, [3, 4], v.cube[0].flatten())],
        "other_norms": lambda v: [
            F.instance_norm(v.image),
            P.nn.GroupNorm(2, 4, weight_attr=P.nn.initializer.Normal())(v.deep),
            F.normalize(v.a),
        ],
        "matmul": lambda v: [
            P.matmul(v.a, v.b, transpose_y=True),
            P.matmul(v.cube, v.row, transpose_x=True),
            P.bmm(v.a.unsqueeze(1), v.cube),
        ],
        "products": lambda v: [
            P.dot(v.a, v.b),
            P.addmm(v.row[:1], v.a, v.cube[0], 0.5, 2),
            F.linear(v.a, v.cube[0], v.cube[0, 0]),
        ],
        "einsum": lambda v: P.einsum("bi,bij->bj", v.a, v.cube),
        "lstm": lambda v: recurrent(P.nn.LSTM(4, 2, 2, "bidirect"), v),
        "gru": lambda v: recurrent(P.nn.GRU(4, 2), v, sequence_length=v.lengths),
        "simple_rnn": lambda v: recurrent(P.nn.SimpleRNN(4, 2), v),
        "embedding": lambda v: [F.embedding(v.ids, v.cube[0], padding_idx=0), F.one_hot(v.ids, 3)],
        **each(P, "sum mean max min prod logsumexp argmax argmin cumsum", A),
        "along": lambda v: [
            v.cube.sum([0, -1], keepdim=True),
            v.cube.mean(1),
            P.amax(v.cube, -1),
            v.cube.argmax(1, keepdim=True, dtype="int32"),
            v.a.cumsum(1),
        ],
        "flags": lambda v: [(v.a > 0).sum(), (v.a > 0).any(1), (v.a > 0).all(0), v.i.astype("int32").sum(1)],
        "p_norm": lambda v: [P.linalg.norm(v.a, order, 1) for order in (0, 1, 2, 3, np.inf)],
        "sorting": lambda v: [*P.topk(v.cube, 2, 1, False), P.argsort(v.a, descending=True), P.sort(v.a, 0)],
    },
    "movement": {
        "shapes": lambda v: [
            P.shape(v.image),
            P.numel(v.a),
            v.cube.reshape([0, -1]),
            v.cube.reshape([P.shape(v.cube)[0], 2, -1]),
            v.image.flatten(1, 2),
        ],
        "axes": lambda v: [
            v.cube.transpose([2, 0, 1]),
            v.a.unsqueeze([0, -1, 2]),
            v.fixed.squeeze([0, 1]),
            v.fixed.squeeze(),
            v.image.squeeze(0),
        ],
        "repeats": lambda v: [
            v.a.expand([2, -1, 3]),
            v.row.expand_as(v.a),
            v.a.tile([2]),
            v.row.tile([2, 1, 2]),
            *P.meshgrid(v.row, v.halves),
            v.a.repeat_interleave(2, 1),
        ],
        "shuffles": lambda v: [
            F.pixel_shuffle(v.deep, 2),
            F.pixel_unshuffle(v.deep, 2),
            F.channel_shuffle(v.head, 2),
            F.pixel_shuffle(v.head.transpose([0, 2, 3, 1]), 2, "NHWC"),
        ],
        "joins": lambda v: [
            P.concat([v.a, v.b], -1),
            P.stack([v.a, v.b], -1),
            *P.split(v.cube, [1, -1], 2),
            *P.split(v.cube, 2, -1),
            *P.unbind(v.a, 1),
            *P.unstack(v.a, 1),
        ],
        "slices": lambda v: [
            v.cube[:, 1, 1:-1],
            v.cube[:, ::-1, ::2],
            v.row[-1],
            v.cube[..., 3:0:-2],
            v.cube[:, : v.ids[0] + 1],
            v.a[None, :, v.ids[0]],
        ],
        "turns": lambda v: [
            v.cube.flip([0, 2]),
            v.cube.roll([1, -5], [0, 2]),
            v.a.roll(2),
            P.tril(v.cube, 1),
            P.triu(v.cube, -1),
        ],
        "pads": lambda v: [
            F.pad(v.a, [1, 0, 0, 2], value=3),
            *(F.pad(v.deep, [1, 0, 1, 1], mode, 2) for mode in ("constant", "reflect", "replicate", "circular")),
        ],
        "assignments": lambda v: [
            assigned(v.cube, np.s_[:, 1, ::2], 5),
            assigned(v.cube, np.s_[:, :, 0], v.a),
            assigned(v.a, np.s_[1:, None], v.row),
        ],
        "masked_assignment": lambda v: assigned(v.a, v.a > 0, 0),
        "index_put": lambda v: P.index_put(v.a, (v.ids, v.ids * 2), v.row, True),
        "gathers": lambda v: [
            P.gather(v.cube, v.ids, 1),
            P.gather(v.a, v.ids.unsqueeze(1)),
            P.index_select(v.a, v.ids, 1),
            P.gather_nd(v.cube, v.ids[None, :2]),
            P.index_sample(v.a, v.i.abs() % 3),
            P.take_along_axis(v.a, v.i.abs() % 3, 1, False),
        ],
        "fancy_index": lambda v: [v.cube[v.ids], v.cube[:, v.ids], v.a[v.a > 0]],
        "scatters": lambda v: [
            P.scatter(v.a, v.ids[:2], v.b),
            P.scatter(v.a, v.ids[::2], v.b, False),
            P.scatter_nd_add(v.row, v.ids.reshape([3, 1]), v.row),
            P.put_along_axis(v.cube[0, :2, :3], v.i.abs() % 3, v.b, 1, "add", broadcast=False),
        ],
        "searches": lambda v: [P.nonzero(v.a > 0), P.masked_select(v.a, v.b > 0)],
        "sources": lambda v: [
            P.full([P.shape(v.a)[0], 2], -np.inf),
            P.full_like(v.a, 7, "int32"),
            P.full([2], v.row[0]),
            P.arange(1, v.j[1] * 2, 2),
            P.linspace(0, 1, 4),
            P.eye(2, 3),
            P.assign(np.int32([[1, 2]])) + 1,
            P.full([1], 2**40 + 1, "int64"),
        ],
    },
    "detection": {
        "yolo_box": lambda v: [
            *V.yolo_box(v.head, v.size[None] * 9, [3, 4, 8, 6], 3, 0.4, 8, scale_x_y=1.05),
            *V.yolo_box(v.head, v.size[None] * 9, [3, 4, 8, 6], 2, 0.4, 8, False, iou_aware=True, iou_aware_factor=0.4),
        ],
        "prior_box": lambda v: [
            *V.prior_box(v.deep, v.image, [2.0], [4.0], [2.0], flip=True, clip=True),
            V.prior_box(
                v.deep, v.image, [2.0, 3.0], [4.0, 5.0], [3.0], steps=[2.0, 3.0], min_max_aspect_ratios_order=True
            )[0],
        ],
        "box_coder": lambda v: [
            V.box_coder(v.boxes[0, :3], [0.1, 0.1, 0.2, 0.2], v.cube, "decode_center_size", False),
            V.box_coder(v.boxes[0, :2], v.cube[0, :2], v.cube, "decode_center_size", axis=1),
        ],
        "multiclass_nms": lambda v: [
            *multiclass_nms(v, 0.2, 6, 7, 0.3, False, -1),
            *multiclass_nms(v, 0.5, -1, -1, 0.4, True, 0),
        ],
        "nothing_detected": lambda v: multiclass_nms(v, 2.0, 6, 7, 0.3, True, -1),
        "matrix_nms": lambda v: [
            *V.matrix_nms(v.boxes, v.scores, 0.2, 0.3, 6, 7, normalized=False, return_index=True),
            *V.matrix_nms(v.boxes, v.scores, 0.9, 0.1, -1, -1, True, background_label=-1, return_index=True),
        ],
        "nms": lambda v: V.nms(v.boxes[0], 0.3),
        "roi_align": lambda v: [
            V.roi_align(
                P.concat([v.image, -v.image]),
                v.boxes[0, :3],
                v.lengths.astype("int32") - 1,
                (2, 3),
                0.3,
                ratio,
                aligned,
            )
            for ratio, aligned in ((-1, True), (2, False))
        ],
        "grid_sample": lambda v: [
            F.grid_sample(v.image, v.grid, mode, outside, aligned)
            for mode, outside, aligned in (
                ("bilinear", "zeros", False),
                ("bilinear", "reflection", True),
                ("nearest", "reflection", False),
                ("nearest", "border", True),
            )
        ],
        "deformable_conv": lambda v: V.deform_conv2d(
            v.fixed[:, :, :4, :4], v.moves, v.kernel, None, 2, 1, deformable_groups=2, mask=v.moves[:, :18]
        ),
    },
    "control": {
        "taken": lambda v: branch(v, 1),
        "not_taken": lambda v: branch(v, -1),
        "loop": counted_loop,
        "array": array_loop,
        "sum": growing_sum,
    },
    "edges": {
        "tall_window": lambda v: [
            F.max_pool2d(v.strip, [3, 2]),
            F.avg_pool2d(v.strip, [3, 4]),
            F.avg_pool2d(v.strip, [5, 4], 4, [1, 0], exclusive=False),
            F.max_pool2d(v.strip, [4, 3], 2, ceil_mode=True),
            F.avg_pool2d(v.fixed, [8, 2], 3),
            F.conv2d(v.deep[:, :2], v.kernel, stride=2),
        ],
        "nearest": lambda v: [
            resize(v.strip[:, :, :, :14], [82, 16]),
            resize(v.strip, scale_factor=[1, 0.7]),
        ],
        "scale_in_doubles": lambda v: resize(v.strip.abs() + 1, scale_factor=[1, 0.7], mode="bilinear"),
        "cubic_to_one": lambda v: [
            resize(v.fixed, [1, 3], mode="bicubic"),
            resize(v.image, scale_factor=0.25, mode="bicubic"),
        ],
        "to_one_plane": lambda v: resize(v.volume, [1, 2, 3], mode="trilinear", data_format="NCDHW"),
        "equal_boxes": lambda v: V.matrix_nms(v.boxes[:, :6].tile([1, 2, 1]), v.scores, 0.1, 0.1, -1, -1)[0],
        "odd_boxes": lambda v: [
            V.nms(v.odd_boxes[0], 0.1),
            *multiclass_nms(v, 0.2, 9, -1, 0.1, False, -1, v.odd_boxes),
            *multiclass_nms(v, 0.1, -1, 20, 0.2, True, 0, v.odd_boxes),
        ],
    },
    "changing_ranks": {"grows": lambda v: ranked_loop(v.a, v.row), "shrinks": lambda v: ranked_loop(v.row, v.a)},
    "rare": {
        "masked_fill": lambda v: [P.masked_fill(v.cube, v.cube[0, 0] > 0, -1e9), P.masked_fill(v.i, v.i > 0, 3)],
        "lerp": lambda v: [P.lerp(v.a, v.b, 0.3), P.lerp(v.a, v.row, v.b)],
        "cumulated": lambda v: [P.cumprod(v.cube, 1), P.cumprod(v.i, -1), P.logcumsumexp(v.a), P.logcumsumexp(v.a, 0)],
        "trunc": lambda v: [P.trunc(v.a), P.trunc(v.i)],
        "nans": lambda v: [P.fmax(v.odd, v.odd.flip(0)), P.fmin(v.odd, v.odd.flip(0))],
        "unique": lambda v: [
            P.unique(v.odd_boxes),
            *P.unique(v.i % 3, True, True, True, dtype="int32"),
            *P.unique(v.odd_boxes[0, :, :1], False, True, True, axis=0),
        ],
        "diag": lambda v: [P.diag(v.row), P.diag(v.row, -2, 7), P.diag(v.a, 1), P.diag(v.cube[0], -1)],
        "diagonals": lambda v: [P.diagonal(v.cube, 1, 2, 0), P.trace(v.cube, 0, 1, 2), P.diag_embed(v.a, 1, 2, 0)],
        "fold": lambda v: [
            F.fold(F.unfold(v.fixed, [2, 3], 2, [1, 0]), [6, 5], [2, 3], 2, [1, 0]),
            F.fold(F.unfold(v.fixed, 2, 1, [1, 0, 1, 0], 2), [6, 5], 2, 1, [1, 0, 1, 0], 2),
        ],
        "affine_grid": lambda v: [
            F.affine_grid(v.cube[:, :2, :3], [2, 1, 3, 4]),
            F.affine_grid(v.cube[:1, :2, :3], P.shape(v.image).astype("int32"), False),
            F.affine_grid(v.cube, [2, 1, 2, 3, 2], False),
        ],
        "sequence_mask": lambda v: [
            F.sequence_mask(v.lengths),
            F.sequence_mask(v.i, 4, "float32"),
            F.sequence_mask(v.lengths, v.size[1:], "int32"),
        ],
        "broadcast_tensors": lambda v: P.broadcast_tensors([v.a[:, None], v.row, v.cube[:, :, :1]]),
        "index_add": lambda v: P.index_add(v.a, v.ids, 1, v.b),
        "mv": lambda v: P.mv(v.a, v.row),
    },
    "regions": {
        "proposals": lambda v: [
            *proposals(v, 9, 4, 0.5, 0.0, 1.0, False),
            *proposals(v, 0, 0, 0.3, 4.0, 1.0, True),
            *proposals(v, 12, 12, 0.9, 2.0, 0.8, True),
        ],
        "no_proposal": lambda v: proposals(v, 9, 4, 0.5, 99.0, 1.0, False),
        "first_version": lambda v: [] if IS_PIR else first_proposals(v),
        "distribute": lambda v: [
            V.distribute_fpn_proposals(v.boxes[0], 2, 5, 4, 11, pixel, v.counts) for pixel in (False, True)
        ],
        "collect": collected,
        "second_stage": lambda v: [second_stage(v, 5, 1.0, 0), second_stage(v, -1, 0.7, -1)],
        "roi_pool": lambda v: [
            V.roi_pool(P.concat([v.image, -v.image]), v.boxes[0] - 3, v.counts, (2, 3), scale) for scale in (0.3, 1)
        ],
    },
    "quantized": {
        "minifloats": lambda v: [minifloats(v.cube, top) for top in (448, 57344) if IS_PIR],
        "linear": lambda v: [
            linear_pair(v.a, [2.5], -1),
            linear_pair(v.a, [2.5], -1, bits=4, rounding=1),
            linear_pair(v.a, [2.5], -1, bits=16),
            linear_pair(v.a, [2.5, 1, 4], 1),
            linear_pair(v.a, [2.5], -1, only_observes=True),
        ],
        "fake": lambda v: [
            quantizer("fake_quantize_abs_max", v.a),
            quantizer("fake_quantize_dequantize_abs_max", v.a, bits=4),
            [] if IS_PIR else by_stored_channels(v.cube),
            quantizer("fake_channel_wise_quantize_dequantize_abs_max", v.cube, axis=0),
            quantizer("fake_quantize_moving_average_abs_max", v.a, 2.5)[0],
            quantizer("fake_quantize_range_abs_max", v.a, 2.5)[0],
            quantizer("fake_quantize_dequantize_moving_average_abs_max", v.a, 2.5)[0],
        ],
    },
    "quantized_layers": {
        "linear": lambda v: [] if IS_PIR else F.conv2d(linear_pair(v.features, [2.5], -1)[1], linear_weights()),
        "fake": lambda v: fake_layer(v.features, "fake_quantize_dequantize_moving_average_abs_max", 2.5),
        "dynamic": lambda v: fake_layer(v.features, "fake_quantize_dequantize_abs_max", None),
        "frozen": frozen_layer,
    },
    "open_ranks": {"squeeze": lambda v: v.image.squeeze().tanh(), "loop": loop_of_no_turn},
    "stated_ranks": {"squeeze": lambda v: v.image.squeeze().flatten(1)},
}
