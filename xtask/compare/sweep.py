"""Times each operator beside ONNX Runtime. There are hundreds, so the peer stays in this process and runs are few."""

import importlib
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import operators
import peers

RUNS = 7
# An operator that takes more than this many times the peer's time is a cliff.
MAX_RATIO = 2.0
MAX_DIFFERENCE = 1e-3


@dataclass(frozen=True)
class Times:
    """In milliseconds."""

    tenfold: float
    peer: float

    @property
    def ratio(self) -> float:
        return self.tenfold / self.peer


def measure(binary: Path, sketch: operators.Sketch, threads: int, rounds: int, folder: Path) -> Times:
    """Each engine's best run, since a median of so few moves with the load on the machine."""
    model = sketch.write(folder)
    files = [folder / f"input_{index}.npy" for index in range(len(sketch.inputs))]

    def tenfold(command: str, *flags: object) -> str:
        words = [binary, command, model, *files, "--threads", threads, *flags]
        return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stdout

    inputs = [np.load(file) for file in files]
    peer = peers.onnxruntime(importlib.import_module("onnxruntime"), model, threads, inputs)
    tenfold("run", "-o", folder)
    for index, expected in enumerate(peer()):
        difference = peers.difference(np.load(folder / f"output_{index}.npy"), expected)
        if not difference <= MAX_DIFFERENCE:
            print(f"{sketch.name}: output {index} differs by {difference:.1e}", file=sys.stderr)
    own = min(json.loads(tenfold("bench", "--runs", RUNS, "--json"))["min_ms"] for _round in range(rounds))
    other = min(peers.seconds(peer) for _run in range(RUNS * rounds))
    return Times(own, other * 1e3)


def sweep(binary: Path, pattern: str, scales: list[int], threads: int, rounds: int) -> None:
    """Prints a table. Growth is tenfold's time at the last scale over that at the first."""
    heads = [head for scale in scales for head in (f"ms at {scale}x", "ONNX Runtime", "Ratio")]
    heads = [f"Operator, threads: {threads}", *heads, *(["Growth"] if len(scales) > 1 else [])]
    print(f"| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
    cliffs = []
    for sizes in zip(*map(operators.sketches, scales), strict=True):
        name = sizes[0].name
        if not re.search(pattern, name, re.IGNORECASE):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            times = [measure(binary, sketch, threads, rounds, Path(scratch)) for sketch in sizes]
        cells = [cell for own in times for cell in (f"{own.tenfold:.3g}", f"{own.peer:.3g}", f"{own.ratio:.2f}")]
        cells += [f"{times[-1].tenfold / times[0].tenfold:.1f}"] if len(scales) > 1 else []
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        cliffs += [name] if any(own.ratio > MAX_RATIO for own in times) else []
    print(f"\nOver {MAX_RATIO:g} times ONNX Runtime's time: {', '.join(cliffs) or 'none'}\n")
