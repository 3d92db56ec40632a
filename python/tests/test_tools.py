import json
import subprocess
import sys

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
    assert ok and operators(model) == ["Mystery"]
    with pytest.warns(UserWarning, match="not verified"):
        assert not tenfold.simplify(proto(WASTEFUL.replace("Relu", "Mystery")), check_n=1)[1]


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


def test_the_reports_are_those_of_the_command(digits, tmp_path):
    def printed(*arguments):
        return subprocess.run([sys.executable, "-m", "tenfold", *arguments], capture_output=True, check=True).stdout

    target = tmp_path / "small.onnx"
    assert tenfold.optimize(digits, target).report == json.loads(printed("optimize", digits, "-o", target, "--json"))
    assert tenfold.inspect(digits) == json.loads(printed("inspect", digits, "--json"))
    assert tenfold.inspect(digits, "text") == printed("inspect", digits, "--text").decode()
    assert tenfold.check(digits) == printed("check", digits).decode()


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"level": 4}, "level is 4"),
        ({"disable": ["nothing"]}, 'no pass "nothing"'),
        ({"format": "zip"}, "not onnx, tflite or circle"),
        ({"dims": {"n": -1}}, "size -1"),
        ({"inputs": {"other": np.ones(2)}}, '"other"'),
        ({"input_types": {"x": "f32"}}, "expected a type"),
        ({"input_types": {"x": "f32[2]"}}, "graph-mode program"),
    ],
)
def test_a_wrong_option_of_optimize_is_refused(options, cause):
    with pytest.raises(tenfold.Error, match=cause):
        tenfold.optimize(content(WASTEFUL), **options)


def test_a_pass_that_is_enabled_in_vain_is_warned_of():
    with pytest.warns(UserWarning, match="fuse_attention") as caught:
        tenfold.optimize(content(WASTEFUL), format="tflite", enable=["fuse_attention"])
    assert [warning.filename for warning in caught] == [__file__]


def test_only_a_picture_shows_the_surroundings_of_a_node(digits):
    assert len(tenfold.inspect(digits, "dot", around="probabilities")) < len(tenfold.inspect(digits, "dot"))
    with pytest.raises(tenfold.Error, match="around"):
        tenfold.inspect(digits, "text", around="probabilities")


def test_a_program_takes_its_types_from_input_types_or_from_inputs(tmp_path):
    program = tmp_path / "net.py"
    program.write_text("from mindspore import nn\nclass Net(nn.Cell):\n  def construct(self, x): return x * 2")
    assert "input x: f32[3]" in tenfold.check(program, input_types={"x": "f32[3]"})
    assert "input x: f32[5]" in tenfold.check(tenfold.optimize(program, inputs={"x": np.ones(5, np.float32)}).model)
    with pytest.raises(tenfold.InputError, match="input_types"):
        tenfold.check(program)
