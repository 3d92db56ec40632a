"""Threads, signals, pickles and forks."""

import multiprocessing
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import ENDLESS, content, dense

import tenfold

ONE = {"x": np.ones(1, np.float32)}


def with_two_threads(model):
    options = tenfold.SessionOptions()
    options.intra_op_num_threads = 2
    return tenfold.InferenceSession(model.SerializeToString(), options)


def test_another_thread_runs_meanwhile_and_can_cancel():
    session = tenfold.InferenceSession(content(ENDLESS))
    options = tenfold.RunOptions()
    options.timeout = 60
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(tenfold.LimitError, match="cancelled"):
        session.run(None, ONE, options)


def test_limits_stop_a_run():
    options = tenfold.RunOptions()
    options.timeout = 0.05
    with pytest.raises(tenfold.LimitError, match="time limit"):
        tenfold.InferenceSession(content(ENDLESS)).run(None, ONE, options)
    options.timeout = None
    options.max_memory = 100
    with pytest.raises(tenfold.LimitError, match="memory limit"):
        with_two_threads(dense(64)[0]).run(None, {"x": np.eye(64, dtype=np.float32)}, options)


def test_a_session_and_an_optimization_take_limits_too():
    options = tenfold.SessionOptions()
    options.timeout = 1
    with pytest.raises(tenfold.LimitError, match="time limit"):
        tenfold.InferenceSession(content(ENDLESS), options).run(None, ONE)
    with pytest.raises(tenfold.LimitError, match="the passes were stopped"):
        tenfold.optimize(content(ENDLESS), timeout=0, verify=False)
    assert "memory limit" in tenfold.optimize(dense(64)[0], max_memory=100).report["reason"]


def test_ctrl_c_stops_a_run_and_an_optimization(tmp_path):
    model = content(ENDLESS)
    session = tenfold.InferenceSession(model)
    target = tmp_path / "out.onnx"
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    for work in lambda: session.run(None, ONE), lambda: tenfold.optimize(model, target):
        threading.Timer(0.3, signal.raise_signal, (signal.SIGINT,)).start()
        with pytest.raises(KeyboardInterrupt):
            work()
    signal.signal(signal.SIGINT, previous)
    assert list(tmp_path.iterdir()) == []


def test_threads_that_share_a_session_get_their_own_answers():
    session = with_two_threads(dense(128)[0])
    feeds = [{"x": np.full((1 + index % 40, 128), index, np.float32)} for index in range(64)]
    with ThreadPoolExecutor(8) as pool:
        for feed, (together,) in zip(feeds, pool.map(lambda feed: session.run(None, feed), feeds), strict=True):
            np.testing.assert_array_equal(together, session.run(None, feed)[0])


@pytest.mark.parametrize("is_external", [False, True])
def test_a_pickle_needs_none_of_the_files(tmp_path, is_external):
    (model, weights) = dense(64)
    folder = tmp_path / "model"
    (folder / "weights").mkdir(parents=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=is_external, location="weights/w.bin")
    pickled = pickle.dumps(tenfold.InferenceSession(folder / "model.onnx"))
    shutil.rmtree(folder)
    session = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    np.testing.assert_array_equal(session.run(["p"], {"x": np.eye(64, dtype=np.float32)})[0], weights)


def test_a_session_and_its_pickle_outlive_the_content_of_the_files(tmp_path, monkeypatch):
    model, weights = dense(300)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="w.bin")
    session = tenfold.InferenceSession(tmp_path / "model.onnx")
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for own in session, pickle.loads(pickle.dumps(session)):
        np.testing.assert_array_equal(own.run(["p"], {"x": np.eye(300, dtype=np.float32)})[0], weights)
        assert sorted(file.name for file in tmp_path.iterdir()) == ["model.onnx", "w.bin"]


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_random_numbers_differ_between_sessions_and_forks_unless_they_have_a_seed():
    graph = """f () => (float[8] y, float[8] z) {
        y = RandomNormal <shape = [8]> ()  z = RandomNormal <shape = [8], seed = 1.0> ()
    }"""
    session = tenfold.InferenceSession(content(graph))
    (y, z) = session.run(None, {})
    (other_y, other_z) = tenfold.InferenceSession(content(graph)).run(None, {})
    assert y.tolist() != other_y.tolist() and z.tolist() == other_z.tolist()
    context = multiprocessing.get_context("fork")
    draws = context.SimpleQueue()
    for _ in range(2):
        process = context.Process(target=lambda: draws.put(session.run(None, {})[0].tolist()))
        process.start()
        process.join(60)
        assert process.exitcode == 0
    assert draws.get() != draws.get()


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_child_of_a_fork_runs_on_threads_of_its_own():
    session = with_two_threads(dense(256)[0])
    feed = {"x": np.eye(256, dtype=np.float32)}
    (expected,) = session.run(None, feed)

    def child():
        np.testing.assert_array_equal(session.run(None, feed)[0], expected)
        assert len(list(Path("/proc/self/task").iterdir())) == 2

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_the_wheel_installs_the_command(digits):
    command = shutil.which("tenfold", path=Path(sys.executable).parent)
    done = subprocess.run([command, "run", digits, digits.with_name("seven.npy")], capture_output=True, text=True)
    assert done.returncode == 0 and "at [0, 7]" in done.stdout
    statuses = [subprocess.run([command, *words], capture_output=True).returncode for words in (["check", "x"], ["y"])]
    assert statuses == [1, 2]
