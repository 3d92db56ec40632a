"""Times one other engine on one model, and prints what `tenfold bench --json` would. Linux only."""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx

SECONDS_PER_ROUND = 0.6

Arrays = list[np.ndarray[Any, Any]]
Runner = Callable[[], Arrays]


def onnxruntime(module: Any, model: Path, threads: int, inputs: Arrays) -> Runner:
    options = module.SessionOptions()
    options.intra_op_num_threads = threads
    session = module.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: list(session.run(None, feed))


def openvino(module: Any, model: Path, threads: int, inputs: Arrays) -> Runner:
    core = module.Core()
    graph = core.read_model(model)
    # Fixed shapes are its fastest path, where it takes them.
    with suppress(RuntimeError, AttributeError):
        graph.reshape({index: list(array.shape) for index, array in enumerate(inputs)})
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        # By default it computes in less than the model's precision.
        "INFERENCE_PRECISION_HINT": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True).to_tuple())


def litert(module: Any, model: Path, threads: int, inputs: Arrays) -> Runner:
    engine = module.Interpreter(str(model), num_threads=threads)
    for port, array in zip(engine.get_input_details(), inputs, strict=True):
        if tuple(port["shape"]) != array.shape:
            engine.resize_tensor_input(port["index"], array.shape)
    engine.allocate_tensors()
    sources = [port["index"] for port in engine.get_input_details()]
    results = [port["index"] for port in engine.get_output_details()]

    def run() -> Arrays:
        for index, array in zip(sources, inputs, strict=True):
            engine.set_tensor(index, array)
        engine.invoke()
        return [engine.get_tensor(index) for index in results]

    return run


ENGINES = {
    "ONNX Runtime": ("onnxruntime", onnxruntime),
    "OpenVINO": ("openvino", openvino),
    "LiteRT": ("ai_edge_litert.interpreter", litert),
}


def read_array(path: Path) -> np.ndarray[Any, Any]:
    return np.asarray(np.load(path) if path.suffix == ".npy" else onnx.numpy_helper.to_array(onnx.load_tensor(path)))


def difference(got: np.ndarray[Any, Any], want: np.ndarray[Any, Any]) -> float:
    """The relative L2 error."""
    got, want = (array.astype(np.float64).ravel() for array in (got, want))
    error = np.linalg.norm(got - want) if got.size == want.size else np.inf
    return float(error / (np.linalg.norm(want) or 1))


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def seconds(run: Runner) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main() -> None:
    engine, threads, outputs, model, *files = sys.argv[1:]
    name, load = ENGINES[engine]
    module = importlib.import_module(name)
    inputs = [read_array(Path(file)) for file in files]
    # Resets the peak, so that Python's own memory is not counted.
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    start = time.perf_counter()
    run = load(module, Path(model), int(threads), inputs)
    first = run()
    loading = time.perf_counter() - start
    run()
    times: list[float] = []
    while len(times) < 5 or time.perf_counter() < start + loading + SECONDS_PER_ROUND:
        times.append(seconds(run))
    memory = megabytes("VmHWM") - before
    for index, array in enumerate(first):
        np.save(Path(outputs, f"output_{index}.npy"), array)
    print(json.dumps({"median_ms": statistics.median(times) * 1e3, "load_ms": loading * 1e3, "memory_mb": memory}))


if __name__ == "__main__":
    main()
