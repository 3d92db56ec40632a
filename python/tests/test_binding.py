import numpy as np
import pytest
from conftest import content
from numpy.testing import assert_array_equal

import tenfold as ort
from tenfold.transformers.io_binding_helper import TypeHelper

TWO = "g (float[n] x) => (float[n] y, int64[1] size) { y = Neg (x) size = Shape (x) }"


def test_bound_memory_is_read_at_each_run_and_written_in_place():
    session = ort.InferenceSession(content(TWO))
    x, y = np.float32([1, 2]), np.zeros(2, np.float32)
    binding = session.io_binding()
    binding.bind_output("size")
    binding.bind_input("x", "cpu", 0, TypeHelper.ort_type_to_numpy_type("tensor(float)"), [2], x.ctypes.data)
    binding.bind_output("y", "cpu", 0, 1, [2], y.ctypes.data)
    x[1] = 5
    session.run_with_iobinding(binding)
    size, copy = binding.copy_outputs_to_cpu()
    assert y.tolist() == copy.tolist() == [-1, -5] and size.tolist() == [2] and not np.shares_memory(y, copy)
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data


def test_an_output_that_does_not_fit_its_memory_is_refused():
    session = ort.InferenceSession(content(TWO))
    binding = ort.IOBinding(session)
    binding.bind_cpu_input("x", np.float32([1]))
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([2], np.float32))
    with pytest.raises(ort.InputError, match=r'output "y".*float32\[2\].*float32\[1\]'):
        session.run_with_iobinding(binding)
    with pytest.raises(ort.InputError, match="cuda"):
        binding.bind_output("y", "cuda")


def test_a_value_shares_its_array():
    x = np.float32([1, 2])
    value = ort.OrtValue.ortvalue_from_numpy(x)
    value.update_inplace(np.float32([3, 4]))
    assert (x.tolist(), value.data_type(), value.element_type()) == ([3, 4], "tensor(float)", 1)
    assert np.shares_memory(np.from_dlpack(value), x)
    session = ort.InferenceSession(content(TWO))
    assert_array_equal(session.run_with_ort_values(["y"], {"x": value})[0].numpy(), -x)
    assert_array_equal(session.run(["y"], {"x": value})[0], -x)
