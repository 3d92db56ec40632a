import os

import numpy as np
import pytest
from conftest import content

import tenfold

DOUBLE = "f (float[1, 3] x) => (float[1, 3] y) { y = Add (x, x) }"
COUNTER = b"""
variable total: f32[1] = [0.0]
entry add_up -> (sum) {
  x: f32[1]
  old = read_variable {variable: "total"}
  new = add old, x
  assign_variable new {variable: "total"}
  return new
}
entry peek -> (total) {
  now = read_variable {variable: "total"}
  return now
}
"""


@pytest.fixture
def tflite(tmp_path):
    return tenfold.optimize(content(DOUBLE), tmp_path / "double.tflite").model


def run(interpreter, x):
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def test_a_program_for_litert_runs(tflite):
    interpreter = tenfold.Interpreter(model_path=str(tflite), num_threads=2)
    with pytest.raises(RuntimeError, match="allocate_tensors"):
        interpreter.invoke()
    interpreter.allocate_tensors()
    (x,) = interpreter.get_input_details()
    (y,) = interpreter.get_output_details()
    assert (x["name"], x["shape"].tolist(), x["dtype"], x["quantization"]) == ("x", [1, 3], np.float32, (0.0, 0))
    assert run(interpreter, np.ones((1, 3), np.float32)).tolist() == [[2, 2, 2]]
    interpreter.tensor(x["index"])()[0] = [1, 2, 3]
    interpreter.invoke()
    assert interpreter.get_tensor(y["index"]).tolist() == [[2, 4, 6]]


def test_an_input_of_a_tflite_model_takes_any_shape(tflite):
    interpreter = tenfold.Interpreter(model_content=tflite.read_bytes())
    with pytest.raises(ValueError, match="cannot have shape"):
        interpreter.resize_tensor_input(0, [4, 3], strict=True)
    for rows in 4, 1, 2:
        interpreter.resize_tensor_input(0, [rows, 3])
        interpreter.allocate_tensors()
        assert interpreter.get_output_details()[0]["shape"].tolist() == [rows, 3]
        assert run(interpreter, np.ones((rows, 3), np.float32)).tolist() == [[2, 2, 2]] * rows


def test_a_wrong_tensor_is_refused(tflite):
    interpreter = tenfold.Interpreter(tflite)
    interpreter.allocate_tensors()
    good = np.ones((1, 3), np.float32)
    cases = [(0, np.ones((1, 3)), "float64"), (0, good[0], "shape"), (1, good, "not an input"), (9, good, "index 9")]
    for index, value, cause in cases:
        with pytest.raises(ValueError, match=cause):
            interpreter.set_tensor(index, value)


def test_a_tensor_has_the_index_that_the_file_gives_it(tmp_path):
    graph = "f (float[2] x) => (float[2] y) <float[2] w = {3, 4}> { inner = Mul (x, w) y = Neg (inner) }"
    interpreter = tenfold.Interpreter(tenfold.optimize(content(graph), tmp_path / "m.tflite").model)
    details = interpreter.get_tensor_details()
    assert [own["index"] for own in details] == [0, 1, 2, 3]
    index = {own["name"]: own["index"] for own in details}
    assert interpreter.get_output_details()[0]["index"] == index["y"]
    interpreter.get_signature_runner()(x=np.float32([1, 2]))
    assert [interpreter.get_tensor(index[name]).tolist() for name in "xwy"] == [[1, 2], [3, 4], [-3, -8]]
    with pytest.raises(ValueError, match="not kept"):
        interpreter.get_tensor(index["inner"])


def test_signatures_share_variables_until_a_reset():
    interpreter = tenfold.Interpreter(model_content=COUNTER)
    assert interpreter.get_signature_list()["add_up"] == {"inputs": ["x"], "outputs": ["sum"]}
    add_up = interpreter.get_signature_runner("add_up")
    peek = interpreter.get_signature_runner("peek")
    assert [add_up(x=[2])["sum"].item() for _ in range(3)] == [2, 4, 6]
    assert peek()["total"].item() == 6
    interpreter.reset_all_variables()
    assert peek()["total"].item() == 0
    with pytest.raises(ValueError, match="takes"):
        add_up(y=[2])


def test_the_gpu_delegate_runs(tflite):
    delegate = tenfold.load_delegate("libtensorflowlite_gpu_delegate.so")
    try:
        interpreter = tenfold.Interpreter(tflite, experimental_delegates=[delegate])
    except tenfold.Error as error:
        assert "TENFOLD_REQUIRE_GPU" not in os.environ, error
        pytest.skip(str(error))
    interpreter.allocate_tensors()
    assert run(interpreter, np.ones((1, 3), np.float32)).tolist() == [[2, 2, 2]]
    with pytest.raises(tenfold.Error, match="no such device"):
        tenfold.Interpreter(tflite, experimental_delegates=[tenfold.GpuDelegate(device="no such device")])


def test_inner_tensors_can_be_preserved():
    source = content("g (float[2] x) => (float[2] y) { inner = Abs (x) y = Neg (inner) }")
    model = tenfold.optimize(source, format="tflite").model
    interpreter = tenfold.Interpreter(
        model_content=model,
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=tenfold.OpResolverType.BUILTIN_REF,
    )
    assert interpreter.get_signature_runner()(x=np.float32([-1, 2])).keys() == {"y"}
    assert [details["name"] for details in interpreter.get_output_details()] == ["y"]
    (inner,) = (details["index"] for details in interpreter.get_tensor_details() if details["name"] == "inner")
    assert interpreter.get_tensor(inner).tolist() == [1, 2]
