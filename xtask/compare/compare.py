"""Measures tenfold beside ONNX Runtime, OpenVINO and LiteRT. The engines take turns, each in a new process."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from peers import SECONDS_PER_ROUND, difference
from report import Result, Timing, chart, table
from sweep import sweep

PEERS = {".onnx": ["ONNX Runtime", "OpenVINO"], ".tflite": ["LiteRT", "OpenVINO"]}


@dataclass(frozen=True)
class Case:
    model: Path
    inputs: list[Path]
    peers: list[str]

    @staticmethod
    def find(argument: str) -> "Case":
        model = Path(argument)
        if not model.is_file() or model.suffix.lower() not in PEERS:
            raise argparse.ArgumentTypeError(f"{model} is not an .onnx or .tflite file")
        files = [*model.parent.glob("input_[0-9]*"), *model.parent.glob("test_data_set_0/input_[0-9]*")]
        if not files:
            raise argparse.ArgumentTypeError(f"there is no input_0.npy or input_0.pb beside {model}")
        return Case(model, sorted(files, key=lambda path: (len(path.stem), path.stem)), PEERS[model.suffix.lower()])

    @property
    def name(self) -> str:
        return self.model.resolve().parent.name if self.model.stem == "model" else self.model.stem


def call(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)


def time_tenfold(binary: Path, case: Case, threads: int, known: Timing | None) -> Timing:
    runs = max(5, int(SECONDS_PER_ROUND * 1e3 / known.median_ms)) if known else 5
    bench = [binary, "bench", case.model, *case.inputs, "--threads", threads, "--runs", runs, "--json"]
    done = call("/usr/bin/time", "--format=%M", *bench)
    report = json.loads(done.stdout)
    return Timing(report["median_ms"], report["load_ms"], int(done.stderr.split()[-1]) / 1024)


def time_peer(peer: str, case: Case, threads: int, outputs: Path) -> Timing:
    outputs.mkdir(exist_ok=True)
    script = Path(__file__).with_name("peers.py")
    return Timing(**json.loads(call(sys.executable, script, peer, threads, outputs, case.model, *case.inputs).stdout))


def largest_difference(folder: Path, reference: Path) -> float:
    return float(np.max([difference(np.load(folder / file.name), np.load(file)) for file in reference.iterdir()]))


def measure(binary: Path, case: Case, threads: int, rounds: int, scratch: Path) -> Result:
    """Each engine's best round. A peer that cannot run the model is left out, unless it owns the format."""
    owner, *_ = peers = list(case.peers)
    call(binary, "run", case.model, *case.inputs, "--threads", threads, "-o", scratch / "tenfold")
    best: dict[str, Timing] = {}
    for _round in range(rounds):
        for engine in ["tenfold", *peers]:
            try:
                if engine == "tenfold":
                    timing = time_tenfold(binary, case, threads, best.get(engine))
                else:
                    timing = time_peer(engine, case, threads, scratch / engine)
            except subprocess.CalledProcessError:
                if engine in ("tenfold", owner):
                    raise
                print(f"{case.name}: {engine} cannot run it", file=sys.stderr)
                peers.remove(engine)
            else:
                best[engine] = timing.best_with(best.get(engine, timing))
    errors = [f"{name} {largest_difference(scratch / name, scratch / owner):.1e}" for name in best if name != owner]
    print(f"{case.name}: relative difference from {owner}: {', '.join(errors)}", file=sys.stderr)
    return Result(best.pop("tenfold"), best)


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask compare", description=__doc__)
    parser.add_argument("cases", nargs="*", type=Case.find, metavar="MODEL", help="with input_0.npy, … beside it")
    parser.add_argument(
        "--operators", nargs="?", const=".", metavar="PATTERN", help="each operator, or some, beside ONNX Runtime"
    )
    parser.add_argument("--scales", type=int, nargs="+", default=[1], help="the operators' sizes, such as 1 10")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the ratios, as SVG")
    parser.add_argument("--tenfold", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.cases and not arguments.operators:
        parser.error("name a model, or --operators")

    def measured(case: Case, threads: int) -> Result:
        with tempfile.TemporaryDirectory() as scratch:
            return measure(arguments.tenfold, case, threads, max(1, arguments.rounds), Path(scratch))

    try:
        for count in arguments.threads if arguments.operators else []:
            sweep(arguments.tenfold, arguments.operators, arguments.scales, count, max(1, arguments.rounds))
        results = {case.name: {count: measured(case, count) for count in arguments.threads} for case in arguments.cases}
    except subprocess.CalledProcessError as error:
        sys.exit(f"{' '.join(error.cmd)} failed:\n{error.stderr}")
    if not results:
        return
    print(table(results))
    if arguments.chart:
        arguments.chart.write_text(chart(results), encoding="utf-8")


if __name__ == "__main__":
    main()
