import json
import os
import queue

import ml_dtypes
import numpy as np
import onnx
import pytest
from conftest import content, dense, proto

import tenfold as ort

ADD = "add (float[n, 2] a, float[n, 2] b) => (float[n, 2] y, float[n, 2] z) { s = Add (a, b) y = Neg (s) z = Abs (y) }"
ROWS = np.array([[1, 2], [3, 4]], np.float32)


def test_a_program_for_onnx_runtime_runs(digits, seven):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    options.log_severity_level = 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    ort.disable_telemetry_events()
    for model in digits, str(digits), digits.read_bytes():
        session = ort.InferenceSession(model, sess_options=options, providers=ort.get_available_providers())
        (port,) = session.get_inputs()
        assert (port.type, port.shape) == ("tensor(float)", ["batch", 1, 8, 8])
        assert session.get_outputs() == [ort.NodeArg("probabilities", "tensor(float)", ["batch", 10])]
        assert session.get_providers() == ["CPUExecutionProvider"]
        assert session.run(None, {port.name: seven})[0].argmax() == 7


def test_a_provider_that_is_missing_is_warned_of(digits):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(digits, providers=[("CUDAExecutionProvider", {}), "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_the_cpu_takes_over_from_a_missing_gpu_only_if_it_is_listed(digits):
    missing = ort.GpuDelegate(device="no such device")
    with pytest.raises(ort.Error, match=r"no such device|adapter"):
        ort.InferenceSession(digits, providers=[missing])
    with pytest.warns(UserWarning, match="the CPU took over"):
        session = ort.InferenceSession(digits, providers=[missing, "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_metadata_reads_back():
    model = proto(ADD)
    model.producer_name = "maker"
    model.doc_string = "Adds."
    model.model_version = 3
    onnx.helper.set_model_props(model, {"character": "a\n字"})
    meta = ort.InferenceSession(model.SerializeToString()).get_modelmeta()
    assert (meta.producer_name, meta.graph_name, meta.description, meta.version) == ("maker", "add", "Adds.", 3)
    assert meta.custom_metadata_map == {"character": "a\n字"}


def test_outputs_and_inner_values_come_in_the_order_asked_for():
    session = ort.InferenceSession(content(ADD))
    feed = {"a": ROWS, "b": ROWS}
    np.testing.assert_array_equal(session.run(["z", "y"], feed), [2 * ROWS, -2 * ROWS])
    np.testing.assert_array_equal(session.run(["y", "s"], feed), [-2 * ROWS, 2 * ROWS])
    with pytest.raises(ort.Error, match='no value is named "t"'):
        session.run(["t"], feed)


def test_any_array_or_list_serves_as_an_input():
    session = ort.InferenceSession(content(ADD))
    read_only = ROWS.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + ROWS.tobytes(), np.float32, offset=1).reshape(2, 2)
    strided = np.repeat(ROWS, 2, axis=1)[:, ::2]
    for a in read_only, unaligned, strided, np.asfortranarray(ROWS), ROWS.astype(">f4"), [[1, 2], [3.0, 4]]:
        np.testing.assert_array_equal(session.run(["z"], {"a": a, "b": ROWS})[0], 2 * ROWS)
    assert session.run(None, {"a": ROWS[:0], "b": ROWS[:0]})[0].shape == (0, 2)


@pytest.mark.parametrize("value", [[1.5], [300], [-1], ["1"], [[1], [2, 3]], None, np.array([1])])
def test_a_value_that_the_type_cannot_hold_is_refused(value):
    session = ort.InferenceSession(content("f (uint8[1] x) => (uint8[1] y) { y = Identity (x) }"))
    with pytest.raises(ort.InputError, match='input "x"'):
        session.run(None, {"x": value})


@pytest.mark.parametrize(
    "dtype", [bool, np.int8, np.uint16, np.longlong, np.float16, np.float64, np.complex64, ml_dtypes.bfloat16]
)
def test_each_element_type_crosses(dtype):
    x = np.array([[0, 1, 1]]).astype(dtype)
    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype.name))).lower()
    session = ort.InferenceSession(content(f"f ({name}[1, 3] x) => ({name}[3, 1] y) {{ y = Transpose (x) }}"))
    assert session.get_inputs()[0].type == f"tensor({name})"
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], x.T, strict=True)


def test_strings_scalars_sequences_and_maps_cross():
    graph = """f (string[2] s, int64 i, seq(float[2]) q, float[1, 2] p)
        => (string[2] t, float[2] item, seq(float[2]) r, seq(map(int64, float)) m) {
        t = StringConcat (s, s)  item = SequenceAt (q, i)  r = SequenceErase (q)
        m = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 9]> (p)
    }"""
    feed = {"s": np.array(["a", "字"]), "i": 1, "q": list(ROWS), "p": ROWS[:1]}
    t, item, rest, maps = ort.InferenceSession(content(graph)).run(None, feed)
    assert (t.tolist(), item.tolist(), [x.tolist() for x in rest]) == (["aa", "字字"], [3, 4], [[1, 2]])
    assert maps == [{7: 1.0, 9: 2.0}]


def test_writing_to_an_output_changes_nothing_else():
    graph = """f (float[2] x) => (float[2] w, float[2] same, float[2] y, float[2] twin) <float[2] c = {5, 6}> {
        w = Identity (c)  same = Identity (x)  y = Add (x, c)  twin = Add (x, c)
    }"""
    session = ort.InferenceSession(content(graph))
    x = ROWS[0].copy()
    for _ in range(2):
        for output, expected in zip(session.run(None, {"x": x}), [[5, 6], [1, 2], [6, 8], [6, 8]], strict=True):
            assert output.tolist() == expected
            output[:] = 0


def test_a_computed_output_is_not_copied_and_outlives_its_session():
    model, weights = dense(128)
    session = ort.InferenceSession(model.SerializeToString())
    x = np.eye(128, dtype=np.float32)
    (y,) = session.run(None, {"x": x})
    session.run(None, {"x": -x})
    del session
    # Only tenfold's own buffers start on a cache line.
    assert not y.flags.owndata and y.ctypes.data % 64 == 0
    np.testing.assert_array_equal(y, np.maximum(weights, 0))


def test_a_session_survives_an_export_over_its_file(tmp_path):
    (model, weights) = dense(64)
    path = tmp_path / "模型 1.onnx"
    onnx.save(model, path)
    session = ort.InferenceSession(path)
    path.write_bytes(bytes(os.path.getsize(path)))
    np.testing.assert_array_equal(session.run(["p"], {"x": np.eye(64, dtype=np.float32)})[0], weights)


@pytest.mark.parametrize("seed", ["", "<seed = 3.0>"])
def test_each_run_draws_other_random_numbers(seed):
    session = ort.InferenceSession(content(f"f (float[2] x) => (float[2] y) {{ y = RandomUniformLike {seed} (x) }}"))
    assert len({session.run(None, {"x": ROWS[0]})[0].tobytes() for _ in range(5)}) == 5


def test_errors_are_exceptions_that_name_the_cause(tmp_path):
    session = ort.InferenceSession(content(ADD))
    with pytest.raises(ValueError, match=r'input "b": expected f32\[n, 2\], got f64\[2, 2\]'):
        session.run(None, {"a": ROWS, "b": ROWS.astype(float)})
    with pytest.raises(ort.InputError, match='input "b" is missing'):
        session.run(None, {"a": ROWS})
    with pytest.raises(FileNotFoundError, match=r"nothing\.onnx"):
        ort.InferenceSession(tmp_path / "nothing.onnx")
    with pytest.raises(ort.ModelError, match="Git LFS"):
        ort.InferenceSession(b"version https://git-lfs.github.com/spec/v1\n")


def test_a_graph_mode_program_runs(tmp_path):
    path = tmp_path / "model.py"
    path.write_text(
        "from mindspore import nn\nclass Net(nn.Cell):\n    def construct(self, x):\n        return x * 3\n"
    )
    session = ort.InferenceSession(path, input_types={"x": "f32[2,2]"})
    np.testing.assert_array_equal(session.run(None, {"x": ROWS})[0], 3 * ROWS)


def features_model():
    values = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    features = onnx.helper.make_value_info("x", onnx.helper.make_map_type_proto(onnx.TensorProto.STRING, values))
    model = proto('g () => (float[1, 2] y) { y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x) }')
    model.graph.input.append(features)
    return model.SerializeToString()


def test_a_dictionary_is_a_map():
    session = ort.InferenceSession(features_model())
    for features in {"b": 2, "c": 0.5}, [{"b": 2.0}], np.array([{"b": np.float32(2)}]):
        assert session.run(None, {"x": features})[0].tolist() == [[0, 2]]
    assert session.run(None, {"x": {}})[0].tolist() == [[0, 0]]
    for wrong in {1: 2.0}, {"a": "b"}, [{}, {}], 3:
        with pytest.raises(ort.InputError, match='input "x"'):
            session.run(None, {"x": wrong})


def test_an_ort_file_is_told_what_it_is():
    with pytest.raises(ort.Error, match="ONNX Runtime's own format"):
        ort.InferenceSession(b"\x14\0\0\0ORTM" + bytes(32))


NEGATE = "g (float[n] x) => (float[n] y) { y = Neg (x) }"


def test_a_true_that_is_stored_as_255_is_true():
    session = ort.InferenceSession(content("g (bool[2] x) => (float[2] y) { y = Cast <to = 1> (x) }"))
    assert session.run(None, {"x": np.uint8([255, 0]).view(bool)})[0].tolist() == [1, 0]


def test_a_lone_element_serves_as_a_scalar():
    session = ort.InferenceSession(content("g (float x) => (float y) { y = Neg (x) }"))
    assert session.run(None, {"x": np.float32([2])})[0].tolist() == -2
    with pytest.raises(ort.InputError, match="rank"):
        session.run(None, {"x": np.float32([2, 3])})


def test_what_the_model_has_no_use_for_may_be_given_or_left_out():
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("no_such", 1)
    session = ort.InferenceSession(
        content("g (optional(float[1]) x) => (bool y) { y = OptionalHasElement (x) }"), options
    )
    feeds = {}, {"x": None, "other": None}, {"x": np.float32([1])}
    assert [session.run(None, feed)[0] for feed in feeds] == [False, False, True]


def test_a_run_in_the_background_gives_its_outputs_or_its_error():
    session, calls = ort.InferenceSession(content(NEGATE)), queue.Queue()
    session.run_async(None, {"x": np.float32([1])}, lambda *call: calls.put(call), "mine")
    assert calls.get(timeout=30) == ([np.float32([-1])], "mine", "")
    session.run_async(None, {}, lambda *call: calls.put(call), None)
    outputs, _, error = calls.get(timeout=30)
    assert outputs == [] and '"x" is missing' in error


def test_a_seed_repeats_a_sessions_runs(monkeypatch):
    def draws(seed):
        ort.set_seed(seed)
        session = ort.InferenceSession(content("g () => (float[4] y) { y = RandomUniform <shape = [4]> () }"))
        return [session.run(None, {})[0].tolist() for _ in range(2)]

    monkeypatch.setattr("tenfold._session._seed", None)
    first = draws(1)
    assert first == draws(1) != draws(2) and first[0] != first[1]


def test_a_profile_has_each_run_until_it_ends(tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, tmp_path / "trace"
    session = ort.InferenceSession(content(NEGATE), options)
    for _ in range(2):
        session.run(None, {"x": np.float32([1])})
    path = session.end_profiling()
    session.run(None, {"x": np.float32([1])})
    assert session.end_profiling() == path
    (trace,) = tmp_path.iterdir()
    assert str(trace) == path and [event["cat"] for event in json.loads(trace.read_text())] == ["Node", "Session"] * 2
