import numpy as np
import pytest
from conftest import dense

import tenfold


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
