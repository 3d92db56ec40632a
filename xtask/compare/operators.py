"""A model for each operator that can dominate a real one, at a size that such a model has."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Array = np.ndarray[Any, Any]
# A name, the operator, its inputs, its constant operands after those, and its attributes.
Sketch = tuple[str, str, list[Array], list[Array | None], dict[str, Any]]

random = np.random.default_rng(0)


def floats(*shape: int, scale: float = 1.0) -> Array:
    return random.standard_normal(shape, np.float32) * np.float32(scale)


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


def sketches() -> Iterator[Sketch]:
    steps = floats(200, 1, 256)
    image = floats(1, 64, 128, 128)
    lengths = np.arange(50, 34, -2, dtype=np.int32)
    yield "lstm", "LSTM", [steps], recurrent(4), {"hidden_size": 256}
    yield "lstm_lengths", "LSTM", [floats(50, 8, 256)], [*recurrent(4), lengths], {"hidden_size": 256}
    yield "gru", "GRU", [steps], recurrent(3), {"hidden_size": 256, "linear_before_reset": 1}
    yield "einsum", "Einsum", [floats(1, 100, 64), image], [], {"equation": "bqc,bchw->bqhw"}
    yield "grid_sample", "GridSample", [image, floats(1, 128, 128, 2, scale=0.5)], [], {}
    for mode in "nearest", "linear", "cubic":
        yield f"resize_{mode}", "Resize", [image], [None, np.array([1, 1, 2, 2], np.float32)], {"mode": mode}
    yield "top_k", "TopK", [floats(8, 50000)], [np.array([50])], {}
    scores = random.random((1, 80, 8400), np.float32) ** 64
    limits: list[Array | None] = [np.array([100]), np.array([0.5], np.float32), np.array([0.25], np.float32)]
    yield "non_max_suppression", "NonMaxSuppression", [boxes(8400, 640)[None], scores], limits, {}
    bins = {"output_height": 7, "output_width": 7, "sampling_ratio": 2}
    yield "roi_align", "RoiAlign", [image, boxes(300, 128)], [np.zeros(300, np.int64)], bins
    table = floats(8192, 256)
    rows = random.permutation(8192)[:2048]
    columns = random.integers(0, 256, (8192, 64))
    yield "gather", "Gather", [table, rows], [], {}
    yield "gather_nd", "GatherND", [table, rows[:, None]], [], {}
    yield "gather_elements", "GatherElements", [table, columns], [], {"axis": 1}
    yield "scatter_nd", "ScatterND", [table, rows[:, None], floats(2048, 256)], [], {}
    yield "scatter_elements", "ScatterElements", [table, columns, floats(8192, 64)], [], {"axis": 1, "reduction": "add"}
    for length in 400, 512:
        yield (
            f"stft_{length}",
            "STFT",
            [floats(1, 160000, 1)],
            [np.array(160), np.hanning(length).astype(np.float32)],
            {},
        )
    yield "trees", "TreeEnsembleRegressor", [floats(1000, 50)], [], forest(200, 6, 50)


def write(folder: Path) -> Iterator[Path]:
    """Writes each model in a folder of its own, beside its inputs."""
    versions = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    for name, operator, inputs, constants, attributes in sketches():
        (folder / name).mkdir(parents=True, exist_ok=True)
        ports = []
        weights = []
        for index, array in enumerate(inputs):
            np.save(folder / name / f"input_{index}.npy", array)
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            ports.append(helper.make_tensor_value_info(f"x{index}", dtype, array.shape))
        operands = [port.name for port in ports]
        for index, constant in enumerate(constants):
            operands.append("" if constant is None else f"w{index}")
            weights += [] if constant is None else [numpy_helper.from_array(constant, operands[-1])]
        node = helper.make_node(operator, operands, ["y", "indices"] if operator == "TopK" else ["y"], **attributes)
        graph = helper.make_graph([node], name, ports, [helper.make_empty_tensor_value_info("y")], weights)
        onnx.save(helper.make_model(graph, ir_version=10, opset_imports=versions), folder / name / "model.onnx")
        yield folder / name / "model.onnx"
