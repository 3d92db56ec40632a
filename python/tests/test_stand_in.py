import os
import subprocess
import sys
from pathlib import Path

import pytest

import tenfold

STAND_IN = Path(sys.executable).with_name("tenfold-stand-in")

PROGRAM = """
import importlib.metadata, multiprocessing

def engines(_=None):
    import ai_edge_litert.interpreter, onnxruntime, onnxsim, tflite_runtime.interpreter, tenfold
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.transformers.io_binding_helper import TypeHelper

    assert onnxruntime.InferenceSession is tenfold.InferenceSession and onnxsim.simplify is tenfold.simplify
    assert ai_edge_litert.interpreter.Interpreter is tflite_runtime.interpreter.Interpreter is tenfold.Interpreter
    assert onnxruntime.__version__ == importlib.metadata.version("onnxruntime") != tenfold.__version__
    try:
        onnxruntime.InferenceSession(b"<html>")
    except onnxruntime.capi.onnxruntime_pybind11_state.InvalidProtobuf:
        return "tenfold"

if __name__ == "__main__":
    {start}
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(engines(), pool.apply(engines))
"""


@pytest.fixture
def others(tmp_path):
    """An environment in which packages of those names are installed."""
    for name in "onnxruntime", "ai_edge_litert":
        (tmp_path / "site" / name).mkdir(parents=True)
        (tmp_path / "site" / name / "__init__.py").touch()
    (tmp_path / "site/ai_edge_litert/schema.py").touch()
    return os.environ | {"PYTHONPATH": str(tmp_path / "site")}


def run(tmp_path, start, *prefix, env=None):
    (tmp_path / "program.py").write_text(PROGRAM.format(start=start))
    result = subprocess.run([*prefix, sys.executable, tmp_path / "program.py"], env=env, capture_output=True, text=True)
    assert result.stdout == "tenfold tenfold\n", result.stderr
    return result.stderr


def test_the_command_reaches_a_program_and_its_workers(tmp_path, others):
    run(tmp_path, "pass", STAND_IN)
    run(tmp_path, "import ai_edge_litert.schema", STAND_IN, env=others)


def test_the_call_does_too_and_warns_if_it_comes_late(tmp_path, others):
    assert run(tmp_path, "import ai_edge_litert.schema, tenfold; tenfold.stand_in()", env=others) == ""
    assert "imported before" in run(tmp_path, "import onnxruntime, tenfold; tenfold.stand_in()", env=others)


def test_the_command_gives_the_status_of_its_own():
    assert subprocess.call([STAND_IN, sys.executable, "-c", "exit(3)"]) == 3
    missing = subprocess.run([STAND_IN, "no-such-program"], capture_output=True, text=True)
    assert missing.returncode == 127 and "no-such-program" in missing.stderr


def test_onnxsims_command_simplifies(tmp_path, digits):
    flags = ["--overwrite-input-shape", "2,1,8,8"]
    subprocess.run([STAND_IN, sys.executable, "-m", "onnxsim", digits, tmp_path / "small.onnx", *flags], check=True)
    assert tenfold.InferenceSession(tmp_path / "small.onnx").get_outputs()[0].shape == [2, 10]
