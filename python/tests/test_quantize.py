import numpy as np
import onnx
import pytest
from conftest import dense

import tenfold
from tenfold import quantization


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (x,), lambda x: {"x": x}])
def test_a_model_shrinks_within_its_budget(tmp_path, wrap):
    model, weights = dense(96)
    inputs = np.random.default_rng(1).standard_normal((9, 20, 96), np.float32)
    report = tenfold.quantize(model, tmp_path / "small.onnx", samples=[wrap(x) for x in inputs[1:]])
    assert report["after"]["bytes"] < 0.35 * report["before"]["bytes"]
    (found,) = tenfold.InferenceSession(tmp_path / "small.onnx").run(None, {"x": inputs[0]})
    expected = np.maximum(inputs[0] @ weights, 0)
    assert 0 < np.linalg.norm(found - expected) / np.linalg.norm(expected) < 0.02


def test_faults_and_missing_samples_are_told(tmp_path):
    model, _ = dense(32)
    with pytest.raises(tenfold.InputError, match='sample "1"'):
        tenfold.quantize(model, tmp_path / "m.onnx", samples=[np.ones((1, size), np.float32) for size in (32, 5)])
    assert not list(tmp_path.iterdir())
    with pytest.warns(match="only the weights"):
        assert tenfold.quantize(model, tmp_path / "m.tflite")["samples"] == 0


def error_of(path, weights):
    x = np.random.default_rng(1).standard_normal((8, len(weights)), np.float32)
    expected = np.maximum(x @ weights, 0)
    return np.linalg.norm(tenfold.InferenceSession(path).run(None, {"x": x})[0] - expected) / np.linalg.norm(expected)


def test_quantize_dynamic_multiplies_bytes_even_in_place(tmp_path):
    model, weights = dense(64)
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.warns(UserWarning, match="choice of operators"):
        quantization.quantize_dynamic(tmp_path / "model.onnx", tmp_path / "model.onnx", nodes_to_exclude=["p"])
    assert "MatMulInteger" in [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node]
    assert 0 < error_of(tmp_path / "model.onnx", weights) < 0.02


def test_quantize_static_reads_a_reader_that_reuses_its_array(tmp_path):
    class Reader(quantization.CalibrationDataReader):
        random, x, left = np.random.default_rng(0), np.zeros((32, 64), np.float32), 8

        def get_next(self):
            self.left -= 1
            self.x[:] = self.random.standard_normal(self.x.shape) if self.left >= 0 else np.nan
            return {"x": self.x} if self.left >= 0 else None

    model, weights = dense(64)
    quantization.quantize_static(model, tmp_path / "small.onnx", Reader(), per_channel=True)
    assert 0 < error_of(tmp_path / "small.onnx", weights) < 0.02
