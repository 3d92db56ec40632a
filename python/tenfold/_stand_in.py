"""Puts tenfold in the place of ONNX Runtime, LiteRT and onnxsim: packages with their names go first on the path."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from ._warnings import warn

_FOLDER = str(Path(__file__).with_name("_stand_ins"))
_REPLACED = ("onnxruntime", "onnxsim", "tflite_runtime", "ai_edge_litert.interpreter")

_USAGE = """usage: tenfold-stand-in COMMAND [ARGUMENT...]

Runs a command in which importing onnxruntime, onnxsim, tflite_runtime or
ai_edge_litert.interpreter gives tenfold."""


def stand_in() -> None:
    """Makes later imports of those packages give tenfold's, here and in the processes that this one starts."""
    _pass_on()
    if _FOLDER in sys.path:
        sys.path.remove(_FOLDER)
    sys.path.insert(0, _FOLDER)
    for name in _REPLACED:
        if _is_real(name):
            warn(f"{name} was imported before stand_in(), and what has it already goes on using it")
            _forget(name)
    # Its other modules stay the real ones.
    if _is_real("ai_edge_litert"):
        del sys.modules["ai_edge_litert"]


def _is_real(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is not None and not Path(file).is_relative_to(Path(_FOLDER).parent)


def _forget(package: str) -> None:
    for name in [name for name in sys.modules if f"{name}.".startswith(f"{package}.")]:
        del sys.modules[name]


def _pass_on() -> None:
    others = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder not in ("", _FOLDER)]
    os.environ["PYTHONPATH"] = os.pathsep.join([_FOLDER, *others])


def main() -> int:
    """The `tenfold-stand-in` command."""
    command = sys.argv[1:]
    if command[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    if command[:1] == ["--"]:
        del command[0]
    if not command:
        print(_USAGE, file=sys.stderr)
        return 2
    _pass_on()
    try:
        # Windows cannot replace a process.
        if sys.platform == "win32":
            return subprocess.call(command)
        # Python ignores this signal, and the command would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(command[0], command)
    except OSError as error:
        print(f"error: cannot run {command[0]!r}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
