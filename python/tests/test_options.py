"""Each option works, is warned of, or is refused."""

import numpy as np
import onnx
import pytest
from conftest import content, proto

import tenfold

RELU = "f (float[n, 2] x) => (float[n, 2] y) { same = Identity (x) y = Relu (same) }"
X = {"x": np.ones((1, 2), np.float32)}
CPU = "CPUExecutionProvider"

pytestmark = pytest.mark.filterwarnings("error")


def operators(model):
    return [node.op_type for node in model.graph.node]


def with_attributes(options, **attributes):
    for name, value in attributes.items():
        setattr(options, name, value)
    return options


def session(**attributes):
    return tenfold.InferenceSession(content(RELU), with_attributes(tenfold.SessionOptions(), **attributes))


@pytest.mark.parametrize(
    "name, action",
    [
        ("execution_mode", lambda: session(execution_mode=tenfold.ExecutionMode.ORT_PARALLEL)),
        ("log_severity", lambda: session().run(None, X, with_attributes(tenfold.RunOptions(), log_severity_level=0))),
        ("disabled_optimizers", lambda: tenfold.InferenceSession(content(RELU), disabled_optimizers=["a"])),
        ("arena", lambda: tenfold.InferenceSession(content(RELU), None, [CPU], [{"arena": "1"}])),
        ("arena", lambda: session().set_providers([(CPU, {"arena": "1"})])),
        ("cache_dir", lambda: tenfold.load_delegate("gpu.so", {"cache_dir": "."})),
        ("preserve", lambda: tenfold.Interpreter(None, content(RELU), experimental_preserve_all_tensors=True)),
        ("check_rtol", lambda: tenfold.simplify(proto(RELU), check_rtol=0.1)),
        ("no_such", lambda: tenfold.simplify(proto(RELU), skipped_optimizers=["no_such"])),
        ("inputs", lambda: tenfold.optimize(proto(RELU), inputs=X, verify=False)),
    ],
)
def test_an_option_without_effect_is_warned_of_at_the_callers_line(name, action):
    with pytest.warns(UserWarning, match=name) as caught:
        action()
    assert [warning.filename for warning in caught] == [__file__]


def test_an_option_that_is_met_anyway_is_not_warned_of():
    session(inter_op_num_threads=1, log_severity_level=3, use_deterministic_compute=True)
    tenfold.simplify(proto(RELU), 1, include_subgraph=True, check_rtol=1e-4)


def test_a_misspelled_option_is_refused():
    for options in tenfold.SessionOptions(), tenfold.RunOptions():
        with pytest.raises(AttributeError, match="time_out"):
            options.time_out = 1
    with pytest.raises(TypeError, match="output"):
        tenfold.simplify(proto(RELU), output="a.onnx")
    with pytest.raises(TypeError, match="threads"):
        tenfold.Interpreter(model_content=content(RELU), threads=1)


def test_a_delegates_options_arrive():
    options = {"is_precision_loss_allowed": 1, "enable_quantization": "false", "wait_type": "active"}
    expected = tenfold.GpuDelegate(precision_loss_allowed=True, quantization_enabled=False, wait_type="active")
    assert tenfold.load_delegate("gpu.so", options) == expected


def test_simplify_skips_and_adds_optimizers():
    def simplified(**options):
        return operators(tenfold.simplify(proto(RELU), **options)[0])

    assert simplified() == simplified(perform_optimization=False, extra_optimizers=["eliminate_identity"]) == ["Relu"]
    assert simplified(skipped_optimizers=["eliminate_identity"]) == ["Identity", "Relu"]
    assert simplified(perform_optimization=False) == ["Identity", "Relu"]


def test_simplify_converts_and_writes_a_model_with_external_data(tmp_path):
    model = proto("f (float[n, 512] x) => (float[n, 512] y) { y = Add (x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(512, dtype=np.float32), "w"))
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True)
    result, ok = tenfold.simplify(tmp_path / "in.onnx", target_opset_version=23, output_path=tmp_path / "out.onnx")
    assert ok and result == onnx.load(tmp_path / "out.onnx")
    assert {entry.domain: entry.version for entry in result.opset_import}[""] == 23
    assert result.metadata_props == model.metadata_props
    assert onnx.numpy_helper.to_array(result.graph.initializer[0]).tolist() == list(range(512))


def test_a_file_to_write_may_have_any_name(tmp_path):
    tenfold.simplify(proto(RELU), output_path=tmp_path / "small")
    session(optimized_model_filepath=tmp_path / "model.opt")
    for name in "small", "model.opt":
        assert operators(onnx.load_from_string((tmp_path / name).read_bytes())) == ["Relu"]


def test_simplify_freezes_initializers_unless_they_are_mutable():
    source = proto("f (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { v = Neg (w) y = Mul (x, v) }")
    assert operators(tenfold.simplify(source)[0]) == ["Mul"]
    assert operators(tenfold.simplify(source, mutable_initializer=True)[0]) == ["Neg", "Mul"]


def test_simplify_checks_at_the_test_shapes():
    source = proto("f (float[n] x) => (float[7, 11] y) <int64[2] s = {7, 11}> { y = Reshape (x, s) }")
    model, ok = tenfold.simplify(source, test_input_shapes={None: [77]})
    assert ok and model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "n"
    with pytest.raises(tenfold.Error):
        tenfold.simplify(source, test_input_shapes={"x": [76]})
