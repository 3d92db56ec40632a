from pathlib import Path

import numpy as np
import onnx
import pytest

DIGITS = Path(__file__).parents[2] / "examples/digits"

ENDLESS = """
    endless (float[1] x) => (float[1] y) {
        go = Constant <value = bool {1}> ()
        y = Loop <body = body (int64 i, bool c, float[1] a) => (bool d, float[1] b) {
            d = Identity (c)
            b = Sin (a)
        }> ("", go, x)
    }
"""


def proto(graph):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>' + graph)


def content(graph):
    return proto(graph).SerializeToString()


def dense(size):
    """A layer that is large enough to use threads, with its weights."""
    model = proto(f"dense (float[n, {size}] x) => (float[n, {size}] y) {{ p = MatMul (x, w) y = Relu (p) }}")
    weights = np.random.default_rng(0).standard_normal((size, size), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return model, weights


@pytest.fixture
def digits():
    return DIGITS / "model.onnx"


@pytest.fixture
def seven():
    return np.load(DIGITS / "seven.npy")
