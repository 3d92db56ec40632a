"""A model for each operator and common element type whose work grows with its input, at a size that real models have.

Each family takes a scale, and gives models whose job is about that many times as large.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Array = np.ndarray[Any, Any]

TYPES = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "i32": np.int32,
    "i64": np.int64,
    "u8": np.uint8,
    "bool": np.bool_,
}
NUMBERS = ["f32", "f64", "i32", "i64"]

random = np.random.default_rng(0)


@dataclass(frozen=True)
class Sketch:
    """A model of one node."""

    name: str
    operator: str
    inputs: list[Array]
    # The operands after the inputs.
    constants: list[Array | None] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1

    def write(self, folder: Path) -> Path:
        """Writes the model beside its inputs."""
        ports = []
        weights = []
        for index, array in enumerate(self.inputs):
            np.save(folder / f"input_{index}.npy", array)
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            ports.append(helper.make_tensor_value_info(f"x{index}", dtype, array.shape))
        operands = [port.name for port in ports]
        for index, constant in enumerate(self.constants):
            operands.append("" if constant is None else f"w{index}")
            weights += [] if constant is None else [numpy_helper.from_array(constant, operands[-1])]
        results = [f"y{index}" for index in range(self.outputs)]
        node = helper.make_node(self.operator, operands, results, **self.attributes)
        outputs = [helper.make_empty_tensor_value_info(result) for result in results]
        graph = helper.make_graph([node], self.name, ports, outputs, weights)
        versions = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
        onnx.save(helper.make_model(graph, ir_version=10, opset_imports=versions), folder / "model.onnx")
        return folder / "model.onnx"


def floats(*shape: int, scale: float = 1.0) -> Array:
    return random.standard_normal(shape, np.float32) * np.float32(scale)


def numbers(dtype: str, *shape: int) -> Array:
    """Positive, so that they may be divisors. Floats are below 1, where every inverse function is defined."""
    if dtype == "bool":
        return random.random(shape) < 0.5
    if dtype.startswith("f"):
        return random.uniform(0.05, 0.95, shape).astype(TYPES[dtype])
    return random.integers(1, 100, shape).astype(TYPES[dtype])


def integers(*values: int) -> Array:
    return np.array(values, np.int64)


def boxes(count: int, side: float) -> Array:
    corners = random.uniform(0, 0.75 * side, (count, 2))
    return np.hstack([corners, corners + random.uniform(1, side / 4, (count, 2))]).astype(np.float32)


def recurrent(gates: int) -> list[Array | None]:
    return [floats(1, gates * 256, 256, scale=0.05), floats(1, gates * 256, 256, scale=0.05), floats(1, gates * 512)]


def forest(trees: int, depth: int, features: int) -> dict[str, Any]:
    """Full trees, in which node n has the children 2n + 1 and 2n + 2."""
    size = 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    is_leaf = node >= size // 2
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": random.integers(0, features, node.size),
        "nodes_values": floats(node.size),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
        "target_treeids": tree[is_leaf],
        "target_nodeids": node[is_leaf],
        "target_ids": 0 * node[is_leaf],
        "target_weights": floats(is_leaf.sum()),
    }
    return {"domain": "ai.onnx.ml", "n_targets": 1} | {name: values.tolist() for name, values in lists.items()}


def elementwise(scale: int) -> Iterator[Sketch]:
    x = {dtype: numbers(dtype, 512 * scale, 768) for dtype in TYPES}
    y = {dtype: array[::-1].copy() for dtype, array in x.items()}
    unary = {
        "f32": "Abs Neg Sign Ceil Floor Round Sqrt Reciprocal Exp Log Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh "
        "Asinh Atanh Sigmoid Softplus Softsign Relu LeakyRelu Elu Selu Celu Gelu Mish HardSigmoid HardSwish "
        "ThresholdedRelu Shrink IsNaN IsInf",
        "f16": "Sigmoid",
        "f64": "Abs Neg Sqrt Exp Log Sin Tanh Sigmoid Relu",
        "i32": "Abs Neg",
        "i64": "Abs Neg Sign BitwiseNot",
        "bool": "Not",
    }
    binary = {
        "f32": "Add Sub Mul Div Pow Min Max Mean PRelu Equal Less",
        "f16": "Add",
        "f64": "Add Mul Div Pow Max Less",
        "i32": "Add Mul Div Mod Min Equal BitwiseAnd",
        "i64": "Add Sub Mul Div Mod Min Max Less BitwiseXor",
        "u8": "Add Equal BitwiseOr",
        "bool": "And Or Xor Equal",
    }
    for dtype, names in unary.items():
        yield from (Sketch(f"{name}_{dtype}", name, [x[dtype]]) for name in names.split())
    for dtype, names in binary.items():
        yield from (Sketch(f"{name}_{dtype}", name, [x[dtype], y[dtype]]) for name in names.split())
    yield Sketch("Acosh_f32", "Acosh", [x["f32"] + 1])
    yield Sketch("Mod_f32", "Mod", [x["f32"], y["f32"]], [], {"fmod": 1})
    yield Sketch("BitShift_u8", "BitShift", [x["u8"], y["u8"] % 8], [], {"direction": "RIGHT"})
    for dtype in NUMBERS:
        yield Sketch(f"Clip_{dtype}", "Clip", [x[dtype]], list(map(np.array, np.sort(x[dtype][0, :2]))))
    for dtype in *NUMBERS, "u8":
        yield Sketch(f"Where_{dtype}", "Where", [x["bool"], x[dtype], y[dtype]])
    casts = "f32_f16 f16_f32 f32_f64 f64_f32 f32_i32 f32_i64 f32_u8 f32_bool u8_f32 i64_f32 i64_i32 i32_bool bool_i32"
    for source, target in (cast.split("_") for cast in casts.split()):
        to = helper.np_dtype_to_tensor_dtype(np.dtype(TYPES[target]))
        yield Sketch(f"Cast_{source}_{target}", "Cast", [x[source]], [], {"to": to})
    step = np.array(0.01, np.float32)
    yield Sketch("QuantizeLinear", "QuantizeLinear", [x["f32"]], [step])
    yield Sketch("DequantizeLinear", "DequantizeLinear", [x["u8"]], [step])
    yield Sketch("DynamicQuantizeLinear", "DynamicQuantizeLinear", [x["f32"]], outputs=3)


def reductions(scale: int) -> Iterator[Sketch]:
    x = {dtype: numbers(dtype, 512 * scale, 768) for dtype in NUMBERS}
    for dtype, axis in product(NUMBERS, [0, 1]):
        suffix = f"{dtype}_axis{axis}"
        rare = "Min Prod L1 L2 SumSquare LogSum LogSumExp" if dtype == "f32" else ""
        for kind in f"Sum Mean Max {rare}".split():
            # A long product of small numbers would be 0.
            operand = 1 + (x[dtype] - 0.5) / 100 if kind == "Prod" else x[dtype]
            yield Sketch(f"Reduce{kind}_{suffix}", f"Reduce{kind}", [operand], [integers(axis)])
        yield Sketch(f"ArgMax_{suffix}", "ArgMax", [x[dtype]], [], {"axis": axis})
        yield Sketch(f"CumSum_{suffix}", "CumSum", [x[dtype]], [np.array(axis)])
    yield Sketch("ArgMin_f32", "ArgMin", [x["f32"]], [], {"axis": 1})
    for name, axis in product(["Softmax", "LogSoftmax", "Hardmax", "LpNormalization"], [0, 1]):
        yield Sketch(f"{name}_axis{axis}", name, [x["f32"]], [], {"axis": axis})
    yield Sketch("Softmax_f64", "Softmax", [x["f64"]])
    for dtype in "f32", "f64":
        yield Sketch(f"LayerNormalization_{dtype}", "LayerNormalization", [x[dtype]], list(x[dtype][:2]))
    for dtype in "f32", "i64":
        yield Sketch(f"TopK_{dtype}", "TopK", [numbers(dtype, 8, 50000 * scale)], [integers(50)], outputs=2)
    yield Sketch("TopK_all", "TopK", [floats(20000 * scale)], [integers(20000 * scale)], outputs=2)
    yield Sketch("Unique", "Unique", [random.integers(0, 5000 * scale, 50000 * scale)], outputs=4)


def movement(scale: int) -> Iterator[Sketch]:
    rows = 512 * scale
    for dtype in "f32", "i64":
        x = numbers(dtype, rows, 768)
        yield Sketch(f"Transpose_{dtype}", "Transpose", [x])
        yield Sketch(f"Concat_{dtype}", "Concat", [x, x], [], {"axis": 1})
        yield Sketch(f"Split_{dtype}", "Split", [x], [], {"axis": 1, "num_outputs": 3}, outputs=3)
        yield Sketch(f"Slice_{dtype}", "Slice", [x], [integers(0), integers(768), integers(1), integers(2)])
        yield Sketch(f"Slice_back_{dtype}", "Slice", [x], [integers(-1), integers(-769), integers(1), integers(-1)])
        yield Sketch(f"Tile_{dtype}", "Tile", [x], [integers(1, 2)])
        yield Sketch(f"Expand_{dtype}", "Expand", [x[:, :1]], [integers(1, 768)])
        yield Sketch(f"Trilu_{dtype}", "Trilu", [x.reshape(-1, 256, 256)])
        yield Sketch(f"Compress_{dtype}", "Compress", [x, numbers("bool", rows)], [], {"axis": 0})
        start, limit, step = (np.array(number, x.dtype) for number in (0, x.size, 1))
        yield Sketch(f"Range_{dtype}", "Range", [start, limit, step])
        fill = {"value": numpy_helper.from_array(x[0, :1])}
        yield Sketch(f"ConstantOfShape_{dtype}", "ConstantOfShape", [integers(rows, 768)], [], fill)
    image = floats(scale, 64, 96, 96)
    for mode in "constant", "reflect", "edge", "wrap":
        yield Sketch(f"Pad_{mode}", "Pad", [image], [integers(0, 0, 2, 2, 0, 0, 2, 2)], {"mode": mode})
    yield Sketch("Pad_crop", "Pad", [image], [integers(0, 0, -2, 2, 0, 0, 2, -2)])
    for name in "DepthToSpace", "SpaceToDepth":
        yield Sketch(name, name, [image], [], {"blocksize": 2})
    yield Sketch("ReverseSequence", "ReverseSequence", [floats(100 * scale, 16, 256), random.integers(1, 100, 16)])
    yield Sketch("OneHot", "OneHot", [random.integers(0, 768, rows)], [np.array(768), np.array([0, 1], np.float32)])
    yield Sketch("NonZero", "NonZero", [numbers("bool", rows, 768)])
    yield Sketch("Compress_elements", "Compress", [floats(rows * 768), numbers("bool", rows * 768)])


def indexing(scale: int) -> Iterator[Sketch]:
    count = 2048 * scale
    rows = random.permutation(count)[: count // 2]
    columns = random.permuted(np.tile(np.arange(256), (count, 1)), axis=1)[:, :64]
    for dtype in "f32", "i64":
        table = numbers(dtype, count, 256)
        yield Sketch(f"Gather_{dtype}", "Gather", [table, rows])
        yield Sketch(f"Gather_columns_{dtype}", "Gather", [table, columns[0]], [], {"axis": 1})
        yield Sketch(f"GatherElements_{dtype}", "GatherElements", [table, columns], [], {"axis": 1})
        yield Sketch(f"GatherND_{dtype}", "GatherND", [table, rows[:, None]])
        yield Sketch(f"GatherND_batch_{dtype}", "GatherND", [table, columns[..., None]], [], {"batch_dims": 1})
        for how in "none", "add", "max":
            slices = [table, rows[:, None], table[: rows.size]]
            yield Sketch(f"ScatterND_{how}_{dtype}", "ScatterND", slices, [], {"reduction": how})
            elements = [table, columns, table[:, :64]]
            yield Sketch(
                f"ScatterElements_{how}_{dtype}", "ScatterElements", elements, [], {"axis": 1, "reduction": how}
            )


def products(scale: int) -> Iterator[Sketch]:
    for dtype in NUMBERS:
        x = numbers(dtype, 128 * scale, 256)
        yield Sketch(f"MatMul_{dtype}", "MatMul", [x], [numbers(dtype, 256, 256)])
    yield Sketch("MatMul_batched", "MatMul", [floats(12 * scale, 128, 64), floats(12 * scale, 64, 128)])
    yield Sketch("MatMul_vector", "MatMul", [floats(1024 * scale, 768), floats(768)])
    for dtype in "f32", "f64":
        operands = [numbers(dtype, 128 * scale, 256), numbers(dtype, 256, 256), numbers(dtype, 256)]
        yield Sketch(f"Gemm_{dtype}", "Gemm", operands, [], {"transB": 1})
    sizes = {"b": 4 * scale, "i": 96, "j": 96, "k": 96, "l": 96}
    for equation in (
        "bij,bjk->bik",
        "bij,bjk",
        "bij,jk,kl->bil",
        "bij,bjk,k->bi",
        "bijk->bj",
        "bij,bij->bi",
        "biij->bij",
    ):
        terms = equation.split("->")[0].split(",")
        operands = [floats(*(sizes[label] for label in term)) for term in terms]
        yield Sketch(f"Einsum_{equation}", "Einsum", operands, [], {"equation": equation})
    yield Sketch("Det", "Det", [floats(256 * scale, 16, 16)])
    steps = floats(100 * scale, 1, 256)
    hidden = {"hidden_size": 256}
    lengths = np.arange(50, 34, -2, dtype=np.int32) * scale
    yield Sketch("RNN", "RNN", [steps], recurrent(1), hidden)
    yield Sketch("GRU", "GRU", [steps], recurrent(3), hidden | {"linear_before_reset": 1})
    yield Sketch("LSTM", "LSTM", [steps], recurrent(4), hidden)
    yield Sketch("LSTM_lengths", "LSTM", [floats(50 * scale, 8, 256)], [*recurrent(4), lengths], hidden)


def images(scale: int) -> Iterator[Sketch]:
    signal = floats(1, 32, 4096 * scale)
    image = floats(1, 32, 64 * scale, 64)
    volume = floats(1, 32, 16 * scale, 16, 16)
    for rank, x in enumerate([signal, image, volume], 1):
        filters = floats(32, 32, *[3] * rank)
        same = {"pads": [1] * 2 * rank}
        halving = {"strides": [2] * rank}
        window = {"kernel_shape": [3] * rank} | same | halving
        yield Sketch(f"Conv_{rank}d", "Conv", [x], [filters], same)
        yield Sketch(f"Conv_depthwise_{rank}d", "Conv", [x], [filters[:, :1]], same | {"group": 32})
        yield Sketch(f"Conv_computed_{rank}d", "Conv", [x, filters], [], same)
        yield Sketch(f"ConvTranspose_{rank}d", "ConvTranspose", [x], [filters], halving)
        for name in "MaxPool", "AveragePool", "LpPool":
            yield Sketch(f"{name}_{rank}d", name, [x], [], window)
    yield Sketch("Conv_computed_depthwise", "Conv", [image, floats(32, 1, 5, 5)], [], {"group": 32})
    yield Sketch("ConvTranspose_computed", "ConvTranspose", [image, floats(32, 32, 3, 3)], [], {"strides": [2, 2]})
    pairs = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield Sketch("MaxPool_indices", "MaxPool", [image], [], pairs, outputs=2)
    yield Sketch("MaxUnpool", "MaxUnpool", [image, 4 * np.arange(image.size).reshape(image.shape)], [], pairs)
    for name in "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", "MeanVarianceNormalization":
        yield Sketch(name, name, [image])
    channels = numbers("f32", 4, 32)
    yield Sketch("BatchNormalization", "BatchNormalization", [image], list(channels))
    yield Sketch("InstanceNormalization", "InstanceNormalization", [image], list(channels[:2]))
    yield Sketch("GroupNormalization", "GroupNormalization", [image], list(channels[:2]), {"num_groups": 8})
    yield Sketch("LRN", "LRN", [image], [], {"size": 5})
    yield Sketch("Col2Im", "Col2Im", [floats(scale, 288, 900)], [integers(32, 32), integers(3, 3)])
    twice = np.array([1, 1, 2, 2], np.float32)
    for mode in "nearest", "linear", "cubic":
        yield Sketch(f"Resize_{mode}", "Resize", [image], [None, twice], {"mode": mode})
        yield Sketch(f"GridSample_{mode}", "GridSample", [image, floats(1, 64 * scale, 64, 2) / 2], [], {"mode": mode})
    yield Sketch("Resize_antialias", "Resize", [image], [None, 1 / twice], {"mode": "linear", "antialias": 1})
    yield Sketch("Resize_u8", "Resize", [numbers("u8", scale, 3, 224, 224)], [None, twice], {"mode": "linear"})
    yield Sketch("GridSample_3d", "GridSample", [volume, floats(1, 16 * scale, 16, 16, 3) / 2])
    yield Sketch("AffineGrid", "AffineGrid", [floats(scale, 2, 3)], [integers(scale, 3, 256, 256)])
    for mode in "avg", "max":
        bins = {"output_height": 7, "output_width": 7, "sampling_ratio": 2, "mode": mode}
        operands = [floats(1, 32, 64, 64), boxes(100 * scale, 64), np.zeros(100 * scale, np.int64)]
        yield Sketch(f"RoiAlign_{mode}", "RoiAlign", operands, [], bins)


def others(scale: int) -> Iterator[Sketch]:
    scores = random.random((1, 80 * scale, 8400), np.float32) ** 64
    limits: list[Array | None] = [integers(100), np.array([0.5], np.float32), np.array([0.25], np.float32)]
    yield Sketch("NonMaxSuppression", "NonMaxSuppression", [boxes(8400, 640)[None], scores], limits)
    for length in 400, 512:
        window = np.hanning(length).astype(np.float32)
        yield Sketch(f"STFT_{length}", "STFT", [floats(1, 32000 * scale, 1)], [np.array(160), window])
    yield Sketch("DFT", "DFT", [floats(64 * scale, 1024, 2)])
    rows = floats(1000 * scale, 50)
    domain = {"domain": "ai.onnx.ml"}
    yield Sketch("TreeEnsembleRegressor", "TreeEnsembleRegressor", [rows], [], forest(100, 6, 50))
    yield Sketch("Normalizer", "Normalizer", [rows], [], domain | {"norm": "L2"})
    yield Sketch("Scaler", "Scaler", [rows], [], domain | {"offset": rows[0].tolist(), "scale": rows[1].tolist()})
    line = {"coefficients": rows[0].tolist(), "intercepts": [0.5]}
    yield Sketch("LinearRegressor", "LinearRegressor", [rows], [], domain | line)
    # Only the tables grow here, which should cost nothing.
    keys = random.permutation(20000 * scale).tolist()
    tokens = random.integers(0, 20000, (4, 500))
    yield Sketch("LabelEncoder", "LabelEncoder", [tokens], [], domain | {"keys_int64s": keys, "values_int64s": keys})
    grams = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0, "mode": "TF", "pool_int64s": keys}
    columns = {"ngram_counts": [0, len(keys) // 2], "ngram_indexes": list(range(3 * len(keys) // 4))}
    yield Sketch("TfIdfVectorizer", "TfIdfVectorizer", [tokens], [], grams | columns)


def sketches(scale: int) -> Iterator[Sketch]:
    for family in elementwise, reductions, movement, indexing, products, images, others:
        yield from family(scale)
