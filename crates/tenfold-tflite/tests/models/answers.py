"""Saves a model with the answers that LiteRT gives."""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

FOLDER = Path(__file__).parent

# The inputs or the outputs of one run, in their order.
Tensors = list[np.ndarray]


def save(name: str, runs: list[Tensors], answers: list[Tensors]) -> None:
    """Writes the arrays `input RUN PLACE` and `output RUN PLACE` beside a model."""
    arrays = {
        f"{role} {run} {place}": array
        for role, tensors in (("input", runs), ("output", answers))
        for run, arrays in enumerate(tensors)
        for place, array in enumerate(arrays)
    }
    np.savez_compressed(FOLDER / f"{Path(name).stem}.npz", **arrays)


def record(name: str, model: bytes, runs: list[Tensors], with_xnnpack: bool = False) -> None:
    """Writes a model, and its answers to these runs of one interpreter."""
    (FOLDER / name).write_bytes(model)
    kernels = OpResolverType.AUTO if with_xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=bytes(model), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    answers = []
    for inputs in runs:
        for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        answers.append([interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()])
    save(name, runs, answers)


def reals(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")
