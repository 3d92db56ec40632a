"""Measures the GPU delegate beside PyTorch on CUDA. It needs torch, timm, transformers and onnxscript."""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from torch import Tensor, nn

RUNS = 50
CASES = [
    "resnet50:1",
    "resnet50:32",
    "mobilenetv2_100:1",
    "mobilenetv2_100:32",
    "efficientnet_b0:1",
    "convnext_tiny:1",
    "vit_base_patch16_224:1",
    "vit_base_patch16_224:16",
    "bert:1",
    "bert:32",
    "whisper:1",
]


class FirstOutput(nn.Module):  # type: ignore[misc]
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[0]


@dataclass(frozen=True)
class Case:
    name: str
    batch: int

    @staticmethod
    def parse(text: str) -> "Case":
        name, _, batch = text.partition(":")
        return Case(name, int(batch or 1))

    def build(self) -> tuple[nn.Module, Tensor]:
        """The network with seeded weights, and an input."""
        torch.manual_seed(0)
        if self.name == "bert":
            bert = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
            return FirstOutput(bert).eval(), torch.randint(1000, 30000, (self.batch, 128))
        if self.name == "whisper":
            encoder = transformers.WhisperModel(transformers.WhisperConfig()).encoder
            return FirstOutput(encoder).eval(), torch.randn(self.batch, 80, 3000)
        model = timm.create_model(self.name)
        # With their first values, batch norms let the activations fade, and many branches are multiplied by 0.
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter.data.add_(torch.rand_like(parameter) / 4)
        torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], model)
        return model.eval(), torch.randn(self.batch, 3, 224, 224)

    def files(self, folder: Path) -> list[Path]:
        return [folder / f"{self.name}_{self.batch}{suffix}" for suffix in (".onnx", ".npy")]


def export(case: Case, folder: Path) -> None:
    torch.set_num_threads(2)
    model, x = case.build()
    model_file, input_file = case.files(folder)
    np.save(input_file, x.numpy())
    torch.onnx.export(model, (x,), model_file, dynamo=True, optimize=False, verbose=False)


def median_ms(run: Callable[[], object]) -> float:
    times = []
    for _ in range(5 + RUNS):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[5:])


def time_torch(model: nn.Module, x: Tensor) -> tuple[float, float]:
    """Called directly, and replayed as a CUDA graph. Both copy the input in and the output out, as tenfold does."""
    direct = median_ms(lambda: model(x.cuda()).cpu())
    graph = torch.cuda.CUDAGraph()
    on_device = x.cuda()
    with torch.cuda.graph(graph):
        output = model(on_device)

    def replay() -> Tensor:
        on_device.copy_(x)
        graph.replay()
        return output.cpu()

    return direct, median_ms(replay)


def measure(binary: Path, case: Case, folder: Path) -> str:
    def tenfold(command: str, *flags: object) -> bytes:
        arguments = [binary, command, *case.files(folder), "--delegate", "gpu", *flags]
        return subprocess.check_output(list(map(str, arguments)))

    model, x = case.build()
    direct, replayed = time_torch(model.cuda(), x)
    ours = json.loads(tenfold("bench", "--runs", RUNS, "--json"))["median_ms"]
    tenfold("run", "-o", folder / "outputs")
    exact = model.double()(x.cuda().double() if x.is_floating_point() else x.cuda()).cpu().numpy()
    error = np.linalg.norm(np.load(folder / "outputs/output_0.npy") - exact) / np.linalg.norm(exact)
    times = " | ".join(f"{figure:.2f}" for figure in (ours, direct, replayed, ours / direct, ours / replayed))
    return f"| {case.name} | {case.batch} | {times} | {error:.0e} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="NAME:BATCH", help="bert, whisper, or one of timm's")
    parser.add_argument("--tenfold", type=Path, default=Path("target/release/tenfold"))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the models there, and leave them")
    arguments = parser.parse_args()
    cases = [Case.parse(text) for text in arguments.cases]

    torch.set_grad_enabled(False)
    # TF32 keeps ten bits of each factor, which tenfold does not do unasked.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            list(pool.map(export, cases, [folder] * len(cases)))
        print("| Model | Batch | tenfold | PyTorch | CUDA graph | Over PyTorch | Over the graph | Error |")
        print("|---" * 8 + "|")
        for case in cases:
            print(measure(arguments.tenfold, case, folder), flush=True)


if __name__ == "__main__":
    main()
