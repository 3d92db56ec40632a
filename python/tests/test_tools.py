import numpy as np
import onnx
import pytest
from conftest import content, dense, proto

import tenfold

WASTEFUL = "f (float[n, 2] x) => (float[n, 2] y) { a = Transpose (x) b = Transpose (a) y = Relu (b) }"


def operators(model):
    return [node.op_type for node in model.graph.node]


def test_the_result_is_of_the_kind_that_was_given(tmp_path):
    path = tmp_path / "-model.onnx"
    path.write_bytes(content(WASTEFUL))
    assert operators(tenfold.optimize(proto(WASTEFUL)).model) == ["Relu"]
    assert operators(onnx.load_from_string(tenfold.optimize(content(WASTEFUL)).model)) == ["Relu"]
    result = tenfold.optimize(path, path, inputs={"x": np.ones((3, 2), np.float32)})
    assert result.verified and result.report["before"]["nodes"] == 3 and operators(onnx.load(result.model)) == ["Relu"]
    assert not tenfold.optimize(path, verify=False).verified


def test_simplify_gives_a_model_and_whether_it_was_verified():
    model, ok = tenfold.simplify(proto(WASTEFUL), overwrite_input_shapes={"x": [5, 2]}, skip_fuse_bn=True)
    assert ok and operators(model) == ["Relu"]
    assert [dim.dim_value for dim in model.graph.output[0].type.tensor_type.shape.dim] == [5, 2]
    with pytest.warns(UserWarning, match="Mystery"):
        model, ok = tenfold.simplify(proto(WASTEFUL.replace("Relu", "Mystery")))
    assert not ok and operators(model) == ["Mystery"]


def test_writing_over_a_model_keeps_its_side_file_and_says_so(tmp_path):
    onnx.save(dense(64)[0], tmp_path / "m.onnx", save_as_external_data=True, location="w.onnx")
    with pytest.raises(tenfold.ModelError, match="one of the files that were read"):
        tenfold.optimize(tmp_path / "m.onnx", tmp_path / "w.onnx")
    with pytest.warns(UserWarning, match=r"w\.onnx"):
        tenfold.optimize(tmp_path / "m.onnx", tmp_path / "m.onnx")
    assert (tmp_path / "w.onnx").stat().st_size == 64 * 64 * 4


def test_check_lists_the_faults():
    assert tenfold.check(proto(WASTEFUL)).startswith("well formed: 3 nodes")
    with pytest.raises(tenfold.ModelError, match="ill formed"):
        tenfold.check(proto("f (float[2] a, float[3] b) => (float[2] y) { y = Add (a, b) }"))


def test_inspect_has_each_view(digits):
    assert tenfold.inspect(proto(WASTEFUL), optimized=True)["operators"] == {"relu": 1}
    assert "f32[4, 10]" in tenfold.inspect(digits, "summary", dims={"batch": 4})
    assert "<svg" in tenfold.inspect(digits, "svg") and "digraph" in tenfold.inspect(digits, "dot")
