"""tenfold, under onnxsim's name."""

import argparse

from tenfold import Error, simplify

__all__ = ["main", "simplify"]
__version__ = "0.8.1"


def main() -> None:
    """The `onnxsim` command, with its common flags."""
    parser = argparse.ArgumentParser("onnxsim", description="Simplifies an ONNX model with tenfold.")
    parser.add_argument("model")
    parser.add_argument("output_path")
    parser.add_argument("check_n", nargs="?", type=int, default=0)
    for flag in "--overwrite-input-shape", "--test-input-shape":
        parser.add_argument(flag, dest=flag[2:].replace("-", "_") + "s", nargs="+", type=_shape, default=[])
    parser.add_argument("--unused-output", nargs="+")
    for flag in "--skip-fuse-bn", "--skip-constant-folding", "--mutable-initializer":
        parser.add_argument(flag, action="store_true")
    arguments = vars(parser.parse_args())
    for name in "overwrite_input_shapes", "test_input_shapes":
        arguments[name] = dict(arguments[name])
    try:
        _, is_ok = simplify(**arguments)
    except (Error, OSError) as error:
        parser.exit(1, f"error: {error}\n")
    parser.exit(0 if is_ok else 1)


def _shape(text: str) -> tuple[str | None, list[int]]:
    """`NAME:1,3,224,224`, where the only input needs no name."""
    name, _, sizes = text.rpartition(":")
    return name or None, [int(size) for size in sizes.split(",")]
