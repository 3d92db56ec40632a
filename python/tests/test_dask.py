import os
import time

import dask.array as da
import numpy as np
import onnx
import pytest
from conftest import content, dense
from distributed import Client, LocalCluster, futures_of

import tenfold
import tenfold.dask
from tenfold import _native


def test_inputs_are_cut_alike_and_outputs_know_their_shapes():
    graph = """f (float[n, k] a, float[n, k] b) => (float[n, k] y, int64[n] top) {
        y = Add (a, b)  top = ArgMax <axis = 1, keepdims = 0> (y)
    }"""
    session = tenfold.InferenceSession(content(graph))
    a = np.arange(40, dtype=np.float32).reshape(10, 4)
    y, top = tenfold.dask.predict(session, {"b": da.from_array(a, (3, 2)), "a": da.from_array(a, (5, 4))})
    assert (y.shape, y.dtype, top.shape, top.dtype) == ((10, 4), np.float32, (10,), np.int64)
    np.testing.assert_array_equal(y.compute(), 2 * a)
    assert tenfold.dask.predict(session, [a, a], ["top"])[0].compute().tolist() == [3] * 10
    with pytest.raises(tenfold.InputError, match="same rows"):
        tenfold.dask.predict(session, [a, a[:1]])


def test_an_output_without_a_row_for_each_input_row_is_refused():
    session = tenfold.InferenceSession(content("f (float[n] x) => (float[1] y) { y = ReduceSum (x) }"))
    with pytest.raises(tenfold.ModelError, match="for a block of 4 rows"):
        tenfold.dask.predict(session, da.ones(8, chunks=4, dtype=np.float32))[0].compute()


@pytest.mark.parametrize("rows", ["n", 4])
@pytest.mark.parametrize(
    "body",
    [
        "y = Softmax <axis = 0> (x)",
        "m = ReduceMax (x) y = Div (x, m)",
        "zero = Constant <value_int = 0> () y = CumSum (x, zero)",
        "t = Transpose (x) s = MatMul (x, t) y = MatMul (s, x)",
        "q, s, z = DynamicQuantizeLinear (x) y = DequantizeLinear (q, s, z)",
        "e = EyeLike (x) y = Add (x, e)",
    ],
)
def test_a_model_that_mixes_rows_is_refused(rows, body):
    session = tenfold.InferenceSession(content(f"f (float[{rows}, 3] x) => (float[{rows}, 3] y) {{ {body} }}"))
    with pytest.raises(tenfold.ModelError, match="mixes rows"):
        tenfold.dask.predict(session, da.ones((8, 3), chunks=4, dtype=np.float32))


def test_random_numbers_are_no_mixing():
    graph = "f (float[n, 3] x) => (float[n, 3] y) { noise = RandomUniformLike (x) y = Add (x, noise) }"
    (y,) = tenfold.dask.predict(tenfold.InferenceSession(content(graph)), da.zeros((8, 3), chunks=4, dtype=np.float32))
    assert len(np.unique(y.compute(), axis=0)) == 8


def test_a_cluster_gives_the_local_answers_although_a_worker_dies(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(dense(64)[0], path, save_as_external_data=True, location="weights")
    session = tenfold.InferenceSession(path)
    x = np.random.default_rng(1).standard_normal((640, 64), np.float32)
    expected = np.concatenate([session.run(None, {"x": block})[0] for block in np.split(x, 40)])
    gate = tmp_path / "gate"

    def held_back(block):
        """Each worker reads a few blocks, and then waits until one of them is dead."""
        with open(tmp_path / f"read-by-{os.getpid()}", "a") as tally:
            tally.write(".")
            count = tally.tell()
        while count > 8 and not gate.exists():
            time.sleep(0.01)
        return block

    (y,) = tenfold.dask.predict(session, da.from_array(x, (16, 64)).map_blocks(held_back, meta=x[:0]))
    for file in tmp_path.iterdir():
        file.unlink()

    def count_loads():
        """Notes the threads of each model that this worker loads."""
        load = _native.Model
        _native.loads = []
        _native.Model = lambda files, settings: _native.loads.append(settings.threads) or load(files, settings)

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **settings) as cluster, Client(cluster) as client:
        client.run(count_loads)
        (_, pid), (survivor, _) = client.run(os.getpid).items()
        job = client.persist(y)
        while not any(future.done() for future in futures_of(job)):
            time.sleep(0.01)
        os.kill(pid, 9)
        gate.touch()
        np.testing.assert_array_equal(client.compute(job).result(120), expected)
        loads = client.run(lambda: _native.loads, workers=[survivor])
        assert loads == {survivor: [1]}
