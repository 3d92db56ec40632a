"""ONNX's own operator tests, which its package generates."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

import tenfold

# The tests that must fail, by the reason. `docs/onnx.md` says more of each.
EXCEPTIONS = {
    "images are not decoded": r"test_image_decoder_.*",
    "the expected values come from NumPy's global generator": r"test_bernoulli.*",
    "the expected values have more rounding error than the test allows": r"test_dft_inverse(_opset19)?",
    "a window's part beyond the padding is not counted, as in ONNX Runtime": (
        r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    ),
}

# Types of fewer than eight bits do not cross between NumPy and tenfold.
NARROW = re.compile(r"U?INT[24]|FLOAT[46]E.*")


def is_narrow(port):
    return NARROW.fullmatch(TensorProto.DataType.Name(port.type.tensor_type.elem_type))


def as_value(value):
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [as_value(item) for item in value]
    return None if value is None else np.asarray(value)


def session_and_feed(source, inputs):
    """Narrow inputs become weights, and narrow outputs are cast to floats."""
    model = onnx.ModelProto()
    model.CopyFrom(source)
    graph = model.graph
    feed = {}
    for port, value in zip(list(graph.input), inputs, strict=True):
        if is_narrow(port):
            graph.initializer.append(numpy_helper.from_array(as_value(value), port.name))
            graph.input.remove(port)
        else:
            feed[port.name] = as_value(value)
    for port in filter(is_narrow, graph.output):
        graph.node.append(helper.make_node("Cast", [port.name], [f"{port.name} as floats"], to=TensorProto.FLOAT))
        port.name += " as floats"
        port.type.tensor_type.elem_type = TensorProto.FLOAT
    options = tenfold.SessionOptions()
    options.intra_op_num_threads = 1
    return tenfold.InferenceSession(model.SerializeToString(), options), feed


def assert_same(found, expected, test):
    if expected is None:
        assert found is None
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, test)
    elif expected.dtype.kind in "OUS":
        assert found.tolist() == expected.tolist()
    elif expected.dtype.kind in "biu":
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        # ONNX's own runner allows bfloat16 two steps.
        rtol = max(test.rtol, 2**-6) if expected.dtype.name == "bfloat16" else test.rtol
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        np.testing.assert_allclose(found.astype(wide), expected.astype(wide), rtol=rtol, atol=test.atol)


def all_tests():
    with warnings.catch_warnings():
        # Some of the expected values are infinite on purpose.
        warnings.simplefilter("ignore")
        tests = load_model_tests(kind="node")
    for test in tests:
        reasons = [reason for reason, names in EXCEPTIONS.items() if re.fullmatch(names, test.name)]
        marks = [pytest.mark.xfail(reason=reason, strict=True) for reason in reasons]
        yield pytest.param(test, id=test.name, marks=marks)


@pytest.mark.parametrize("test", list(all_tests()))
def test_operator(test):
    for inputs, outputs in test.data_sets:
        session, feed = session_and_feed(test.model, inputs)
        results = session.run(None, feed)
        for port, found, expected in zip(test.model.graph.output, results, map(as_value, outputs), strict=True):
            assert_same(found, expected.astype(np.float32) if is_narrow(port) else expected, test)
