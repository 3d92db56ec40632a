"""What a session costs beside its arithmetic. It needs a release build of the wheel, `onnx` and `onnxruntime`."""

import importlib
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

import tenfold

ROUNDS = 30
SIZE = 512


def model(graph: str, weight: float | None = None) -> bytes:
    proto = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + graph)
    if weight is not None:
        weights = np.random.default_rng(0).standard_normal((SIZE, SIZE)) * weight
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), "w"))
    return bytes(proto.SerializeToString())


def runner(engine: Any, content: bytes, shape: tuple[int, ...]) -> Callable[[], object]:
    session = engine.InferenceSession(content)
    feed = {"x": np.ones(shape, np.float32)}
    return lambda: session.run(None, feed)


def layer(weight: float) -> Callable[[], object]:
    graph = f"layer (float[128, {SIZE}] x) => (float[128, {SIZE}] y) {{ y = MatMul (x, w) }}"
    return runner(tenfold, model(graph, weight), (128, SIZE))


def best_seconds(runs: list[Callable[[], object]], number: int) -> list[float]:
    """They take turns, so that a noisy machine slows them alike."""
    rounds = [[timeit.timeit(run, number=number) / number for run in runs] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    one_node = model("one (float[4] x) => (float[4] y) { y = Relu (x) }")
    engines = [tenfold, importlib.import_module("onnxruntime")]
    ours, theirs = best_seconds([runner(engine, one_node, (4,)) for engine in engines], 2000)
    print(f"a call on one node: {ours * 1e6:.2f} us, {ours / theirs:.2f} of ONNX Runtime's {theirs * 1e6:.2f} us")

    layers = [layer(1.0), layer(2.0), layer(3.0)]
    *each, in_turn, subnormal = best_seconds([*layers, lambda: [run() for run in layers], layer(1e-40)], 20)
    print(f"three models in turn: {in_turn / sum(each):.2f} of the sum of their times")
    print(f"subnormal weights: {subnormal / each[0]:.2f} of the time of ordinary ones")

    before = time.process_time()
    time.sleep(2)
    print(f"idle: {(time.process_time() - before) * 1e3:.1f} ms of processor time in the 2 s after a run")


if __name__ == "__main__":
    main()
