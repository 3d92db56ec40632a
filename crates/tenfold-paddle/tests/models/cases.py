"""Small uses of each operator, by family. Each takes the inputs below as attributes of `v`."""

import numpy as np
import paddle as P
import paddle.nn.functional as F
from paddle.base.layer_helper import LayerHelper
from paddle.vision import ops as V

IS_PIR = P.__version__ >= "3"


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
    "open_ranks": {"squeeze": lambda v: v.image.squeeze().tanh(), "loop": loop_of_no_turn},
    "stated_ranks": {"squeeze": lambda v: v.image.squeeze().flatten(1)},
}
